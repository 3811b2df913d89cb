"""Queries, the gate, a night and the dashboard on a generated store of three years, beside one of a month.

It has 3 branches of 3 flavors, with 2,500 timings a night. Memory and output rows are left out, and only the last month
has measurements and samples. Every figure is a whole process's.
"""

import argparse
import datetime
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks import releases
from deploy import servers
from opwatch.catalog.catalog import Catalog
from opwatch.pipeline.dates import now
from opwatch.pipeline.run.columns import case_columns
from opwatch.report.markdown import table
from opwatch.store import definitions, schema
from opwatch.store.backend import FETCHERS, Folder
from opwatch.store.layout import RunAddress
from opwatch.store.opening import OpenStore
from opwatch.store.s3 import Bucket
from opwatch.store.tables import Store

BRANCHES, FLAVORS, TIMINGS, MONTH = ("v1", "v2", "v3"), ("mkl", "native", "cu101"), 2500, 30
BUILD = "mxnet==1.9.1"
HISTORY = ["query", "SELECT date, branch, flavor, case_id, phase, ratio FROM case_history WHERE op = 'relu'"]
AS_CSV = [*HISTORY, "--format", "csv"]
# One case is planned for every branch, and published with nothing measured: all that can grow is the history.
NIGHT = """
import secrets
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.night.plan import NightRequest, plan_night
from opwatch.pipeline.run.plan import load_run
from opwatch.pipeline.run.publish import publish
from opwatch.pipeline.workspace import Workspace
here = Workspace()
night = plan_night(here, secrets.token_hex(4), NightRequest(ops=["relu"], again=True), "nightly")
for address in (run.address for run in night.runs):
    publish(here, load_run(here, address.run))
    History(here.store, address.branch).issues()  # what publishing reads once it has verdicts
"""


