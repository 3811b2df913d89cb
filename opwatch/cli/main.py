"""The command's entry point, and the one place where errors become exit statuses."""

import importlib.metadata
import os
import signal
import sys
import traceback
from typing import Annotated

import typer

from opwatch.cli import doctor, measuring, opperf, pruning, querying, release, scheduling, studying
from opwatch.cli.options import Config
from opwatch.errors import OpwatchError
from opwatch.progress import say
from opwatch.settings import CONFIG_VARIABLE

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    scheduling.nightly,
    scheduling.up,
    release.backfill,
    release.bisect,
    release.gate,
    release.accept,
    measuring.compare,
    measuring.explain,
    opperf.bench,
    studying.coverage,
    studying.tune,
    studying.parity,
    studying.custom_ops,
    querying.query,
    pruning.prune,
    doctor.doctor,
):
    app.command()(command)
# What follows the build belongs to the script, flags and all.
app.command("exec", context_settings={"allow_interspersed_args": False})(opperf.execute)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"opwatch {importlib.metadata.version('opwatch')}")
        raise typer.Exit


@app.callback()
def _opwatch(
    config: Config = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Benchmark Apache MXNet's operators, and file an issue when a release branch regresses."""
    if config:
        os.environ[CONFIG_VARIABLE] = str(config)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # both clean up as Ctrl-C does
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # and so does a closed terminal, except under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        app(prog_name="opwatch")
    except OpwatchError as error:
        say(f"opwatch: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"opwatch: {error}. Check that path and its disk, and OPWATCH_HOME and OPWATCH_CACHE.")
        sys.exit(OpwatchError.exit_status)
    except Exception:  # Python's own status of 1 would read as a regression
        traceback.print_exc()
        sys.exit(OpwatchError.exit_status)
