"""Users' cases: a JSON or YAML list in opperf's convention."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from opwatch import documents
from opwatch.catalog import shipped
from opwatch.catalog.case import Case, Check, Inputs, Operator, ValueRules
from opwatch.errors import InputError, match
from opwatch.names import Context, Dtype

MAX_CASES = 10_000
EXAMPLE = '[{"op": "relu", "inputs": {"data": [1024, 1024]}}]'


class Entry(documents.Section):
    op: Operator
    inputs: Inputs
    values: ValueRules | None = None
    training: bool | None = None
    backward: bool | None = None
    check: Check | None = None
    updates_inputs: bool | None = None
    dtype: Dtype | None = None
    ctx: Context | None = None
    threads: PositiveInt | None = None


def is_inline(source: str) -> bool:
    return source.lstrip().startswith("[")


def read(source: str) -> list[Case]:
    """Read a file, or the JSON list itself. A case's `model_fields_set` tells if it fixes its dtype, ctx or threads."""
    if is_inline(source):
        name, document = "--cases", documents.parse(source.encode(errors="replace"), "JSON", "--cases")
    else:
        name, document = source, documents.read(Path(source), "JSON" if source.lower().endswith(".json") else "YAML")
    if not isinstance(document, list) or not document:
        raise InputError(f"{name} holds no list of cases. Write one such as {EXAMPLE}.")
    if len(document) > MAX_CASES:
        raise InputError(f"{name} holds more than the limit of {MAX_CASES:,} cases. Split it.")
    known = shipped.operators()
    entries = (documents.validate(Entry, entry, f"{name}, case {number}") for number, entry in enumerate(document, 1))
    return [_complete(entry, known) for entry in entries]


def _complete(entry: Entry, known: set[str]) -> Case:
    op = match(entry.op, known) or entry.op
    traits = shipped.traits(op, entry.inputs)
    rules = {**traits.get("values", {}), **(entry.values or {})}
    return Case(**{**traits, **entry.model_dump(exclude_none=True), "op": op, "values": rules})


def inline(cases: Iterable[Case]) -> str:
    """The shortest `--cases` text that reads back as these cases."""
    return json.dumps([_entry(case) for case in cases], separators=(",", ":"))


def _entry(case: Case) -> dict[str, Any]:
    implied = Case(op=case.op, inputs=case.inputs, **shipped.traits(case.op, case.inputs))
    own = {name: value for name, value in case if name != "category" and value != getattr(implied, name)}
    return {"op": case.op, "inputs": case.inputs, **own}
