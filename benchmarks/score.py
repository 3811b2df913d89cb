"""How often the release's score shows a small slowdown of every operator, and how often it is wrong about a copy."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.copies import Copy, compare, plantable
from opwatch.catalog import files
from opwatch.measure.host import this_host
from opwatch.report.markdown import table

FOUND_SHARE, HELD_SHARE = 0.9, 0.85


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", default="mxnet==1.9.1")
    parser.add_argument("--share", type=float, default=0.02, help="by which every operator is slowed")
    parser.add_argument("--slowed", type=int, default=10, help="runs with that slowdown")
    parser.add_argument("--copies", type=int, default=20, help="runs against a plain copy")
    options = parser.parse_args()
    cases, lines, passed = plantable("quick"), [], True
    with tempfile.TemporaryDirectory(prefix="opwatch-") as name:
        folder = Path(name)
        base, candidate = (Copy(options.build, folder / side) for side in ("base", "candidate"))
        for share, runs in (each for each in ((options.share, options.slowed), (0, options.copies)) if each[1]):
            base.plant({case.op: 0 for case in cases} if share else None)
            candidate.plant({case.op: share for case in cases} if share else None)
            scores, alarms = [], 0
            for _ in range(runs):
                run = compare(base.python, candidate.python, ["--cases", files.inline(cases)], folder)
                scores.append(score := next(run.table("scores").query("category == 'all'").itertuples()))
                alarms += sum(row["verdict"] == "regressed" for row in run.rows)
                figure = f"{score.ratio:.4f} ({score.low:.4f} to {score.high:.4f})"
                print(f"{share:.0%}: {figure}, {score.timings} timings in {run.seconds:.0f} s", file=sys.stderr)
            above = sum(score.low > 1 for score in scores)
            held = sum(score.low <= 1 + share <= score.high for score in scores)
            passed &= above >= FOUND_SHARE * runs if share else held >= HELD_SHARE * runs
            margin = statistics.fmean(score.high / score.ratio - 1 for score in scores)
            mean = statistics.geometric_mean(score.ratio for score in scores)
            lines.append(
                [f"{share:.0%}", str(runs), f"{mean:.3f}", f"{margin:.1%}", str(above), str(held), str(alarms)]
            )
    header = ["Slowdown", "Runs", "Mean score", "Mean margin", "Wholly above 1", "Holds the truth", "Alarms on cases"]
    print(f"{this_host().hardware_class}\n\n{table(header, lines)}")
    if not passed:
        sys.exit("The score missed the slowdown too often, or was too often wrong about a copy.")


if __name__ == "__main__":
    main()
