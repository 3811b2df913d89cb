"""A backfill: past nights through the nightly's stages, and each finding's first bad night."""

from collections.abc import Callable, Iterator

from opwatch.errors import InputError, UnbuildableError
from opwatch.identity import short_hash
from opwatch.pipeline.branch.history import History, key_of
from opwatch.pipeline.branch.restating import store_restated
from opwatch.pipeline.origins import BACKFILL, PAIRED
from opwatch.pipeline.release.backfill_plan import Backfill, PastNight
from opwatch.pipeline.run import engine, order
from opwatch.pipeline.run.plan import plan_for_night
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.backfill import BackfillSummary, FirstBad, Gap, NamedNight
from opwatch.rows import Comparison
from opwatch.verdicts import merging, trends
from opwatch.verdicts.findings import Finding, is_bad
from opwatch.verdicts.samples import BASELINE


def measure_night(workspace: Workspace, backfill: Backfill, night: PastNight, must_yield: Callable[[], bool]) -> bool:
    """False if it stopped for `must_yield`. Called again, even after a kill, it goes on from its last finished step."""
    flavor, history = backfill.flavor(workspace, night.flavor), History(workspace.store, backfill.branch)
    if flavor.final_run(history, night.pins, history.nights(night.flavor)):
        return True
    if must_yield():
        return False
    if store_restated(flavor, history):
        history = History(workspace.store, backfill.branch)
    request = flavor.request_id(night.pins)
    tries = sum(run["request_id"] == request for run in history.nights(night.flavor))
    draft = plan_for_night(flavor, history, short_hash(BACKFILL, request, tries), night.date, BACKFILL, night.pins)
    staging, has_yielded = workspace.staging(draft.run), False
    plan = staging.save("plan", draft)
    say(f"{plan.label}, {night.date}: {night.name} {night.subject}")
    if not flavor.optional:  # without the baseline no night can be judged, so its failure ends the backfill
        workspace.obtain(night.pins[BASELINE])

    def stop_before(step: order.Step) -> bool:
        nonlocal has_yielded
        if step.stage is order.PUBLISH:  # a build that failed again is in the store already
            return bool(tries) and "builds" not in staging.names()
        has_yielded = step.stage is not order.GAINS and must_yield()
        return has_yielded or step.stage is order.GAINS  # which needs the nights before this one

    def survives(step: order.Step, error: Exception) -> bool:
        return step.stage is order.BUILD and isinstance(error, InputError if flavor.optional else UnbuildableError)

    engine.run(workspace, plan, stop_before, survives)
    return not has_yielded


def look_for_lost_gains(workspace: Workspace, backfill: Backfill, on_gpu: bool) -> None:
    """Runs after all nights are measured, because each night is compared with the earlier ones."""
    history = History(workspace.store, backfill.branch)
    for flavor, key in dict.fromkeys((night.flavor, night.key) for night in backfill.nights):
        if key and (flavor in backfill.gpu_flavors) == on_gpu:
            screened = [run for run in history.runs_on(flavor, key) if run in history.nights(flavor)]
            if screened and screened[-1]["status"] == "complete":
                engine.look_back(workspace, backfill.branch, screened[-1]["run"])


def summarise(workspace: Workspace, backfill: Backfill) -> BackfillSummary:
    history, gaps = History(workspace.store, backfill.branch), []
    first_bad: list[FirstBad] = []
    for name in dict.fromkeys(night.flavor for night in backfill.nights):
        flavor, nights = backfill.flavor(workspace, name), [night for night in backfill.nights if night.flavor == name]
        for finding in history.findings.values():
            opened = finding.opened
            if opened["flavor"] == name and (opened["case_id"], opened["phase"]) in flavor.timings:
                first_bad += _first_bad(history, finding, nights)
        for night in nights:
            runs = [run for run in history.runs_on(name, night.key or "") if run["suite"] != PAIRED]
            if not (night.pins and flavor.final_run(history, night.pins, runs)):
                said = [] if night.pins else [night.subject]
                if runs:
                    said = [*runs[-1]["missing"], *runs[-1]["warnings"]]
                gaps.append(Gap(_named(night), name, next(iter(said), "it was not measured"), flavor.optional))
    return BackfillSummary(
        backfill.branch, len({night.date for night in backfill.nights}), first_bad, gaps, backfill.skipped
    )


def _first_bad(history: History, finding: Finding, nights: list[PastNight]) -> Iterator[FirstBad]:
    verdicts = [_verdict(history, finding, night) for night in nights]
    baseline = key_of(finding.opened["baseline_pin"])  # for a lost gain, that is one of the nights
    states = [False if night.key == baseline else is_bad(each) for night, each in zip(nights, verdicts, strict=True)]
    found_at = sum(night.date <= finding.opened["date"] for night in nights) - 1
    if bad := trends.bad_nights(states, found_at):
        last_good, first_bad, good_again = (None if at is None else _named(nights[at]) for at in bad)
        verdict = verdicts[bad.first_bad]
        assert first_bad
        assert verdict
        yield FirstBad(finding.id, verdict, first_bad, last_good, good_again)


def _verdict(history: History, finding: Finding, night: PastNight) -> Comparison | None:
    """A night is good only if the hardware that found the slowdown says so."""
    verdicts = history.verdicts_on(finding, night.key) if night.key else []
    telling = (each for each in verdicts if is_bad(each) or each["hardware_class"] == finding.hardware_class)
    return max(telling, key=merging.weight, default=None)


def _named(night: PastNight) -> NamedNight:
    return NamedNight(night.date, night.name, night.subject if night.pins else "")
