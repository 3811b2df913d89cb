"""The command's entry point, and the one place where errors become exit statuses."""

import atexit
import gc
import importlib.metadata
import io
import os
import signal
import sys
import traceback
from typing import Annotated

import typer

from opwatch.cli.parsing import Config, StrictCommand, StrictGroup
from opwatch.credentials import without_credentials
from opwatch.errors import OpwatchError
from opwatch.locations import CONFIG_VARIABLE
from opwatch.progress import say

# By name: the module and its function.
COMMANDS = {
    "nightly": "scheduling.nightly",
    "up": "scheduling.up",
    "backfill": "release.backfill",
    "bisect": "release.bisect",
    "gate": "release.gate",
    "accept": "release.accept",
    "findings": "listing.findings",
    "cases": "listing.cases",
    "compare": "measuring.compare",
    "hunt": "hunting.hunt",
    "explain": "measuring.explain",
    "trace": "studying.trace",
    "bench": "opperf.bench",
    "exec": "opperf.execute",
    "coverage": "studying.coverage",
    "tune": "studying.tune",
    "parity": "studying.parity",
    "custom-ops": "studying.custom_ops",
    "query": "querying.query",
    "report": "housekeeping.report",
    "import": "importing.import_files",
    "prune": "housekeeping.prune",
    "compact": "housekeeping.compact",
    "migrate": "housekeeping.migrate",
    "doctor": "doctor.doctor",
}


def make_app(first_argument: str = "") -> typer.Typer:
    """With only the command that is asked for, if one is: importing them all takes a second."""
    app = typer.Typer(cls=StrictGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_opwatch)
    for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
        module, function = COMMANDS[name].split(".")
        command = getattr(importlib.import_module(f"opwatch.cli.{module}"), function)
        # What follows exec's build belongs to the script, flags and all.
        app.command(name, cls=StrictCommand, context_settings={"allow_interspersed_args": name != "exec"})(command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"opwatch {importlib.metadata.version('opwatch')}")
        raise typer.Exit


def _opwatch(
    config: Config = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Benchmark MXNet's or PyTorch's operators, and file an issue when a release branch regresses."""
    if config:
        os.environ[CONFIG_VARIABLE] = str(config)


def main() -> None:
    # By default, collecting garbage during imports, over long results and at exit takes a fifth of a query's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Tables and names hold characters that another locale's encoding may lack.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):  # both clean up as Ctrl-C does
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # and so does a closed terminal, except under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        make_app(*sys.argv[1:2])(prog_name="opwatch")
    except OpwatchError as error:
        say(f"opwatch: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"opwatch: {error}. Check that path and its disk, and OPWATCH_HOME and OPWATCH_CACHE.")
        sys.exit(OpwatchError.exit_status)
    except Exception:  # Python's own status of 1 would read as a regression
        print(without_credentials(traceback.format_exc()), end="", file=sys.stderr)
        sys.exit(OpwatchError.exit_status)
