"""The commands that stand in for opperf: bench and exec."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from opwatch.builds.cache import environments
from opwatch.catalog.selection import Selection
from opwatch.cli import output
from opwatch.cli.measuring import measure_and_store, public_rows, warn
from opwatch.cli.options import (
    Budget,
    Flavor,
    Format,
    Keep,
    OneBuild,
    require_mxnet,
    require_one_side,
    with_packages,
    with_selection,
    workspace_with,
)
from opwatch.cli.parsing import Config
from opwatch.errors import InputError, OpwatchError, match
from opwatch.opperf import output_files
from opwatch.opperf.service import run_script
from opwatch.pipeline.adhoc import plan_adhoc
from opwatch.pipeline.run import columns
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report import tables
from opwatch.settings import AddedPackages
from opwatch.verdicts.samples import CANDIDATE, OWN, SCREEN
from opwatch.verdicts.sampling import CallCounts

MAX_CALLS = 100_000


def _flag(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel="opperf's flags", case_sensitive=False, **details)


@with_packages
@with_selection
def bench(
    build: OneBuild,
    selection: Selection,
    added: AddedPackages,
    form: Format = "table",
    output_format: Annotated[
        Literal["json", "md", "csv"] | None,
        _flag("-f", "--output-format", help="Write opperf's file. Default: by the file's name, else json."),
    ] = None,
    output_file: Annotated[
        Path | None, _flag("-o", "--output-file", help="A new file. Default: ./mxnet_operator_benchmarks.FORMAT.")
    ] = None,
    profiler: Annotated[
        Literal["native", "python"] | None,
        _flag("-p", "--profiler", help="In the file: each phase and memory (native), or percentiles of both together."),
    ] = None,
    warmup: Annotated[int, _flag("-w", "--warmup", min=0, max=MAX_CALLS, help="Untimed calls in each process.")] = 25,
    runs: Annotated[int, _flag("-r", "--runs", min=1, max=MAX_CALLS, help="Timed calls, over three processes.")] = 100,
    int64_tensor: Annotated[
        Literal["on", "off"], _flag("--int64-tensor", help="Require a build that holds over 2^31 elements a tensor.")
    ] = "off",
    flavor: Flavor = None,
    budget: Budget = None,
    store: Keep = True,
    config: Config = None,
) -> None:
    """Time one build. Numbers from two such runs are not comparable: use compare for that."""
    require_one_side(selection, "bench", added)
    by_suffix = match(output_file.suffix[1:], output_files.FORMATS) if output_file else None
    file_format, path = output_format or by_suffix or "json", output_file
    if not path and (output_format or profiler):
        path = Path(f"mxnet_operator_benchmarks.{file_format}")
    if path:
        output.require_new(path)
    workspace = workspace_with(config, budget=budget)
    plan = plan_adhoc(workspace, {CANDIDATE: build}, selection, flavor, CallCounts(warmup, runs), added)
    made = environments.obtain(plan.pins[CANDIDATE])
    if int64_tensor == "on":
        output_files.require_int64_tensors(made)
    outcome = measure_and_store(workspace, plan, store)
    output.show_as(form, public_rows("measurements", outcome.measurements), tables.measurements(outcome.measurements))
    if path:
        results = output_files.results(
            plan.cases, columns.read_samples(outcome.samples, OWN, SCREEN), profiler or "native"
        )
        path.write_text(
            output_files.render(results, file_format, profiler or "native", made.features), encoding="utf-8"
        )
        say(f"Wrote {path}")
    warn(outcome.run)
    if outcome.run["missing"] or outcome.run["out_of_time"]:
        raise typer.Exit(OpwatchError.exit_status)


def execute(
    build: OneBuild,
    script: Annotated[Path, typer.Argument(help="A Python script.", show_default=False)],
    arguments: Annotated[list[str] | None, typer.Argument(help="The script's own.", show_default=False)] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Before BUILD. Default: $OMP_NUM_THREADS, else 1.")
    ] = None,
    flavor: Flavor = None,
    config: Config = None,
) -> None:
    """Run a script in a build, with `benchmark.opperf` importable. Exits with the script's status."""
    if not script.is_file():
        raise InputError(f"There is no script at {script}. Check the path; opwatch's own flags go before the build.")
    workspace = Workspace(config)
    require_mxnet(workspace, build, flavor, "exec", "Give your script to `bench` as a --workload")
    made = workspace.build(build, flavor)
    raise typer.Exit(run_script(made, workspace.settings, [str(script), *(arguments or ())], threads))
