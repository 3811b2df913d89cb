"""A model's ratio against a plain loop's, and whether `explain` finds an operator that was slowed inside a workload."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import loop
from benchmarks.copies import Copy, compare
from benchmarks.plain_loop import TOLERANCE
from opwatch import hostlock
from opwatch.builds import pins
from opwatch.builds.cache import environments

BUILDS = ("mxnet-mkl==1.5.1.post0", "mxnet-mkl==1.6.0")
PAIRS, TURNS = 3, 10
BIND = """
def bind(name):
    network, data = mx.gluon.model_zoo.vision.get_model(name), mx.nd.random.uniform(shape=(1, 3, 224, 224))
    network.initialize(mx.init.Xavier())
    network.hybridize()
    return lambda: network(data)
"""
WORKLOAD = """
from mxnet import nd

def bench_block():
    image, kernels, weight = nd.ones((2, 16, 48, 48)), nd.ones((32, 16, 3, 3)), nd.ones((256, 32 * 23 * 23))

    def step():
        features = nd.relu(nd.Convolution(image, kernels, kernel=(3, 3), num_filter=32, no_bias=True))
        features = nd.Pooling(features, kernel=(2, 2), stride=(2, 2))
        return nd.softmax(nd.tanh(nd.FullyConnected(features, weight, num_hidden=256, no_bias=True)))

    return step
"""
OPERATORS = ("Convolution", "relu", "Pooling", "FullyConnected", "tanh", "softmax")


def against_a_loop(model: str, folder: Path) -> Iterator[str]:
    pythons = [environments.obtain(pins.pin(name, Path.cwd())).python for name in BUILDS]
    ratios = []
    for _ in range(PAIRS):
        with hostlock.exclusive(), loop.started(pythons, loop.MXNET + BIND) as loops:
            loops.warm_up([model])
            ratios += [after / before for before, after in (loops.seconds() for _ in range(TURNS))]
    run, plain = compare(*BUILDS, ["--model", model], folder), statistics.median(ratios)
    (row,) = run.timings
    print(f"{model}: {plain:.3f} in a plain loop; {row['ratio']:.3f}, {row['verdict']}, in {run.seconds:.0f} s")
    if abs(row["ratio"] / plain - 1) > TOLERANCE:
        yield f"{model}'s ratio is too far from the plain loop's."


def attribution(tries: int, seed: int, folder: Path) -> Iterator[str]:
    (folder / "block.py").write_text(WORKLOAD)
    base, candidate = (Copy("mxnet==1.9.1", folder / side) for side in ("base", "candidate"))
    draw = random.Random(seed)
    for _ in range(tries):
        op, added_ms = draw.choice(OPERATORS), draw.choice((0.5, 1, 2, 5))
        candidate.plant({op: added_ms}, "plant_calls.py")
        command = ["opwatch", "explain", base.python, candidate.python, "--workload", str(folder / "block.py")]
        (row,) = json.loads(subprocess.check_output([sys.executable, "-m", *command, "--format", "json"]))
        found = row["attribution"]
        first: dict[str, Any] = found["shares"][0] if found["shares"] else {"op": "nothing", "change_ns": 0}
        print(
            f"{added_ms} ms planted in {op}, of a step of {found['baseline_ns'] / 1e6:.1f} ms: first is {first['op']} "
            f"with {first['change_ns'] / 1e6:.2f} ms, and {found['unexplained_ns'] / 1e6:+.2f} ms is unexplained"
        )
        if first["op"] != op or abs(first["change_ns"] / 1e6 / added_ms - 1) > TOLERANCE:
            yield f"{added_ms} ms in {op} was not found."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet50_v1")
    parser.add_argument("--tries", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="opwatch-") as name:
        problems = [*against_a_loop(options.model, Path(name)), *attribution(options.tries, options.seed, Path(name))]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
