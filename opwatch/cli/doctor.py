"""The doctor command: check the set-up, without filing or storing anything."""

import shutil
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from opwatch.builds import cache, pins
from opwatch.catalog.catalog import Catalog
from opwatch.cli import output
from opwatch.cli.options import Config
from opwatch.errors import OpwatchError
from opwatch.measure import host
from opwatch.measure.noise import check_noise
from opwatch.pipeline.workspace import Workspace
from opwatch.report.phrases import plural
from opwatch.settings import WatchedFlavor


def doctor(
    noise: Annotated[
        bool, typer.Option("--noise", help="Also measure this host's noise, which takes about a minute.")
    ] = False,
    config: Config = None,
) -> None:
    """Check the settings, the store, the tracker and the builds. Files nothing."""
    workspace = Workspace(config)
    checks: dict[str, Callable[[], str]] = {
        "settings": lambda: str(workspace.config),
        "catalog": lambda: plural(len(Catalog(workspace.settings.catalog).suite("full")), "case"),
        "store": partial(_store, workspace),
        "tracker": lambda: f"issues can be filed in {workspace.tracker().check()}",
        **{
            f"{branch} {flavor}": partial(_builds, workspace, flavor, watched)
            for branch, settings in workspace.settings.branches.items()
            for flavor, watched in settings.flavors.items()
        },
        "host": _host,
    }
    if noise:
        checks["noise"] = partial(_noise, workspace)
    failures = []
    for name, check in checks.items():
        try:
            output.line(f"ok      {name}: {check()}")
        except OpwatchError as error:
            output.line(f"FAILED  {name}: {error}")
            failures.append(error.exit_status)
    if not noise:
        output.line("        noise: not measured; `opwatch doctor --noise` takes about a minute")
    if failures:
        raise typer.Exit(min(failures))


def _store(workspace: Workspace) -> str:
    workspace.store.prove_writable()
    return f"{workspace.store.backend.address()} can be written, read and listed"


def _builds(workspace: Workspace, flavor: str, watched: WatchedFlavor) -> str:
    try:
        found = [pins.pin(text, workspace.config.parent) for text in (watched.baseline, watched.candidate)]
        made = [cache.obtain(pin) for pin in found if pin.kind == "interpreter" or cache.holds(pin)]
        for build in made:
            build.prove_flavor(flavor)
    except OpwatchError as error:
        if watched.optional:
            return f"optional, and would be skipped: {error}"
        raise
    state = "are installed" if len(made) == len(found) else "exist; the first run installs them"
    return f"{found[0].source} and {found[1].source} {state}"


def _host() -> str:
    here = host.this_host()
    profiles = "perf is installed" if shutil.which("perf") else "without perf, explanations have no profile"
    return f"{here.hardware_class}, {here.cores} cores; {profiles}"


def _noise(workspace: Workspace) -> str:
    settings = workspace.settings
    watched = next(flavor for branch in settings.branches.values() for flavor in branch.flavors.values())
    return check_noise(cache.obtain(pins.pin(watched.baseline, workspace.config.parent)), settings)
