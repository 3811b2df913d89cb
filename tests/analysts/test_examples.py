"""The answers of the examples in the cookbook, docs/store.md and the store's README, against what was generated."""

import datetime
import re
import subprocess
import sys

import pandas as pd
import pytest

from opwatch.api import query
from opwatch.pipeline.workspace import Workspace
from opwatch.store import definitions, monthly
from tests.support import stored
from tests.support.commands import ROOT
from tests.support.events import START, comparison

COOKBOOK, MANUAL = ((ROOT / f"docs/{name}.md").read_text() for name in ("cookbook", "store"))
RECIPES = re.findall(r"## (.*?)\n.*?```sql\n(.*?)```\s*```python\n(.*?)```", COOKBOOK, re.DOTALL)
SLOW_NIGHTS = stored.NIGHTS - stored.SLOW_FROM


def day(night):
    return str(START.date() + datetime.timedelta(night))


def about(value):
    """The generated ratios are within 1% of those planted."""
    return pytest.approx(value, rel=0.021)


def score(branch, flavor, ratio):
    return [branch, flavor, about(ratio), about(ratio / 1.01), about(ratio * 1.01)]


SLOW = ["v1.9.x", "mkl", "BatchNorm", "forward", about(1.4)]
ANSWERS = {
    "How much slower is this release?": [
        score("adhoc", "mkl", 1.25 ** (1 / 4)),
        score("adhoc", "native", 1),
        score("v1.9.x", "mkl", 1.4 ** (1 / 5)),
        score("v1.9.x", "native", 1),
        score("v2", "mkl", 2),
    ],
    "What has become slower since the last release?": [
        ["v2", "mkl", "tanh", "forward", 2],
        SLOW,
        ["adhoc", "mkl", "Pooling", "forward", 1.25],
    ],
    "When did this operator change?": [[day(stored.SLOW_FROM), "mkl", "forward", about(1.4), "commit-30"]],
    "Where is MKL faster than native?": [
        [op, "forward", about(0.7 if op == "BatchNorm" else 0.5)] for op in sorted(stored.TIMES)
    ],
    "Which cases are too noisy?": [[flavor, "relu", "forward", about(0.2)] for flavor in ("mkl", "native")],
    "What did each night cost?": [
        *([day(night), about(1 / 3)] for night in range(stored.NIGHTS - 1)),
        [day(stored.NIGHTS - 1), about(1 / 2)],
        [day(stored.NIGHTS), 0],
    ],
    "Which findings are open?": [["tanh", "tanh", 3], ["f1f1f1f1", "BatchNorm", about(1.4)]],
    "How long did each finding last?": [
        ["tanh", "tanh", day(3), day(7), 4],
        ["tanh", "tanh", day(10), None, None],
        ["f1f1f1f1", "BatchNorm", day(stored.SLOW_FROM), None, None],
    ],
    "How much could last night have missed?": [
        *(["adhoc", flavor, None, None] for flavor in ("mkl", "native")),
        *(["v1.9.x", flavor, 0.08, 0.08] for flavor in ("mkl", "native")),
    ],
    "Which calls take longest?": [
        ["native", "Convolution", "forward", about(8)],
        ["mkl", "Convolution", "forward", about(4)],
        ["mkl", "tanh", "forward", 2],
        ["native", "BatchNorm", "forward", about(1.8)],
        ["mkl", "BatchNorm", "forward", about(1.26)],
    ],
    "How many GB/s and GFLOP/s does an operator reach at each size?": [
        ["adhoc", "mkl", 32, 2, 30],
        ["adhoc", "mkl", 64, 4, 60],
    ],
    "Which operators need the most memory?": [
        [op, about(stored.TIMES[op] / 2 / 2**20)] for op in sorted(stored.TIMES, key=stored.TIMES.get, reverse=True)
    ],
    "When did the hardware change?": [
        ["adhoc", "mkl", day(stored.NIGHTS - 1), "CPU two"],
        ["adhoc", "native", day(stored.NIGHTS - 2), "CPU two"],
        *(
            ["v1.9.x", flavor, day(night), cpu]
            for flavor in ("mkl", "native")
            for night, cpu in ((0, "CPU one"), (stored.NEW_HOST_ON, "CPU two"))
        ),
        ["v2", "mkl", day(1), "CPU two"],
        ["v2", "mkl", day(11), "CPU three"],
    ],
}


def plain(frame):
    def cell(value):
        return None if pd.isna(value) else f"{value:%Y-%m-%d}" if isinstance(value, datetime.date) else value

    return [list(map(cell, row)) for row in frame.astype(object).to_numpy()]


