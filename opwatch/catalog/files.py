"""Users' cases: a JSON or YAML list in opperf's convention."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt, field_validator, model_validator

from opwatch import documents
from opwatch.catalog import models, shipped, workloads
from opwatch.catalog.case import Case, library_path
from opwatch.catalog.fields import DEFAULT_RULE, Check, Inputs, Operator, Picks, Tolerance, ValueRules
from opwatch.credentials import holds_credentials
from opwatch.errors import InputError, match
from opwatch.frameworks import known
from opwatch.frameworks.framework import Framework
from opwatch.names import Context, Dtype, Environment
from opwatch.team_rules import Name

EXAMPLE = '[{"op": "relu", "inputs": {"data": [1024, 1024]}}]'
LIBRARY_KINDS = (".so", ".cc", ".cpp", ".py")
# MXNet's Softmax is not its softmax, nor crop its Crop. An argument tells them from a slip of letter case.
_NAMESAKES = {"Softmax": "label", "crop": "begin"}
_OPEN_ENDED = ("begin", "end", "step")  # a slice's arguments, in which null means all of that axis


class WrittenCase(documents.Section):
    op: Operator
    inputs: Inputs
    name: Name | None = None
    values: ValueRules | None = None
    training: bool | None = None
    backward: bool | None = None
    check: Check | None = None
    updates_inputs: bool | None = None
    tolerance: Tolerance | None = None
    quantised: bool | None = None
    cancels: bool | None = None
    uninitialised: bool | None = None
    tf32: bool | None = None
    picks: Picks | None = None
    seeded: bool | None = None
    invalid: bool | None = None
    dtype: Dtype | None = None
    ctx: Context | None = None
    threads: PositiveInt | None = None
    compile: bool | None = None
    library: str | None = None
    model: str | None = None
    workload: str | None = None
    choices: dict[str, tuple[NonNegativeInt, NonNegativeInt]] | None = None
    base_env: Environment | None = None
    candidate_env: Environment | None = None
    quick: bool = True
    calls: PositiveInt | None = None  # in one step of the model that the case was traced from; only for the reader

    @model_validator(mode="before")
    @classmethod
    def _programs_need_no_inputs(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = documents.folded(data)
        if str(data.get("check")).strip().lower() == "values":  # which random values can only pass with one seed
            data = {"seeded": True, **data}
        is_program = data.get("workload") or data.get("model") or models.is_named(str(data.get("op")))
        return {**({"op": "model"} if data.get("model") else {}), "inputs": {}, **data} if is_program else data

    @field_validator("inputs")
    @classmethod
    def _whole_shapes(cls, inputs: dict[str, Any]) -> dict[str, Any]:
        for name, value in inputs.items():
            if holds_credentials(json.dumps(value)):
                raise ValueError(f"{name} holds a password or a token, and would be stored. Remove it.")
            if name not in _OPEN_ENDED and (bad := _bad_sizes(value)):
                raise ValueError(f"{name} has {json.dumps(bad[0])[:40]} inside a shape. Give every size as a number.")
        return inputs


def _bad_sizes(value: Any) -> list[Any]:
    """Nulls in a shape, and words among its numbers. A list of tensors may have null for one that is left out."""
    if not isinstance(value, list):
        return []
    if any(isinstance(each, list) for each in value):
        return [size for each in value for size in _bad_sizes(each)]
    has_numbers = any(isinstance(each, int) for each in value)
    return [each for each in value if each is None or (has_numbers and isinstance(each, str))]


def is_inline(source: str) -> bool:
    return source.lstrip().startswith("[")


def language(path: Path) -> str:
    return "JSON" if path.suffix.lower() == ".json" else "YAML"


def entries(source: str) -> list[WrittenCase]:
    if is_inline(source):
        name, document = "--cases", documents.parse(source.encode(errors="replace"), "JSON", "--cases")
    else:
        name, document = source, documents.read(Path(source), language(Path(source)))
    return documents.listed(WrittenCase, document, name, "case", EXAMPLE)


def read(source: str, framework: Framework = known.DEFAULT) -> list[Case]:
    """Read a file, or the JSON list itself. A case's `model_fields_set` tells if it fixes its dtype, ctx or threads."""
    folder = Path() if is_inline(source) else Path(source).parent
    return [complete(entry, folder, framework=framework) for entry in entries(source)]


