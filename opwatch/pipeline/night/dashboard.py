"""The dashboard: each branch's gate, with the site around it."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.branch import night_states
from opwatch.pipeline.branch.flavor import nightly_cases
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.dates import now
from opwatch.pipeline.night import health
from opwatch.pipeline.release.gate import decide
from opwatch.pipeline.workspace import Workspace
from opwatch.report import formatting, site_data
from opwatch.report.decision import SECTIONS, UNMEASURED, Decision, Part, Reason
from opwatch.report.prose import Sentence
from opwatch.store.backend import FETCHERS, Backend, Folder
from opwatch.store.layout import SECOND_CHOICE
from opwatch.verdicts.account import Account
from opwatch.verdicts.findings import Judged
from opwatch.verdicts.overall.causes import costliest_first
from opwatch.verdicts.standing import Standing

# Of a branch, so that the first page stays small.
MAX_CAUSES, MAX_FINDINGS, MAX_OF_A_GROUP = 10, 30, 8
MAX_MISSING = 3  # parts of a failed night
_OWN_GROUPS = {"muted": "Muted", "idle": "Idle rules"}  # by status, so that they neither hide others nor are hidden
Row = dict[str, Any]


def write_dashboard(workspace: Workspace) -> list[str]:
    """Returns where its first page is."""
    shared: Backend = Folder(workspace.home)
    folder = _own_folder(shared, "report/")
    places = {folder: shared}
    if workspace.backend.address().startswith("s3://"):
        shared, folder = workspace.backend, _own_folder(workspace.backend, "site/")
        places[folder] = shared
    last_summary = shared.get(folder + site_data.SUMMARY)
    # A gate looks its builds up, which a branch that nobody has run must not cost a night.
    branches = [
        name
        for name, each in workspace.settings.branches.items()
        if each.scheduled or History(workspace.store, name).runs
    ]
    gates = [_gate(workspace, branch) for branch in branches]

    def write(file: tuple[str, bytes]) -> None:
        for prefix, backend in places.items():
            backend.replace(prefix + file[0], file[1])

    failures = [failure for branch in branches for failure in _failures(workspace, branch)]
    facts = {"made": f"{now():%Y-%m-%dT%H:%M:%SZ}", "gates": gates, "failures": failures}
    with ThreadPoolExecutor(FETCHERS) as pool:
        for batch in site_data.files(workspace.store, facts, functools.partial(_suite, workspace), last_summary):
            list(pool.map(write, batch.items()))
    return [backend.address(f"{prefix}index.html") for prefix, backend in places.items()]


def _own_folder(backend: Backend, usual: str) -> str:
    """The usual folder, or another if the dashboard would replace somebody else's file there."""
    for folder in (usual, SECOND_CHOICE + usual):
        if not site_data.would_replace_others(backend, folder):
            return folder
    raise InputError(f"{backend.address(usual)} and {backend.address(folder)} hold others' pages. Move one away.")


def _failures(workspace: Workspace, branch: str) -> Iterator[dict[str, Any]]:
    """The required flavors whose last night failed. The pages then show an earlier night, or a part of this one."""
    history = History(workspace.store, branch)
    for flavor, watched in workspace.settings.branches[branch].flavors.items():
        if not watched.optional and (night := night_states.last_failure(workspace.store, history, branch, flavor)):
            missing = _first(night["missing"], MAX_MISSING)
            yield {"branch": branch, "flavor": flavor, "date": night["date"], **missing}


def _suite(workspace: Workspace, branch: str, flavor: str) -> list[Row]:
    settings = workspace.settings
    if branch not in settings.branches or flavor not in settings.branches[branch].flavors:
        return []
    cases = nightly_cases(settings, flavor)
    return list({case.op: {"op": case.op, "category": case.category} for case in cases}.values())


def _gate(workspace: Workspace, branch: str) -> dict[str, Any]:
    flavors = workspace.settings.branches[branch].flavors
    nights = {flavor: health.last_complete(workspace.store, branch, flavor) for flavor in flavors}
    last = {flavor: night and str(night["date"]) for flavor, night in nights.items() if not flavors[flavor].optional}
    try:
        decision = decide(workspace, branch, None, measure=False)
    except OpwatchError as error:  # an unreachable repository must not cost the other branches their page
        failure = Part(Account(), [Reason(UNMEASURED, "", "unknown", Sentence("{}", error))])
        return {
            "branch": branch,
            "last": last,
            "word": "unknown",
            **_reasons(Decision(branch, None, "", [failure], {})),
        }
    return {"branch": branch, "last": last, "word": decision.word, **_reasons(decision)}


def _reasons(decision: Decision) -> Row:
    blocking: list[tuple[Judged, Reason]] = []
    groups: dict[str, list[Row]] = defaultdict(list)
    for reason in sorted(decision.reasons, key=lambda each: (SECTIONS.index(each.section), each.status == "muted")):
        if reason.standing == Standing.ALARM and reason.alarm:
            blocking.append((reason.alarm, reason))
        else:
            groups[_OWN_GROUPS.get(reason.status, reason.section)].append(
                _about(reason) | {"words": reason.words.say()}
            )
    blocking.sort(key=lambda pair: costliest_first(pair[0]))
    worst_flavor = {reason.cause: reason.flavor for _, reason in reversed(blocking)}
    causes = [site_data.abridged(cause) | {"flavor": worst_flavor[cause["id"]]} for cause in decision.causes()]
    return {
        "causes": _first(causes, MAX_CAUSES),
        "findings": _first([_about(reason) | _measured(alarm) for alarm, reason in blocking], MAX_FINDINGS),
        "others": [{"title": title, **_first(own, MAX_OF_A_GROUP)} for title, own in groups.items()],
    }


def _about(reason: Reason) -> Row:
    story = reason.story
    about = {"flavor": reason.flavor, "status": reason.status}
    return about | {"finding": story and story.id, "issue_url": story and story.issue_url}


def _measured(alarm: Judged) -> Row:
    given: Row = {**alarm, "inputs": formatting.inputs(alarm)}
    kept = ["op", "inputs", "phase", "metric", "verdict", "ratio", "ratio_low", "ratio_high"]
    return {name: given[name] for name in (*kept, "baseline_value", "candidate_value")}


def _first(items: list[Any], limit: int) -> Row:
    return {"listed": items[:limit], "more": len(items[limit:])}
