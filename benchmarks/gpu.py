"""Whether the verdicts on a GPU can be trusted: PyTorch's quick suite against itself, and against planted faults.

It needs no network if this interpreter, or the one that --python names, has PyTorch. Without a GPU the CPU stands in,
which shows only that the program runs. torch.utils.benchmark runs with its defaults, once for each side, and a ratio of
its medians above the threshold is its alarm.
"""

import argparse
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import loop
from opwatch import hostlock
from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.catalog import files, shipped
from opwatch.catalog.case import Case
from opwatch.catalog.selection import Selection
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.measure.host import this_host
from opwatch.pipeline.adhoc import plan_adhoc
from opwatch.pipeline.run import engine
from opwatch.pipeline.workspace import Workspace
from opwatch.report.markdown import table
from opwatch.rows import Comparison

THRESHOLD, PLANTED = 0.05, 0.05
FAULTY = "torch.tanh"
TIMER = """
from torch.utils.benchmark import Timer
for case, phase in json.load(sys.stdin):
    print(Timer("run()", globals={"run": bind(case, phase)}, num_threads=1).blocked_autorange().median)
"""
# PyTorch's profiler sizes the planted waits, so that opwatch's own timer has no say in them.
KERNEL_TIMES = """
import torch
def kernel_ns(run, on_gpu, calls=10):
    for _ in range(3):
        run()
    sync()
    kind = "CUDA" if on_gpu else "CPU"
    with torch.profiler.profile(activities=[getattr(torch.profiler.ProfilerActivity, kind)]) as seen:
        for _ in range(calls):
            run()
        sync()
    outermost = [each for each in seen.events() if each.device_type.name == kind and not each.cpu_parent]
    return 1000 * sum(each.time_range.elapsed_us() for each in outermost) / calls
for case, phase in json.load(sys.stdin):
    print(kernel_ns(bind(case, phase), case["ctx"] != "cpu"))
print(1e7 / max(1, kernel_ns(lambda: torch.cuda._sleep(10**7), True)) if torch.cuda.is_initialized() else 0)
"""


class Compared(NamedTuple):
    rows: list[Comparison]
    seconds: float

    def having(self, verdict: str, metric: str | None = None) -> list[Comparison]:
        return [row for row in self.rows if row["verdict"] == verdict and metric in (None, row["metric"])]


def compare(pythons: tuple[str, str], cases: list[Case], threshold: float, folder: Path) -> Compared:
    """The stages of `opwatch compare`, without the search for causes."""
    start, config = time.monotonic(), folder / "opwatch.toml"
    config.write_text(f"[verdicts]\nthreshold = {threshold}")
    workspace, selection = Workspace(config), Selection(cases=files.inline(cases), ctx=cases[0].ctx)
    plan = plan_adhoc(workspace, dict(zip(("baseline", "candidate"), pythons, strict=True)), selection)
    plan.purpose = plan.purpose.model_copy(update={"looks_for_causes": False})
    run = Compared(engine.run_alone(workspace, plan, store=False).comparisons, time.monotonic() - start)
    print(f"{run.seconds:.0f} s, {len(run.having('regressed'))} regressed", file=sys.stderr, flush=True)
    return run


def plain_figures(python: str, code: str, cases: list[Case]) -> list[float]:
    asked = [[case.model_dump(), phase] for case in cases for phase in case.phases]
    command = loop.command(python, loop.of_cases("torch") + code)
    with hostlock.exclusive():
        printed = subprocess.check_output(command, input=json.dumps(asked), text=True, env=loop.environment())
    return [float(word) for word in printed.split()]


