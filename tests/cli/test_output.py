import sys

from opwatch.cli import output
from opwatch.report.grid import Table

TABLE = Table(["Operator", "Inputs", "Verdict", "Note"], [["relu", "data=(4,4) " * 8, "unchanged", "would catch +7%"]])


def test_a_row_is_one_line_in_a_pipe(capsys):
    output.show(TABLE)
    assert len(capsys.readouterr().out.splitlines()) == 3


def test_a_narrow_terminal_gets_the_inputs_below_their_row(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.show(TABLE)
    _, _, row, *details = capsys.readouterr().out.splitlines()
    assert row.split() == ["relu", "unchanged"]
    assert details[-1].endswith("would catch +7%")
    assert max(map(len, details)) <= 60
