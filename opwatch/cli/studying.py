"""The commands that examine one build: coverage, trace, parity, custom-ops and tune."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from opwatch import documents, hostlock
from opwatch.catalog import files, shipped
from opwatch.catalog import like_calls as pairs_file
from opwatch.catalog.case import Case, Timing
from opwatch.catalog.catalog import Catalog, category_name
from opwatch.catalog.like_calls import LikeCalls
from opwatch.catalog.selection import Selection, refuse_secrets, require_effect, require_framework, select, vary
from opwatch.cli import output
from opwatch.cli.options import Flavor, Format, OneBuild, require_mxnet, require_one_side, with_packages, with_selection
from opwatch.cli.parsing import Config
from opwatch.errors import InputError, OpwatchError, choose
from opwatch.frameworks import known
from opwatch.measure import coverage as covering
from opwatch.measure import host
from opwatch.measure.requirements import require_loadable, require_runnable
from opwatch.pipeline.adhoc import plan_adhoc
from opwatch.pipeline.run.build import make_builds
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.formatting import JsonRow, first_few, plural
from opwatch.report.grid import Table
from opwatch.settings import AddedPackages, Settings
from opwatch.studies import best_settings, best_settings_report, traced_cases, tune_report
from opwatch.studies import custom_ops as custom_study
from opwatch.studies import parity as parity_study
from opwatch.studies import tune as tune_study
from opwatch.verdicts.samples import CANDIDATE


def coverage(build: OneBuild, flavor: Flavor = None, form: Format = "table", config: Config = None) -> None:
    """List each distinct operator of a build as covered (a case ran it), excluded (with the reason) or missing."""
    workspace = Workspace(config)
    settings = workspace.settings
    cases = Catalog(settings.catalog, workspace.framework_of([build], flavor)).suite("full")
    found = covering.coverage(workspace.build(build, flavor), cases, settings.measure)
    counts = Counter(each.status for each in found)
    tally = ", ".join(f"{counts[status]} {status}" for status in covering.STATUSES)
    cells = [
        [each.op, each.status, each.reason or first_few(each.run_by, 3)]
        for each in sorted(found, key=lambda each: covering.STATUSES.index(each.status))
    ]
    table = Table(["Operator", "Status", "Note"], cells)
    output.show_as(form, [each._asdict() for each in found], table, [f"{plural(len(found), 'operator')}: {tally}."])


@with_packages
@with_selection
def trace(
    build: OneBuild,
    selection: Selection,
    added: AddedPackages,
    output_file: Annotated[
        Path | None, typer.Option("-o", "--output-file", help="A new .yaml or .json file. Default: YAML on stdout.")
    ] = None,
    flavor: Flavor = None,
    config: Config = None,
) -> None:
    """Write the operator calls of a model or a workload as a cases file, the costliest first."""
    require_one_side(selection, "trace", added)
    if output_file:
        output.require_new(output_file)
    workspace = Workspace(config)
    plan = plan_adhoc(workspace, {CANDIDATE: build}, selection, flavor, flags=added) if selection.names_cases else None
    if not (plan and (programs := [case for case in plan.cases if case.is_program])):
        raise InputError("There is nothing to trace. Give --model or --workload.")
    if operator := _left_out(selection, plan.cases, programs):
        raise InputError(f"{operator.op} is one operator's call, so it has no calls to trace. Leave it out.")
    made = make_builds(workspace, plan)[CANDIDATE]
    with hostlock.exclusive("running `opwatch trace`"):
        traced = traced_cases.trace(made, programs, plan.measure)
    for why in dict.fromkeys(traced.left_out):
        say(f"Left out, since it does not run by itself: {why}")
    failure = OpwatchError("; ".join(traced.failures)) if traced.failures else None
    if not traced.entries:
        raise failure or OpwatchError("A step calls no operator that can be written as a case. Check what it does.")
    if output_file:
        output_file.write_text(traced_cases.text(traced.entries, files.language(output_file)), encoding="utf-8")
        say(f"Wrote {plural(len(traced.entries), 'case')} to {output_file}")
    else:
        print(traced_cases.text(traced.entries, "YAML"), end="")
    if failure:  # after the other programs' calls have been written
        raise failure


def parity(
    build: OneBuild,
    pairs: Annotated[
        Path | None, typer.Option(help="Your own pairs, in JSON or YAML, in place of the catalog's.")
    ] = None,
    op: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only the pairs with this operator.")] = None,
    threads: Annotated[int | None, typer.Option(metavar="N", help="Default: 1.")] = None,
    dtype: Annotated[str | None, typer.Option(metavar="TYPE", help="Default: float32.")] = None,
    ctx: Annotated[str | None, typer.Option(metavar="cpu|gpu(N)", help="Default: cpu.")] = None,
    flavor: Flavor = None,
    form: Format = "table",
    config: Config = None,
) -> None:
    """Time pairs of calls that should cost about the same, and give the ratio that they really have."""
    workspace = Workspace(config)
    settings = workspace.settings
    flags = documents.validate(Selection, {"threads": threads, "dtype": dtype, "ctx": ctx}, "The options")
    catalog = Catalog(settings.catalog, workspace.framework_of([build], flavor))
    listed = pairs_file.read(pairs, catalog.framework) if pairs else catalog.pairs()
    require_framework((half.case for pair in listed for half in pair.halves), catalog)
    ops = {choose("operator", name, {half.case.op for pair in listed for half in pair.halves}) for name in op or ()}

    def placed(half: Timing) -> Timing:
        return Timing(next(iter(vary(half.case, flags, settings.flavors[catalog.framework.usual_flavor]))), half.phase)

    chosen = [
        LikeCalls(pair.name, *map(placed, pair.halves))
        for pair in listed
        if not ops or any(half.case.op in ops for half in pair.halves)
    ]
    cases = [half.case for pair in chosen for half in pair.halves]
    require_effect(flags, cases)
    made = workspace.build(build, flavor)
    require_runnable(cases, [made])
    require_loadable(cases, [made], settings.measure)
    say(f"measuring {plural(len(chosen), 'pair')}")
    rows = parity_study.parity(made, chosen, settings.measure)
    output.show_as(form, rows, parity_study.table(rows))
    _require_figures(rows)


def custom_ops(build: OneBuild, flavor: Flavor = None, form: Format = "table", config: Config = None) -> None:
    """Time `square` as a built-in, a Python CustomOp and a C++ library, and give the overhead of each."""
    workspace = Workspace(config)
    settings = workspace.settings
    require_mxnet(workspace, build, flavor, "custom-ops", "Time your own operator in a --workload")
    made = workspace.build(build, flavor)
    say("measuring square as a built-in, in Python and in C++")
    rows = custom_study.custom_ops(made, settings.measure)
    output.show_as(form, rows, custom_study.table(rows))
    _require_figures(rows)


@with_packages
@with_selection
def tune(
    build: OneBuild,
    selection: Selection,
    added: AddedPackages,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="K=A,B", help="Try each of these values of a variable. Repeatable.")
    ] = None,
    eager: Annotated[bool, typer.Option("--eager", help="Leave out the compiled settings.")] = False,
    chart: Annotated[
        Path | None,
        typer.Option(help="Where to draw the curves: .png, .svg or .pdf. Default: in $OPWATCH_HOME/report."),
    ] = None,
    flavor: Flavor = None,
    form: Format = "table",
    config: Config = None,
) -> None:
    """Rank the threads, types and modes of a --model or --workload, or find where OpenMP pays for MXNet's kernels."""
    workspace, cores = Workspace(config), host.this_host().cores
    if selection.base_env or selection.candidate_env:
        raise InputError("`tune` sets the two sides' variables itself. Give yours to both, with --env.")
    require_one_side(selection, "tune", added)
    if selection.models or selection.workloads:
        if chart:
            raise InputError("--chart draws the curves of operators, and a model or workload has none. Leave it out.")
        choices = _choices(selection, vary or [], eager)
        _rank_settings(workspace, build, selection, added, flavor, choices, form)
        return
    if vary or eager or added != AddedPackages():
        raise InputError("--vary, --eager and --with are for a --model or a --workload. Name one, or leave them out.")
    if (framework := workspace.framework_of([build], flavor)) != known.DEFAULT:
        raise InputError(
            f"`tune` studies single operators only in MXNet. For {framework.title}, give --model or --workload."
        )
    cases = _kernels(selection, workspace.settings)
    threads = len(host.cores_for(selection.threads or cores))
    if threads < 2:
        raise InputError(
            "tune sets one thread against several. Give --threads 2 or more, on a host with as many cores."
        )
    if selection.ctx not in (None, "cpu"):
        raise InputError("tune is about OpenMP, which only the CPU uses. Leave out --ctx.")
    if chart and chart.suffix.lower() not in tune_report.CHART_KINDS:
        raise InputError(f"Cannot draw {chart}. Name a file that ends in {', '.join(tune_report.CHART_KINDS)}.")
    made = workspace.build(build, flavor)
    require_runnable(cases, [made])
    tuning = tune_study.tune(made, cases, threads, workspace.settings)
    output.show_as(form, tuning.rows, tune_report.table(tuning), tune_report.conclusions(tuning, cores))
    if any(row["curve"] for row in tuning.rows):
        chart = chart or workspace.home / "report" / f"tune-{made.id}.png"
        tune_report.draw(tuning, f"MXNet {made.version} ({made.flavor}) on {host.this_host().hardware_class}", chart)
        say(f"Curves: {chart}")
    _require_figures(tuning.rows)


