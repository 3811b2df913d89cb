"""A run's row of the `runs` table: whether it is complete, and what a reader should be warned of."""

import datetime
import functools
import json
import statistics
from collections.abc import Iterator

import pyarrow.compute as pc

from opwatch.pipeline.run import columns
from opwatch.pipeline.run.failures import why_missing
from opwatch.pipeline.run.purposes import CompareBuilds, JudgesBranch
from opwatch.pipeline.run.screen import task_name
from opwatch.pipeline.run.tables.staged import Staged
from opwatch.report import prose
from opwatch.report.formatting import plural
from opwatch.rows import Comparison, Measurement, Run
from opwatch.store.staging import Staging
from opwatch.verdicts import unsettled
from opwatch.verdicts.findings import is_bad
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.rules import INCONCLUSIVE, NEW, SKIPPED
from opwatch.verdicts.samples import BASELINE, CANDIDATE, OWN

MAX_NAMED = 10  # of the unsettled suspects, and of the findings that could not be judged


def run_row(
    staged: Staged, measured: list[Measurement], verdicts: list[Comparison], staging: Staging, at: datetime.datetime
) -> Run:
    plan, purpose, notes, device = staged.plan, staged.plan.purpose, staged.notes, staged.gpu
    own = [row for row in verdicts if row["pairing"] == OWN]
    timings = [row for row in own if row["metric"] == TIME and row["verdict"] not in (SKIPPED, NEW)]
    noises = [row["noise"] for row in timings if row["noise"] is not None]
    noise = statistics.median(noises) if noises else None
    share = (
        statistics.fmean(row["verdict"] == INCONCLUSIVE and not row["muted"] for row in timings) if timings else None
    )
    missing, doubts = list(_missing_parts(staged, measured, staging)), list(_doubts(staged, share, noise))
    failing = list(_failing_programs(staged, own))[:MAX_NAMED] if timings else []  # else `missing` has said it
    if isinstance(purpose, CompareBuilds):  # they are what was asked about; in a night, they cost only themselves
        missing, failing = missing + failing, []
    if isinstance(purpose, JudgesBranch):  # a branch's run that cannot vouch for its cases has failed
        missing, doubts = missing + doubts, []
        if purpose.covers_suite and share is None and not missing:
            missing.append(f"no timing could be compared: {own[0]['reason']}")
    timed_ns = pc.sum(functools.reduce(pc.multiply, staged.samples.select(["value", "calls", "batches"]).columns))
    baseline, candidate = (staged.builds.get(side) for side in (BASELINE, CANDIDATE))
    baseline_pin, candidate_pin = (plan.pins.get(side) for side in (BASELINE, CANDIDATE))
    return {
        **columns.run_columns(plan),
        "baseline": baseline_pin.source if baseline_pin else None,
        "baseline_pin": baseline_pin.model_dump_json() if baseline_pin else None,
        "baseline_id": baseline.id if baseline else None,
        "baseline_commit": getattr(baseline or baseline_pin, "commit", None),
        "candidate": candidate_pin.source if candidate_pin else None,
        "candidate_pin": candidate_pin.model_dump_json() if candidate_pin else None,
        "candidate_id": candidate.id if candidate else None,
        "candidate_commit": getattr(candidate or candidate_pin, "commit", None),
        "night": plan.night,
        "status": "complete" if not missing else "skipped" if plan.is_optional and not candidate else "incomplete",
        "missing": missing,
        "warnings": [*doubts, *failing, *_unsettled(own), *_unjudged_findings(staged, verdicts), *_warnings(staged)],
        "suite": plan.suite,
        "covers_suite": isinstance(purpose, JudgesBranch) and purpose.covers_suite and not missing,
        "of_branch": plan.on_branch.opens_findings,
        "request_id": purpose.request_id if isinstance(purpose, JudgesBranch) else None,
        "cases": len(plan.cases),
        "uncovered_ops": staged.uncovered,
        "flavor_verified": bool(staged.builds) and all(made.features is not None for made in staged.builds.values()),
        "hosts": sorted({note.host.name for note in notes}),
        "hardware_class": notes[-1].host.hardware_class if notes else None,
        "gpu_model": device.model if device else None,
        "gpu_driver": device.driver if device else None,
        "gpu_clock_mhz": device.clock_mhz if device else None,
        "settings": json.dumps(plan.model_dump(mode="json", include={"verdicts", "team_rules", "measure"})),
        "started_at": plan.started_at,
        "finished_at": at,
        "measure_seconds": sum(note.seconds for note in notes),
        "operator_seconds": (timed_ns.as_py() or 0) / 1e9,
        "out_of_time": any(note.out_of_time for note in notes),
        "noise": noise,
        "inconclusive_share": share,
    }


