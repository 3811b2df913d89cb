"""An earlier commit of opwatch, to be measured beside this code in the same run."""

import argparse
import compileall
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Code(NamedTuple):
    """`python -m opwatch` runs it when started in its folder, with the libraries of this environment."""

    name: str
    folder: Path


CURRENT = Code("this code", ROOT)


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--beside", metavar="COMMIT", help="measure that commit of opwatch too")


def clone(commit: str, folder: Path) -> Code:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", "--detach", commit, "--"], check=True)
    return Code(commit, folder)


def codes(beside: str | None, scratch: Path) -> list[Code]:
    """This code first. Each is compiled, as it is after its first use."""
    found = [CURRENT, clone(beside, scratch / "beside")] if beside else [CURRENT]
    for code in found:
        compileall.compile_dir(code.folder / "opwatch", quiet=1)
    return found
