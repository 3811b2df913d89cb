"""Finding the commit, release or package at which a case regressed. Each step is a stored run."""

from opwatch.builds.build import Pin
from opwatch.catalog.selection import select
from opwatch.errors import InputError, OpwatchError, UnbuildableError
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.measure import parameters
from opwatch.pipeline.branch import remarks
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.origins import BISECT
from opwatch.pipeline.release.bisect_plan import Bisection, BisectRequest, commits_after, plan_bisection
from opwatch.pipeline.run import engine, purposes
from opwatch.pipeline.run.plan import new_plan, suspect_of
from opwatch.pipeline.run.purposes import Suspect
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report import formatting, prose
from opwatch.report.bisect import BisectSummary, Blame, NamedBuild
from opwatch.rows import Comparison
from opwatch.tracker.mirror import announce
from opwatch.verdicts import findings
from opwatch.verdicts.bisection import Jump, Search, rise
from opwatch.verdicts.metrics import OUTPUT
from opwatch.verdicts.reasons import BASELINE_DID_NOT_RUN, ReasonKind
from opwatch.verdicts.rules import INCONCLUSIVE
from opwatch.verdicts.samples import BASELINE, CANDIDATE
from opwatch.verdicts.standing import Standing, standing_of


def bisect(workspace: Workspace, request: BisectRequest) -> BisectSummary:
    plan = plan_bisection(workspace, request)
    if not plan.finding:
        # A slip in it shows before any compile.
        select(request, workspace.settings, FRAMEWORKS[plan.bad.framework].usual_flavor)
    workspace.store.prove_writable()
    workspace.require_flavor([plan.bad], request.flavor)
    flavor = plan.flavor or workspace.obtain(plan.bad).flavor_on(request.ctx or "cpu")
    suspect, whole, others = _worst_case(workspace, request, plan, flavor)
    say(f"{prose.alarm(whole).say()}; {formatting.plural(len(plan.line) - 1, 'build')} to search")
    oracle = _MeasuringOracle(workspace, plan.branch, flavor, suspect)
    search, start = Search(oracle, whole["threshold"]), plan.line[0]
    from_start = whole if start.key == plan.good.key else oracle.compare(start, plan.bad, strict=True)
    if from_start and findings.is_alarm(from_start):
        steps = [
            inner
            for step in search.steps(plan.line, rise(from_start))
            for inner in _within_merge(plan, search, oracle, step)
        ]
        why = "No step was confirmed on new data."
    else:
        steps = []
        why = f"Their merge base {start.name} is no faster than the bad one: the good one has a gain of its own."
    blames = [
        Blame(step.good.name, [_named(plan, pin) for pin in step.suspects], step.comparison, len(step.unusable))
        for step in steps
    ]
    summary = BisectSummary(whole, blames, why, [pin.name for pin in search.unusable], others)
    if plan.finding and plan.finding.opened["hardware_class"] != whole["hardware_class"]:
        found_on = plan.finding.opened["hardware_class"]
        summary.remarks.append(f"It was found on {found_on}, but bisected on {whole['hardware_class']}.")
    if plan.finding and blames:
        summary.remarks.append(_post(workspace, plan.finding, summary))
    return summary


class _MeasuringOracle:
    def __init__(self, workspace: Workspace, branch: str, flavor: str, suspect: Suspect) -> None:
        self._workspace, self._branch, self._flavor, self._suspect = workspace, branch, flavor, suspect

    def compare(self, older: Pin, newer: Pin, strict: bool = False) -> Comparison | None:
        """With `strict`, a build that cannot be made ends the bisection."""
        try:
            row = engine.recheck(self._workspace, BISECT, self._branch, self._flavor, (older, newer), self._suspect)
        except UnbuildableError as error:
            if strict:
                raise
            say(f"Skipped: {error}")
            return None
        answer = "can't tell" if row["verdict"] == INCONCLUSIVE else row["verdict"]
        say(f"{older.name} to {newer.name}: {answer} {formatting.ratio(row)}, on {row['pairs']} process pairs")
        if row["metric"] == OUTPUT and row["reason_kind"] in (ReasonKind.NEW, ReasonKind.UNSUPPORTED):
            return row  # a build that lacks a new operator does not crash in it
        return (
            None
            if row["reason_kind"] in (*BASELINE_DID_NOT_RUN, ReasonKind.PART_OF_A_BREAK, ReasonKind.NOT_APPLICABLE)
            else row
        )

    def verify(self, older: Pin, newer: Pin) -> Comparison | None:
        say(f"Verifying {newer.name} against {older.name}")
        return self.compare(older, newer)


