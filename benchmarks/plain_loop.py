"""opwatch's ratios beside a plain loop's, on regressions that MXNet really shipped.

A ratio moves with the state of a shared host, within seconds. So the loop and opwatch's sampling take turns, and each
ratio is held against the one taken at the same moment. The verdicts come from a whole `opwatch compare`.
With --allocators, opwatch also runs with the system's allocator.
"""

import argparse
import contextlib
import json
import math
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import loop
from benchmarks.copies import compare
from opwatch import hostlock, settings
from opwatch.builds import pins
from opwatch.builds.build import Build
from opwatch.builds.cache import environments
from opwatch.catalog.case import Case
from opwatch.measure import host
from opwatch.measure.agenda import Claim, Job
from opwatch.measure.answer_check import AnswerFolder
from opwatch.measure.pair import Pair
from opwatch.measure.sampler import CLOSE_LOOK
from opwatch.measure.visit import Visit
from opwatch.measure.workers import may_be_steadied
from opwatch.report.markdown import table
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.samples import FORWARD, SIDES, Evidence

TOLERANCE = 0.25
PAIRS, TURNS = 6, 5  # sets of new processes, and turns at each case in each
_NORMALISED = {"data": [1, 3, 224, 224], "gamma": [3], "beta": [3], "moving_mean": [3], "moving_var": [3]}
_DENSE = {"data": [5, 2048], "weight": [512, 2048], "num_hidden": 512, "no_bias": True}
KNOWN: dict[tuple[str, str], dict[str, dict[str, Any]]] = {
    ("mxnet-mkl==1.5.1.post0", "mxnet-mkl==1.6.0"): {
        "BatchNorm": _NORMALISED,
        "FullyConnected": _DENSE,
        "exp": {"data": [256, 256]},
    },
    ("mxnet==1.4.1", "mxnet==1.5.0"): {
        "relu": {"data": [1024, 1024]},
        "broadcast_add": {"lhs": [1024, 1024], "rhs": [1024, 1024]},
    },
    ("mxnet==1.7.0.post2", "mxnet==1.8.0.post0"): {"log_softmax": {"data": [5, 512, 512], "axis": -1}},
}

BIND = """
def bind(op, given):
    made = {name: mx.nd.random.uniform(shape=tuple(v)) if isinstance(v, list) else v for name, v in given.items()}
    return lambda: getattr(mx.nd, op)(**made)
"""


@dataclass
class Ratios:
    """One of each from every turn."""

    plain: list[float] = field(default_factory=list)
    opwatch: list[float] = field(default_factory=list)
    core_shares: list[float] = field(default_factory=list)

    @property
    def gap(self) -> float:
        """The share by which opwatch's ratio is typically above the loop's of the same turn."""
        return statistics.median(ours / plain for ours, plain in zip(self.opwatch, self.plain, strict=True)) - 1

    def disagreement(self, verdict: str) -> str | None:
        plain = statistics.median(self.plain)
        if abs(self.gap) > TOLERANCE:
            return f"opwatch's ratio is {self.gap:+.0%} from the plain loop's"
        if abs(plain - 1) > TOLERANCE and verdict != ("regressed" if plain > 1 else "improved"):
            return f"the plain loop's ratio is {plain:.2f}, and opwatch's verdict is {verdict}"
        return None


def take_turns(
    builds: Sequence[Build], cases: Mapping[str, dict[str, Any]], allocators: Sequence[str], pairs: int = PAIRS
) -> dict[tuple[str, str], Ratios]:
    """By operator and allocator. opwatch samples as it does to confirm a suspect."""
    found: dict[tuple[str, str], Ratios] = defaultdict(Ratios)
    sides, cores = dict(zip(SIDES, builds, strict=True)), [max(os.sched_getaffinity(0))]
    defaults = settings.load(settings.DEFAULTS).measure
    for number in range(pairs):
        with (
            hostlock.exclusive(),
            tempfile.TemporaryDirectory(prefix="opwatch-") as folder,
            contextlib.ExitStack() as stack,
        ):
            loops = stack.enter_context(loop.started([build.python for build in builds], loop.MXNET + BIND))
            ours = {}
            for allocator in allocators:
                chosen = defaults.model_copy(update={"allocator": allocator})
                ours[allocator] = stack.enter_context(
                    Pair(number, sides, dict.fromkeys(SIDES, 1), chosen, may_be_steadied(chosen))
                )
                ours[allocator].settle(cores, tempfile.mkdtemp(dir=folder))
            stack.enter_context(host.pinned(cores))
            for op, inputs in cases.items():
                loops.warm_up([op, inputs])
                for allocator in list(allocators) * TURNS:
                    before, after = loops.seconds()
                    found[op, allocator].plain.append(after / before)
                    found[op, allocator].core_shares.append(loops.core_share)
                    found[op, allocator].opwatch.append(_ratio(ours[allocator], Case(op=op, inputs=inputs), folder))
    return found


def _ratio(pair: Pair, case: Case, folder: str) -> float:
    order, evidence = sorted(SIDES, reverse=pair.number % 2 == 1), Evidence()
    turn = Visit(pair, order, Claim(Job.of(case, FORWARD), {TIME}), confirms=True)
    turn.take(CLOSE_LOOK, AnswerFolder(folder, remembers=False))
    if failure := next((sample for sample in turn.samples if sample.status != "ok"), None):
        sys.exit(f"{case.op} failed in the {failure.side}: {failure.reason}")
    evidence.add_pair(turn.samples)
    return math.exp(evidence.log_ratios[TIME][0])


def _verdicts(names: tuple[str, str], cases: Mapping[str, dict[str, Any]], allocator: str) -> dict[str, dict[str, Any]]:
    flags = ["--forward-only", "--cases", json.dumps([{"op": op, "inputs": inputs} for op, inputs in cases.items()])]
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        return {
            row["op"]: row for row in compare(*names, flags, Path(folder), f'measure.allocator = "{allocator}"').timings
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--allocators", action="store_true")
    allocators = ["quiet", "system"] if parser.parse_args().allocators else ["quiet"]
    rows, problems = [], []
    for names, cases in KNOWN.items():
        runs = {allocator: _verdicts(names, cases, allocator) for allocator in allocators}
        builds = [environments.obtain(pins.pin(name, Path.cwd())) for name in names]
        for (op, allocator), ratios in take_turns(builds, cases, allocators).items():
            row = runs[allocator][op]
            medians = [f"{statistics.median(each):.2f}" for each in (ratios.plain, ratios.opwatch)]
            whole = f"{row['ratio']:.2f}, {row['verdict']}"
            rows.append([" to ".join(names), op, allocator, *medians, f"{ratios.gap:+.0%}", whole])
            if problem := ratios.disagreement(row["verdict"]):
                taken = 1 - statistics.median(ratios.core_shares)
                advice = " Stop them, and run this again." if taken > TOLERANCE else ""
                problems.append(
                    f"{op}, {allocator} allocator: {problem}. Other processes took {taken:.0%} of the core.{advice}"
                )
    print(table(["Builds", "Operator", "Allocator", "Plain loop", "opwatch", "Gap", "A whole comparison"], rows))
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
