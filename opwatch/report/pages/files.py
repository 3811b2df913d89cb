"""The dashboard's files. Its data comes as scripts, since a page opened from a folder may not fetch."""

import datetime
import itertools
import json
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import duckdb

from opwatch.frameworks import known
from opwatch.identity import short_hash
from opwatch.report import formatting
from opwatch.report.pages import answers, cells, coverage, flavors, history, verdicts
from opwatch.report.pages.answers import BranchFacts
from opwatch.report.pages.cells import Cells
from opwatch.report.pages.coverage import ConfiguredSuite
from opwatch.report.pages.history import OF_A_BRANCH, ChartQuery, Histories, rows
from opwatch.report.pages.subjects import Subjects
from opwatch.report.story import FindingStory
from opwatch.rows import Comparison, Run, Score
from opwatch.store import query
from opwatch.store.backend import Backend
from opwatch.store.layout import address_of
from opwatch.store.tables import Store
from opwatch.verdicts.findings import Series, series
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.rules import SKIPPED
from opwatch.verdicts.samples import OWN

SCRIPTS = Path(__file__).parent.with_name("site")
OPERATORS_AT_ONCE = 60
SUMMARY = "data/summary.js"
Files = dict[str, bytes]
Data = dict[str, str]  # JSON, by the name under which the page loads it

# The newest night that was meant to run the whole suite, also if it failed before it had measured anything.
_LAST_TRIES = """
    FROM runs WHERE of_branch AND suite <> 'paired' AND (covers_suite OR status = 'incomplete') AND date <= ?
    QUALIFY row_number() OVER (
        PARTITION BY branch_name, flavor ORDER BY date DESC, covers_suite DESC, finished_at DESC
    ) = 1
"""


class SiteFacts(NamedTuple):
    """What the pages need beside the store's tables."""

    at: datetime.datetime
    branches: Sequence[BranchFacts]
    suite_of: Callable[[str, str], ConfiguredSuite | None]  # by branch and flavor
    issues: Mapping[str, str]  # the text of each one that is a file, by its path


def files(store: Store, facts: SiteFacts, last_summary: bytes | None) -> Iterator[Files]:
    """In batches, to be written in order. Until the last batch, readers see the whole of the previous dashboard.

    The data goes to whichever of two folders `last_summary` does not use. Each file names its edition, so that a page
    can refuse one that a cache has kept, or that was written after the page was opened.
    """
    folder = "b" if re.match(rb'loaded\("summary","a-', last_summary or b"") else "a"
    edition = f"{folder}-{secrets.token_hex(6)}"
    with query.connected(store.backend, "latest_nights comparisons scores") as database:
        pages = _Pages(database, store, facts)
        for batch in pages.data():
            yield {f"data/{folder}/{name}.js": _call(name, edition, text) for name, text in batch.items()}
    scripts = {path.name: path.read_bytes() for path in SCRIPTS.iterdir()}
    yield {SUMMARY: _call("summary", edition, _json(pages.summary)), **scripts}


def is_dashboard(backend: Backend, folder: str) -> bool:
    return b"<title>opwatch</title>" in (backend.get(f"{folder}index.html") or b"")


def would_replace_others(backend: Backend, folder: str) -> bool:
    """Whether a file in the folder has the name of one of the dashboard's, and was not written by opwatch."""
    if backend.get(f"{folder}index.html") is not None:
        return not is_dashboard(backend, folder)
    summary = backend.get(folder + SUMMARY)
    if summary is not None and not summary.startswith(b'loaded("summary",'):
        return True
    return any(backend.get(folder + page.name) not in (None, page.read_bytes()) for page in SCRIPTS.iterdir())