def _choices(selection: Selection, vary: list[str], eager: bool) -> best_settings.SettingsToTry:
    if selection.ops or selection.categories or selection.cases or selection.findings:
        raise InputError("`tune` takes either operators, or models and workloads. Run it once for each kind.")
    if eager and selection.compile:
        raise InputError("--eager and --compile leave out each other's settings. Give neither, to try both.")
    listed = documents.validate(Selection, {"env": vary}, "--vary").env
    variables = {name: list(dict.fromkeys(each.strip() for each in text.split(","))) for name, text in listed.items()}
    for name, values in variables.items():
        if len(values) < 2 or name in selection.env:
            raise InputError(f"--vary needs several values of {name}, and --env none. Write --vary {name}=A,B.")
    if "OMP_NUM_THREADS" in (*variables, *selection.env):
        raise InputError("`tune` sets the thread count itself. Give the most that it may try with --threads.")
    modes = [best_settings.EAGER, best_settings.COMPILED]
    if eager or selection.compile:
        modes = [best_settings.EAGER if eager else best_settings.COMPILED]
    most_threads = len(host.cores_for(selection.threads or host.this_host().cores))
    return best_settings.SettingsToTry(most_threads, selection.dtype, modes, variables)


def _rank_settings(
    workspace: Workspace,
    build: str,
    selection: Selection,
    added: AddedPackages,
    flavor: str | None,
    choices: best_settings.SettingsToTry,
    form: str,
) -> None:
    plain = selection.model_copy(update={"threads": None, "dtype": None, "compile": False})
    plan = plan_adhoc(workspace, {CANDIDATE: build}, plain, flavor, flags=added)
    # A flavor with several types gives each model several times.
    cases = {case.but(dtype=best_settings.USUAL_TYPE).id: case for case in plan.cases}
    programs = [best_settings.settings_of(case, choices) for case in cases.values()]
    refuse_secrets((setting.case for own in programs for setting in own), workspace.settings)
    rows = best_settings.rank(make_builds(workspace, plan)[CANDIDATE], programs, plan.measure)
    output.show_as(form, rows, best_settings_report.table(rows), best_settings_report.conclusions(rows))
    _require_figures(rows)


