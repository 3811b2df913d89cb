"""All that is said of a finding and of a cause. The issue, the gate, `findings` and the dashboard only render these."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from opwatch.measure.why.explain import Explanation
from opwatch.report import formatting, prose
from opwatch.report.prose import Sentence
from opwatch.rows import Comparison, FindingEvent, Run
from opwatch.verdicts import finding_status, merging
from opwatch.verdicts.account import Entry
from opwatch.verdicts.findings import RECOVERED, Finding, Judged, is_alarm, is_bad
from opwatch.verdicts.metrics import COUNTED
from opwatch.verdicts.overall.causes import Cause, costliest_first, ranked, with_cause
from opwatch.verdicts.rules import BROKE, INCONCLUSIVE, METHOD_VERSION, UNCHANGED
from opwatch.verdicts.standing import Standing

_LABELS = {
    finding_status.OPEN: "open",
    finding_status.UNSETTLED: "unsettled",
    finding_status.EXPIRED: "its acceptance has expired",
    finding_status.WORSENED: "worse than was accepted",
    finding_status.ACCEPTED: "accepted",
    finding_status.FIXED: "fixed",
}
_URGENCY = {Standing.ALARM: 0, Standing.UNKNOWN: 1, Standing.EXCUSED: 1, Standing.CLEAR: 2}
_MEASURE = "Run the gate with --measure"


class Background(NamedTuple):
    """What the branch's other runs say about how a finding began."""

    first_bad: Run | FindingEvent
    last_good: Run | None = None  # looked for only while the finding stops the release
    models: Sequence[Comparison] = ()  # the verdicts on the models' times, in the run that found it
    builds: Explanation | None = None  # of any case between the same two builds
    moves: bool = False  # whether the branch's candidate depends on the date
    nights: Collection[datetime.date] = ()  # those on which its flavor was measured


@dataclass(frozen=True)
class FindingStory:
    """A finding as it stands on one build: the one that the gate was asked about, or else the last one measured."""

    finding: Finding
    state: str  # one of finding_status, or recovered
    entry: Entry  # its place in the gate's account
    shown: Judged  # the alarm whose figures stand for it, against its own baseline
    latest: Comparison | None  # the verdict on that build, which may say less than `shown`
    background: Background
    is_head: bool = True
    last_known: Comparison | None = None  # on an earlier build, if that one has no verdict

    @property
    def id(self) -> str:
        return self.finding.id

    @property
    def blocks(self) -> bool:
        return self.entry.standing == Standing.ALARM

    @property
    def first_bad_night(self) -> datetime.date:
        return self.background.first_bad["date"]

    @property
    def issue_url(self) -> str | None:
        return self.finding.filed["issue_url"] if self.finding.filed else None

    @cached_property
    def explanation(self) -> Explanation | None:
        stored = self.finding.opened["explanation"]
        found = Explanation.model_validate_json(stored) if stored else None
        return found if found and found.is_of_a_case else None

    @property
    def has_profile(self) -> bool:
        return self.explanation is not None and not self.explanation.no_profile

    @property
    def label(self) -> str:
        """Its state in a few words."""
        return f"recovered on {self.finding.recovered['date']}" if self.finding.recovered else _LABELS[self.state]

    @property
    def was_last_clear(self) -> bool:
        """Then all that it lacks is a measurement of the present build."""
        return self.finding.is_cleared_by(self.last_known)

    def what(self) -> Sentence:
        words = prose.alarm(self.shown) + Sentence(f", since {self.first_bad_night}")
        if self.shown["verdict"] == BROKE or self.shown["metric"] in COUNTED:
            words += Sentence(": {}", self.shown["reason"][: prose.MAX_REASON].rstrip("."))
        return words + Sentence(".")

    def news(self) -> Sentence:
        """The latest verdict, if it is not the one that is shown."""
        row = self.finding.recovered or self.latest or self.last_known
        if row is None or is_alarm(row):
            return Sentence("")
        where = Sentence(f"On {row['date']}, {{}} on {{}}: ", prose.build(row["candidate"]), row["hardware_class"])
        return where + prose.outcome(row) + Sentence(".")

    def acceptance(self) -> Sentence:
        if not (accepted := self.finding.accepted):
            return Sentence("")
        turns = {finding_status.EXPIRED: ", which has expired", finding_status.WORSENED: ", and has become worse"}
        return prose.acceptance(accepted, turns.get(self.state, ""))

    def way_out(self) -> Sentence:
        """Its state in full, and what makes it pass the gate."""
        accept = prose.accept_command(self.id)
        if self.finding.recovered:
            return Sentence(f"It recovered on {self.finding.recovered['date']}, after two clear nights in a row.")
        if self.state == finding_status.FIXED:
            return Sentence("That is fixed in this build.")
        if self.state == finding_status.OPEN:
            return Sentence("Fix it, or run {}.", accept)
        if self.state == finding_status.UNSETTLED:
            return prose.joined([self.acceptance(), self._how_to_settle()])
        if self.state == finding_status.ACCEPTED:
            return self.acceptance()
        # An acceptance takes its ratio from the branch's head.
        merge = " merge it and" if self.state == finding_status.WORSENED and not self.is_head else ""
        return self.acceptance() + Sentence(f" Fix it, or{merge} run {{}} again.", accept)

    def _how_to_settle(self) -> Sentence:
        accept, verdict = prose.accept_command(self.id), self.latest
        if self.last_known and self.was_last_clear:
            clear = prose.build(self.last_known["candidate"])
            return Sentence(f"It was fixed in {{}}, and was not measured on this build. {_MEASURE}.", clear)
        if verdict is None or verdict["method_version"] != METHOD_VERSION:
            return Sentence(f"It was not measured on this build. {_MEASURE}.")
        if is_bad(verdict) is False and verdict["hardware_class"] != self.finding.hardware_class:
            elsewhere = Sentence("It does not show on {}. ", verdict["hardware_class"])
            return elsewhere + prose.only_its_hardware(self.id, self.finding.hardware_class)
        if is_alarm(verdict):
            return Sentence(f"It may have become worse. {_MEASURE}, or run {{}} again.", accept)
        if verdict["verdict"] in (INCONCLUSIVE, UNCHANGED):
            words = f"No measurement of this build settles it ({{}}). {_MEASURE}, or run {{}}."
            return Sentence(words, formatting.grounds(verdict), accept)
        return Sentence("It cannot be judged in this build ({}). To let it pass, run {}.", verdict["reason"], accept)


