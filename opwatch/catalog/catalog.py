"""The whole catalog: ours, the cases of our pairs, and the folder that the settings name."""

import functools
import re
from pathlib import Path

from opwatch.catalog import files, kinds, like_calls, shipped, workloads
from opwatch.catalog.case import Case
from opwatch.errors import InputError
from opwatch.frameworks.framework import Framework
from opwatch.frameworks.known import DEFAULT, FRAMEWORKS

PAIRS = "pairs"  # the name of the one file in a folder that is no category


class Catalog:
    """One framework's part of it. The folder may hold cases of several."""

    def __init__(self, folder: str = "", framework: Framework = DEFAULT) -> None:
        self._folder, self.framework = folder, framework

    @functools.cached_property
    def _files(self) -> list[tuple[str, Path]]:
        """Each with its category, which also names an Airflow task."""
        try:
            paths = sorted(Path(self._folder).iterdir()) if self._folder else []
        except OSError as error:
            raise InputError(
                f"Cannot read the catalog folder {self._folder}: {error.strerror}. Correct `catalog` in the settings."
            ) from error
        return [
            (category_name(path.stem), path) for path in paths if not path.name.startswith(".") and _holds_cases(path)
        ]

    def categories(self) -> list[str]:
        return list(dict.fromkeys([*shipped.categories(), *(name for name, _ in self._files if name != PAIRS)]))

    def pairs(self) -> list[like_calls.LikeCalls]:
        paths = (path for name, path in self._files if name == PAIRS and not _is_python(path))
        own = (pair for path in paths for pair in like_calls.read(path, self.framework))
        return [*like_calls.ours(self.framework), *(pair for pair in own if self._is_ours(pair.first.case))]

    def suite(self, name: str, on_gpu: bool = False) -> list[Case]:
        listed = ((category, path) for category, path in self._files if category != PAIRS)
        own = filter(self._is_ours, (case for each in listed for case in _cases_in(*each, name, self.framework)))
        paired = [half.case for pair in self.pairs() for half in pair.halves] if name == "full" else []
        of_other_kinds = kinds.cases(self.framework) if name == "full" else ()
        cases = {case.id: case for case in (*shipped.suite(name, self.framework, on_gpu), *of_other_kinds, *own)}
        for case in paired:
            cases.setdefault(case.id, case)
        return list(cases.values())

    def others(self) -> list["Catalog"]:
        return [Catalog(self._folder, each) for each in FRAMEWORKS.values() if each != self.framework]

    def _is_ours(self, case: Case) -> bool:
        return case.framework == self.framework.name


def _is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def _holds_cases(path: Path) -> bool:
    """A Python file without workloads is a module of theirs, or a custom operator. A symbol is a case's model."""
    if _is_python(path):
        return workloads.seems_to_have_any(path)
    return path.suffix.lower() in (".json", ".yaml", ".yml") and not path.name.lower().endswith("-symbol.json")


def _cases_in(category: str, path: Path, suite: str, framework: Framework) -> list[Case]:
    if _is_python(path):
        return workloads.functions(path, framework, category)
    entries = (entry for entry in files.entries(str(path)) if entry.quick or suite == "full")
    return [files.complete(entry, path.parent, category, framework) for entry in entries]


def category_name(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.strip().lower())[:100]
