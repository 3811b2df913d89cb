"""A hunt as a source of suspects: where it searches, and the run that confirms its finds on new data."""

from collections.abc import Iterator, Mapping, Sequence

from opwatch.builds.build import Build
from opwatch.catalog.case import Case
from opwatch.catalog.selection import Selection
from opwatch.errors import InputError, OpwatchError
from opwatch.frameworks import known
from opwatch.hunt.finds import Ground, Haul, OpenFinding, cause_in_type
from opwatch.hunt.undefined import in_chosen_type
from opwatch.identity import short_hash
from opwatch.pipeline.branch.history import History, case_of, key_of
from opwatch.pipeline.run import order, purposes
from opwatch.pipeline.run.build import built
from opwatch.pipeline.run.plan import RunPlan, new_plan, open_issues
from opwatch.pipeline.run.purposes import Suspect
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import rough_time, say
from opwatch.report.hunt import reach
from opwatch.verdicts.samples import BASELINE, SIDES, TimingId

HAUL = "haul"  # the staged note of a night's search
LONGEST_NAME = 200
# Half of what a lead must show. A finer one would spend most of the time on leads that were only noise.
LEAST_THRESHOLD = 0.15


def can_start_from(case: Case) -> bool:
    return not (case.is_program or case.library or case.needs_own_processes)


def ground_for(workspace: Workspace, plan: RunPlan, starts: Sequence[Case], selection: Selection, seed: int) -> Ground:
    """A flag of the `selection` fixes what the hunt would otherwise vary."""
    if not starts:
        raise InputError("A hunt varies the inputs of a framework's operators, and none is selected. Give --op.")
    first, flavors = starts[0], workspace.settings.flavors
    framework, cores = known.FRAMEWORKS[first.framework], workspace.lab.host().cores
    counts = flavors[plan.address.flavor if plan.address.flavor in flavors else framework.gpu_flavor].threads
    if selection.threads or any("OMP_NUM_THREADS" in first.env_of(side) for side in SIDES):
        counts = [first.threads]
    if (usual := max(map(first.but(threads=counts[0]).threads_of, SIDES))) > cores:
        raise InputError(f"{usual} threads need as many cores, and this host has {cores}. Use fewer.")
    if selection.dtype:
        starts = list(map(in_chosen_type, starts))
    return Ground(
        starts=[case for case in starts if case.threads <= cores] or [first.but(threads=counts[0])],
        dtypes=[selection.dtype] if selection.dtype else list(framework.dtypes),
        threads=[count for count in counts if count <= cores],
        seed=seed,
        are_own=selection.brings_cases,
    )


def search(workspace: Workspace, plan: RunPlan, builds: Mapping[str, Build], ground: Ground, seconds: float) -> Haul:
    with workspace.lab.exclusive(f"hunting in {plan.label}", seconds):
        say(f"hunting for {rough_time(seconds)}, with the seed {ground.seed}")
        haul = workspace.lab.hunt(builds, ground, plan.measure, seconds)
    if not (haul.tried.compared or haul.finds):
        raise OpwatchError(
            f"None of {haul.tried.inputs:,} inputs ran on both builds ({haul.tried.first_refusal}). "
            "Choose other operators or another type."
        )
    for find in haul.finds:  # which tables and issues then call it
        find.case = find.case.but(name=f"hunted: {reach(find.reach)}"[:LONGEST_NAME] if find.reach else "hunted")
    return haul


def confirming_plan(workspace: Workspace, plan: RunPlan, haul: Haul, seconds: float) -> RunPlan:
    """For the builds of `plan`. It has what the search has left of `seconds`, and never less than its finds need."""
    suspects = [Suspect(case=find.case, phase=find.phase, metric=find.metric) for find in haul.finds]
    left = seconds - haul.tried.seconds
    purpose = purposes.hunt(plan.purpose, suspects, haul.seconds_for_causes)
    for find in (each for each in haul.finds if each.is_of_its_type):
        purpose.known_causes[TimingId(find.case.id, find.phase).key] = cause_in_type(find.case.dtype)
    branch, flavor = plan.address.branch, plan.address.flavor
    if purpose.opens_findings:
        purpose.issues = list(open_issues(History(workspace.store, branch), flavor, plan.pins))
    confirming = new_plan(workspace, purpose, branch, flavor, plan.pins, night=plan.night, date=plan.address.date)
    confirming.address = confirming.address._replace(run=f"{plan.address.date}-{short_hash(plan.run, order.HUNT.name)}")
    confirming.measure = plan.measure.model_copy(update={"budget_seconds": max(left, haul.seconds_to_confirm)})
    threshold = max(plan.verdicts.threshold, LEAST_THRESHOLD)
    confirming.verdicts = plan.verdicts.model_copy(update={"threshold": threshold})
    return confirming


def plan_for_tonight(workspace: Workspace, plan: RunPlan) -> RunPlan | None:
    """Searches a night's builds, unless an earlier attempt has. None if that leaves nothing to confirm."""
    staging, seconds = workspace.staging(plan.run), plan.purpose.hunt_seconds
    if not (haul := staging.load(HAUL, Haul)):
        starts = [case for case in plan.cases if can_start_from(case)]
        ground = ground_for(workspace, plan, starts, Selection(), seed=int(short_hash(plan.run, length=8), 16))
        ground.known = list(_open_findings(workspace, plan))
        haul = staging.save(HAUL, search(workspace, plan, built(workspace, plan), ground, seconds))
    confirming = confirming_plan(workspace, plan, haul, seconds) if haul.finds else None
    return None if confirming and workspace.store.run(confirming.address) else confirming


def _open_findings(workspace: Workspace, plan: RunPlan) -> Iterator[OpenFinding]:
    """A later baseline has an earlier finding's slowdown in it, so whatever shows against that is new."""
    for finding in History(workspace.store, plan.address.branch).open_findings(plan.address.flavor):
        opened, reported = finding.opened, finding.reported
        if key_of(opened["baseline_pin"]) == plan.pins[BASELINE].key:
            yield OpenFinding(
                case=case_of(opened),
                phase=opened["phase"],
                metric=opened["metric"],
                ratio=reported["ratio"],
                reason_kind=reported["reason_kind"],
                cause_name=opened["cause_name"],
            )
