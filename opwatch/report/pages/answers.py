"""The gate's answer on a branch: in brief for the first page, and whole for the branch's own."""

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from opwatch.report import causes, formatting, prose
from opwatch.report.decision import SECTIONS, UNMEASURED, Decision, NamedCandidate, Reason
from opwatch.report.pages import cells
from opwatch.report.pages.cells import Cells
from opwatch.report.prose import Sentence
from opwatch.report.story import CauseStory, FindingStory, by_cause
from opwatch.rows import FindingEvent
from opwatch.verdicts import finding_status
from opwatch.verdicts.findings import id_on_build
from opwatch.verdicts.overall.causes import costliest_first
from opwatch.verdicts.standing import Standing

MAX_CAUSES, MAX_FINDINGS, MAX_OF_A_GROUP = 5, 10, 5  # of a branch, so that the first page stays small
# By status, so that they neither hide others nor are hidden.
_OWN_GROUPS = {"muted": "Muted", "idle": "Idle rules", finding_status.UNSETTLED: "Unsettled"}


class BranchNotice(NamedTuple):
    """A warning on each of a branch's pages. One that has a time makes the answer stale, and shows from then on."""

    words: Sentence
    stale_from: datetime.datetime | None = None


@dataclass(frozen=True)
class BranchFacts:
    """All that the pages say of one branch, apart from its nights."""

    name: str
    stories: Sequence[FindingStory]  # of all its findings, and those that are open as the gate tells them
    events: Sequence[FindingEvent]
    decision: Decision | None = None  # None if the settings lack the branch, or the gate has failed
    failure: str | None = None  # of the gate
    notices: Sequence[BranchNotice] = ()
    last_complete: Mapping[str, datetime.date | None] = field(default_factory=dict)  # by required flavor

    @property
    def has_answer(self) -> bool:
        return bool(self.decision or self.failure)

    @cached_property
    def entries(self) -> dict[str, Reason]:
        """What the gate says of single cases that are no findings, by the ids that `accept` takes for them."""
        reasons = self.decision.reasons if self.decision else []
        return {id_on_build(each.comparison): each for each in reasons if each.comparison and not each.story}

    @cached_property
    def causes(self) -> list[CauseStory]:
        alarms = (each.alarm for each in self.entries.values() if each.alarm and each.standing == Standing.ALARM)
        return by_cause(self.stories, alarms)


def whole(branch: BranchFacts) -> Cells:
    blocking = [(story.shown, cells.finding(story)) for story in branch.stories if story.blocks]
    for name, reason in branch.entries.items():
        if reason.alarm and reason.standing == Standing.ALARM:
            blocking.append((reason.alarm, other_alarm(name, reason)))
    blocking.sort(key=lambda pair: costliest_first(pair[0]))
    recovered = [story for story in branch.stories if story.finding.recovered]
    recovered.sort(key=lambda story: story.label, reverse=True)  # which has the date
    return {
        "causes": [_cause(each) for each in branch.causes if each.blocks],
        "findings": [row for _, row in blocking],
        "others": [{"title": title, "listed": own} for title, own in _other_reasons(branch).items()],
        "recovered": list(map(cells.finding, recovered)),
    }


def other_alarm(name: str, reason: Reason) -> Cells:
    assert reason.alarm
    return cells.alarm(reason.alarm, name) | {"state": reason.status, "label": "not yet a finding"}


def in_brief(branch: BranchFacts, answer: Cells, at: datetime.datetime) -> Cells:
    """`answer` is the whole one."""
    others = [{"title": group["title"], **_first(group["listed"], MAX_OF_A_GROUP)} for group in answer["others"]]
    return {
        "branch": branch.name,
        "file": cells.file_of("answer", branch.name),
        "word": branch.decision.word if branch.decision else "unknown",
        "given": _given(branch.decision, at).say(),
        "notices": [{"words": cells.words(each.words), "stale_from": _iso(each.stale_from)} for each in branch.notices],
        "causes": _first(answer["causes"], MAX_CAUSES),
        "findings": _first(answer["findings"], MAX_FINDINGS),
        "others": others,
        "recovered": len(answer["recovered"]),
    }


def _given(decision: Decision | None, at: datetime.datetime) -> Sentence:
    words = Sentence(f"This answer is of {at:%Y-%m-%d %H:%M} UTC")
    flavors: dict[NamedCandidate, list[str]] = defaultdict(list)
    for flavor, candidate in decision.candidates.items() if decision else ():
        flavors[candidate].append(flavor)
    builds = []
    for candidate, own in flavors.items():
        dated = f" (of {candidate.date})" if candidate.date else ""
        builds.append(Sentence(f"{{}}{dated} in {', '.join(own)}", prose.build(candidate.name)))
    if builds:
        words += Sentence(", for ") + prose.joined(builds, " and ")
    return words + Sentence(".")


def _cause(story: CauseStory) -> Cells:
    cause = story.cause
    return {
        "id": cause.id,
        "name": cause.name,
        "cost": causes.cost(cause) or cause.worst["verdict"],
        "findings": len(cause.rows),
        "worst": f"{cause.worst['op']} {formatting.change(cause.worst)}",
        "ops": causes.operators(cause) if len(cause.ops) > 1 else "",
    }


def _other_reasons(branch: BranchFacts) -> dict[str, list[Cells]]:
    if not branch.decision:
        return {UNMEASURED: [{"words": [branch.failure]}]}
    groups: dict[str, list[Cells]] = defaultdict(list)
    reasons = (each for each in branch.decision.reasons if not (each.alarm and each.standing == Standing.ALARM))
    for reason in sorted(reasons, key=lambda each: (SECTIONS.index(each.section), each.status in _OWN_GROUPS)):
        listed: Cells = {"flavor": reason.flavor, "words": cells.words(reason.words)}
        if story := reason.story:
            told = prose.joined([story.what(), story.way_out()])
            listed |= {"words": cells.words(told), "id": story.id, "issue": cells.issue(story)}
        elif reason.comparison:
            listed["id"] = id_on_build(reason.comparison)
        groups[_OWN_GROUPS.get(reason.status, reason.section)].append(listed)
    return groups


def _first(items: Sequence[Cells], limit: int) -> Cells:
    return {"listed": items[:limit], "total": len(items)}


def _iso(moment: datetime.datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None