def _worst_case(
    workspace: Workspace, request: BisectRequest, plan: Bisection, flavor: str
) -> tuple[Suspect, Comparison, int]:
    """The suspect to follow, its answer between the two ends, and how many more cases regressed."""
    pins = {BASELINE: plan.good, CANDIDATE: plan.bad}
    if plan.finding:
        run = new_plan(workspace, purposes.recheck(BISECT, suspect_of(plan.finding)), plan.branch, flavor, pins)
    else:
        purpose = purposes.compare(BISECT, request.suite_name(workspace.settings.suite))
        cases = select(request, workspace.settings, flavor)
        cases = parameters.counted(cases, lambda: workspace.obtain(plan.bad), workspace.settings.measure)
        run = new_plan(workspace, purpose, plan.branch, flavor, pins, cases)
    shown = formatting.worth_showing(engine.run_alone(workspace, run).comparisons)
    if alarms := [row for row in shown if findings.is_alarm(row)]:
        case = next(case for case in run.cases if case.id == alarms[0]["case_id"])
        worst = alarms[0]
        suspect = Suspect(case=case, phase=worst["phase"], metric=worst["metric"], threshold=worst["threshold"])
        return suspect, worst, len(alarms) - 1
    ends = f"{plan.good.name} is no faster than {plan.bad.name} on this host ({formatting.tally(shown)})"
    if any(standing_of(row) == Standing.UNKNOWN for row in shown):
        raise OpwatchError(f"As far as can be told, {ends}. No commit is named. Stop other work on it, and try again.")
    raise InputError(f"{ends}, so no commit is to blame. Check --good, --bad and the cases.")


def _within_merge(plan: Bisection, search: Search[Pin], oracle: _MeasuringOracle, step: Jump[Pin]) -> list[Jump[Pin]]:
    """A merge is to blame only if the branch that it brought in shows no step of its own."""
    culprit = step.suspects[-1]
    parents = plan.repository.commit(culprit.commit).parents if plan.repository and culprit.commit else []
    if not plan.repository or len(step.suspects) > 1 or len(parents) != 2 or culprit.key in plan.changes:
        return [step]
    say(f"{culprit.name} is a merge; searching the commits that it brought in")
    line = commits_after(plan.repository, parents[0], parents[1], culprit)
    whole = oracle.compare(line[0], line[-1]) if len(line) > 1 else None
    steps = search.steps(line, rise(whole)) if whole and findings.is_alarm(whole) else []
    return [inner for each in steps for inner in _within_merge(plan, search, oracle, each)] or [step]


def _named(plan: Bisection, pin: Pin) -> NamedBuild:
    if change := plan.changes.get(pin.key):
        return NamedBuild(change, change, "")
    subject = plan.repository.commit(pin.commit).subject if plan.repository and pin.commit else ""
    return NamedBuild(pin.commit or pin.source, pin.commit[:12] if pin.commit else pin.name, subject)


def _post(workspace: Workspace, finding: findings.Finding, summary: BisectSummary) -> str:
    note = "; ".join(blame.names().say() for blame in summary.blames)[:2000]
    remarks.record(
        workspace.store, [{**remarks.new(finding.opened, findings.CULPRIT, note), "culprit": summary.culprit}]
    )
    issue_findings = History(workspace.store, finding.opened["branch_name"]).issues()[finding.issue_key]
    try:
        issue = announce(workspace.tracker(), issue_findings) if any(each.filed for each in issue_findings) else None
    except OpwatchError as error:
        return f"Stored with the finding. The next night posts it, since the tracker failed: {error}"
    return f"Posted to {issue.url}" if issue else "Stored with the finding, which has no issue yet."
