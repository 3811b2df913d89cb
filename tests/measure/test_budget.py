"""Cases with processes of their own share the budget, on a clock that only their pairs move."""

import types

import pytest

from opwatch.catalog.case import Case
from opwatch.measure import budget as budget_module
from opwatch.measure.agenda import Job
from opwatch.measure.budget import Budget
from opwatch.measure.conditions import Conditions
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import SIDES
from opwatch.verdicts.sampling import Screen
from tests.support.sampling import SETTINGS

pytestmark = pytest.mark.quick


def spend(monkeypatch, seconds, **wants):
    """`wants` has each operator's seconds a pair, and its pairs. Returns the pairs that each got, and the time."""
    now, jobs = [0.0], [Job.of(Case(op=op, inputs={"data": [4]}), "forward") for op in wants]
    monkeypatch.setattr(budget_module, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    alike = {Conditions.of(job, SIDES, is_apart=True): [[job]] for job in jobs}
    settings = SETTINGS.model_copy(update={"budget_seconds": seconds})
    budget, got = Budget(alike, seconds, Screen(Rules(0.05, 0.002)), settings), dict.fromkeys(wants, 0)

    def work(conditions, until):
        op = alike[conditions][0][0].case.op
        pair_seconds, pairs = wants[op]
        while got[op] < pairs and now[0] <= min(until, budget.last_start(conditions)):
            now[0], got[op] = now[0] + pair_seconds, got[op] + 1
            budget.note_pair(conditions, pair_seconds)
        return got[op] == pairs

    assert budget.spend(work) == all(got[op] == pairs for op, (_, pairs) in wants.items())
    return got, now[0]


def test_a_greedy_case_leaves_the_others_their_share_and_gets_what_they_leave(monkeypatch):
    got, seconds = spend(monkeypatch, 120, exp=(7, 40), sin=(5, 4), cos=(5, 4))
    assert (got, seconds) == ({"exp": 11, "sin": 4, "cos": 4}, 117)


def test_the_first_pair_tells_how_long_a_verdict_takes_and_what_budget_would_do(monkeypatch, capsys):
    spend(monkeypatch, 120, exp=(7, 4), sin=(1, 4))
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("exp: its first pair of processes took 7 s, so expect a verdict within 28 s, or 77 s if")
    assert line.endswith("160 seconds should do")
    spend(monkeypatch, 600, exp=(7, 4), sin=(1, 4))
    assert "budget" not in capsys.readouterr().err