def tell(
    finding: Finding,
    status: str,
    verdicts: Sequence[Comparison],
    background: Background,
    earlier: Sequence[Comparison] = (),
    is_head: bool = True,
) -> FindingStory:
    """`status` and `verdicts` are the finding's on one build. If that has none, `earlier` are the last that it had."""
    alarms = [row for row in verdicts or earlier if is_alarm(row)]
    alarms.sort(key=lambda row: row["hardware_class"] != finding.hardware_class)
    shown: Judged = alarms[0] if alarms else finding.confirmed
    latest = alarms[0] if alarms and verdicts else max(verdicts, key=merging.weight, default=None)
    last_known = None if verdicts or alarms else max(earlier, key=merging.weight, default=None)
    entry = finding_status.entry(finding, verdicts, status)
    if finding.recovered:
        status, entry, shown, latest = RECOVERED, Entry(Standing.CLEAR), finding.confirmed, None
    shown = with_cause(shown, finding.opened)
    shown["finding"] = finding.id
    return FindingStory(finding, status, entry, shown, latest, background, is_head, last_known)


@dataclass(frozen=True)
class CauseStory:
    """A cause, which costs what its most urgent findings do: those that block, or else those that are not yet fixed."""

    cause: Cause[Judged]
    findings: list[FindingStory]  # all of them: the most urgent first, and among those the costliest
    blocks: bool

    @property
    def lead(self) -> FindingStory | None:
        """The finding that shows it most clearly. None if that alarm is no finding."""
        return next((each for each in self.findings if each.shown is self.cause.worst), None)

    @property
    def explained(self) -> FindingStory | None:
        """The finding whose explanation says most."""
        found = [each for each in filter(None, (self.lead, *self.findings)) if each.explanation]
        return max(found, key=_what_it_explains, default=None)


def _what_it_explains(story: FindingStory) -> tuple[bool, bool]:
    return story.has_profile, bool(story.explanation and story.explanation.grown)


def place_in_list(standing: Standing, row: Judged) -> tuple[object, ...]:
    """Sorts the most urgent first, and among those the costliest."""
    return _URGENCY[standing], costliest_first(row)


def by_cause(stories: Iterable[FindingStory], other_alarms: Iterable[Judged] = ()) -> list[CauseStory]:
    """Those that block come first, each kind with the costliest first. `other_alarms` block without being findings."""
    findings: dict[str, list[FindingStory]] = defaultdict(list)
    rows: dict[str, dict[int, list[Judged]]] = defaultdict(lambda: defaultdict(list))
    for story in sorted(stories, key=lambda each: place_in_list(each.entry.standing, each.shown)):
        findings[story.shown["cause"] or ""].append(story)
        rows[story.shown["cause"] or ""][_URGENCY[story.entry.standing]].append(story.shown)
    for row in other_alarms:
        rows[row["cause"] or ""][0].append(row)
    told = []
    for urgency in sorted(set(_URGENCY.values())):
        counted = [row for own in rows.values() if min(own) == urgency for row in own[urgency]]
        told += [CauseStory(cause, findings[cause.id], blocks=urgency == 0) for cause in ranked(counted)]
    return told
