"""A run's account: its plan, and what its stages have staged, in the terms of verdicts/account.py."""

from opwatch.catalog.case import metrics_by_id, timings_of
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.run import order
from opwatch.pipeline.run.screen import task_name
from opwatch.pipeline.run.tables.staged import Staged
from opwatch.rows import Comparison, Measurement
from opwatch.verdicts.account import ANY_TIMING, BUDGET, Account, Arrived, Planned, Policy, account, every_metric
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.samples import OWN

_NOTHING_TO_COMPARE = (ReasonKind.NEW, ReasonKind.UNSUPPORTED)


def run_account(staged: Staged, measured: list[Measurement], verdicts: list[Comparison], history: History) -> Account:
    plan, purpose = staged.plan, staged.plan.purpose
    has_finished = {order.BUILD.name: bool(staged.builds)}
    for category in plan.categories:
        has_finished[task_name(category)] = category in staged.categories
    has_finished[BUDGET] = not any(note.out_of_time for note in staged.notes)
    if measured:
        has_finished[ANY_TIMING] = any(row["time_ns"] for row in measured)
    own = [row for row in verdicts if row["pairing"] == OWN]
    if purpose.covers_suite and own and all(row["reason_kind"] in _NOTHING_TO_COMPARE for row in own):
        has_finished[ANY_TIMING] = False

    series = []
    if not purpose.call_counts:
        has_finished[order.CONFIRM.name] = staged.confirmation is not None
        series = [(*suspect.timing, suspect.metric) for suspect in purpose.suspects]
        if purpose.screens:
            series += every_metric(sorted(timings_of(plan.cases)), metrics_by_id(plan.cases))

    finished = [step for step, is_done in has_finished.items() if is_done]
    policy = Policy(
        plan.verdicts.threshold,
        plan.verdicts.max_inconclusive,
        plan.started_at.date(),
        plan.team_rules,
        history.acceptances if purpose.is_on_branch else {},
    )
    return account(Planned(series, list(has_finished)), Arrived(own, finished), policy)
