"""How long a verdict on a real model takes in an upgrade of PyTorch, and the alarms of a build against itself."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.copies import CompareRun, compare
from opwatch.measure.host import this_host
from opwatch.report.markdown import table

OLD, NEW = "torch==2.6.0", "torch==2.7.0"
PACKAGES = ["--with", "transformers==4.46.3", "--with", "timm==1.0.15"]
WORKLOADS = ("bench_distilbert", "bench_resnet", "bench_sampling")
TARGET_SECONDS = 120


def run(base: str, workload: str, home: Path, *flags: str) -> CompareRun:
    chosen = ["--workload", f"{Path(__file__).with_name('served.py')}:{workload}"]
    return compare(base, NEW, [*PACKAGES, *chosen, *flags], home)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, action="append", help="default: all")
    parser.add_argument("--copies", type=int, default=10, help="runs against the same build, on the workloads in turn")
    parser.add_argument("--upgrade", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--warm", action="store_true", help="the builds and weights are in their caches already")
    options = parser.parse_args()
    workloads, rows, is_met = options.workload or WORKLOADS, [], True
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        for workload in () if options.warm else workloads:
            run(OLD, workload, Path(folder), "--budget", "30")
        planned = [(OLD, workload) for workload in workloads if options.upgrade]
        planned += [(NEW, workloads[number % len(workloads)]) for number in range(options.copies)]
        for base, workload in planned:
            done = run(base, workload, Path(folder))
            timed = next(row for row in done.rows if row["metric"] == "time")
            alarms = [row["cause_name"] for row in done.rows if row["verdict"] in ("regressed", "broke")]
            ratio = f"{timed['ratio']:.2f}" if timed["ratio"] else ""
            rows.append([base, workload, f"{done.seconds:.0f} s", ratio, timed["verdict"], "; ".join(alarms)])
            print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
            if base == NEW:
                is_met &= not alarms
            else:
                is_met &= done.seconds < TARGET_SECONDS and timed["verdict"] != "inconclusive"
    header = [f"To {NEW} from", "Workload", "Time", "Ratio", "Verdict", "Causes of its alarms"]
    print(f"{this_host().hardware_class}\n\n{table(header, rows)}")
    if not is_met:
        sys.exit("A verdict took too long, or a copy raised an alarm.")


if __name__ == "__main__":
    main()
