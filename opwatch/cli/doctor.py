"""The doctor command: check the set-up, without filing or storing anything."""

import datetime
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import typer

from opwatch import documents
from opwatch.builds.build import Pin
from opwatch.builds.cache import environments
from opwatch.builds.composing import require_like_origins
from opwatch.builds.source import toolchain
from opwatch.catalog import shipped
from opwatch.catalog.case import context_of
from opwatch.catalog.catalog import Catalog
from opwatch.catalog.selection import Selection
from opwatch.cli import output
from opwatch.cli.parsing import Config
from opwatch.errors import InputError, OpwatchError, choose
from opwatch.frameworks import known
from opwatch.measure import gpu, host
from opwatch.measure.noise import check_noise
from opwatch.measure.requirements import require_device
from opwatch.measure.why import perf
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.flavor import BranchFlavor
from opwatch.pipeline.branch.idle_rules import idle_rules
from opwatch.pipeline.dates import now
from opwatch.pipeline.night import health
from opwatch.pipeline.workspace import Workspace
from opwatch.report.formatting import plural
from opwatch.tracker import outage


def doctor(
    noise: Annotated[
        bool, typer.Option("--noise", help="Also measure this host's noise, which takes about a minute.")
    ] = False,
    ctx: Annotated[str | None, typer.Option(metavar="cpu|gpu(N)", help="Where --noise measures. Default: cpu.")] = None,
    build: Annotated[
        str | None,
        typer.Option("--build", metavar="BUILD", help="What --noise measures. Default: a branch's baseline."),
    ] = None,
    max_age: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Only check that every branch has a complete night this recent, such as 30h."),
    ] = None,
    config: Config = None,
) -> None:
    """Check the settings, the store, the tracker and the builds. Files nothing."""
    if (ctx or build) and not noise:
        raise InputError("--ctx and --build say what --noise measures. Add --noise, or leave them out.")
    where = documents.validate(Selection, {"ctx": ctx}, "The options").ctx or "cpu"
    workspace = Workspace(config)
    checks = _set_up(workspace) if max_age is None else _nights(workspace, _age(max_age))
    if noise:
        checks["noise"] = partial(_noise, workspace, where, build)
    failures = []
    for name, check in checks.items():
        try:
            output.line(f"ok      {name}: {check()}")
        except OpwatchError as error:
            output.line(f"FAILED  {name}: {error}")
            failures.append(error.exit_status)
    if not noise and max_age is None:
        output.line("        noise: not measured; `opwatch doctor --noise` takes about a minute")
    if failures:
        raise typer.Exit(min(failures))


def _age(text: str) -> datetime.timedelta:
    if not (found := re.fullmatch(r"(\d{1,5}(?:\.\d+)?) *([smhd])", text.strip().lower())):
        raise InputError(f"{text!r} is not an age. Give a number and s, m, h or d, such as 30h.")
    return datetime.timedelta(seconds=float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[found[2]])


def _nights(workspace: Workspace, max_age: datetime.timedelta) -> dict[str, Callable[[], str]]:
    return {
        f"{name} {flavor}": partial(health.require_recent, workspace.store, name, flavor, max_age)
        for name, branch in workspace.settings.scheduled_branches().items()
        for flavor, watched in branch.flavors.items()
        if not watched.optional
    }


def _set_up(workspace: Workspace) -> dict[str, Callable[[], str]]:
    return {
        "settings": lambda: str(workspace.config),
        "catalog": partial(_catalog, workspace),
        "rules": partial(_rules, workspace),
        "store": partial(_store, workspace),
        "tracker": lambda: f"issues can be filed in {workspace.tracker().check()}",
        "alerts": partial(_alerts, workspace),
        **{
            f"{branch.name} {flavor}": partial(_builds, branch, flavor)
            for branch in (Branch(workspace, name) for name in workspace.settings.branches)
            for flavor in branch.settings.flavors
        },
        "host": _host,
    }


