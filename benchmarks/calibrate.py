"""How often opwatch's verdicts are wrong on this host, beside the rules of asv, TorchBench and compare.py.

It compares a build with a separately installed copy: as it is, beside four busy processes, and with
chosen operators slowed by a known share. Each run's verdicts are appended to a file, so that the scenarios
can be run apart; the tables cover the whole file.
"""

import argparse
import contextlib
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import peers, releases
from benchmarks.copies import CompareRun, Copy, compare, plantable
from opwatch.catalog import files
from opwatch.catalog.case import Case
from opwatch.frameworks.framework import Framework
from opwatch.measure.host import this_host
from opwatch.report.markdown import table


class Scenario(NamedTuple):
    runs: int
    threshold: float = 0.05
    shares: tuple[float, ...] = ()  # dealt out in turn to the operators
    busy: int = 0  # processes
    jobs: int | None = None


SCENARIOS = {
    "copy": Scenario(runs=20),
    "one-job": Scenario(runs=20, jobs=1),
    "two-jobs": Scenario(runs=20, jobs=2),
    "busy": Scenario(runs=20, busy=4),
    "busy-slowed": Scenario(runs=3, shares=(0, 0.25, 2), busy=4),
    "slowed": Scenario(runs=3, shares=(0, 0.10, 0.25)),
    "slowed-10": Scenario(runs=4, shares=(0, 0.10)),
    "slowed-5": Scenario(runs=3, threshold=0.025, shares=(0, 0.05)),
    "slowed-3": Scenario(runs=3, threshold=0.015, shares=(0, 0.03)),
    "slowed-2": Scenario(runs=3, threshold=0.01, shares=(0, 0.02)),
    "slowed-1": Scenario(runs=3, threshold=0.005, shares=(0, 0.01)),
}
HEAVY = ("Convolution", "RNN", "dot", "gamma")  # their largest cases take about 50 ms or more
TOOLS = ("opwatch", *peers.RULES)
Record = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"of {', '.join(SCENARIOS)}; default: all")
    parser.add_argument("--build", default="mxnet==1.9.1", help="a pinned requirement")
    parser.add_argument("--cases", type=int, default=80, help="how many to draw from the catalog")
    parser.add_argument("--quick", action="store_true", help="the quick suite, in place of that draw")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument(
        "--runs", type=int, help="of each scenario, instead of its own number; 0 only prints the tables"
    )
    parser.add_argument("--results", type=Path, help="a file to append to, and to report on")
    releases.add_option(parser)
    parser.add_argument("--beside-runs", type=int, metavar="N", help="only in each scenario's first N runs")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"unknown scenario {min(unknown)}")
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        results = options.results or Path(folder) / "results.jsonl"
        for record in _measure(options, Path(folder)) if options.runs != 0 else ():
            with results.open("a") as file:
                print(json.dumps(record), file=file)
        print(report([json.loads(line) for line in results.read_text().splitlines()]))


def _measure(options: argparse.Namespace, folder: Path) -> Iterator[Record]:
    draw = random.Random(options.seed)
    base, copy = Copy(options.build, folder / "base"), Copy(options.build, folder / "copy")
    cases = plantable("quick", base.framework) if options.quick else _draw_cases(draw, options.cases, base.framework)
    (folder / "cases.json").write_text(files.inline(cases))
    ops = sorted({case.op for case in cases})
    draw.shuffle(ops)
    codes = releases.codes(options.beside, folder)
    for name in options.scenarios or SCENARIOS:
        scenario = SCENARIOS[name]
        for number in range(options.runs or scenario.runs):
            # Turned by one each run, so that every operator gets every share.
            dealt = scenario.shares
            shares = {op: dealt[(at + number) % len(dealt)] for at, op in enumerate(ops)} if dealt else {}
            base.plant(dict.fromkeys(shares, 0.0) or None)
            copy.plant(shares or None)
            # Where nothing is planted, the suite's models can take part.
            flags = ["--suite", "quick"] if options.quick and not shares else ["--cases", str(folder / "cases.json")]
            flags += ["--threshold", str(scenario.threshold)]
            flags += ["--jobs", str(scenario.jobs)] if scenario.jobs else []
            is_alone = scenario.jobs or (options.beside_runs and number >= options.beside_runs)  # --jobs may be too new
            for at, code in enumerate(codes[:1] if is_alone else codes):
                with contextlib.ExitStack() as stack:
                    for _ in range(scenario.busy):
                        stack.enter_context(_busy_process())
                    comparison = compare(base.python, copy.python, flags, folder / f"{name}-{number}-{at}", code=code)
                print(f"{name}, run {number + 1}, {code.name}: {comparison.seconds:.0f} s", file=sys.stderr)
                yield {**_record(name, comparison, shares), "code": code.name}


