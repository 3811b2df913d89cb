"""backfill: past nights through the nightly's stages, and each finding's first bad night."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

from opwatch.errors import InputError, UnbuildableError
from opwatch.identity import short_hash
from opwatch.pipeline.attempts import recorded
from opwatch.pipeline.backfill_plan import Backfill, Night
from opwatch.pipeline.benchmark import benchmark
from opwatch.pipeline.build import build
from opwatch.pipeline.compare import compare
from opwatch.pipeline.confirm import confirm
from opwatch.pipeline.gains import confirm_lost_gains
from opwatch.pipeline.history import History, key_of
from opwatch.pipeline.notes import BACKFILL, PAIRED, RunPlan, subjects
from opwatch.pipeline.publish import publish
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.backfill import BackfillSummary, FirstBad, Gap, Mark
from opwatch.verdicts import trends
from opwatch.verdicts.findings import Finding
from opwatch.verdicts.samples import BASELINE


def measure_night(workspace: Workspace, backfill: Backfill, night: Night, must_yield: Callable[[], bool]) -> bool:
    """False if it stopped for the nightly. Called again, even after a kill, it goes on from its last finished stage."""
    lane, history = backfill.lane(workspace, night.flavor), History(workspace.store, backfill.branch)
    request = lane.request_id(night.pins)
    failures = sum(run["request_id"] == request for run in history.nights(night.flavor))
    draft = lane.draft(short_hash(BACKFILL, request, failures), night.date, BACKFILL, night.pins, history)
    if history.covering(draft, history.nights(night.flavor)):
        return True
    if must_yield():
        return False
    staging = workspace.staging(draft.run)
    plan = staging.save("plan", draft)
    say(f"{plan.label}, {night.date}: {night.name} {night.subject}")
    if not lane.optional:  # without the baseline no night can be judged, so its failure ends the backfill
        workspace.obtain(night.pins[BASELINE])
    with contextlib.suppress(InputError if lane.optional else UnbuildableError), recorded(staging, "build"):
        build(workspace, plan)
    if "builds" in staging.names():
        screens: list[Callable[[Workspace, RunPlan], None]] = [partial(benchmark, part=part) for part in plan.parts]
        for stage in [*screens, compare, confirm]:
            if must_yield():
                return False
            stage(workspace, plan)
    elif failures:  # the store already says so
        return True
    publish(workspace, plan)
    return True


def look_for_lost_gains(workspace: Workspace, backfill: Backfill, on_gpu: bool) -> None:
    """Last, since a night needs those before it."""
    history = History(workspace.store, backfill.branch)
    for flavor, key in dict.fromkeys((night.flavor, night.key) for night in backfill.nights):
        if key and (flavor in backfill.gpu_flavors) == on_gpu:
            screened = [run for run in history.runs_on(flavor, key) if run in history.nights(flavor)]
            if screened and screened[-1]["status"] == "complete":
                confirm_lost_gains(workspace, backfill.branch, screened[-1]["run"])


def summarise(workspace: Workspace, backfill: Backfill) -> BackfillSummary:
    history, gaps = History(workspace.store, backfill.branch), []
    first_bad: list[FirstBad] = []
    for flavor in dict.fromkeys(night.flavor for night in backfill.nights):
        lane, nights = backfill.lane(workspace, flavor), [night for night in backfill.nights if night.flavor == flavor]
        for finding in history.findings.values():
            opened = finding.opened
            if opened["flavor"] == flavor and (opened["case_id"], opened["phase"]) in subjects(lane.cases):
                first_bad += _first_bad(history, finding, nights)
        for night in nights:
            runs = [run for run in history.runs_on(flavor, night.key or "") if run["suite"] != PAIRED]
            draft = lane.draft("draft", night.date, BACKFILL, night.pins, history)
            if not (night.pins and history.covering(draft, runs)):
                said = [*runs[-1]["missing"], *runs[-1]["warnings"]] if runs else [night.subject] * (not night.pins)
                gaps.append(Gap(_mark(night), flavor, next(iter(said), "it was not measured"), lane.optional))
    return BackfillSummary(
        backfill.branch, len({night.date for night in backfill.nights}), first_bad, gaps, backfill.skipped
    )


def _first_bad(history: History, finding: Finding, nights: list[Night]) -> Iterator[FirstBad]:
    verdicts = {night.key: history.verdict_on(finding, night.key) for night in nights if night.key}
    # A lost gain's baseline is one of the nights.
    baseline = key_of(finding.opened, BASELINE)
    states = [False if night.key == baseline else trends.is_bad(verdicts.get(night.key or "")) for night in nights]
    if spell := trends.last_spell(states):
        last_good, first_bad, good_again = (None if at is None else _mark(nights[at]) for at in spell)
        comparison = verdicts[nights[spell.first_bad].key or ""]
        assert first_bad
        assert comparison
        yield FirstBad(finding.id, comparison, first_bad, last_good, good_again)


def _mark(night: Night) -> Mark:
    return Mark(night.date, night.name, night.subject if night.pins else "")