def complete(
    entry: WrittenCase, folder: Path, category: str | None = None, framework: Framework = known.DEFAULT
) -> Case:
    """`folder` is where a relative path starts. `framework` is for a model or a workload that could be of any."""
    if entry.choices is not None and not entry.workload:
        raise InputError(f"{entry.op} names no workload, so it has no parameters. Remove its choices.")
    if entry.workload or entry.model or (models.is_named(entry.op) and not entry.library):
        return _program(entry, folder, category, framework)
    owner = known.of_operator(entry.op)
    if entry.library and owner != known.DEFAULT:
        raise InputError(f"{entry.op} cannot come from a library. Load yours in a workload, and call it there.")
    is_exact = entry.library or _NAMESAKES.get(entry.op) in entry.inputs
    op = entry.op if is_exact else match(entry.op, shipped.operators(owner)) or entry.op
    traits = shipped.traits(op, entry.inputs, owner)
    fields = {**traits, **entry.model_dump(exclude_none=True, include=set(Case.model_fields)), "op": op}
    fields["values"] = {**traits.get("values", {}), **(entry.values or {})}
    if entry.library:
        fields["library"] = _find_library(entry.library, folder)
    if category:
        fields["category"] = category
    case = Case(**fields)
    if case.layouts and not owner.has_strides:
        raise InputError(
            f"{owner.title}'s tensors have no strides, so those of {op} cannot be {case.layouts[0]}. Remove that word."
        )
    return case.with_files()


def _program(entry: WrittenCase, folder: Path, category: str | None, framework: Framework) -> Case:
    if entry.workload:
        if entry.model or entry.library:
            raise InputError(f"The workload {entry.op} makes its own inputs. Remove its model and library.")
        if entry.dtype or entry.backward:
            raise InputError(
                f"The workload {entry.op} chooses its own types and passes. Remove its dtype and backward."
            )
        case = workloads.function(
            (folder / Path(entry.workload).expanduser()).absolute(), entry.op, entry.inputs, framework
        )
    else:
        case = models.read(entry.model or entry.op, entry.inputs, folder, framework)
    if entry.choices is not None and case.choices is None:
        raise InputError(f"{entry.op} is no pytest-benchmark test, so it has no parameters. Remove its choices.")
    if entry.training and (case.workload or case.model_hash):
        raise InputError(f"{case.op} has no training step of opwatch's. Remove `training`, and train in a workload.")
    own = entry.model_dump(exclude_none=True, include=set(Case.model_fields) - {"op", "inputs", "model", "workload"})
    if category:
        own["category"] = category
    return Case(**{**case.model_dump(exclude_unset=True), **own}).with_files()


def _find_library(written: str, folder: Path) -> str:
    path = (folder / Path(written).expanduser()).absolute()
    if path.suffix not in LIBRARY_KINDS:
        raise InputError(
            f"The library {written} is of no known kind. Name a file that ends in {', '.join(LIBRARY_KINDS)}."
        )
    if path.is_file():
        return str(path)
    if library_path(written).is_file():  # one of ours, as in the command that an issue gives
        return written
    raise InputError(f"There is no library at {path}. Check the path, which starts at the cases file's folder.")


def stored(definition: str) -> Case:
    """A case from its stored JSON. Where that is silent on how the answer may differ, the catalog says."""
    case = Case.model_validate_json(definition)
    if case.workload:
        return case
    traits = shipped.traits(case.op, case.inputs, known.FRAMEWORKS[case.framework])
    lacking = (shipped.ALLOWANCES & traits.keys()) - case.model_fields_set
    return case.model_copy(update={name: traits[name] for name in lacking})


def inline(cases: Iterable[Case]) -> str:
    """The shortest `--cases` text that reads back as these cases."""
    return json.dumps([entry_of(case) for case in cases], separators=(",", ":"))


def entry_of(case: Case) -> dict[str, Any]:
    framework = known.FRAMEWORKS[case.framework]
    traits = {"backward": False} if case.is_program else shipped.traits(case.op, case.inputs, framework)
    implied = Case(op=case.op, inputs=case.inputs, framework=case.framework, **traits)
    own = {name: value for name, value in case if name in WrittenCase.model_fields and value != getattr(implied, name)}
    if own.get("check") == "values":
        own["seeded"] = case.seeded
    if "values" in own:
        own["values"] = {**dict.fromkeys(implied.values, DEFAULT_RULE), **case.values}
    return {"op": case.op, "inputs": case.inputs, **own}
