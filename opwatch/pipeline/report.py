"""report: sum up a night from the store."""

from pathlib import Path

from opwatch.pipeline.attempts import why_missing
from opwatch.pipeline.history import History
from opwatch.pipeline.issues import last_attempt
from opwatch.pipeline.notes import ISSUE_PAIRING, NightPlan, RunRef
from opwatch.pipeline.workspace import Workspace
from opwatch.report.summary import NightSummary, RunSummary
from opwatch.verdicts.findings import is_alarm


def summarise(workspace: Workspace, night: NightPlan) -> NightSummary:
    issues = last_attempt(workspace, night.night)
    return NightSummary(
        date=night.date,
        runs=[_summarise_run(workspace, run) for run in night.runs],
        issues=issues.news if issues else [],
        other_missing=[] if issues and issues.finished else [why_missing(workspace.staging(night.night), "issues")],
        store=workspace.store.backend.address(),
        rehearsed=issues.rehearsed if issues else [],
    )


def _summarise_run(workspace: Workspace, ref: RunRef) -> RunSummary:
    store = workspace.store
    run = next(iter(store.read_run(ref.address, "runs")), None)
    if run is None:
        return RunSummary(
            ref.branch,
            ref.flavor,
            ref.optional,
            None,
            "not published",
            [why_missing(workspace.staging(ref.run), "publish")],
            [],
            [],
        )
    history = History(store, ref.branch)
    comparisons = [row for row in history.comparisons(run) if not row["pairing"].startswith(ISSUE_PAIRING)]
    warnings = list(run["warnings"])
    for companion in history.companions(run):
        if lost := [row for row in history.own(companion) if is_alarm(row)]:
            comparisons += lost
            ops = ", ".join(sorted({row["op"] for row in lost}))
            warnings.append(f"{ops} lost a gain; that ratio is against {companion['baseline']}, which still had it.")
    builds = f"{run['baseline']} to {run['candidate']}" if run["candidate"] else "no builds"
    return RunSummary(
        ref.branch,
        ref.flavor,
        ref.optional,
        ref.reused,
        builds,
        run["missing"],
        warnings,
        list(comparisons),
        run["uncovered_ops"],
    )


def report_path(workspace: Workspace, night: NightPlan) -> Path:
    return workspace.home / "report" / f"{night.date}-{night.night}.md"


def write_report(workspace: Workspace, night: NightPlan) -> Path:
    path = report_path(workspace, night)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = summarise(workspace, night).markdown()
    path.write_text(text, encoding="utf-8")
    workspace.store.backend.put(f"reports/{path.name}", text.encode())  # on a cluster, nobody looks in a worker's home
    return path
