"""A team with two flavors and a dashboard, and a reader who holds each of its pages to the gate and the views."""

import datetime
import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from opwatch.api import query
from opwatch.builds.build import Build
from opwatch.measure.why.explain import Explanation, Side
from opwatch.measure.why.profile import CodeChange
from opwatch.pipeline import dates
from tests.support import site as simulated
from tests.support.commands import branch

PROFILED = Explanation(
    baseline=Side(page_faults=0, time_ns=1e5, only_libraries=["libmklml_intel.so"]),
    candidate=Side(page_faults=0, time_ns=14e4, only_libraries=["libopenblas.so.0"]),
    grown=[
        CodeChange(library="libopenblas", symbol=None, baseline_ns=0, candidate_ns=11e4),
        CodeChange(library="libopenblas", symbol="sgemm_kernel", baseline_ns=0, candidate_ns=9e4),
    ],
    shrunk=[CodeChange(library="libmklml_intel", symbol=None, baseline_ns=7e4, candidate_ns=0)],
)
STATES = {"expired": "its acceptance has expired", "worsened": "worse than was accepted"}


class Moment(NamedTuple):
    """The dashboard as it was left, and what the other outputs said at that time."""

    url: str
    at: datetime.datetime
    head: str
    gate: list[dict]
    listed: dict[str, dict]
    open_findings: dict[str, dict]
    latest_verdicts: list[dict]

    def finding(self, op, flavor="mkl"):
        (name,) = (row["finding"] for row in self.gate if (row["op"], row["flavor"]) == (op, flavor) and row["finding"])
        return name


class TwoFlavors(simulated.Site):
    def __init__(self, monkeypatch, seed=0):
        monkeypatch.setattr(simulated, "STEADY", ())
        monkeypatch.setattr(Build, "prove_flavor", lambda *_: None)  # a simulated build has only one
        super().__init__(monkeypatch, seed)
        monkeypatch.setattr(self.lab, "explain", lambda *_: PROFILED)

    def configure(self, *rules, **options):
        super().configure(*rules, **options)
        with Path("opwatch.toml").open("a") as settings:
            settings.write(branch("v1", self.baseline, "night-{date}.whl", "native"))

    def published_night(self, ops=(), **behaviours):
        self.commit(**behaviours)
        return self.nightly(leave_out=("prune", "status"), ops=list(ops))

    def accept_all(self, *flags):
        names = re.findall(r"opwatch accept ([0-9a-f]{8})", self.gate_text())
        assert not names or self.run("accept", *names, "--reason", "Known", "--by", "Ann", *flags)[0] == 0
        return names

    def moment(self):
        """It writes nothing, so the dashboard is as the last command left it."""
        copy = Path(tempfile.mkdtemp(dir=".")).absolute() / "report"
        shutil.copytree(".opwatch/report", copy)
        found = {row["finding"]: row for row in _rows("FROM open_findings")}
        verdicts = _rows("FROM latest_verdicts WHERE metric = 'time' AND ratio NOTNULL")
        listed = {row["finding"]: row for row in json.loads(self.run("findings", "--format", "json")[1])}
        url = (copy / "index.html").as_uri()
        return Moment(url, dates.now(), self.head, self.gate_rows()[1], listed, found, verdicts)


def _rows(sql):
    return json.loads(query(sql).to_json(orient="records", date_format="iso", default_handler=str))


def visit(page, moment, view="", days_later=0):
    """Returns the text of the view."""
    page.clock.set_fixed_time(moment.at + datetime.timedelta(days_later))
    page.goto("about:blank")
    page.goto(moment.url + view)
    return page.locator("main:has(h1)").inner_text()


def follow(link):
    """Clicks it, and waits for its view. The last one stays on the screen while the new one's data loads."""
    heading = link.page.locator("main h1").element_handle()
    link.click()
    heading.wait_for_element_state("hidden")


