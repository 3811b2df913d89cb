"""The earlier builds of a branch that a later one is held to, since its baseline would not show the harm.

A case may have lost a gain, or be one that the baseline cannot run. Both follow from the stored runs alone. So what is
still to be measured is known to the gate and to the next night, whatever became of the task that should have done it.
"""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from opwatch.builds.build import Pin
from opwatch.pipeline.branch.history import History, key_of, pin_of, when
from opwatch.pipeline.origins import GATE, HUNTED
from opwatch.rows import Comparison, Run
from opwatch.verdicts import merging, trends
from opwatch.verdicts.account import Policy
from opwatch.verdicts.findings import Series, finding_id, series
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.reasons import BASELINE_DID_NOT_RUN, BEYOND_JUDGING, ReasonKind
from opwatch.verdicts.rules import INCONCLUSIVE
from opwatch.verdicts.samples import TimingId
from opwatch.verdicts.standing import Standing, standing_of

GAIN_NIGHTS = 30  # a gain is remembered for this many runs


class Lookback(NamedTuple):
    build: Pin  # the earlier one
    questions: list[Comparison]  # for each series, the verdict that stands until the two builds are measured
    verdicts: list[Comparison]  # those of the runs that measured them, oldest first
    timings_in_suite: int

    @property
    def series(self) -> list[Series]:
        return [series(question) for question in self.questions]


def lookbacks(history: History, run: Run, policy: Policy, until: datetime.date | None = None) -> list[Lookback]:
    """For the build that `run` screened. `until` is the date of that build, if later ones were measured before it."""
    before = _before(history, run, until) if run["baseline_id"] else []
    if not before:
        return []
    candidate = pin_of(run["candidate_pin"])
    verdicts = history.verdicts_between(run["flavor"], key_of(run["baseline_pin"]) or "", candidate.key)
    by_hardware: dict[str, list[Comparison]] = defaultdict(list)
    followed = _followed(history, run)
    for row in verdicts:
        if policy.counts(row) and series(row) not in followed:
            by_hardware[row["hardware_class"]].append(row)

    questions: dict[str, list[Comparison]] = defaultdict(list)  # by the run of the earlier build
    for hardware_class, rows in by_hardware.items():
        tonight = list(merging.merged(rows).values())
        alike = [each for each in before if each["hardware_class"] == hardware_class]
        for earlier, question in (*_lost_gains(history, run, alike, tonight), *_new(history, run, before, tonight)):
            questions[earlier["run"]].append(question)

    timings = len({series(row) for row in verdicts if row["metric"] == TIME})
    by_build: dict[str, Lookback] = {}
    for name, asked in questions.items():
        build = pin_of(history.run(name)["candidate_pin"]).like(candidate)
        tries = history.runs_between(run["flavor"], build.key, candidate.key)
        if tries and not tries[-1]["baseline_id"]:
            reason = f"that build cannot be made ({tries[-1]['missing'][0].rstrip('.')})"
            asked = [{**row, "reason_kind": ReasonKind.BUILD_GONE, "reason": reason} for row in asked]
        answers = [row for each in tries for row in history.own_verdicts(each)]
        by_build.setdefault(build.key, Lookback(build, [], answers, timings)).questions.extend(asked)
    return list(by_build.values())


def _before(history: History, run: Run, until: datetime.date | None) -> list[Run]:
    """The runs that measured the branch's earlier builds, oldest first."""
    found = []
    for each in history.runs:
        if each["flavor"] != run["flavor"] or not (each["of_branch"] and each["baseline_id"]):
            continue
        if each["request_id"] == HUNTED:
            continue
        if until:  # on that day, the gate may have measured a later commit than the night did
            night = when(each)[0]
            is_earlier = night < until or (night == until and each["origin"] != GATE)
        else:
            is_earlier = when(each) < when(run)
        if is_earlier and each["candidate_id"] != run["candidate_id"]:
            found.append(each)
    return found


