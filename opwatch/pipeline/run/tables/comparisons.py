"""A run's rows of the `comparisons` table: its verdicts.

Each timing is judged once. The confirmation has judged its suspects, and the others are judged here, by their screen.
"""

from collections.abc import Iterator

from opwatch.catalog.case import Case
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.run import columns
from opwatch.pipeline.run.notes import Pairing
from opwatch.pipeline.run.purposes import FollowedFinding
from opwatch.pipeline.run.tables.staged import Staged, StageSamples, median_value
from opwatch.rows import CauseColumns, Comparison
from opwatch.team_rules import Terms
from opwatch.verdicts.busy import on_a_busy_host
from opwatch.verdicts.findings import is_alarm, series
from opwatch.verdicts.judge import Interruption, Judgement, judge
from opwatch.verdicts.life_cycle import is_news
from opwatch.verdicts.metrics import COUNTED, TIME
from opwatch.verdicts.overall import grouping
from opwatch.verdicts.overall.causes import named
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import BROKE, METHOD_VERSION, Rules
from opwatch.verdicts.samples import BASELINE, CANDIDATE, CONFIRM, OWN, SCREEN, SIDES, Sample, TimingId

_NO_CONFIRMATION = Interruption(ReasonKind.CUT_SHORT, "the confirmation did not run")


def comparisons(staged: Staged, history: History) -> list[Comparison]:
    """Each alarm has its cause. A verdict that opens or follows a finding has that finding's id."""
    if BASELINE not in staged.builds:
        return []
    plan = staged.plan
    rows: list[Comparison] = []
    for name, pairing in _pairings(staged).items():
        rows += _of_pairing(staged, name, pairing)
    rows += _unmeasured_findings(staged)
    clues = staged.confirmation.clues if staged.confirmation else grouping.Clues()
    causes = iter(grouping.assign([row for row in rows if is_alarm(row)], clues))
    followed = {}
    for finding in plan.purpose.followed:
        followed[_pairing_of(staged, finding), *finding.suspect.timing, finding.suspect.metric] = finding
    finished = []
    for row in rows:
        if is_alarm(row):
            row = _with_cause(row, next(causes))
        if (row["pairing"], *series(row)) in followed:
            row = _following(row, followed[row["pairing"], *series(row)])
        elif plan.purpose.opens_findings and is_news(row):
            row = {**row, "finding": history.finding_id(row)}
        finished.append(row)
    return finished


def _pairings(staged: Staged) -> dict[str, Pairing]:
    if staged.confirmation:
        return staged.confirmation.pairings
    suspects = staged.plan.purpose.suspects
    return {OWN: Pairing(baseline=staged.builds[BASELINE], suspects=suspects, interruption=_NO_CONFIRMATION)}


def _pairing_of(staged: Staged, finding: FollowedFinding) -> str:
    """A finding that could not be judged stands apart, since the run may have its own verdict on the same timing."""
    if staged.confirmation and finding.id in staged.confirmation.unmeasured:
        return finding.pairing
    return staged.plan.pairing_of(finding)


def _with_cause(row: Comparison, cause: CauseColumns) -> Comparison:
    return {**row, **cause}


def _following(row: Comparison, finding: FollowedFinding) -> Comparison:
    row = {**row, "finding": finding.id, "muted": False}  # only an acceptance lets a finding pass
    if finding.cause and is_alarm(row):
        row = _with_cause(row, named(row["branch_name"], finding.cause, finding.cause_model_ns))
    if finding.hardware_class != row["hardware_class"]:
        elsewhere = f"found on {finding.hardware_class}, but judged on {row['hardware_class']}"
        row = {**row, "reason": f"{row['reason']}; {elsewhere}"}
    return row


