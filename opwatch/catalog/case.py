"""A case: one operator or model with one set of inputs, or one workload."""

import json
import math
import os
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from pydantic import BaseModel, Field, PositiveInt, field_validator, model_validator

from opwatch import locations
from opwatch.builds.contents import UNREADABLE
from opwatch.catalog import own_files, pytest_project
from opwatch.catalog.fields import DEFAULT_RULE, Check, Inputs, Operator, Picks, Tolerance, ValueRules
from opwatch.frameworks import known
from opwatch.identity import short_hash
from opwatch.names import Context, Dtype
from opwatch.probe.values import LAYOUTS, SPECIALS, layout_in
from opwatch.team_rules import Subject
from opwatch.verdicts.metrics import judged_metrics
from opwatch.verdicts.samples import BACKWARD, BASELINE, FORWARD, TimingId

CUSTOM = "custom"  # the category of operators that the catalog doesn't know
MODELS = "models"


def library_path(library: str) -> Path:
    """Our own libraries go by their bare names, which hold wherever opwatch is installed."""
    return locations.PACKAGE / "probe" / "mxnet" / "extensions" / library


def model_hash(symbol: Path, weights: Path | None) -> str:
    """What stands for an exported model's files in its id."""
    return short_hash(own_files.digest(symbol), own_files.digest(weights) if weights else None, length=16)