def _followed(history: History, run: Run) -> set[Series]:
    """What an open finding holds to another build already, for as long as it can be judged.

    An acceptance plays no part here, or it would raise a new question in place of the one that it answers.
    """
    followed = set()
    for finding in history.open_findings(run["flavor"]):
        if finding.opened["baseline_id"] != run["baseline_id"]:
            verdicts = history.verdicts_on(finding, key_of(run["candidate_pin"]) or "")
            if not any(row["reason_kind"] in BEYOND_JUDGING for row in verdicts):
                followed.add(series(finding.opened))
    return followed


def _lost_gains(
    history: History, run: Run, before: list[Run], tonight: list[Comparison]
) -> Iterator[tuple[Run, Comparison]]:
    alike = [each for each in before if each["baseline_id"] == run["baseline_id"]]
    earlier = (row for each in alike[-GAIN_NIGHTS:] for row in history.gains(each))
    for gain, later in trends.lost_gains(earlier, tonight):
        had_it = history.run(gain["run"])
        question = _question(later, had_it, "a gain may be lost, and the two builds were not measured side by side")
        # From two nights, so only a suspicion. It bounds what an acceptance covers.
        question["ratio"] = (later["ratio"] or 1) / (gain["ratio"] or 1)
        question["ratio_low"] = (later["ratio_low"] or 1) / (gain["ratio_high"] or 1)
        question["ratio_high"] = (later["ratio_high"] or 1) / (gain["ratio_low"] or 1)
        yield had_it, question


def _new(history: History, run: Run, before: list[Run], tonight: list[Comparison]) -> Iterator[tuple[Run, Comparison]]:
    """What the baseline cannot run is held to the first build of the branch that ran it."""
    without_baseline: dict[TimingId, list[Comparison]] = defaultdict(list)
    for row in tonight:
        if row["reason_kind"] in BASELINE_DID_NOT_RUN:
            without_baseline[TimingId(row["case_id"], row["phase"])].append(row)
    ran_in = [(each, set(each["new_timings"])) for each in before if each["new_timings"] and without_baseline]
    for timing, rows in without_baseline.items():
        nights = [each for each, timings in ran_in if timing.key in timings]
        if rows[0]["reason_kind"] != ReasonKind.NEW:  # or it may have come and gone in earlier releases
            nights = [each for each in nights if each["baseline_id"] == run["baseline_id"]]
        if nights:
            first = _first_that_serves(history, nights, rows[0])
            for row in rows:
                yield first, _question(row, first, "the baseline lacks it, and this earlier build was not measured")


def _first_that_serves(history: History, nights: list[Run], row: Comparison) -> Run:
    """A build that is gone hands over to the last one that was cleared or accepted against it, or has its finding."""
    first, time = nights[0], (row["case_id"], row["phase"], TIME)
    tries = history.runs_against(first["flavor"], key_of(first["candidate_pin"]) or "")
    if not any(each["baseline_id"] is None for each in tries):
        return first
    heirs = _candidates_cleared(history, tries, time)
    name = finding_id({**row, "metric": TIME, "baseline_id": first["candidate_id"] or ""})
    heirs.update(acceptance["candidate_id"] for acceptance in history.acceptances.get(name, ()))
    if name in history.findings and (history.findings[name].is_open or history.findings[name].accepted):
        heirs.add(history.findings[name].opened["candidate_id"])
    heirs.discard(first["candidate_id"] or "")
    for place in reversed(range(1, len(nights))):
        if nights[place]["candidate_id"] in heirs:
            return _first_that_serves(history, nights[place:], row)
    return first


def _candidates_cleared(history: History, runs: Iterable[Run], key: Series) -> set[str]:
    rows = (row for run in runs for row in history.own_verdicts(run))
    return {row["candidate_id"] for row in rows if series(row) == key and standing_of(row) == Standing.CLEAR}


def _question(tonight: Comparison, earlier: Run, reason: str) -> Comparison:
    """Tonight's verdict, turned into one against the earlier build that says that nothing is known."""
    return {
        **tonight,
        "baseline": earlier["candidate"] or "",
        "baseline_id": earlier["candidate_id"] or "",
        "baseline_commit": earlier["candidate_commit"],
        "verdict": INCONCLUSIVE,
        "reason_kind": ReasonKind.NOT_MEASURED,
        "reason": reason,
        "pairs": 0,
        "finding": None,
    }
