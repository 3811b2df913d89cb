"""Writing the dashboard: each branch's gate and findings, with the site around them."""

import contextlib
import datetime
import functools
import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from croniter import croniter
from filelock import FileLock

from opwatch.credentials import without_credentials
from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.branch import night_states
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.flavor import nightly_cases
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.branch.stories import Stories
from opwatch.pipeline.dates import now
from opwatch.pipeline.night import health
from opwatch.pipeline.origins import NIGHTLY
from opwatch.pipeline.release.gate import decide
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.decision import Decision
from opwatch.report.formatting import plural
from opwatch.report.pages import files
from opwatch.report.pages.answers import BranchFacts, BranchNotice
from opwatch.report.pages.coverage import ConfiguredSuite
from opwatch.report.prose import Command, Sentence
from opwatch.store.backend import FETCHERS, Backend, Folder
from opwatch.store.layout import SECOND_CHOICE, table_files
from opwatch.store.lease import lease
from opwatch.team_rules import in_force
from opwatch.tracker import section
from opwatch.tracker.tracker import IssueError

MAX_MISSING = 3  # parts of a failed night
NIGHT_TAKES = datetime.timedelta(hours=12)  # at most, from when it is due until it has written the dashboard


def write_dashboard(workspace: Workspace) -> list[str]:
    """Returns where its first page is."""
    with _one_writer(workspace):
        places = {_own_folder(backend, usual): backend for usual, backend in _places(workspace).items()}
        folder, shared = list(places.items())[-1]
        branches = list(_branches(workspace))
        suite_of = functools.partial(_suite, workspace)
        facts = files.SiteFacts(now(), branches, suite_of, _issues_in_files(workspace, branches))

        def write(file: tuple[str, bytes]) -> None:
            for prefix, backend in places.items():
                backend.replace(prefix + file[0], file[1])

        with ThreadPoolExecutor(FETCHERS) as pool:
            for batch in files.files(workspace.store, facts, shared.get(folder + files.SUMMARY)):
                list(pool.map(write, batch.items()))
    return [backend.address(f"{prefix}index.html") for prefix, backend in places.items()]


def refresh(workspace: Workspace) -> None:
    """Writes the dashboard again, if there is one. Whatever changed the store is whole without that."""
    try:
        if _exists(workspace):
            write_dashboard(workspace)
    except OpwatchError as error:
        say(f"Warning: the dashboard is not up to date: {error}")


@contextlib.contextmanager
def kept_current(workspace: Workspace) -> Iterator[None]:
    """Refreshes the dashboard if the block has stored a run or an event, also if it failed after that."""

    def stored() -> list[list[str]]:
        return [list(table_files(workspace.backend, table)) for table in ("runs", "findings")]

    before = stored()
    try:
        yield
    except OpwatchError:
        with contextlib.suppress(OpwatchError):
            if stored() != before:
                refresh(workspace)
        raise
    if stored() != before:
        refresh(workspace)


def _places(workspace: Workspace) -> dict[str, Backend]:
    """By their usual folders. The last is the one that everybody reads."""
    places: dict[str, Backend] = {"report/": Folder(workspace.home)}
    if workspace.backend.address().startswith("s3://"):
        places["site/"] = workspace.backend
    return places


def _exists(workspace: Workspace) -> bool:
    places = _places(workspace).items()
    return any(files.is_dashboard(backend, start + usual) for usual, backend in places for start in ("", SECOND_CHOICE))


@contextlib.contextmanager
def _one_writer(workspace: Workspace) -> Iterator[None]:
    """Or a night that asked the gate before an acceptance could write its older answer after it."""
    with contextlib.ExitStack() as stack:
        if "site/" in _places(workspace):
            stack.enter_context(lease(workspace.backend, "dashboard"))
        try:
            workspace.home.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(workspace.home / ".report.lock"))
        except OSError as error:
            raise InputError(f"Cannot write to {workspace.home}: {error.strerror}. Check OPWATCH_HOME.") from error
        yield


def _own_folder(backend: Backend, usual: str) -> str:
    """The usual folder, or another if the dashboard would replace somebody else's file there."""
    for folder in (usual, SECOND_CHOICE + usual):
        if not files.would_replace_others(backend, folder):
            return folder
    raise InputError(f"{backend.address(usual)} and {backend.address(folder)} hold others' pages. Move one away.")