def _missing_parts(staged: Staged, measured: list[Measurement], staging: Staging) -> Iterator[str]:
    if not staged.builds:
        yield why_missing(staging, "build")
        return
    yield from (
        why_missing(staging, task_name(each)) for each in staged.plan.categories if each not in staged.categories
    )
    if BASELINE in staged.builds and staged.confirmation is None:
        yield why_missing(staging, "confirm")
    if measured and not any(row["time_ns"] for row in measured):
        yield f"nothing was measured: {measured[0]['reason']}"


def _doubts(staged: Staged, share: float | None, noise: float | None) -> Iterator[str]:
    """Why the run's silence says too little."""
    plan, inconclusive = staged.plan, f"{share or 0:.0%} of the timings are inconclusive"
    if any(note.out_of_time for note in staged.notes):
        yield (
            f"The time budget of {plan.measure.budget_seconds:g} s ran out, and {inconclusive}. "
            "Raise measure.budget_seconds (--budget), or select fewer cases."
        )
    elif staged.confirmation and (share or 0) > plan.verdicts.max_inconclusive:
        limit = f"{inconclusive} (the limit is {plan.verdicts.max_inconclusive:.0%})"
        has_failures = any(each.failed for stage in (staged.screen, staged.confirm) for each in stage.evidence.values())
        if noise is None or has_failures:
            yield f"Too much is unknown: {limit}. Each verdict gives its reason; see the cases that failed."
        else:
            yield (
                f"This host is too noisy to judge: {limit}, and a typical ratio scatters by {noise:.1%} between "
                "process pairs. Stop other work on it and check with `opwatch doctor --noise`, or raise the threshold."
            )


def _failing_programs(staged: Staged, own: list[Comparison]) -> Iterator[str]:
    """A user's workload or model that runs on neither build. An operator that both lack is no such news."""
    theirs = {case.id for case in staged.cases if case.workload or case.model_hash}
    for row in own:
        if row["case_id"] in theirs and (row["metric"], row["verdict"]) == (TIME, SKIPPED):
            yield f"{row['op']} was not measured: {row['reason']}"


def _unsettled(own: list[Comparison]) -> Iterator[str]:
    suspects = unsettled.suspects(row for row in own if not (row["finding"] or row["muted"]))
    yield from (f"Unsettled: {prose.suspect(row).say()}" for row in suspects[:MAX_NAMED])
    if len(suspects) > MAX_NAMED:
        yield f"Unsettled: {plural(len(suspects) - MAX_NAMED, 'more suspect')}."


def _unjudged_findings(staged: Staged, verdicts: list[Comparison]) -> list[str]:
    by_finding, warnings = {row["finding"]: row for row in verdicts}, []
    for finding in (each for each in staged.plan.on_branch.followed if each.id in by_finding and not each.is_accepted):
        verdict = by_finding[finding.id]
        if is_bad(verdict) is None:
            warnings.append(f"Finding {finding.id} was not judged: {verdict['reason']}")
        elif is_bad(verdict) is False and verdict["hardware_class"] != finding.hardware_class:
            warnings.append(
                f"Finding {finding.id} stays open. {prose.only_its_hardware(finding.id, finding.hardware_class).say()}"
            )
    return warnings[:MAX_NAMED]


def _warnings(staged: Staged) -> Iterator[str]:
    yield from dict.fromkeys(warning for note in staged.notes for warning in note.warnings)
    if len(classes := sorted({note.host.hardware_class for note in staged.notes})) > 1:
        yield f"Its tasks ran on {' and '.join(classes)}. Give a queue hosts of one model, since ratios depend on it."
    if any(made.features is None for made in staged.builds.values()):
        yield "A build is too old to report its features, so the flavor rests on the libraries that it loads."
