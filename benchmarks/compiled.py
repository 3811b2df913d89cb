"""torch.compile: a model through an upgrade, a planted graph break, a planted longer compile, and copies."""

import argparse
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from benchmarks.copies import CompareRun, Copy, compare
from opwatch.measure.host import this_host
from opwatch.report.formatting import duration, interval
from opwatch.report.markdown import table

OLD, NEW = "torch==2.6.0", "torch==2.7.0"
CHECKS = ("upgrade", "break", "longer", "copies")
LIMIT_SECONDS, LONGER = 300, 0.3
WORKLOAD = """import os
import time

import torch
import torch._dynamo.convert_frame as frames

real_compile = frames._compile


def compile_slowly(*arguments, **named):
    start = time.perf_counter()
    result = real_compile(*arguments, **named)
    end = time.perf_counter() + (time.perf_counter() - start) * float(os.environ.get("LONGER", 0))
    while time.perf_counter() < end:
        pass
    return result


def clipped(scores):
    if os.environ.get("BRANCH") and scores.max() > 100:
        return scores.clamp(max=100)
    return scores


def bench_scorer():
    frames._compile = compile_slowly
    torch.manual_seed(0)
    model, data = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU()), torch.randn(64, 256)
    return torch.no_grad()(lambda: clipped(model(data)))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=CHECKS, help="repeatable; by default, all")
    parser.add_argument("--model", default="conv_block", help="for the upgrade; the others share a small workload")
    parser.add_argument("--copies", type=int, default=10)
    options = parser.parse_args()
    cells, problems = [], []
    with tempfile.TemporaryDirectory(prefix="opwatch-") as name:
        for check, run in _runs(options.only or CHECKS, options.model, options.copies, Path(name)):
            found = {row["metric"]: row for row in run.rows}
            cells.append([check, f"{run.seconds:.0f} s", *(_cell(found[metric]) for metric in ("time", "compile"))])
            cells[-1] += [found["graph_breaks"]["reason"], _cold_pairs(run)]
            print(*cells[-1], sep="; ", file=sys.stderr)
            if problem := _problem(check, run):
                problems.append(f"{check}: {problem}")
    header = ["Check", "Took", "Warm step", "Cold compile", "Graph breaks", "Pairs that compiled"]
    print(f"{this_host().hardware_class}\n\n{table(header, cells)}")
    if problems:
        sys.exit("\n".join(problems))


def _runs(checks: Collection[str], model: str, copies: int, folder: Path) -> Iterator[tuple[str, CompareRun]]:
    (folder / "scorer.py").write_text(WORKLOAD)
    of_model, planted = ["--compile", "--model", model], ["--compile", "--workload", str(folder / "scorer.py")]
    if "upgrade" in checks:
        yield "upgrade", compare(OLD, NEW, of_model, folder)
    if "break" in checks:
        yield "break", compare(NEW, NEW, [*planted, "--candidate-env", "BRANCH=1"], folder)
    if "longer" in checks:
        yield "longer", compare(NEW, NEW, [*planted, "--candidate-env", f"LONGER={LONGER}"], folder)
    if "copies" in checks:
        copy = Copy(NEW, folder / "copy")
        for _ in range(copies):
            yield "copies", compare(NEW, copy.python, planted, folder)


def _problem(check: str, run: CompareRun) -> str | None:
    found = {row["metric"]: row for row in run.rows}
    alarms = [row["metric"] for row in run.rows if row["verdict"] in ("regressed", "broke")]
    if check == "upgrade":
        verdicts = {found["time"]["verdict"], found["compile"]["verdict"]}
        if not verdicts <= {"regressed", "improved", "unchanged"} or run.seconds > LIMIT_SECONDS:
            return f"it did not get both verdicts in {LIMIT_SECONDS} s"
    if check == "break" and not ("graph_breaks" in alarms and "new: clipped at" in found["graph_breaks"]["reason"]):
        return "the graph break was not named"
    if check == "longer" and "compile" not in alarms:
        return "the longer compile was not found"
    if check == "copies" and alarms:
        return f"a false alarm on {', '.join(alarms)}"
    return None


def _cell(row: dict[str, Any]) -> str:
    ratio = interval(row["ratio"], row["ratio_low"], row["ratio_high"])
    return f"{duration(row['baseline_value'])}, {ratio}, {row['verdict']}"


def _cold_pairs(run: CompareRun) -> str:
    samples = run.table("samples")
    cold, every = (
        len(each[["stage", "pair"]].drop_duplicates()) for each in (samples[samples["metric"] == "compile"], samples)
    )
    return f"{cold} of {every}"


if __name__ == "__main__":
    main()
