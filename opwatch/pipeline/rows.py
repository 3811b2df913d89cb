"""Samples to table rows, and back."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from opwatch.builds.build import Build, Pin
from opwatch.catalog.case import Case
from opwatch.pipeline.notes import RunPlan
from opwatch.store import definitions, schema
from opwatch.store.schema import Row
from opwatch.verdicts.samples import Sample


def run_columns(plan: RunPlan) -> Row:
    facts = {"run": plan.run, "date": plan.date, "origin": plan.origin, "branch_name": plan.branch}
    return {**facts, "flavor": plan.flavor, "format_version": definitions.FORMAT_VERSION}


def case_columns(case: Case) -> Row:
    facts = case.model_dump(include={"op", "category", "dtype", "training", "threads", "ctx"})
    return {
        **facts,
        "case_id": case.id,
        "inputs": case.inputs_json,
        "elements": case.elements,
        "definition": case.model_dump_json(),
    }


def pin_columns(pins: Mapping[str, Pin]) -> Row:
    """All that is known of builds that could not be made."""
    row: Row = {}
    for side, pin in pins.items():
        row |= {side: pin.source, f"{side}_commit": pin.commit, f"{side}_pin": pin.model_dump_json()}
    return row


def build_columns(sides: Mapping[str, Build]) -> Row:
    row = pin_columns({side: made.pin for side, made in sides.items()})
    for side, made in sides.items():
        row |= {f"{side}_id": made.id, f"{side}_commit": made.commit}
    return row


def samples_table(plan: RunPlan, cases: Iterable[Case], pairing: str, stage: str, samples: list[Sample]) -> pa.Table:
    """Built by column, since a full suite has half a million samples."""
    shared = {
        case.id: {**run_columns(plan), **case_columns(case), "pairing": pairing, "stage": stage} for case in cases
    }
    columns: dict[str, Any] = {}
    for name in schema.arrow_schema("samples").names:
        if name in Sample._fields:
            columns[name] = [getattr(sample, name) for sample in samples]
        else:
            columns[name] = [shared[sample.case_id][name] for sample in samples]
    return pa.table(columns, schema.arrow_schema("samples"))


def read_samples(table: pa.Table, pairing: str, stage: str) -> list[Sample]:
    chosen = table.filter((pc.field("pairing") == pairing) & (pc.field("stage") == stage))
    return [Sample(*fields) for fields in zip(*(chosen[name].to_pylist() for name in Sample._fields), strict=True)]


def concatenated(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables([schema.arrow_schema("samples").empty_table(), *tables])