def _of_pairing(staged: Staged, name: str, pairing: Pairing) -> Iterator[Comparison]:
    cases = {suspect.timing: suspect.case for suspect in pairing.suspects}
    wanted = {timing: set(metrics) for timing, metrics in pairing.asked().items()}
    if name == OWN:
        screen, confirm = staged.screen, staged.confirm
        for case in staged.cases:
            for timing in (TimingId(case.id, phase) for phase in case.phases):
                cases[timing], wanted[timing] = case, set(case.metrics)
    else:
        screen, confirm = StageSamples(), staged.stage_samples(name, CONFIRM)
    rules, made = staged.plan.rules(staged.family_size, pairing.suspects), pairing.baseline
    environment = columns.environment_columns(made, staged.builds[CANDIDATE])
    for timing, case in cases.items():
        judgements = pairing.judged.get(timing.key) or judge(timing, screen.evidence, {}, rules, pairing.interruption)
        for judged in judgements:
            if judged.metric in wanted[timing] or judged.verdict == BROKE:
                samples = screen if judged.stage == SCREEN else confirm
                sides = [samples.of(timing, side) for side in SIDES]
                values = [median_value(own, judged.metric) for own in sides]
                is_busy = judged.metric == TIME and bool(judged.ratio) and staged.was_too_busy(case, judged.stage)
                final = judged
                if is_busy:
                    final = on_a_busy_host(judged, rules.of(TIME, case.id, [values[0] or 1]), *sides)
                row = _row(staged, name, case, timing.phase, final, rules, *values)
                row["too_busy"] = is_busy
                if judged.metric in COUNTED and judged.ratio:
                    row["reason"] = _what_was_counted(sides[1], judged.metric) or row["reason"]
                yield {
                    **row,
                    **environment,
                    "baseline": made.pin.source,
                    "baseline_id": made.id,
                    "baseline_commit": made.commit,
                }


def _what_was_counted(candidate: list[Sample], metric: str) -> str | None:
    """The graph breaks or recompiles by name, as the last pair saw them."""
    return next((sample.reason for sample in reversed(candidate) if sample.metric == metric), None)


def _unmeasured_findings(staged: Staged) -> Iterator[Comparison]:
    """A finding that could not be measured still gets a verdict, which says why."""
    unmeasured = staged.confirmation.unmeasured if staged.confirmation else {}
    for finding in staged.plan.purpose.followed:
        if judged := unmeasured.get(finding.id):
            suspect, pin = finding.suspect, finding.baseline
            rules = staged.plan.rules(staged.family_size, [suspect])
            row = _row(staged, _pairing_of(staged, finding), suspect.case, suspect.phase, judged, rules)
            yield {**row, "baseline": pin.source, "baseline_id": finding.baseline_id, "baseline_commit": pin.commit}


def _row(
    staged: Staged,
    pairing: str,
    case: Case,
    phase: str,
    judged: Judgement,
    rules: Rules,
    baseline_value: float | None = None,
    candidate_value: float | None = None,
) -> Comparison:
    baseline, candidate = staged.builds[BASELINE], staged.builds[CANDIDATE]
    terms = rules.terms.get((case.id, judged.metric), Terms())
    return {
        **columns.run_columns(staged.plan),
        **columns.case_columns(case, phase),
        **staged.size_columns(case, phase),
        "baseline": baseline.pin.source,
        "baseline_id": baseline.id,
        "baseline_commit": baseline.commit,
        "candidate": candidate.pin.source,
        "candidate_id": candidate.id,
        "candidate_commit": candidate.commit,
        **columns.environment_columns(None, candidate),
        "pairing": pairing,
        "metric": judged.metric,
        "verdict": judged.verdict,
        "reason": judged.reason,
        "reason_kind": judged.kind,
        "answer_check": case.answer_check,
        "stage": judged.stage,
        "pairs": judged.pairs,
        "ratio": judged.ratio,
        "ratio_low": judged.ratio_low,
        "ratio_high": judged.ratio_high,
        "corrected_low": judged.corrected_low,
        "corrected_high": judged.corrected_high,
        "noise": judged.noise,
        "detectable": judged.detectable,
        "baseline_value": baseline_value,
        "candidate_value": candidate_value,
        "finding": None,
        "hardware_class": staged.hardware_class(case, judged.stage),
        "threshold": rules.of(judged.metric, case.id, [baseline_value] if baseline_value else []).threshold,
        "error_rate": rules.error_rate,
        "family_size": rules.family_size,
        "method_version": METHOD_VERSION,
        "rule": terms.reasons,
        "muted": terms.muted,
        "cause": None,
        "cause_name": None,
        "cause_model_ns": None,
        "too_busy": False,
        "slower_since": None,
        "lasting_ratio": None,
        "lasting_low": None,
        "lasting_high": None,
    }