def _draw_cases(draw: random.Random, count: int, framework: Framework) -> list[Case]:
    """One in twenty from the heaviest, which a plain draw would mostly miss."""
    catalog = plantable("full", framework)
    heaviest = [case for case in catalog if case.op in HEAVY and case.elements >= 1 << 19]
    heavy = draw.sample(heaviest, min(len(heaviest), count // 20))
    return heavy + draw.sample([case for case in catalog if case not in heavy], count - len(heavy))


@contextlib.contextmanager
def _busy_process() -> Iterator[None]:
    """Bursts of arithmetic and of memory traffic, on whichever core is free."""
    work = "import numpy\nblock = numpy.ones(8_000_000)\nwhile True:\n block += 1\n sum(range(300_000))"
    with subprocess.Popen([sys.executable, "-c", work]) as process:
        try:
            yield
        finally:
            process.kill()


def _record(scenario: str, comparison: CompareRun, shares: dict[str, float]) -> Record:
    flagged = peers.alarms(comparison.table("samples"))
    kept = (
        "op",
        "phase",
        "verdict",
        "ratio",
        "ratio_low",
        "ratio_high",
        "pairs",
        "noise",
        "detectable",
        "baseline_value",
    )
    timings = []
    for row in comparison.timings:
        alarms = [tool for tool, found in flagged.items() if (row["case_id"], row["phase"]) in found]
        if row["verdict"] in ("regressed", "broke"):
            alarms.insert(0, "opwatch")
        timings.append({**{name: row[name] for name in kept}, "share": shares.get(row["op"], 0), "alarms": alarms})
    others = sum(row["metric"] != "time" and row["verdict"] in ("regressed", "broke") for row in comparison.rows)
    facts = {"scenario": scenario, "seconds": comparison.seconds, "operator_share": comparison.operator_share}
    facts["too_busy"] = any(row.get("too_busy") for row in comparison.rows)
    return {**facts, "host": this_host().hardware_class, "timings": timings, "memory_or_output_alarms": others}


def report(records: list[Record]) -> str:
    names = dict.fromkeys(record["code"] for record in records)
    return "\n\n".join(f"# {name}\n\n{_tables([each for each in records if each['code'] == name])}" for name in names)


def _tables(records: list[Record]) -> str:
    by_scenario: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(records, key=lambda record: list(SCENARIOS).index(record["scenario"])):
        by_scenario[record["scenario"]].append(record)
    calls = [timing["baseline_value"] for timing in records[0]["timings"]]
    return "\n\n".join(
        [
            f"{records[0]['host']}: {len(calls)} timings a run, "
            f"{sum(call < 50e3 for call in calls)} of them under 50 us "
            f"and {sum(call > 50e6 for call in calls)} over 50 ms.",
            "False alarms a run:",
            table(["Scenario", "Runs", *TOOLS], (_false_alarms(name, runs) for name, runs in by_scenario.items())),
            "Slowdowns detected:",
            table(
                ["Slowdown", "opwatch's threshold", "Timings", *TOOLS, "Intervals that hold the truth"],
                (row for name, runs in by_scenario.items() for row in _detection(name, runs)),
            ),
            "opwatch's runs:",
            table(
                [
                    "Scenario",
                    "Inconclusive",
                    "Intervals that hold the truth",
                    "Noise between pairs",
                    "Time a run",
                    "Inside operators",
                    "Runs that said that the host was too busy",
                ],
                (_quality(name, runs) for name, runs in by_scenario.items()),
            ),
        ]
    )


def _timings(runs: list[Record]) -> list[Record]:
    return [timing for run in runs for timing in run["timings"]]


def _false_alarms(name: str, runs: list[Record]) -> list[str]:
    counts = {tool: sum(tool in timing["alarms"] for timing in _timings(runs) if not timing["share"]) for tool in TOOLS}
    counts["opwatch"] += sum(run["memory_or_output_alarms"] for run in runs)
    return [name, str(len(runs)), *(f"{count / len(runs):.2f}" if count else "0" for count in counts.values())]


def _detection(name: str, runs: list[Record]) -> Iterator[list[str]]:
    for share in filter(None, SCENARIOS[name].shares):
        if slowed := [timing for timing in _timings(runs) if timing["share"] == share]:
            rates = [f"{statistics.fmean(tool in timing['alarms'] for timing in slowed):.1%}" for tool in TOOLS]
            yield [f"{share:.0%}", f"{SCENARIOS[name].threshold:.1%}", str(len(slowed)), *rates, _coverage(slowed)]


def _coverage(timings: list[Record]) -> str:
    held = (bool(each["ratio"]) and each["ratio_low"] <= 1 + each["share"] <= each["ratio_high"] for each in timings)
    return f"{statistics.fmean(held):.1%}"


def _quality(name: str, runs: list[Record]) -> list[str]:
    timings = _timings(runs)
    return [
        name,
        f"{statistics.fmean(timing['verdict'] == 'inconclusive' for timing in timings):.1%}",
        _coverage(timings),
        f"{statistics.median(timing['noise'] for timing in timings if timing['noise'] is not None):.1%}",
        f"{statistics.fmean(run['seconds'] for run in runs):.0f} s",
        f"{statistics.fmean(run['operator_share'] for run in runs):.0%}",
        str(sum(run["too_busy"] for run in runs)),
    ]


if __name__ == "__main__":
    main()