def first_script(page):
    return re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]


def test_every_recipe_has_a_known_answer():
    assert [title for title, _, _ in RECIPES] == list(ANSWERS)
    assert COOKBOOK.count("```sql") == len(ANSWERS)


@pytest.mark.parametrize(("title", "sql", "python"), RECIPES, ids=[recipe[0] for recipe in RECIPES])
def test_each_recipe_gives_the_known_answer_in_sql_and_in_pandas(varied, title, sql, python):
    exec(first_script(COOKBOOK) + python, names := {})
    in_sql, in_pandas = plain(query(sql)), plain(names["answer"])
    assert in_sql == [pytest.approx(row) for row in in_pandas]
    assert list(query(sql).columns) == list(names["answer"].columns)
    assert (sorted(in_sql) if "MKL" in title else in_sql) == ANSWERS[title]  # there, chance orders four of them


@pytest.mark.acceptance
@pytest.mark.parametrize("page", ["cookbook", "readme"])
def test_the_documented_function_gives_each_views_rows(varied, page):
    text = {"cookbook": COOKBOOK, "readme": (varied / "README.md").read_text()}[page]
    exec(first_script(text), names := {})
    for table in definitions.ALL_TABLES:
        key = [name for name in definitions.key(table) if name != "at"]
        in_sql, in_pandas = query(f"FROM current_{table}")[key], names["current"](table)[key]
        assert sorted(plain(in_sql)) == sorted(plain(in_pandas)), table
        assert 0 < len(in_sql) < len(names["read"](table)), table


def printed_by_examples(page):
    """For each example, the words of each line."""
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if not code.startswith("opwatch import"):
            interpreter = ["bash", "-e"] if language == "sh" else [sys.executable]
            yield [line.split() for line in subprocess.check_output([*interpreter, "-c", code], text=True).splitlines()]


def figures(lines, word, column=-1):
    return [float(line[column]) for line in lines if word in line]


def test_the_manuals_examples_print_the_known_answers(varied):
    in_sql, pivoted, times, _ = printed_by_examples(MANUAL)
    (in_readme,) = printed_by_examples((varied / "README.md").read_text())
    for lines, column in ((in_readme[1:], -1), (in_sql[2:], -2)):
        assert figures(lines, "BatchNorm", column) == [about(1.4)] * SLOW_NIGHTS
        assert sorted(figures(lines, "Pooling", column)) == [1.25, 1.5]
        assert len(lines) == SLOW_NIGHTS + 2 + len(figures(lines, "tanh")) == SLOW_NIGHTS + 2 + 6
    assert figures(in_sql, "Pooling") == [500, 250]
    assert pivoted[0][-2:] == ["mkl", "native"]
    assert (figures(pivoted, "BatchNorm", -2), figures(pivoted, "BatchNorm")) == ([about(1.4)], [about(1)])
    assert figures(times, "mkl") == [about(0.9)] * stored.SLOW_FROM + [about(1.26)] * SLOW_NIGHTS
    assert figures(times, "native") == [about(1.8)] * stored.NIGHTS


def test_the_manuals_examples_answer_after_one_compare():
    verdict = comparison("BatchNorm", 5, finding=None)
    stored.write_run(Workspace().store, "compare", 0, 4, [verdict], branch="adhoc", origin="adhoc")
    assert [figures(lines, "BatchNorm") for lines in printed_by_examples(MANUAL)] == [[4000], [5], [5], [5]]


def test_the_manuals_example_of_monthly_files_has_each_row_once():
    stored.fill(store := Workspace().store, nights=[0, 1])
    list(monthly.compact(store.backend, f"{stored.LAST:%Y-%m}"))
    assert store.backend.files(definitions.MONTHLY_FOLDER)
    (lines,) = printed_by_examples(MANUAL.partition("### Monthly files")[2].partition("\n### ")[0])
    assert sorted(line[0] for line in lines[1:]) == [day(0), day(0), day(1), day(1), str(stored.LAST)]


def test_the_manuals_import_prints_the_files_times(tmp_path):
    file, script = re.search(r"```text\n(# old-results.md.*?)```\s*```sh\n(.*?)```", MANUAL, re.DOTALL).groups()
    (tmp_path / "old-results.md").write_text(file)
    lines = subprocess.check_output(["bash", "-ec", script], text=True).splitlines()[-2:]
    assert sorted(map(str.split, lines)) == [
        ["2019-05-20", "add", "backward", "7250000"],
        ["2019-05-20", "add", "forward", "2500000"],
    ]
