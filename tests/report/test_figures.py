"""The figures that people read agree with each other, whatever the metric."""

import math
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from opwatch.catalog.case import Case
from opwatch.cli import listing
from opwatch.report import causes, formatting, prose, tables
from opwatch.report.pages import cells as page_cells
from opwatch.tracker import text
from opwatch.verdicts.findings import replay
from opwatch.verdicts.metrics import ALL_METRICS, COUNTED, OUTPUT, RESOLUTIONS, TIME, log_ratio
from opwatch.verdicts.overall.causes import FIXED_COST, named, ranked
from tests.support.events import comparison, stories

pytestmark = pytest.mark.quick

each_metric = pytest.mark.parametrize("metric", [each for each in ALL_METRICS if each != OUTPUT])  # it has no figure
UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "us": 1e3, "ms": 1e6, "s": 1e9}
AMOUNT = rf"[+-]?[\d.]+ (?:{'|'.join(UNITS)})\b|[+-]?(?<![\d.])\d+(?![\dx]|\.\d)"  # the last is a count
ROUNDING = 0.011  # of two figures with three digits each
VALUES = st.floats(2, 11).map(lambda exponent: 10**exponent)
MEASURED = st.tuples(VALUES, st.floats(1.06, 300), st.sampled_from([1, 1, 1.004, 0.97, 1.3, 0.56]))
# It has every metric.
COMPILED = Case(framework="torch", op="conv_block", model="conv_block", inputs={"data": [1, 3, 8, 8]}, compile=True)


def number(amount):
    digits, _, unit = amount.partition(" ")
    return float(digits) * UNITS.get(unit, 1)


def alarm(metric, before, factor, drift, op="exp"):
    """As it is judged. The median of the candidate's times may have drifted with the host's speed."""
    if metric in COUNTED:
        before, after = int(before) % 7, int(before) % 7 + int(factor)
        factor = math.exp(log_ratio(metric, before, after))
        return comparison(op, factor, metric=metric, baseline_value=before, candidate_value=after, verdict="regressed")
    floor = RESOLUTIONS[metric].floor
    after = max(before, floor) * factor
    if after * drift > max(before, floor) or metric == TIME:
        after *= drift
    return comparison(op, factor, metric=metric, baseline_value=before, candidate_value=after, pairs=6)


def check_agreement(row, words, before, after, ratios, differences):
    """`words` has the other arguments, which are the figures as they were written."""
    before, after = number(before), number(after)
    assert before == pytest.approx(row["baseline_value"], rel=ROUNDING)
    if row["metric"] != TIME:
        assert after == pytest.approx(row["candidate_value"], rel=ROUNDING)
    elif after != pytest.approx(row["candidate_value"], rel=0.13):
        assert f"own median is {formatting.duration(row['candidate_value'])}" in words
    for difference in differences:
        assert number(difference) == pytest.approx(after - before, abs=ROUNDING * after)
    if row["metric"] in COUNTED or row["baseline_value"] < RESOLUTIONS[row["metric"]].floor:
        assert (ratios, len(differences)) == ([], 1), words
    else:
        assert ratios == [f"{row['ratio']:.2f}"], words
        assert float(ratios[0]) == pytest.approx(after / before, rel=0.026) or "these are medians" in words, words


@each_metric
@given(measured=MEASURED)
@example(measured=(4.17e6, 1.405, 1))
@example(measured=(3.91e6, 1.09, 0.56))
@example(measured=(48 * 2**10, 3.02, 1))
def test_a_ratio_its_two_values_and_their_difference_agree(metric, measured):
    row = alarm(metric, *measured)
    sentence = prose.alarm(row).say()
    before, after = re.search(f"from ({AMOUNT}) to ({AMOUNT})", sentence).groups()
    differences = re.findall(rf"(?:\(|takes |keeps |: )({AMOUNT})", sentence.partition("forward")[2])
    check_agreement(row, sentence, before, after, re.findall(r"([\d.]+)x ", sentence), differences)

    table = tables.verdicts([row])
    cells = dict(zip(table.header, table.rows[0], strict=True))
    ratios, differences = re.findall(r"^([\d.]+) \(", cells["Ratio (95%)"]), re.findall(AMOUNT, cells["Ratio (95%)"])
    check_agreement(row, cells["Note"], cells["Baseline"], cells["Candidate"], ratios, differences)

    shown = page_cells.alarm(row, "its page")
    ratios, differences = re.findall(r"^([\d.]+) \(", shown["ratio"]), re.findall(AMOUNT, shown["cost"])
    check_agreement(row, shown["caveat"], shown["baseline"], shown["candidate"], ratios, differences)

    (cause,) = ranked([row])
    (cost,) = re.findall(AMOUNT, causes.cost(cause))
    assert number(cost) == pytest.approx(number(after) - number(before), abs=ROUNDING * number(after))


@each_metric
@given(measured=MEASURED)
def test_so_do_those_of_a_finding_in_its_issue_and_in_the_list_of_findings(metric, measured):
    row = alarm(metric, *measured)
    told = stories(replay([row | {"event": "found", "definition": COMPILED.model_dump_json()}]).values())
    table = listing.findings_table(told)
    listed = dict(zip(table.header, table.rows[0], strict=True))
    *_, header, _, line = re.findall(r"^\| (.*) \|$", text.body(told, text.Surroundings(0.05, "store")), re.MULTILINE)
    filed = dict(zip(header.split(" | "), line.split(" | "), strict=True))
    assert filed["Ratio (95% interval)"] == listed["Ratio (95%)"]

    ratios, differences = re.findall(r"^([\d.]+) \(", listed["Ratio (95%)"]), re.findall(AMOUNT, listed["Cost"])
    for words in [listed["Note"]] if metric in COUNTED else [listed["Note"], filed["Change"]]:
        before, after = re.search(f"from ({AMOUNT}) to ({AMOUNT})", words).groups()
        check_agreement(row, words, before, after, ratios, differences)


@each_metric
@given(measured=st.lists(MEASURED, min_size=2, max_size=8))
def test_a_list_shows_the_figure_by_which_it_is_ordered(metric, measured):
    rows = [alarm(metric, *each, op=f"op{at}") for at, each in enumerate(measured)]
    cells = [formatting.ratio(row) for row in formatting.worth_showing(rows)]
    ratios = [float(cell.split()[0]) for cell in cells if "(" in cell]
    differences = [number(cell) for cell in cells[len(ratios) :]]
    rows[1:] = [row | named("v1", FIXED_COST) if at % 2 else row for at, row in enumerate(rows[1:], 1)]
    costs = [number(re.match(AMOUNT, causes.cost(cause))[0]) for cause in ranked(rows)]
    for figures in (ratios, differences, costs):
        assert figures == sorted(figures, reverse=True)


def test_a_cause_counts_the_calls_of_the_flavor_whose_cost_it_shows():
    rows = [alarm(TIME, 1e5, 2, 1) | {"case_id": name, "flavor": name[:-1]} for name in ("mkl1", "mkl2", "native1")]
    (cause,) = ranked([*rows, alarm("tail", 1e5, 1.5, 1) | {"case_id": "mkl1"}])
    assert causes.cost(cause) == "+200 us over 2 calls"