def write_flavor(root: Path, branch: str, flavor: str, days: int) -> None:
    random, store = np.random.default_rng(0), Store(Folder(root))
    timings: list[dict[str, object]] = [
        {**case_columns(case, phase)} for case in Catalog().suite("full") for phase in case.phases
    ]
    fixed = {"pairing": "own", "metric": "time", "stage": "screen", "verdict": "unchanged", "status": "ok"}
    timings = [{**each, **fixed, "reason": "generated"} for each in timings[:: len(timings) // TIMINGS][:TIMINGS]]
    sides = [{**each, "side": side} for each in timings for side in ("baseline", "candidate")]
    templates: dict[str, list[dict[str, object]]] = {
        "comparisons": timings,
        "measurements": sides,
        "samples": sides * 12,
        "findings": [],
        "scores": [{"category": "all", "timings": TIMINGS, "left_out": 0}],
        "runs": [{}],
    }
    tables = {name: schema.to_arrow(name, rows) for name, rows in templates.items()}
    for ago in range(days, 0, -1):
        date = now().date() - datetime.timedelta(ago)
        run = f"{date}-{branch}-{flavor}"
        facts = {"run": run, "night": run, "date": date, "origin": "nightly", "branch_name": branch, "suite": "full"}
        facts |= {"baseline": BUILD, "candidate": f"commit-{ago}", "candidate_id": f"{ago}", "hardware_class": "CPU"}
        facts |= {"status": "complete", "covers_suite": True, "of_branch": True, "finished_at": now()}
        for name in definitions.TABLES if ago <= MONTH else ("comparisons", "findings", "scores", "runs"):
            rows, columns = (
                tables[name].num_rows,
                dict(zip(tables[name].column_names, tables[name].columns, strict=True)),
            )
            ratio = random.normal(1, 0.01, rows)
            drawn = {"ratio": ratio, "noise": ratio / 40}
            drawn |= dict.fromkeys(("low", "ratio_low"), ratio - 0.03)
            drawn |= dict.fromkeys(("high", "ratio_high"), ratio + 0.03)
            drawn |= dict.fromkeys(("baseline_value", "candidate_value", "time_ns", "value"), ratio * 1e5)
            given = {**facts, "missing": [], "uncovered_ops": []} if name == "runs" else {**facts, "status": "ok"}
            for column in columns.keys() & given.keys():
                columns[column] = pa.repeat(pa.scalar(given[column], columns[column].type), rows)
            columns |= {column: drawn[column] for column in columns.keys() & drawn.keys()}
            store.write(RunAddress(run, date, branch, flavor), name, pa.table(columns, tables[name].schema))


def generate(home: Path, days: int) -> None:
    OpenStore(Folder(home / "store")).upgrade()  # while it is empty, as a first night would
    with ProcessPoolExecutor() as pool:
        writing = [
            pool.submit(write_flavor, home / "store", each, flavor, days) for each in BRANCHES for flavor in FLAVORS
        ]
        for task in writing:
            task.result()
    tables = (f'[branches.{each}.flavors.mkl]\nbaseline = "{BUILD}"\ncandidate = "{BUILD}"\n' for each in BRANCHES)
    (home / "opwatch.toml").write_text("".join(tables))


def timed(
    home: Path, arguments: list[str], repeats: int = 1, status: int = 0, code: releases.Code = releases.CURRENT
) -> tuple[float, float]:
    """The median seconds, and the peak megabytes."""
    seconds, peaks = [], []
    for _ in range(repeats):
        start, environment = time.monotonic(), {**os.environ, "OPWATCH_HOME": str(home), "PYTHONPATH": str(code.folder)}
        command = [sys.executable, "-m", "opwatch", *arguments]
        if arguments[0] == "-c":  # Python code, and no command of opwatch's
            command = [sys.executable, *arguments]
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.DEVNULL, stderr=log)
            _, ending, usage = os.wait4(process.pid, 0)
            if os.waitstatus_to_exitcode(ending) != status:
                log.seek(0)
                sys.exit(log.read()[-2000:].decode())
        seconds.append(time.monotonic() - start)
        peaks.append(usage.ru_maxrss / 1000)
    print(f"{arguments[0]} in {home.name}: {statistics.median(seconds):.2f} s", file=sys.stderr)
    return statistics.median(seconds), max(peaks)


def first_queries(home: Path, place: str, codes: list[releases.Code], scratch: str) -> dict[str, tuple[float, float]]:
    """Each code starts with an empty cache, and this code's is left in use."""
    figures = {}
    for code in reversed(codes):
        os.environ["OPWATCH_CACHE"] = tempfile.mkdtemp(dir=scratch)
        figures[f"History from {place}, cold, {code.name}"] = timed(home, AS_CSV, code=code)
    return {**figures, f"History from {place}, warm": timed(home, AS_CSV, 5)}


def from_minio(years: Path, codes: list[releases.Code], scratch: str) -> dict[str, tuple[float, float]]:
    (home := years.with_name("minio")).mkdir(exist_ok=True)
    with servers.minio() as (endpoint, access):
        os.environ.update(access, AWS_EC2_METADATA_DISABLED="true", AWS_DEFAULT_REGION="us-east-1")
        settings, local = servers.make_bucket(endpoint, access, "results"), Folder(years / "store")
        bucket = Bucket(**settings)
        with ThreadPoolExecutor(FETCHERS) as pool:
            keys = [*local.files("comparisons"), *local.files("runs"), *local.files(definitions.MONTHLY_FOLDER)]
            list(pool.map(lambda key: bucket.put(key, local.local_path(key).read_bytes()), keys))
        (home / "opwatch.toml").write_text(
            "".join(f"store.{key} = {json.dumps(text)}\n" for key, text in settings.items())
        )
        return first_queries(home, "MinIO", codes, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=1096)
    parser.add_argument("--keep", type=Path, help="a folder for the stores, so that another run can reuse them")
    releases.add_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="opwatch-") as scratch:
        month, years = ((options.keep or Path(scratch)).absolute() / name for name in ("month", "years"))
        for home, days in ((month, MONTH), (years, options.days)):
            if not (home / "opwatch.toml").exists():
                generate(home, days)
        codes = releases.codes(options.beside, Path(scratch))
        timed(month, ["compact"])
        figures = {"Writing all the monthly files that are lacking": timed(years, ["compact"])}
        figures |= first_queries(years, "a folder", codes, scratch)
        for form in ("table", "json"):
            figures[f"The same with --format {form}"] = timed(years, [*HISTORY, "--format", form], 5)
        for name, arguments, status in (("The gate", ["gate", "--branch", "v1"], 3), ("A night", ["-c", NIGHT], 0)):
            for home in (month, years):
                timed(home, arguments, 1, status)  # fills the cache, as yesterday's would have
                figures[f"{name}, in the {'first month' if home == month else 'third year'}"] = timed(
                    home, arguments, 3, status
                )
        figures["The dashboard"] = timed(years, ["report"])
        first_page = [path for path in (years / "report").iterdir() if path.is_file()] + [
            years / "report/data/summary.js"
        ]
        figures |= from_minio(years, codes, scratch)
        print(table(["", "Seconds", "Peak MB"], ([name, f"{s:.2f}", f"{mb:.0f}"] for name, (s, mb) in figures.items())))
        print(f"\nThe dashboard's first page loads {sum(path.stat().st_size for path in first_page) / 1000:.0f} kB.")


if __name__ == "__main__":
    main()
