import json
import sys

from opwatch.cli import output
from opwatch.report import tables
from opwatch.report.grid import Table
from tests.support.events import comparison

TABLE = Table(["Operator", "Inputs", "Verdict", "Note"], [["relu", "data=(4,4) " * 8, "unchanged", "would catch +7%"]])


def test_a_row_in_a_pipe_is_one_line_only_if_it_fits(capsys, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    output.show(TABLE._replace(rows=[["relu", "data=(4,4)", "unchanged", "would catch +7%"]]))
    assert len(capsys.readouterr().out.splitlines()) == 3
    output.show(TABLE._replace(rows=[["relu", "data=(4,4) " * 30, "unchanged", "would catch +7%"]]))
    assert max(map(len, capsys.readouterr().out.splitlines())) <= output.PIPE_WIDTH


def test_the_verdicts_fit_80_columns_and_start_with_the_datas_shape(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    inputs = json.dumps({"beta": [64], "data": [8, 64, 56, 56], "gamma": [64]})
    values = {"baseline_value": 1234e3, "candidate_value": 15e6, "pairs": 10, "inputs": inputs}
    row = comparison("contrib.DeformableConvolution", 12.3, metric="first_call", **values)
    output.show(tables.verdicts([row]))
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 80
    assert printed.index("data=(8,64,56,56)") < printed.index("beta=")
    assert [word for word in (row["case_id"], "1.23 ms", "first_call", "regressed") if word not in printed] == []


def test_a_narrow_terminal_gets_the_inputs_below_their_row(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.show(TABLE)
    _, _, row, *details = capsys.readouterr().out.splitlines()
    assert row.split() == ["relu", "unchanged"]
    assert details[-1].endswith("would catch +7%")
    assert max(map(len, details)) <= 60