class Case(BaseModel, frozen=True):
    op: Operator
    inputs: Inputs
    framework: str = known.DEFAULT.name
    values: ValueRules = Field(default_factory=dict)
    training: bool = False
    dtype: Dtype = "float32"
    ctx: Context = "cpu"
    threads: PositiveInt = 1
    compile: bool = False  # it runs under its framework's compiler
    autocast: Dtype | None = None  # the type to which the framework lowers a workload's operators
    library: str | None = None
    library_hash: str | None = None  # stands for the library in the id
    model: str | None = None  # a name in the zoo, or the path of an exported symbol
    weights: str | None = None  # the path of those that were exported with it
    model_hash: str | None = None  # stands for those two files in the id
    workload: str | None = None  # the path of the file that has the function `op`
    source: str | None = None  # that file's text, which is what runs
    # The hash of each other file that it loads, by the path from its workload's or library's folder, or by the path in
    # a `file:` rule. It is None if they were not looked for, as in a finding that an earlier release stored.
    files: dict[str, str] | None = None
    # For a pytest-benchmark test: by the names that are parametrized together, which value it has, and of how many.
    # Where a build has listed the values, it is the checksum of that value's label, and 0.
    choices: dict[str, tuple[int, int]] | None = None
    base_env: dict[str, str] = Field(default_factory=dict)
    candidate_env: dict[str, str] = Field(default_factory=dict)
    # The rest says how a case is treated, not what it runs, so it is no part of the id.
    name: str | None = None
    category: str = CUSTOM
    backward: bool = True
    check: Check = "values"
    updates_inputs: bool = False
    tolerance: Tolerance | None = None  # in place of that of the answer's type
    quantised: bool = False  # its integers are rounded numbers, and may be one step off
    cancels: bool = False  # a part of its answer is what rounding leaves of terms that add up to 0
    uninitialised: bool = False  # a part of its answer is memory that nothing has written to
    tf32: bool = False  # a GPU may run it on matrix units, which round float32
    picks: Picks | None = None  # which of several equal elements it picks is not defined; see probe/ties.py
    seeded: bool = False  # both builds draw from the same seed, so random values can be compared
    invalid: bool = False  # any error counts as a lack of support, but dying of it does not

    @model_validator(mode="before")
    @classmethod
    def _hash_library(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("library") and not fields.get("library_hash"):
            return {**fields, "library_hash": own_files.digest(library_path(fields["library"]))[:16]}
        return fields

    @model_validator(mode="before")
    @classmethod
    def _complete_program(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        fields = {"framework": known.of_operator(str(fields.get("op"))).name, **fields}
        zoo = known.FRAMEWORKS[fields["framework"]].models
        if fields.get("op") in zoo and not any(map(fields.get, ("workload", "library", "model"))):
            fields = {**fields, "model": fields["op"], "inputs": fields.get("inputs") or zoo[fields["op"]]}
        if fields.get("model"):
            return {"category": MODELS, **fields, "backward": False}
        # A workload chooses its own types.
        return {**fields, "backward": False, "dtype": "float32"} if fields.get("workload") else fields

    @field_validator("values")
    @classmethod
    def _drop_default_rules(cls, rules: ValueRules) -> ValueRules:
        return {name: rule for name, rule in rules.items() if rule != DEFAULT_RULE}

    @property
    def layouts(self) -> list[str]:
        """Those that its rules give to single tensors."""
        return [layout for layout in map(layout_in, self.values.values()) if layout]

    @cached_property
    def id(self) -> str:
        parts: list[object] = [self.op, self.inputs, self.values, self.training, self.library_hash]
        parts += [self.dtype, self.ctx, self.threads]
        # The rest counts only where there is any, since stored ids were made without it.
        others = (self.model_hash, self.source, self.base_env, self.candidate_env)
        if any(others):
            parts += others
        if self.framework != known.DEFAULT.name:
            parts.append(self.framework)
        if self.files:
            parts.append(self.files)
        if self.choices:
            parts.append(self.choices)
        if self.compile:
            parts.append("compile")
        if self.autocast:
            parts.append({"autocast": self.autocast})
        return short_hash(*parts)

    def with_files(self) -> "Case":
        """The same case, with an id that covers the files that it loads, as they are now."""
        if not (self._code or self._arrays):
            return self
        return Case.model_validate({**self.model_dump(exclude_unset=True), "files": self._present_files()})

    def with_files_of(self, twin: "Case") -> "Case":
        """The same case, with its files where `twin` has them. An id doesn't say in which folder they are."""
        return self.but(**twin.model_dump(include={"workload", "library", "model", "weights", "files"}))

    @property
    def is_on_this_host(self) -> bool:
        """Whether the folder of its code is here, and every file that was found could be read."""
        has_folder = not self._code or os.path.isdir(self._code.parent)
        return has_folder and UNREADABLE not in (self.files or {}).values()

    def changed_file(self, installed: Collection[str] = ()) -> str | None:
        """Says which of its files is no longer what its id stands for, or None if all are.

        A workload's own text is not among them, since the case carries it. Nor is the Python source of a package
        that is `installed` in the builds, since it is imported from there.
        """
        if self.library and own_files.digest(library_path(self.library))[:16] != self.library_hash:
            return _change_of(library_path(self.library))
        if self.model and self.model_hash:
            symbol, weights = Path(self.model), Path(self.weights) if self.weights else None
            if model_hash(symbol, weights) != self.model_hash:
                return f"{symbol} or {weights.name} has changed" if weights else _change_of(symbol)
        if self.files is None:
            return None

        def counts(name: str) -> bool:
            top = next((part for part in Path(name).parts if part not in ("..", "src")), "")
            return not (name.endswith(".py") and top.removesuffix(".py") in installed)

        for name in filter(counts, self.files):
            if own_files.digest(self._path_of(name)) != self.files[name]:
                return _change_of(self._path_of(name))
        added = set(filter(counts, self._present_files())) - self.files.keys()
        return f"{self._path_of(min(added))} is new" if added else None

    def _present_files(self) -> dict[str, str]:
        loaded_by = own_files.loaded_by if self.choices is None else pytest_project.loaded_by
        found = loaded_by(self._code, self.source, self.import_path) if self._code else {}
        return found | {path: own_files.digest(Path(path)) for path in self._arrays}

    def _path_of(self, name: str) -> Path:
        if self._code and name not in self._arrays:
            return Path(os.path.normpath(self._code.parent / name))
        return Path(name)

    @property
    def _code(self) -> Path | None:
        """The file that its own code starts in."""
        if self.workload:
            return Path(self.workload)
        return library_path(self.library) if self.library else None

    @property
    def _arrays(self) -> list[str]:
        fillings = (rule.split()[0] for rule in self.values.values())
        return [unquote(each.removeprefix("file:")) for each in fillings if each.startswith("file:")]

    @property
    def is_on_gpu(self) -> bool:
        return self.ctx != "cpu"

    @property
    def is_program(self) -> bool:
        """A model or a workload, as opposed to one operator's call."""
        return bool(self.model or self.workload)

    @property
    def subject(self) -> Subject:
        return Subject(self.id, self.name, self.op, self.category)

    @property
    def needs_own_processes(self) -> bool:
        """A user's own program may leave anything behind in them, and a compile is cold only in a new one."""
        return bool(self.workload or self.model_hash or self.compile)

    @property
    def metrics(self) -> tuple[str, ...]:
        return judged_metrics(self.is_on_gpu, self.compile)

    @property
    def can_be_compiled(self) -> bool:
        is_no_network = bool(self.model) and not self.inputs  # such as an import, or saving
        return known.FRAMEWORKS[self.framework].has_compiler and not is_no_network

    @property
    def import_path(self) -> set[Path]:
        """The folders that it puts on either side's PYTHONPATH."""
        entries = []
        for env in (self.base_env, self.candidate_env):
            entries += env.get("PYTHONPATH", "").split(os.pathsep)
        return {Path(os.path.abspath(entry)) for entry in entries if entry}

    def env_of(self, side: str) -> dict[str, str]:
        return self.base_env if side == BASELINE else self.candidate_env

    def threads_of(self, side: str) -> int:
        own = self.env_of(side).get("OMP_NUM_THREADS", "")
        return int(own) if re.fullmatch(r"[1-9][0-9]{0,3}", own) else self.threads

    @property
    def phases(self) -> tuple[str, ...]:
        return (FORWARD, BACKWARD) if self.backward else (FORWARD,)

    @cached_property
    def inputs_json(self) -> str:
        """As the tables have them, with what else tells cases apart: special values, strides and compiling."""
        shown = {**self.inputs, "compiled": True} if self.compile else dict(self.inputs)
        for name, rule in self.values.items():
            if words := [word for word in rule.split() if word.partition(":")[0] in (*SPECIALS, *LAYOUTS)]:
                shown[f"{name}.values"] = "+".join(words)
        return json.dumps(shown)

    @cached_property
    def elements(self) -> int:
        """In the largest shape among the inputs."""
        return min(_elements(list(self.inputs.values())), 2**63 - 1)

    @property
    def links(self) -> list[str]:
        """The blocks of a chain, or else the operator alone."""
        namespace, dot, names = self.op.rpartition(".")
        return [namespace + dot + name for name in names.split("+")]

    def flattened_to(self, elements: int) -> "Case":
        """The same call on vectors, for an element-wise operator."""
        return self.but(inputs={name: _with_shapes(value, [elements]) for name, value in self.inputs.items()})

    @cached_property
    def answer_check(self) -> str:
        """A hash of all that says how its answers are compared."""
        parts: list[object] = [self.check, self.seeded, self.tolerance, self.quantised, self.cancels]
        parts.append(self.uninitialised)
        if self.picks:  # stored hashes were made without it
            parts.append(self.picks)
        if self.tf32 and self.is_on_gpu:
            parts.append("tf32")
        if self.invalid:
            parts.append("invalid")
        return short_hash(*parts)

    def check_for(self, phase: str) -> str:
        # A gradient follows the arbitrary signs of its outputs, in more than its own signs.
        return "shape" if phase == BACKWARD and self.check == "magnitudes" else self.check

    def but(self, **changes: Any) -> "Case":
        return Case.model_validate({**self.model_dump(), **changes})


class Timing(NamedTuple):
    case: Case
    phase: str


def timings_of(cases: Iterable[Case]) -> set[TimingId]:
    return {TimingId(case.id, phase) for case in cases for phase in case.phases}


def metrics_by_id(cases: Iterable[Case]) -> dict[str, tuple[str, ...]]:
    return {case.id: case.metrics for case in cases}


def context_of(cases: Iterable[Case]) -> str:
    """A GPU, if any of the cases needs one."""
    return next((case.ctx for case in cases if case.is_on_gpu), "cpu")


def _change_of(path: Path) -> str:
    return f"{path} can no longer be read" if own_files.digest(path) == UNREADABLE else f"{path} has changed"


def _with_shapes(value: Any, shape: list[int]) -> Any:
    if isinstance(value, list):
        return shape if _product(value) else [_with_shapes(element, shape) for element in value]
    return value


def _elements(value: Any) -> int:
    if not isinstance(value, list):
        return 0
    return max((_product(element) or _elements(element) for element in value), default=0)


def _product(value: Any) -> int:
    is_shape = isinstance(value, list) and value and all(isinstance(size, int) and size > 0 for size in value)
    return math.prod(value) if is_shape else 0
