import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.report.causes import headline
from opwatch.verdicts.overall.causes import FIXED_COST, MOVED_CODE, leading_rows, ranked
from opwatch.verdicts.overall.grouping import Clue, Clues, assign
from tests.support.events import comparison

pytestmark = pytest.mark.quick


def alarm(op, usual_us, added_us, **changes):
    values = {"case_id": f"{op}-{usual_us}", "baseline_value": usual_us * 1e3, "verdict": "regressed"}
    return comparison(op, 1 + added_us / usual_us, **{**values, **changes})


def grouped(rows, clues=(), **more):
    found = Clues({f"{row['case_id']} forward": clue for row, clue in zip(rows, clues, strict=False)}, **more)
    return ranked({**row, **cause} for row, cause in zip(rows, assign(rows, found), strict=True))


def names(*arguments, **more):
    return [(cause.name, sorted(cause.ops)) for cause in grouped(*arguments, **more)]


def test_cases_go_by_the_operator_that_they_run():
    rows = [alarm("MaxPool2D", 900, 300), alarm("Pooling", 100, 50), alarm("exp", 100, 50), alarm("MaxPool2D", 50, 20)]
    assert names(rows, [Clue("Pooling"), Clue("Pooling"), Clue("exp")]) == [
        ("the operator Pooling", ["MaxPool2D", "Pooling"]),
        ("the operator exp", ["exp"]),
    ]


def test_operators_that_share_a_function_are_one_cause_and_namesakes_are_not():
    rows = [alarm(op, 100, added) for op, added in (("dot", 90), ("gemm", 80), ("exp", 70), ("log", 60))]
    shared = [{"sgemm(float)": "the function sgemm"}] * 2 + [{f"K<{op}>": "the function K"} for op in ("exp", "log")]
    assert names(rows, [Clue(row["op"], 1, each) for row, each in zip(rows, shared, strict=True)]) == [
        ("the function sgemm", ["dot", "gemm"]),
        ("the operator exp", ["exp"]),
        ("the operator log", ["log"]),
    ]


def test_a_function_is_no_cause_in_a_type_whose_profile_lacks_it():
    rows = [alarm("dot", 100, 90), alarm("gemm", 100, 80), alarm("dot", 90, 70, dtype="int32")]
    clues = [Clue(row["op"], 1, {"sgemm(float)": "the function sgemm"}, was_profiled=True) for row in rows[:2]]
    assert names(rows, [*clues, Clue("dot", was_profiled=True)]) == [
        ("the function sgemm", ["dot", "gemm"]),
        ("the operator dot", ["dot"]),
    ]


def test_code_that_has_only_moved_is_one_cause_that_comes_last_whatever_it_costs():
    rows = [
        alarm("exp", 900, 800),
        alarm("log", 900, 700),
        alarm("exp", 100, 10),
        alarm("sum", 9, 1, metric="first_call"),
    ]
    clues = [Clue("exp", has_only_moved=True), Clue("log", has_only_moved=True), Clue("exp"), Clue("sum")]
    assert names(rows, clues) == [
        ("the operator exp", ["exp"]),
        ("the operator sum", ["sum"]),
        (MOVED_CODE, ["exp", "log"]),
    ]


def test_a_fixed_cost_takes_only_the_slowdowns_that_it_accounts_for():
    rows = [
        alarm("exp", 20, 5),
        alarm("sum", 30, 2),
        alarm("Dense", 60, 10),
        alarm("exp", 900, 200),
        alarm("log", 20, 15),
    ]
    clues = [Clue("exp"), Clue("sum"), Clue(None, 3), Clue("exp"), Clue("log")]
    assert names(rows, clues, fixed_ns={"forward": 3e3}) == [
        ("the operator exp", ["exp"]),
        (FIXED_COST, ["Dense", "exp", "sum"]),
        ("the operator log", ["log"]),
    ]
    assert FIXED_COST not in dict(names(rows, clues, fixed_ns={"backward": 3e3}))


def test_a_cause_costs_what_it_adds_to_the_models_where_it_shows_there():
    rows = [alarm("huge", 9000, 5000), alarm("lone", 1000, 1000), alarm("frequent", 100, 60), alarm("steep", 10, 90)]
    causes = grouped(rows, model_ns={"huge": 200e3, "frequent": 3e6})
    assert [(cause.ops[0], round(cause.cost_ns / 1e3)) for cause in causes] == [
        ("frequent", 3000),
        ("lone", 1000),
        ("huge", 200),
        ("steep", 90),
    ]


def test_a_cause_is_known_by_its_highest_ratio_though_another_case_costs_more():
    (cause,) = grouped([alarm("BatchNorm", 400, 230), alarm("BatchNorm", 40, 180)])
    assert headline(cause) == "BatchNorm is 5.50x slower (+410 us over 2 calls)"


def test_a_break_is_a_cause_of_its_own_and_time_outranks_the_other_metrics():
    rows = [alarm("log", 1e4, 1e6, metric="first_call"), alarm("sum", 1e4, 1e6, metric="memory"), alarm("exp", 20, 5)]
    rows.append({**alarm("exp", 1, 0, metric="output", verdict="broke"), "ratio": None})
    assert [name for name, _ in names(rows)] == [
        "a fault in exp",
        *(f"the operator {op}" for op in ("exp", "sum", "log")),
    ]


def test_a_cause_has_one_id_in_all_flavors_of_its_branch_and_is_not_counted_twice():
    rows = [alarm("exp", 100, 50), alarm("exp", 100, 40, flavor="native"), alarm("exp", 100, 10, branch_name="v2")]
    assert [(len(cause.rows), round(cause.cost_ns)) for cause in grouped(rows)] == [(2, 50_000), (1, 10_000)]


@given(st.lists(st.tuples(st.sampled_from("abcdef"), st.integers(1, 99)), max_size=30), st.integers(6, 30))
def test_a_short_list_keeps_the_costliest_of_every_cause(slowed, limit):
    causes = grouped([alarm(op, 100 + at, added) for at, (op, added) in enumerate(slowed)])
    shown = leading_rows(causes, limit)
    assert len(shown) == min(limit, len(slowed))
    assert [cause for cause in causes if cause.rows[0] not in shown] == []
    assert [cause.cost_ns for cause in causes] == sorted((cause.cost_ns for cause in causes), reverse=True)


def test_a_cause_that_only_workloads_have_names_the_operator_that_their_code_calls():
    rows = [alarm("bench_sample", 900, 300), alarm("exponential_", 100, 50)]
    clues = [Clue("exponential_", caller="multinomial"), Clue("exponential_")]
    assert names(rows[:1], clues) == [("the operator exponential_ inside multinomial", ["bench_sample"])]
    assert names(rows[:1], [Clue(is_workload=True)]) == [("the workload bench_sample", ["bench_sample"])]
    assert names(rows, clues) == [("the operator exponential_", ["bench_sample", "exponential_"])]
