"""Separately installed copies of a build, and comparisons run as a user runs them."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.releases import CURRENT, Code
from opwatch.builds import arguments
from opwatch.catalog import shipped
from opwatch.catalog.case import Case
from opwatch.frameworks.framework import Framework
from opwatch.frameworks.known import DEFAULT


class Copy:
    def __init__(self, requirement: str, folder: Path) -> None:
        os.environ["UV_LINK_MODE"] = "copy"  # links would share their pages with every other install
        self.framework = arguments.framework_of([requirement], folder, None)
        self.framework.install(requirement, folder, afresh=self.framework != DEFAULT)  # conda can only link
        self.python = str(folder / "bin" / "python")
        self._package = next(folder.glob(f"lib/python*/site-packages/{self.framework.name}"))
        self._original = (self._package / "__init__.py").read_text()

    def plant(self, shares: Mapping[str, float | str] | None, module: str | None = None) -> None:
        """Slow each operator by its share, or as another `module` takes it. None restores the plain build."""
        module = module or ("plant.py" if self.framework == DEFAULT else f"plant_{self.framework.name}.py")
        shutil.copy(Path(__file__).with_name(module), self._package / "plant.py")
        shutil.copy(Path(__file__).with_name("plant_wrappers.py"), self._package)
        (self._package / "plant.json").write_text(json.dumps(shares))
        (self._package / "__init__.py").write_text(
            self._original + ("" if shares is None else "\nfrom . import plant\n")
        )


def plantable(suite: str, framework: Framework = DEFAULT) -> list[Case]:
    """plant.py cannot get at a chain, a library's operator, or one that MXNet has no function for or calls itself."""
    cases = (case for case in shipped.suite(suite, framework) if not (case.is_program or case.library))
    return [case for case in cases if not re.search(r"\+|^_np|^_copyto$", case.op)]


@dataclass
class CompareRun:
    rows: list[dict[str, Any]]
    seconds: float
    home: Path

    @property
    def timings(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["metric"] == "time" and row["verdict"] not in ("skipped", "new")]

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.home / "store" / name, filters=[("run", "==", self.rows[0]["run"])])

    @property
    def operator_share(self) -> float:
        return float(self.table("runs")["operator_seconds"].sum()) / self.seconds


def compare(
    base: str, candidate: str, options: Sequence[str], home: Path, settings: str = "", code: Code = CURRENT
) -> CompareRun:
    """`opwatch compare` with the default settings, but for those in the TOML text `settings`."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "opwatch.toml").write_text(settings)
    command = [sys.executable, "-m", "opwatch", "compare", base, candidate, "--threads", "1", "--format", "json"]
    start = time.monotonic()
    done = subprocess.run(
        [*command, "--config", str(home / "opwatch.toml"), *options],
        cwd=code.folder,
        env={**os.environ, "OPWATCH_HOME": str(home), "PYTHONDONTWRITEBYTECODE": ""},
        capture_output=True,
        text=True,
    )
    if not done.stdout:
        sys.exit(done.stderr)
    return CompareRun(json.loads(done.stdout), time.monotonic() - start, home)
