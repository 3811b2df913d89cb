"""What the gate's answer on one flavor covers, and what it leaves out."""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple, Self

from opwatch.report.formatting import plural
from opwatch.report.prose import Sentence
from opwatch.rows import Comparison
from opwatch.verdicts.account import Account
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.standing import Standing


class Scope(NamedTuple):
    """Only what has a ratio counts as compared."""

    suite: str
    categories: list[str]  # empty if it has them all
    operators: int  # models and workloads count as operators
    timings: int
    dtypes: list[str]
    threads: list[int]
    operators_left_out: int  # of the shipped catalog, since the settings select no case of theirs
    timings_excused: int
    timings_on_a_busy_host: int

    @classmethod
    def of(
        cls, suite: str, categories: Sequence[str], catalog: Set[str], verdicts: Iterable[Comparison], account: Account
    ) -> Self:
        """`catalog` has the shipped operators, and `verdicts` are those on the selected cases."""
        times = [row for row in verdicts if row["metric"] == TIME]
        compared = [row for row in times if row["ratio"]]
        excused = [each.verdict for each in account.entries if each.verdict and each.standing == Standing.EXCUSED]
        return cls(
            suite,
            list(categories),
            operators=len({row["op"] for row in compared}),
            timings=len({(row["case_id"], row["phase"]) for row in compared}),
            dtypes=sorted({row["dtype"] for row in compared}),
            threads=sorted({row["threads"] for row in compared}),
            operators_left_out=len(catalog - {row["op"] for row in times}),
            timings_excused=sum(row["metric"] == TIME for row in excused),
            timings_on_a_busy_host=sum(bool(row["too_busy"]) for row in account.verdicts),
        )

    def sentence(self) -> Sentence:
        words = Sentence(f"That covers the {self.suite} suite")
        if self.categories:
            words += Sentence(" in {}", ", ".join(self.categories))
        words += Sentence(f": {plural(self.timings, 'timing')} of {plural(self.operators, 'operator')}")
        if self.threads:
            threads = "1 thread only" if self.threads == [1] else f"{' and '.join(map(str, self.threads))} threads"
            words += Sentence(f", in {' and '.join(self.dtypes)} on {threads}")
        words += Sentence(".")
        if self.operators_left_out:
            words += Sentence(f" It leaves out {self.operators_left_out:,} of the catalog's operators.")
        if self.timings_on_a_busy_host:
            words += Sentence(f" The host was too busy for {plural(self.timings_on_a_busy_host, 'timing')}.")
        return words
