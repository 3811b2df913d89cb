"""The time of comparing two releases on the full suite. Beside an earlier commit, both get that commit's suite."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import releases
from benchmarks.copies import compare
from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.measure.host import this_host
from opwatch.report.markdown import table

VERDICTS = ("regressed", "improved", "inconclusive", "broke")
LIST_CASES = """
from opwatch.catalog import files, shipped
print(files.inline(shipped.suite("full")))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", nargs=2, metavar="BUILD", default=["mxnet==1.9.0", "mxnet==1.9.1"])
    parser.add_argument("--keep", type=Path, help="a folder for each code's store, which benchmarks.recheck can read")
    releases.add_option(parser)
    options = parser.parse_args()
    base, candidate = options.builds
    for build in options.builds:
        environments.obtain(pins.pin(build, Path.cwd()))
    with tempfile.TemporaryDirectory(prefix="opwatch-") as name:
        scratch = Path(name)
        codes = releases.codes(options.beside, scratch)
        cases = scratch / "cases.json"
        cases.write_bytes(subprocess.check_output([sys.executable, "-c", LIST_CASES], cwd=codes[-1].folder))
        homes = (options.keep or scratch).absolute()
        runs = {}
        for code in codes:
            runs[code.name] = run = compare(base, candidate, ["--cases", str(cases)], homes / code.name, code=code)
            print(f"{code.name}: {run.seconds:.0f} s", file=sys.stderr)
    rows = []
    for name, run in runs.items():
        counts, ratio = Counter(row["verdict"] for row in run.timings), run.seconds / runs[codes[-1].name].seconds
        figures = [str(len(run.timings)), *(str(counts[verdict]) for verdict in VERDICTS)]
        rows.append([name, f"{run.seconds / 60:.1f} min", f"{ratio:.2f}", *figures])
    header = ["Code", "Time", "Ratio", "Timings", *map(str.capitalize, VERDICTS)]
    print(f"{this_host().hardware_class}\n\n{table(header, rows)}")


if __name__ == "__main__":
    main()