def _branches(workspace: Workspace) -> Iterator[BranchFacts]:
    """Those of the settings, and any other that has findings, since its issues link to their pages."""
    events = workspace.store.finding_events()
    for name in dict.fromkeys([*workspace.settings.branches, *(event["branch_name"] for event in events)]):
        history, watched = History(workspace.store, name), workspace.settings.branches.get(name)
        decision, failure, complete = None, None, {}
        notices: list[BranchNotice] = []
        # A gate looks its builds up, which a branch that nobody has run must not cost a night.
        if watched and (watched.scheduled or history.runs):
            try:
                decision = decide(workspace, name, None, measure=False)
            except OpwatchError as error:  # an unreachable repository must not cost the other branches their page
                failure = str(error)
            required = [flavor for flavor, each in watched.flavors.items() if not each.optional]
            notices += _failed_nights(workspace, history, name, required)
            notices += _overdue_night(Branch(workspace, name), history)
            notices += _endings(workspace, decision) if decision else ()
            for flavor in required:
                night = health.last_complete(workspace.store, name, flavor)
                complete[flavor] = night["date"] if night else None
        told = {each.story.id: each.story for each in decision.reasons if each.story} if decision else {}
        stories = Stories(workspace, history)
        everything = [told.get(finding.id) or stories.of(finding) for finding in history.findings.values()]
        own = [event for event in events if event["branch_name"] == name]
        yield BranchFacts(name, everything, own, decision, failure, notices, complete)


def _failed_nights(
    workspace: Workspace, history: History, branch: str, flavors: Sequence[str]
) -> Iterator[BranchNotice]:
    for flavor in flavors:
        if night := night_states.last_failure(workspace.store, history, branch, flavor):
            parts = [part.rstrip(".") for part in night["missing"]]
            more = f" (and {plural(len(parts) - MAX_MISSING, 'more part')})" if len(parts) > MAX_MISSING else ""
            words = f"The last night of {{}} {flavor}, that of {night['date']}, was incomplete: {{}}{more}."
            yield BranchNotice(Sentence(words, branch, "; ".join(parts[:MAX_MISSING])))


def _overdue_night(branch: Branch, history: History) -> Iterator[BranchNotice]:
    """An answer about two fixed wheels that no schedule measures does not age."""
    if not (branch.settings.scheduled or any(map(branch.moves, branch.settings.flavors))):
        return
    nights = (run for run in history.runs if run["origin"] == NIGHTLY or (run["of_branch"] and run["covers_suite"]))
    ends = [(run["date"], run["finished_at"]) for run in nights]
    if state := next(night_states.newest_first(branch.workspace.store, branch.name), None):
        ends.append((state["date"], state["at"]))  # a night that had nothing new to measure has no run
    last, known = now(), "no night"
    if ends:
        date, at = max(ends)
        last, known = min(at, _end_of(date)), f"no night since that of {date}"
    due = croniter(branch.workspace.settings.schedule, last).get_next(datetime.datetime)
    if branch.settings.scheduled:
        reason, command = f"the schedule had one at {due:%Y-%m-%d %H:%M} UTC", "opwatch nightly"
    else:
        reason, command = "the branch may have moved", shlex.join(["opwatch", "nightly", "--branch", branch.name])
    words = f"This answer is stale: it knows of {known}, and {reason}. Run {{}}."
    yield BranchNotice(Sentence(words, Command(command)), due + NIGHT_TAKES)


def _endings(workspace: Workspace, decision: Decision) -> Iterator[BranchNotice]:
    """The first of the acceptances that the answer rests on to end, and the first of the rules."""
    today, rules = now().date(), workspace.settings.rules
    acceptances = (entry.acceptance for entry in decision.account.entries if entry.acceptance)
    flavors = workspace.settings.branches[decision.branch].flavors
    last_days = {
        "an acceptance": [event["until"] for event in acceptances if event["until"]],
        "a rule": [rule.until for flavor in flavors for rule in in_force(rules, decision.branch, flavor, today)],
    }
    for what, days in last_days.items():
        if days and min(days) < datetime.date.max:
            words = f"This answer is stale: it rests on {what} that ended with {min(days)}. Run {{}}."
            yield BranchNotice(Sentence(words, Command("opwatch report")), _end_of(min(days)))


def _end_of(date: datetime.date) -> datetime.datetime:
    return datetime.datetime.combine(date, datetime.time.max, datetime.UTC)


def _suite(workspace: Workspace, branch: str, flavor: str) -> ConfiguredSuite | None:
    settings = workspace.settings
    if branch not in settings.branches or flavor not in settings.branches[branch].flavors:
        return None
    operators = {case.op: case.category for case in nightly_cases(settings, flavor)}
    return ConfiguredSuite(settings.for_branches().suite or "", settings.categories, operators)


def _issues_in_files(workspace: Workspace, branches: Sequence[BranchFacts]) -> dict[str, str]:
    """By path. A browser cannot be sent to a file, and for a store in S3 it is not even on the reader's host."""
    if workspace.settings.tracker.kind != "local":
        return {}
    filings = (story.finding.filed for branch in branches for story in branch.stories if story.finding.filed)
    texts = {}
    for path, filed in {filed["issue_url"] or "": filed for filed in filings}.items():
        with contextlib.suppress(IssueError):
            issue = workspace.tracker().get(filed["issue_number"] or 0)
            if issue and section.marker(filed["issue_key"]) in issue.body:
                texts[path] = without_credentials(section.without_markers(issue.body))
    return texts
