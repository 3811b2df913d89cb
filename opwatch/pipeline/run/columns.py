"""The columns that a run's tables share, and its samples as a table."""

import math
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from opwatch.builds import inventory
from opwatch.builds.build import Build
from opwatch.catalog import sizes
from opwatch.catalog.case import Case
from opwatch.frameworks import known
from opwatch.pipeline.run.plan import RunPlan
from opwatch.rows import CaseColumns, EnvironmentColumns, RunColumns, SizeColumns
from opwatch.store import definitions, schema
from opwatch.verdicts.samples import Sample


def run_columns(plan: RunPlan) -> RunColumns:
    return RunColumns(
        run=plan.run,
        date=plan.address.date,
        origin=plan.purpose.origin,
        branch_name=plan.address.branch,
        flavor=plan.address.flavor,
        format_version=definitions.FORMAT_VERSION,
        framework=known.of_flavor(plan.address.flavor).name,
    )


def case_columns(case: Case, phase: str) -> CaseColumns:
    return CaseColumns(
        case_id=case.id,
        op=case.op,
        category=case.category,
        inputs=case.inputs_json,
        elements=case.elements,
        dtype=case.dtype,
        training=case.training,
        threads=case.threads,
        ctx=case.ctx,
        phase=phase,
    )


def environment_columns(baseline: Build | None, candidate: Build | None) -> EnvironmentColumns:
    return EnvironmentColumns(
        baseline_origin=baseline.origin if baseline else None,
        candidate_origin=candidate.origin if candidate else None,
        package_changes=inventory.changes(baseline, candidate) if baseline and candidate else None,
    )


def size_columns(case: Case, phase: str, seen: sizes.Footprint | None = None) -> SizeColumns:
    inputs = [shape for _, shape in seen.inputs] if seen else []
    return SizeColumns(
        case_name=case.name,
        shape=sizes.data_shape(case.inputs),
        input_shapes=inputs if seen else None,
        output_shapes=seen.outputs if seen else None,
        input_elements=sum(map(math.prod, inputs)) if seen else None,
        output_elements=sum(map(math.prod, seen.outputs)) if seen else None,
        bytes_moved=seen.bytes if seen else None,
        flops=sizes.flops(case.op, case.inputs, phase, seen) if seen else None,
    )


def samples_table(plan: RunPlan, cases: Iterable[Case], pairing: str, stage: str, samples: list[Sample]) -> pa.Table:
    """Built by column, since a full suite has half a million samples. Each sample has its own phase."""
    shared: dict[str, dict[str, object]] = {
        case.id: {**run_columns(plan), **case_columns(case, ""), "pairing": pairing, "stage": stage} for case in cases
    }
    columns: dict[str, Any] = {}
    for name in schema.arrow_schema("samples").names:
        if name in Sample._fields:
            columns[name] = [getattr(sample, name) for sample in samples]
        else:
            columns[name] = [shared[sample.case_id][name] for sample in samples]
    return pa.table(columns, schema.arrow_schema("samples"))


def read_samples(table: pa.Table, pairing: str, stage: str, case_ids: Iterable[str] | None = None) -> list[Sample]:
    chosen = table.filter((pc.field("pairing") == pairing) & (pc.field("stage") == stage))
    if case_ids is not None:
        chosen = chosen.filter(pc.field("case_id").isin(pa.array(case_ids, pa.string())))
    return [Sample(*fields) for fields in zip(*(chosen[name].to_pylist() for name in Sample._fields), strict=True)]


def concatenated(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables([schema.arrow_schema("samples").empty_table(), *tables])