def planted(python: str, folder: Path, plant: dict[str, Any]) -> str:
    """An interpreter with that one's packages, and plant_gpu.py."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    packages = next(folder.glob("lib/python*/site-packages"))
    theirs = subprocess.check_output(
        [python, "-c", "import site; print(*site.getsitepackages(), sep='\\n')"], text=True
    )
    (packages / "plant.pth").write_text(f"{theirs}import plant.plant_gpu\n")
    (packages / "plant").mkdir()
    (packages / "plant" / "plant.json").write_text(json.dumps(plant))
    for name in ("__init__.py", "plant_gpu.py", "plant_wrappers.py"):
        shutil.copy(Path(__file__).with_name(name), packages / "plant")
    return str(folder / "bin" / "python")


def against_plants(python: str, cases: list[Case], folder: Path) -> Compared:
    """Every operator is slower, but for one that reads memory which is not its own."""
    *kernel_ns, cycles_a_ns = plain_figures(python, KERNEL_TIMES, cases)
    if not all(kernel_ns):
        sys.exit("PyTorch's profiler saw no kernel of some case, so no slowdown can be sized. Check that CUPTI works.")
    timings = [(case.op, phase) for case in cases for phase in case.phases]
    pythons = []
    for name, share, faulty in (("baseline", 0, None), ("candidate", PLANTED, FAULTY)):
        added: dict[str, dict[str, float]] = {op: {} for op, _ in timings}
        for (op, phase), nanoseconds in zip(timings, kernel_ns, strict=True):
            added[op][phase] = share * nanoseconds
        pythons.append(
            planted(python, folder / name, {"added_ns": added, "faulty": faulty, "cycles_a_ns": cycles_a_ns})
        )
    # A slowdown of exactly the threshold is above it only half the time.
    return compare((pythons[0], pythons[1]), cases, PLANTED / 2, folder)


def plant_rows(run: Compared, metric: str) -> list[list[str]]:
    slowed = {(row["op"], row["phase"]) for row in run.rows if row["op"] != FAULTY}
    found = {(row["op"], row["phase"]) for row in run.having("regressed")}
    ratios = [row["ratio"] for row in run.rows if row["metric"] == metric and row["ratio"]]
    broken = ", ".join(sorted({row["op"] for row in run.having("broke")}))
    unjudged = {row["op"] for row in run.rows if row["metric"] == "time" and not row["ratio"]} - {FAULTY}
    return [
        [f"Planted {PLANTED:.0%} slowdowns found", f"{len(found & slowed)} of {len(slowed)}", ""],
        [f"Of those, on `{metric}`", f"{len(run.having('regressed', metric))}, at {statistics.median(ratios):.3f}", ""],
        [f"Broken by an illegal access in `{FAULTY}`", f"{broken or 'nothing'}; {len(unjudged)} others lost", ""],
    ]


def torch_benchmark(python: str, cases: list[Case]) -> tuple[int, float]:
    """Its alarms between a build and itself, and the seconds that it took."""
    start = time.monotonic()
    before, after = (plain_figures(python, TIMER, cases) for _ in range(2))
    alarms = sum(late > early * (1 + THRESHOLD) for early, late in zip(before, after, strict=True))
    return alarms, time.monotonic() - start


def copy_rows(runs: list[Compared], theirs: int, seconds: float) -> list[list[str]]:
    ours = sum(len(run.having("regressed")) + len(run.having("broke")) for run in runs)
    undecided = sum(len(run.having("inconclusive")) for run in runs)
    return [
        ["Time for a comparison", f"{statistics.median(run.seconds for run in runs):.0f} s", f"{seconds:.0f} s"],
        ["False alarms", f"{ours} in {len(runs)} runs", f"{theirs} in one run"],
        ["Inconclusive verdicts", f"{undecided} of {sum(len(run.rows) for run in runs):,}", ""],
    ]


def default_python() -> str:
    if importlib.util.find_spec("torch"):
        return sys.executable
    return environments.obtain(pins.pin("torch==2.7.0", Path.cwd())).python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="an interpreter that has PyTorch")
    parser.add_argument("--ctx", default="gpu(0)" if shutil.which("nvidia-smi") else "cpu")
    parser.add_argument("--runs", type=int, default=20, help="of the build against itself")
    parser.add_argument("--minutes", type=float, default=10, help="it makes only as many of those runs as fit")
    parser.add_argument("--cases", type=int, help="only the suite's first operators")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    start, python, on_gpu = time.monotonic(), options.python or default_python(), options.ctx != "cpu"
    suite = [case.but(ctx=options.ctx) for case in shipped.suite("quick", FRAMEWORKS["torch"], on_gpu)]
    cases = list(
        {case.id: case for case in suite[: options.cases] + [each for each in suite if each.op == FAULTY]}.values()
    )
    with tempfile.TemporaryDirectory(prefix="opwatch-") as name:
        os.environ["OPWATCH_HOME"] = name
        operators = [case for case in cases if not case.is_program]
        rows = plant_rows(against_plants(python, operators, Path(name)), "device" if on_gpu else "time")
        theirs = torch_benchmark(python, cases)
        runs = [compare((python, python), cases, THRESHOLD, Path(name))]
        deadline = start + 60 * options.minutes
        while len(runs) < options.runs and time.monotonic() + max(run.seconds for run in runs) < deadline:
            runs.append(compare((python, python), cases, THRESHOLD, Path(name)))
        rows = copy_rows(runs, *theirs) + rows
    where = this_host(cases[0].ctx).hardware_class if on_gpu else "The CPU stands in for a GPU"
    timings = sum(len(case.phases) for case in cases)
    print(f"{where}: {len(cases)} cases, {timings} timings, {time.monotonic() - start:.0f} s in all.\n")
    print(table(["", "opwatch", "torch.utils.benchmark"], rows))


if __name__ == "__main__":
    main()
