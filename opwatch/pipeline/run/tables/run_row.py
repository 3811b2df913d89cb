"""A run's row of the `runs` table: what its account says is missing, and what a reader should be warned of."""

import datetime
import functools
import json
import statistics
from collections.abc import Iterator

import pyarrow.compute as pc

from opwatch.pipeline.origins import HUNTED
from opwatch.pipeline.run import columns, order
from opwatch.pipeline.run.failures import why_missing
from opwatch.pipeline.run.tables.staged import Staged
from opwatch.report import prose
from opwatch.report.formatting import plural
from opwatch.rows import Comparison, Measurement, Run
from opwatch.store.staging import Staging
from opwatch.verdicts.account import ANY_TIMING, BUDGET, Account
from opwatch.verdicts.findings import is_bad
from opwatch.verdicts.metrics import OUTPUT, TIME
from opwatch.verdicts.reasons import ONLY_CANDIDATE_RAN
from opwatch.verdicts.samples import BASELINE, CANDIDATE, OWN, TimingId

MAX_UNJUDGED = 10  # findings that the warnings name


def run_row(
    staged: Staged,
    measured: list[Measurement],
    verdicts: list[Comparison],
    account: Account,
    staging: Staging,
    at: datetime.datetime,
) -> Run:
    plan, purpose, notes, device = staged.plan, staged.plan.purpose, staged.notes, staged.gpu
    own = [row for row in verdicts if row["pairing"] == OWN]
    noises = [row["noise"] for row in own if row["metric"] == TIME and row["noise"] is not None]
    noise = statistics.median(noises) if noises else None
    failed_steps = [step for step in account.failed_steps if step not in (BUDGET, ANY_TIMING)]
    if order.BUILD.name in failed_steps:  # the others never had a chance
        failed_steps = [order.BUILD.name]
    missing = [why_missing(staging, task) for task in failed_steps]
    if ANY_TIMING in account.failed_steps:
        failed_steps.append(ANY_TIMING)
        what = "no timing could be compared" if any(row["time_ns"] for row in measured) else "nothing was measured"
        missing.append(f"{what}: {measured[0]['reason']}")
    doubts = list(_doubts(staged, account, noise))
    warnings = prose.unsettled([row for row in account.unknown if not row["finding"]])
    if purpose.must_be_complete:
        missing += doubts
    else:
        warnings = doubts + warnings
    timed_ns = pc.sum(functools.reduce(pc.multiply, staged.samples.select(["value", "calls", "batches"]).columns))
    baseline, candidate = (staged.builds.get(side) for side in (BASELINE, CANDIDATE))
    baseline_pin, candidate_pin = (plan.pins.get(side) for side in (BASELINE, CANDIDATE))
    status = "incomplete" if missing else "complete"
    if purpose.optional and not candidate:
        status = "skipped"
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
        **columns.environment_columns(baseline, candidate),
        "night": plan.night,
        "status": status,
        "missing": missing,
        "warnings": [*_busy_host(staged, own), *warnings, *_unjudged_findings(staged, verdicts), *_warnings(staged)],
        "suite": purpose.suite,
        "covers_suite": purpose.covers_suite and not missing,
        "of_branch": purpose.opens_findings,
        "request_id": purpose.request_id,
        "cases": len(plan.cases),
        "uncovered_ops": staged.uncovered,
        "flavor_verified": bool(staged.builds) and all(made.features is not None for made in staged.builds.values()),
        "hosts": sorted({note.host.name for note in notes}),
        "hardware_class": notes[-1].host.hardware_class if notes else None,
        "gpu_model": device.model if device else None,
        "gpu_driver": device.driver if device else None,
        "gpu_clock_mhz": device.clock_mhz if device else None,
        "settings": json.dumps(
            plan.model_dump(mode="json", include={"verdicts", "team_rules", "measure", "variables"})
        ),
        "started_at": plan.started_at,
        "finished_at": at,
        "measure_seconds": sum(note.seconds for note in notes),
        "operator_seconds": (timed_ns.as_py() or 0) / 1e9,
        "out_of_time": any(note.out_of_time for note in notes),
        "noise": noise,
        "inconclusive_share": account.inconclusive_share if own else None,
        "failed_steps": failed_steps,
        "new_timings": [_key(row) for row in own if _ran_only_on_candidate(row)],
    }


def _ran_only_on_candidate(row: Comparison) -> bool:
    return row["metric"] == OUTPUT and row["reason_kind"] in ONLY_CANDIDATE_RAN


def _key(row: Comparison) -> str:
    return TimingId(row["case_id"], row["phase"]).key


def _doubts(staged: Staged, account: Account, noise: float | None) -> Iterator[str]:
    """Why the run's silence says too little, though its tasks finished."""
    plan, inconclusive = staged.plan, f"{account.inconclusive_share or 0:.0%} of the timings are inconclusive"
    if BUDGET in account.failed_steps:
        setting = "hunt.seconds" if plan.purpose.request_id == HUNTED else "measure.budget_seconds"
        yield (
            f"The time budget of {plan.measure.budget_seconds:g} s ran out, and {inconclusive}. "
            f"Raise {setting} (--budget), or select fewer cases."
        )
    elif account.is_too_vague and not account.failed_steps:
        limit = f"{inconclusive} (the limit is {plan.verdicts.max_inconclusive:.0%})"
        has_failures = any(each.failed for stage in (staged.screen, staged.confirm) for each in stage.evidence.values())
        if noise is None or has_failures:
            yield f"Too much is unknown: {limit}. Each verdict gives its reason; see the cases that failed."
        else:
            yield (
                f"This host is too noisy to judge: {limit}, and a typical ratio scatters by {noise:.1%} between "
                "process pairs. Stop other work on it and check with `opwatch doctor --noise`, or raise the threshold."
            )


def _busy_host(staged: Staged, verdicts: list[Comparison]) -> Iterator[str]:
    if count := sum(bool(row["too_busy"]) for row in verdicts):
        left = min(note.cores_left for note in staged.notes if note.cores_left is not None)
        yield (
            f"The host was too busy to trust the size of a change in {plural(count, 'timing')}: other work left as "
            f"little as {left:.1f} of its cores. Stop that work, and measure again."
        )


def _unjudged_findings(staged: Staged, verdicts: list[Comparison]) -> list[str]:
    by_finding, warnings = {row["finding"]: row for row in verdicts}, []
    for finding in (each for each in staged.plan.purpose.followed if each.id in by_finding and not each.is_accepted):
        verdict = by_finding[finding.id]
        if is_bad(verdict) is None:
            warnings.append(f"Finding {finding.id} was not judged: {verdict['reason']}")
        elif is_bad(verdict) is False and verdict["hardware_class"] != finding.hardware_class:
            warnings.append(
                f"Finding {finding.id} stays open. {prose.only_its_hardware(finding.id, finding.hardware_class).say()}"
            )
    return warnings[:MAX_UNJUDGED]


def _warnings(staged: Staged) -> Iterator[str]:
    yield from dict.fromkeys(warning for note in staged.notes for warning in note.warnings)
    if len(classes := sorted({note.host.hardware_class for note in staged.notes})) > 1:
        yield f"Its tasks ran on {' and '.join(classes)}. Give a queue hosts of one model, since ratios depend on it."
    if any(made.features is None for made in staged.builds.values()):
        yield "A build is too old to report its features, so the flavor rests on the libraries that it loads."
