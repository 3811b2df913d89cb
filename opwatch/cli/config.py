"""The option that every command has."""

from pathlib import Path
from typing import Annotated

from typer import Option

Config = Annotated[Path | None, Option(help="The settings file. Default: ./opwatch.toml, else the packaged one.")]