def _catalog(workspace: Workspace) -> str:
    catalog = Catalog(workspace.settings.catalog)
    for name in workspace.settings.tracker.categories:
        choose("category under tracker.categories", name, [*catalog.categories(), outage.CATEGORY])
    watched = (flavor for branch in workspace.settings.scheduled_branches().values() for flavor in branch.flavors)
    frameworks = dict.fromkeys(map(known.of_flavor, watched)) or [known.DEFAULT]
    return plural(sum(len(Catalog(workspace.settings.catalog, each).suite("full")) for each in frameworks), "case")


def _rules(workspace: Workspace) -> str:
    idle = list(idle_rules(workspace.settings))
    words = [each.words.say() for each in idle]
    if not all(each.serves_compare for each in idle):
        raise InputError(" ".join(words))
    in_force = f"{len(workspace.settings.rules)} in force"
    return f"{in_force}. {' '.join(words)}" if idle else in_force


def _store(workspace: Workspace) -> str:
    workspace.store.prove_writable()
    opened = plural(workspace.store.prove_readable(), "Parquet file")
    return f"{workspace.store.backend.address()} can be written, read and listed; {opened} opened"


def _alerts(workspace: Workspace) -> str:
    alerts = workspace.settings.alerts
    return ", ".join(
        f"{name} is {'set' if os.environ.get(name) else 'unset'}" for name in (alerts.webhook_env, alerts.heartbeat_env)
    )


def _builds(branch: Branch, flavor: str) -> str:
    if not branch.settings.scheduled:
        return "not scheduled, so its builds are not looked up"
    watched = BranchFlavor(branch, flavor, Selection())
    try:
        watched.require_gpu_and_compiler()
        found = [branch.baseline(flavor), branch.head(flavor).pin]
        if not branch.settings.repository:  # the head may be older than a night accepts
            branch.for_night(flavor, now().date())
        require_like_origins(*found)
        if watched.on_gpu and branch.workspace.settings.gpu.remote:
            return f"{found[0].name} and {found[1].name} exist; with gpu.remote, the GPU is not checked here"
        made = [environments.obtain(pin) for pin in found if environments.holds(pin)]
        for build in made:
            build.prove_flavor(flavor)
            require_device(watched.cases, build, branch.workspace.settings.measure.memory_mb)
    except OpwatchError as error:
        if watched.optional:
            return f"optional, and would be skipped: {error}"
        raise
    state = "are built" if len(made) == len(found) else "exist; the first run builds them"
    return "; ".join([f"{found[0].name} and {found[1].name} {state}", *_gpu_and_compiler(watched)])


def _gpu_and_compiler(watched: BranchFlavor) -> Iterator[str]:
    if watched.branch.is_compiled(watched.name):
        yield f"compiled with {toolchain.check(watched.workspace.recipe(watched.name))}"
    if watched.on_gpu:
        device = gpu.find(context_of(watched.cases))
        yield f"{device.model}, driver {device.driver}"


def _host() -> str:
    here = host.this_host()
    return f"{here.hardware_class}, {here.cores} cores; {perf.outlook()}"


def _noise(workspace: Workspace, ctx: str, named: str | None) -> str:
    if ctx != "cpu":
        gpu.find(ctx)  # before any download
    build = workspace.obtain(workspace.pin(named, None) if named else _some_baseline(workspace, ctx))
    cases = [case.but(ctx=ctx) for case in shipped.suite("quick", build.framework)]
    require_device(cases, build, workspace.settings.measure.memory_mb)
    return check_noise(build, workspace.settings, ctx)


def _some_baseline(workspace: Workspace, ctx: str) -> Pin:
    """That of the first flavor which is watched on that kind of device. On the CPU, a CUDA flavor will do."""
    settings = workspace.settings
    watched = [(name, flavor) for name, branch in settings.branches.items() for flavor in branch.flavors]
    on_gpu = [(name, flavor) for name, flavor in watched if settings.flavors[flavor].ctx != "cpu"]
    suitable = on_gpu if ctx != "cpu" else sorted(watched, key=on_gpu.__contains__)
    if not suitable:
        raise InputError(f"No branch in the settings has a flavor that runs on {ctx}. Name a build with --build.")
    name, flavor = suitable[0]
    return Branch(workspace, name).baseline(flavor)