def _kernels(selection: Selection, settings: Settings) -> list[Case]:
    """The cases that `tune` studies: the first of each selected operator that is element-wise, by their names."""
    if selection.findings:
        raise InputError("`tune` chooses its own sizes, so it takes no finding. Name its operator with --op.")
    selected = select(selection.model_copy(update={"suite": selection.suite or "full"}), settings, "native")
    first: dict[str, Case] = {}
    for case in selected:
        if case.is_program or not (selection.cases or case.op in shipped.elementwise()):
            continue
        earlier = first.setdefault(case.op, case)
        if selection.cases and earlier.flattened_to(1).inputs != case.flattened_to(1).inputs:
            raise InputError(f"`tune` draws one curve an operator, and --cases has two calls of {case.op}. Keep one.")
    if not first:
        raise InputError("No selected operator is element-wise. Choose one such as exp, relu or elemwise_add.")
    if other := _left_out(selection, selected, list(first.values())):
        raise InputError(f"{other.op} is no element-wise operator, so `tune` cannot study it. Leave it out.")
    return [first[op] for op in sorted(first)]


def _left_out(selection: Selection, selected: Sequence[Case], taken: Sequence[Case]) -> Case | None:
    """A case that was asked for and is not taken. Of a suite or a category, it is enough that some are."""
    if not selection.names_cases:
        return None
    ops = {case.op for case in taken}
    categories = {case.category for case in taken} & set(map(category_name, selection.categories))
    return next((case for case in selected if case.op not in ops and case.category not in categories), None)


def _require_figures(rows: Sequence[JsonRow]) -> None:
    if failed := next((row for row in rows if row["status"] == "failed"), None):
        raise OpwatchError(f"Incomplete, since a call failed: {failed['reason']}")
    if all(row["status"] != "ok" for row in rows):
        raise OpwatchError(f"Nothing was measured: {rows[0]['reason']}")