def _read_view(page, view):
    """The page's text with all that is folded, and the cells of its tables."""
    script = """async (view) => {
        history.replaceState(null, "", view);
        await show();
        document.querySelectorAll("details").forEach((each) => (each.open = true));
        const texts = (row) => [...row.cells].map((cell) => cell.textContent);
        const rows = [...document.querySelectorAll("tbody tr")].map(texts);
        return [document.querySelector("main").innerText, rows];
    }"""
    return page.evaluate(script, view)


def check_every_link(page, moment):
    first = visit(page, moment)
    word = moment.gate[0]["decision"]
    assert re.search(rf"v1: (. {word}|\? stale \(it was {word}\))\n", first), first
    assert f"for {moment.head}" in first
    links = page.locator("main a, nav a").evaluate_all("(all) => all.map((each) => each.getAttribute('href'))")
    by_finding = {row["finding"]: row for row in moment.gate if row["finding"]}
    seen = set()
    for link in dict.fromkeys(links):
        text, rows = _read_view(page, link)
        view, name = re.match(r"#(\w*)", link)[1], link.rpartition("id=")[2]
        assert not re.search(r"\b(?<!:)(null|undefined|NaN|false|Unknown)\b|cannot be shown|\[object", text), (
            link,
            text,
        )
        assert rows or view in ("", "issue", "branch"), (link, text)
        if view == "finding" and name in by_finding:
            _check_finding(text, by_finding[name], moment.open_findings[name])
            _check_listed(moment.listed[name], by_finding[name])
            seen.add(name)
        elif view == "branch":  # its rows are in a table only while a finding blocks, and otherwise in lists
            leads = page.locator("main a").evaluate_all("(all) => all.map((each) => each.getAttribute('href'))")
            assert rows or page.locator("main h2 + ul li").count(), text
            assert {f"#finding?id={name}" for name in by_finding} <= set(leads), text
        elif view == "cause":
            own = [row for row in moment.gate if row["cause"] == name and row["blocks"]]
            assert f"{len(own)} finding" in text
            assert all(any(row["op"] == cells[0] and row["flavor"] in str(cells) for cells in rows) for row in own)
        elif view == "verdicts":
            for row in (row for row in moment.latest_verdicts if f"flavor={row['flavor']}" in link):
                cells = next(cells for cells in rows if cells[0] == row["op"] and "forward time" in cells)
                assert (row["verdict"] in cells[1], cells[2]) == (True, _interval(row)), (cells, row)
                assert f"The night of {row['date'][:10]}" in text
    assert seen == set(by_finding) or "All " in first


def _check_finding(text, gate, view):
    assert gate["first_bad_night"] == view["first_bad_night"][:10]
    # The gate's own sentences, with their ratio, values and date.
    assert gate["reason"].partition(", ")[2].partition(", since ")[0] + f", since {gate['first_bad_night']}" in text
    assert re.search(rf"^\W*{STATES.get(gate['status'], gate['status'])}$", text, re.MULTILINE), text
    assert re.search(rf"Baseline\s+{re.escape(view['baseline'])}", text)
    if gate["metric"] == "time":
        assert _interval(view) in text  # as it was last reported, in its history
        assert gate["ratio"] is None or _interval(gate) in text  # on the head
    assert (
        bool(view["person"]) == ("It was accepted" in text.partition("Night by night")[0]) or gate["status"] == "fixed"
    )


def _check_listed(listed, gate):
    """The gate's figures are those on the head, and `findings` has the last alarm's. The gate's sentence has both."""
    assert (listed["first_bad_night"], listed["cause"]) == (gate["first_bad_night"], gate["cause"])
    said = gate["reason"].replace("x slower (", " (")
    for row in (listed, gate):
        assert row["ratio"] is None or row["metric"] != "time" or _interval(row) in said, (row, gate)


def _interval(row):
    return "{ratio:.2f} ({ratio_low:.2f} to {ratio_high:.2f})".format(**row)
