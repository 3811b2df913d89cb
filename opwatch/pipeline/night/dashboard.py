"""The dashboard: each branch's gate, with the site around it."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from opwatch.catalog.selection import Selection, select
from opwatch.errors import OpwatchError
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.dates import now
from opwatch.pipeline.night import health
from opwatch.pipeline.release.gate import decide
from opwatch.pipeline.workspace import Workspace
from opwatch.report import formatting, site_data
from opwatch.store.backend import FETCHERS, Backend, Folder
from opwatch.verdicts.rules import ALARMS

# Of a branch, so that the first page stays small.
MAX_CAUSES, MAX_FINDINGS, MAX_OF_A_GROUP = 10, 30, 5
MAX_MISSING = 3  # parts of a failed night
NOT_MEASURED, ACCEPTED, RULES, MUTED, MEASURED, OTHER = GROUPS = (
    "Not measured",
    "Accepted",
    "Rules",
    "Muted",
    "Measured",
    "Also",
)
_GROUP_OF_STATUS = {"accepted": ACCEPTED, "rule": RULES, "idle": RULES, "muted": MUTED, "measured": MEASURED}
Row = dict[str, Any]


def write_dashboard(workspace: Workspace) -> list[str]:
    """Returns where its first page is."""
    places: dict[str, Backend] = {"report/": Folder(workspace.home)}
    if isinstance(workspace.store.backend, Folder):
        last_summary = places["report/"].get(f"report/{site_data.SUMMARY}")
    else:
        places["site/"] = workspace.store.backend
        last_summary = places["site/"].get(f"site/{site_data.SUMMARY}")
    gates = [_gate(workspace, branch) for branch in workspace.settings.branches]

    def write(file: tuple[str, bytes]) -> None:
        for prefix, backend in places.items():
            backend.replace(prefix + file[0], file[1])

    failures = [failure for branch in workspace.settings.branches for failure in _failures(workspace, branch)]
    facts = {"made": f"{now():%Y-%m-%dT%H:%M:%SZ}", "gates": gates, "failures": failures}
    with ThreadPoolExecutor(FETCHERS) as pool:
        for batch in site_data.files(workspace.store, facts, functools.partial(_suite, workspace), last_summary):
            list(pool.map(write, batch.items()))
    return [backend.address(f"{prefix}index.html") for prefix, backend in places.items()]


def _failures(workspace: Workspace, branch: str) -> Iterator[dict[str, Any]]:
    """The required flavors whose last night failed. The pages then show an earlier night, or a part of this one."""
    history = History(workspace.store, branch)
    for flavor, watched in workspace.settings.branches[branch].flavors.items():
        if not watched.optional and (night := health.last_failure(workspace.store, history, branch, flavor)):
            missing = _first(night["missing"], MAX_MISSING)
            yield {"branch": branch, "flavor": flavor, "date": night["date"], **missing}


def _suite(workspace: Workspace, branch: str, flavor: str) -> list[Row]:
    settings = workspace.settings
    if branch not in settings.branches or flavor not in settings.branches[branch].flavors:
        return []
    cases = select(Selection(categories=settings.categories), settings, flavor)
    return list({case.op: {"op": case.op, "category": case.category} for case in cases}.values())


def _gate(workspace: Workspace, branch: str) -> dict[str, Any]:
    flavors = workspace.settings.branches[branch].flavors
    nights = {flavor: health.last_complete(workspace.store, branch, flavor) for flavor in flavors}
    last = {flavor: night and str(night["date"]) for flavor, night in nights.items() if not flavors[flavor].optional}
    try:
        decision = decide(workspace, branch, None, measure=False)
    except OpwatchError as error:  # an unreachable repository must not cost the other branches their page
        word, rows = "unknown", [{"status": "error", "blocks": True, "reason": str(error)}]
    else:
        word, rows = decision.word, decision.rows()
    groups = {title: [_reason(row) for row in rows if _group(row) == title] for title in GROUPS}
    return {
        "branch": branch,
        "last": last,
        "word": word,
        "causes": _first([], MAX_CAUSES),
        "findings": _first([_finding(row) for row in rows if _group(row) is None], MAX_FINDINGS),
        "others": [{"title": title, **_first(own, MAX_OF_A_GROUP)} for title, own in groups.items() if own],
    }


def _group(row: Row) -> str | None:
    """None for the findings and alarms that block, which have a table of their own."""
    if not row["blocks"]:
        return _GROUP_OF_STATUS.get(row["status"], OTHER)
    return None if row.get("finding") or row["status"] in ALARMS else NOT_MEASURED


def _finding(row: Row) -> Row:
    kept = ["finding", "flavor", "status", "op", "phase", "metric", "verdict", "ratio", "ratio_low", "ratio_high"]
    kept += ["baseline_value", "candidate_value", "issue_url"]
    return {**{name: row.get(name) for name in kept}, "inputs": formatting.arguments(row["inputs"])}


def _reason(row: Row) -> Row:
    return {name: row.get(name) for name in ("flavor", "reason", "finding", "issue_url")}


def _first(items: list[Any], limit: int) -> Row:
    return {"listed": items[:limit], "more": len(items[limit:])}
