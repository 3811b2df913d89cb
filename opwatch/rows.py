"""The rows of the store's tables. `make docs` writes this file from schemas/, which explains each column."""

import datetime
from typing import TypedDict


class RunColumns(TypedDict):
    run: str
    date: datetime.date
    origin: str
    branch_name: str
    format_version: int
    framework: str | None
    flavor: str


class CaseColumns(TypedDict):
    case_id: str
    op: str
    category: str
    inputs: str
    elements: int
    dtype: str
    training: bool
    threads: int
    ctx: str
    phase: str


class SizeColumns(TypedDict):
    case_name: str | None
    shape: list[int] | None
    input_shapes: list[list[int]] | None
    output_shapes: list[list[int]] | None
    input_elements: int | None
    output_elements: int | None
    bytes_moved: int | None
    flops: float | None


class CauseColumns(TypedDict):
    cause: str | None
    cause_name: str | None
    cause_model_ns: float | None


class EnvironmentColumns(TypedDict):
    baseline_origin: str | None
    candidate_origin: str | None
    package_changes: list[str] | None


class Run(RunColumns, EnvironmentColumns):
    baseline: str | None
    baseline_id: str | None
    baseline_commit: str | None
    candidate: str | None
    candidate_id: str | None
    candidate_commit: str | None
    baseline_pin: str | None
    candidate_pin: str | None
    night: str
    status: str
    missing: list[str]
    warnings: list[str]
    suite: str
    covers_suite: bool
    of_branch: bool
    request_id: str | None
    cases: int
    uncovered_ops: list[str]
    flavor_verified: bool
    hosts: list[str]
    hardware_class: str | None
    gpu_model: str | None
    gpu_driver: str | None
    gpu_clock_mhz: int | None
    settings: str
    started_at: datetime.datetime
    finished_at: datetime.datetime
    measure_seconds: float
    operator_seconds: float
    out_of_time: bool
    noise: float | None
    inconclusive_share: float | None
    failed_steps: list[str]
    new_timings: list[str]


class Measurement(RunColumns, CaseColumns, SizeColumns):
    side: str
    build: str
    build_id: str
    version: str
    commit: str | None
    hardware_class: str
    status: str
    reason: str | None
    time_ns: float | None
    time_p10_ns: float | None
    time_p90_ns: float | None
    time_p99_ns: float | None
    cpu_ns: float | None
    memory_bytes: int | None
    samples: int
    processes: int
    definition: str
    device_ns: float | None


class Comparison(RunColumns, CaseColumns, SizeColumns, CauseColumns, EnvironmentColumns):
    baseline: str
    baseline_id: str
    baseline_commit: str | None
    candidate: str
    candidate_id: str
    candidate_commit: str | None
    ratio: float | None
    ratio_low: float | None
    ratio_high: float | None
    pairing: str
    metric: str
    verdict: str
    reason: str
    stage: str
    pairs: int
    corrected_low: float | None
    corrected_high: float | None
    noise: float | None
    detectable: float | None
    baseline_value: float | None
    candidate_value: float | None
    finding: str | None
    hardware_class: str
    threshold: float
    error_rate: float
    family_size: int
    method_version: int
    rule: str | None
    muted: bool
    reason_kind: str
    answer_check: str | None
    slower_since: datetime.date | None
    lasting_ratio: float | None
    lasting_low: float | None
    lasting_high: float | None
    too_busy: bool | None


class FindingEvent(RunColumns, CaseColumns, CauseColumns, EnvironmentColumns):
    baseline: str
    baseline_id: str
    baseline_commit: str | None
    candidate: str
    candidate_id: str
    candidate_commit: str | None
    baseline_pin: str
    candidate_pin: str
    ratio: float | None
    ratio_low: float | None
    ratio_high: float | None
    finding: str
    event: str
    at: datetime.datetime
    metric: str
    verdict: str
    reason: str
    host: str
    hardware_class: str
    revision: str
    issue_key: str
    issue_number: int | None
    issue_url: str | None
    culprit: str | None
    note: str | None
    until: datetime.date | None
    explanation: str | None
    definition: str
    baseline_value: float | None
    candidate_value: float | None
    threshold: float | None
    person: str | None
    reason_kind: str


class Score(RunColumns):
    baseline: str
    baseline_id: str
    baseline_commit: str | None
    candidate: str
    candidate_id: str
    candidate_commit: str | None
    category: str
    ratio: float
    low: float
    high: float
    timings: int
    left_out: int
    hardware_class: str


class NightState(RunColumns):
    night: str
    at: datetime.datetime
    complete: bool
    missing: list[str]
