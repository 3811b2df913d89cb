"""The folders in which a build's compiler keeps what it has compiled.

Each build has a root, with a folder for each case. Compiled code names its own folder, which therefore cannot be moved:
the first process to fill one leaves a link to it, and later processes follow that link.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
import uuid
from typing import Any

ROOT_VARIABLE = "OPWATCH_COMPILED"
CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"
_WHAT_RUNS = (
    "op",
    "inputs",
    "values",
    "training",
    "dtype",
    "autocast",
    "ctx",
    "threads",
    "compile",
    "source",
    "files",
    "choices",
)


def root() -> str:
    os.makedirs(os.environ[ROOT_VARIABLE], exist_ok=True)
    return os.environ[ROOT_VARIABLE]


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


class CompileCache:
    """This process's folder. The phases of a case share one, since the compiler remembers where it is."""

    def __init__(self) -> None:
        self.must_be_empty = False
        self.was_empty = False  # when this process came to the case
        self.was_filled = False  # for the present phase, by another process
        self._key = self._folder = self._link = ""
        self._is_kept = False
        self._is_the_users = CACHE_VARIABLE in os.environ

    def enter(self, case: dict[str, Any], phase: str, scratch: str | None) -> None:
        """Points the compiler at the case's folder. `scratch` is a folder that the driver will delete."""
        if self._is_the_users:
            self.was_filled = True
            return
        variables = {name: os.environ.get(name) for name in (*case["base_env"], *case["candidate_env"])}
        key = digest([case[name] for name in _WHAT_RUNS], variables)
        self._link = os.path.join(root(), f"{key}-{phase}")
        if key != self._key:
            self._key = key
            self._choose_folder(scratch)
            os.environ[CACHE_VARIABLE] = self._folder
        self.was_filled = not self.was_empty and self._linked() == self._folder

    def offer(self) -> None:
        """Lets later processes use the folder, now that the present phase is compiled."""
        if self._is_kept and os.path.isdir(self._folder) and not self._linked():
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._link)  # it leads nowhere
            with contextlib.suppress(FileExistsError):  # another process was faster
                os.symlink(self._folder, self._link)

    def _choose_folder(self, scratch: str | None) -> None:
        filled = self._linked()
        self.was_empty, self._is_kept = self.must_be_empty or not filled, not (filled and self.must_be_empty)
        if filled and not self.must_be_empty:
            self._folder = filled
        elif filled:
            self._folder = tempfile.mkdtemp(prefix="compiled-", dir=scratch)
        else:  # the compiler makes it, if there is anything to compile
            self._folder = os.path.join(root(), uuid.uuid4().hex[:12])

    def _linked(self) -> str | None:
        return os.readlink(self._link) if os.path.isdir(self._link) else None


CACHE = CompileCache()