class _Pages:
    """`summary` is whole once all of `data` has been taken."""

    def __init__(self, database: duckdb.DuckDBPyConnection, store: Store, facts: SiteFacts) -> None:
        self._database, self._store, self._facts = database, store, facts
        self._histories = Histories(database, store)
        latest = rows(database, f"FROM latest_nights WHERE {OF_A_BRANCH} ORDER BY branch_name, flavor")
        self._latest = cast(list[Run], latest)
        tries = rows(database, _LAST_TRIES, facts.at.date() + datetime.timedelta(1))
        self._last_tries = {(run["branch_name"], run["flavor"]): cast(Run, run) for run in tries}
        self._story_ids: set[str] = set()
        self._ops: set[str] = set()
        self._other_metrics: list[
            tuple[ChartQuery, str]
        ] = []  # the charts that are not of times, each with its hardware
        titles = {night["flavor"]: known.of_flavor(night["flavor"]).title for night in self._latest}
        self.summary: Cells = {
            "made": f"{facts.at:%Y-%m-%d %H:%M} UTC",
            "frameworks": titles if len(set(titles.values())) > 1 else {},
            "gates": [],
            "latest": [],
            "pairs": [],
        }

    def data(self) -> Iterator[Data]:
        yield self._stories()
        for _, nights in itertools.groupby(self._latest, key=lambda night: night["branch_name"]):
            yield from self._nights(list(nights))
        yield from self._operators()
        issues = {short_hash(path): {"path": path, "text": text} for path, text in self._facts.issues.items()}
        yield {"nights": _json(self._histories.nights()), "issues": _json(issues), **self._answers()}

    def _stories(self) -> Data:
        """The pages of findings and causes, in files that go by the last character of their ids."""
        subjects = list(map(Subjects, self._facts.branches))
        past = self._histories.verdicts([wanted for each in subjects for wanted in each.wanted()])
        today = self._facts.at.date()
        self._histories.load_samples(asked for each in subjects for asked in each.behind(past, today))
        samples = self._histories.samples_by_page()
        shards: dict[str, dict[str, Cells]] = defaultdict(dict)
        for name, page in (item for each in subjects for item in each.pages(past, samples).items()):
            shards[name[-1]][name] = page
            self._story_ids.add(name)
        self.summary["stories"] = sorted(shards)
        return {f"stories-{end}": _json(pages) for end, pages in shards.items()}

    def _answers(self) -> Data:
        data = {}
        for branch in (each for each in self._facts.branches if each.has_answer):
            answer = answers.whole(branch)
            brief = answers.in_brief(branch, answer, self._facts.at)
            # A backfill leaves no record of a night, only its run.
            nights = (night for night in self._latest if night["branch_name"] == branch.name)
            complete = {night["flavor"]: night["date"] if night["covers_suite"] else None for night in nights}
            complete |= {name: date or complete.get(name) for name, date in branch.last_complete.items()}
            self.summary["gates"].append(brief | {"complete": complete})
            data[brief["file"]] = _json(answer)
        return data

    def _nights(self, nights: Sequence[Run]) -> Iterator[Data]:
        """Of one branch."""
        timed = []
        for night in nights:
            own = self._own_verdicts(night)
            timed.append(flavors.FlavorNight(night, flavors.timings(own)))
            yield self._night(night, own)
        for one, other in itertools.combinations(timed, 2):
            branch, names = one.run["branch_name"], (one.run["flavor"], other.run["flavor"])
            file = cells.file_of("flavors", branch, *names)
            self.summary["pairs"].append({"branch_name": branch, "flavors": names, "file": file})
            yield {file: _json(flavors.page(one, other))}

    def _night(self, night: Run, own: list[Comparison]) -> Data:
        where = night["branch_name"], night["flavor"]
        shown = formatting.worth_showing(own)
        scores = cast(list[Score], rows(self._database, "FROM scores WHERE run = ? ORDER BY category", night["run"]))
        listed = verdicts.listed(night, scores)
        self.summary["latest"].append(listed)
        self._ops |= {row["op"] for row in own}
        self._histories.load_samples((None, row) for row in shown)
        since = night["date"] - datetime.timedelta(history.DAILY_DAYS)
        for row in (row for row in shown if row["metric"] != TIME and row["verdict"] != SKIPPED):
            wanted = ChartQuery.like(row, short_hash(*where, *series(row)), since)._replace(baseline_id=None)
            self._other_metrics.append((wanted, row["hardware_class"]))
        last_try = self._last_tries.get(where, night)
        is_same = last_try["run"] == night["run"]
        tried = own if is_same else self._own_verdicts(last_try)
        covered = coverage.page(last_try, tried, self._facts.suite_of(*where), self._story_ids, has_case_pages=is_same)
        page = verdicts.page(night, shown, scores, self._stories_by_series(*where))
        return {listed["file"]: _json(page), listed["coverage"]: _json(covered)}

    def _own_verdicts(self, run: Run) -> list[Comparison]:
        return self._store.open_file(address_of(run).key("comparisons")).where(pairing=[OWN]).rows()

    def _stories_by_series(self, branch: str, flavor: str) -> dict[Series, list[FindingStory]]:
        found = defaultdict(list)
        for story in (story for each in self._facts.branches if each.name == branch for story in each.stories):
            if story.shown["flavor"] == flavor:
                found[series(story.finding.opened)].append(story)
        return found

    def _operators(self) -> Iterator[Data]:
        """For each operator, the charts and samples of its cases."""
        past = self._histories.verdicts([wanted for wanted, _ in self._other_metrics])
        charts = defaultdict(list)
        for wanted, hardware_class in self._other_metrics:
            where = {name: getattr(wanted, name) for name in ("branch_name", "flavor", "case_id", "phase", "metric")}
            charts[wanted.op].append(where | history.chart(past[wanted.page], hardware_class))
        ops = sorted(self._ops)
        for start in range(0, len(ops), OPERATORS_AT_ONCE):
            batch = {}
            for op, parts in self._histories.of_operators(ops[start : start + OPERATORS_AT_ONCE]).items():
                members = ",".join(f'"{name}":{text}' for name, text in {**parts, "charts": _json(charts[op])}.items())
                batch[cells.file_of("op", op)] = f"{{{members}}}"
            yield batch


def _json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"), default=str)


def _call(name: str, edition: str, data: str) -> bytes:
    return f'loaded("{name}","{edition}",{data});\n'.encode()
