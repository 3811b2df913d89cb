"""Which threads, type and way of running make a model or a workload fastest, and what each does to its answer."""

import contextlib
import itertools
import math
import statistics
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opwatch import hostlock
from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case, Timing
from opwatch.errors import InputError
from opwatch.frameworks import known
from opwatch.measure import host
from opwatch.measure.compiling import Compiled
from opwatch.measure.turns import Effort
from opwatch.measure.two_calls import TwoCalls, compare_calls
from opwatch.measure.workers import Worker
from opwatch.progress import say
from opwatch.report.formatting import JsonRow
from opwatch.settings import MeasureSettings
from opwatch.studies.best_settings_report import SAME_ANSWER, name_of
from opwatch.verdicts.answers import Array, values_of
from opwatch.verdicts.samples import BASELINE, FORWARD, SIDES

PAIRS, EFFORT = 3, Effort(precision=0.01, seconds=0.3, rounds=5)
MAX_SETTINGS = 100  # of one model or workload
EAGER, COMPILED = "eager", "compiled"
USUAL_TYPE = "float32"


class SettingsToTry(NamedTuple):
    """What the user has said about the settings to try."""

    most_threads: int
    dtype: str | None
    modes: Sequence[str]
    variables: Mapping[str, Sequence[str]]  # each with its values


class Move(NamedTuple):
    """How far an answer is from the reference's."""

    share: float | None  # of the largest value, or of the integers. None if that cannot be said
    words: str


@dataclass
class Setting:
    case: Case
    dtype: str
    mode: str
    variables: dict[str, str]
    failure: ProbeError | None = None
    compile_ns: float | None = None
    move: Move = Move(None, "")  # noqa: RUF009 - a tuple
    calls: TwoCalls | None = None  # against the reference


def settings_of(case: Case, choices: SettingsToTry) -> list[Setting]:
    """The reference comes first: one thread, float32, eager if it can be, and each variable's first value."""
    powers = (2**power for power in range(choices.most_threads.bit_length()))
    counts = [1] if case.is_on_gpu else sorted({*powers, choices.most_threads})
    ways, values = _ways_to_run(case), list(itertools.product(*choices.variables.values()))
    modes = [mode for mode in ways if mode in choices.modes]
    if not modes:
        raise InputError(f"{case.op} cannot be run {choices.modes[0]} by opwatch. Leave out that flag.")
    combinations = [(1, USUAL_TYPE, next(iter(ways)), values[0])]
    combinations += itertools.product(counts, _types(case, choices.dtype), modes, values)
    if len(combinations) > MAX_SETTINGS:
        raise InputError(f"That makes more than {MAX_SETTINGS} settings. Give fewer values, or --threads.")
    if len(set(combinations)) == 1:
        raise InputError(f"That leaves {case.op} one setting. Allow more --threads, or give --vary NAME=A,B.")
    found = []
    for threads, dtype, mode, chosen in dict.fromkeys(combinations):
        variables = dict(zip(choices.variables, chosen, strict=True))
        env = {**case.candidate_env, **variables}
        fields: dict[str, Any] = {"threads": threads, "seeded": True, "base_env": env, "candidate_env": env}
        if dtype != USUAL_TYPE or not case.workload:
            fields["autocast" if case.workload else "dtype"] = dtype
        found.append(Setting(ways[mode].but(**fields), dtype, mode, variables))
    return found


def _ways_to_run(case: Case) -> dict[str, Case]:
    eager_inputs = known.FRAMEWORKS[case.framework].eager_inputs
    if case.can_be_compiled:
        return {EAGER: case, COMPILED: case.but(compile=True)}
    if case.model_hash:  # an exported graph
        return {COMPILED: case}
    if case.model and case.inputs and eager_inputs:
        return {EAGER: case.but(inputs={**case.inputs, **eager_inputs}), COMPILED: case}
    return {EAGER: case}


def _types(case: Case, asked: str | None) -> list[str]:
    framework = known.FRAMEWORKS[case.framework]
    possible = [each for each in framework.dtypes if "float" in each]
    if case.workload:
        possible = [USUAL_TYPE, *(framework.half_types_on_gpu if framework.has_autocast else ())]
    if asked and asked not in possible:
        advice = ", or pass it in a variable that the workload reads, as in --vary DTYPE=float32,float16"
        raise InputError(
            f"{case.op} cannot be run in {asked}. Choose from {', '.join(possible)}{advice if case.workload else ''}."
        )
    usual = framework.half_types_on_gpu if case.is_on_gpu else framework.half_types_on_cpu
    return [asked] if asked else [USUAL_TYPE, *(each for each in usual if each in possible)]


def rank(build: Build, programs: Sequence[Sequence[Setting]], settings: MeasureSettings) -> list[JsonRow]:
    """`programs` has the settings of each. The rows of one come together, the fastest first."""
    as_users_run = settings.model_copy(update={"allocator": "system"})
    rows: list[JsonRow] = []
    with hostlock.exclusive("running `opwatch tune`"):
        for own in programs:
            _measure(build, own, as_users_run)
            rows += sorted(_rows(own), key=lambda row: row["ratio"] or math.inf)
    return rows


def _measure(build: Build, settings: Sequence[Setting], how: MeasureSettings) -> None:
    reference, *others = settings
    expected, again = _first_answer(build, reference, how), _first_answer(build, reference, how)
    if reference.failure:
        for each in others:
            each.failure = reference.failure
        return
    is_random = (move_of(expected, again).share or 0) > SAME_ANSWER
    for number, each in enumerate(others, 1):
        say(f"{reference.case.op}: [{number}/{len(others)}] {name_of(_settings_columns(each))}")
        answer = _first_answer(build, each, how)
        if each.failure:
            continue
        each.move = Move(None, "it varies from run to run") if is_random else move_of(expected, answer)
        each.calls = TwoCalls(Timing(reference.case, FORWARD), Timing(each.case, FORWARD))
        compare_calls(dict.fromkeys(SIDES, build), [each.calls], PAIRS, EFFORT, how)
        if failed := each.calls.failure:
            each.failure = ProbeError(failed.status, failed.reason or "")


def _first_answer(build: Build, setting: Setting, how: MeasureSettings) -> list[Array]:
    """From a process of its own, which also notes the setting's failure or its cold compile."""
    case = setting.case
    worker = Worker(build.with_variables(case.candidate_env), case.threads, how)
    with contextlib.closing(worker), tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        worker.settle(host.cores_for(case.threads), folder)
        worker.allow_time_for(case)
        path = Path(folder, "answer.npz")
        try:
            if case.compile:
                worker.ask("compile_anew")
            worker.ask("prepare", case=case.model_dump(), phase=FORWARD, keep_answer=True, elsewhere=None)
            worker.ask("save_answer", path=str(path))
            if seen := worker.ask("compilation"):
                setting.mode = COMPILED  # also where a workload compiles by itself
                setting.compile_ns = Compiled(**seen).nanoseconds if case.compile else None
        except ProbeError as error:
            setting.failure = ProbeError(error.status, worker.why_it_failed(case, error))
            return []
        with np.load(path) as arrays:
            return [values_of(each) for each in arrays.values()]


def move_of(expected: Sequence[Array], actual: Sequence[Array]) -> Move:
    """That of the array that has moved most. Types may differ."""
    if [each.shape for each in expected] != [each.shape for each in actual]:
        return Move(1, "other shapes")
    moves = [_move(before, after) for before, after in zip(expected, actual, strict=True) if before.size]
    return max(moves, key=lambda move: move.share or 0, default=Move(None, "there is none to compare"))


def _move(before: Array, after: Array) -> Move:
    differing = (before != after) & ~(np.isnan(before) & np.isnan(after))
    if not differing.any():
        return Move(0, "identical")
    if before.dtype.kind in "biu":
        return Move(float(differing.mean()), f"{int(differing.sum()):,} of {before.size:,} integers differ")
    if lost := int((differing & ~(np.isfinite(before) & np.isfinite(after))).sum()):
        return Move(1, f"{lost:,} of {before.size:,} values differ in being NaN or infinite")
    wide = np.result_type(before, after, np.float64)
    gap = float(np.abs(after[differing].astype(wide) - before[differing]).max())
    share = gap / max(gap, float(np.abs(before[np.isfinite(before)]).max()))
    return Move(share, f"by up to {gap:.2g}, which is {share:.2g} of the largest")


def _settings_columns(setting: Setting) -> dict[str, Any]:
    return {
        "threads": setting.case.threads,
        "dtype": setting.dtype,
        "autocast": bool(setting.case.autocast),
        "mode": setting.mode,
        "variables": setting.variables,
    }


def _rows(settings: Sequence[Setting]) -> list[JsonRow]:
    """A setting's time is the one that its ratio gives, since the host's speed wanders from one to the next."""
    reference = settings[0]
    timed = [each.calls.time_ns(BASELINE) or 0 for each in settings if each.calls and not each.failure]
    usual_ns = statistics.median(timed) if timed else None
    eager_inputs = known.FRAMEWORKS[reference.case.framework].eager_inputs
    inputs = {name: value for name, value in reference.case.inputs.items() if name not in eager_inputs}
    rows: list[JsonRow] = []
    for each in settings:
        ratio: dict[str, Any] = dict.fromkeys(("ratio", "ratio_low", "ratio_high"), None if each.failure else 1.0)
        if each.calls and not each.failure:
            ratio = each.calls.ratio()
        status = "ok"
        if each.failure:
            status = "skipped" if each.failure.status in ("missing", "unsupported") else "failed"
        row = {"op": each.case.op, "inputs": inputs, "is_reference": each is reference}
        row |= {
            **_settings_columns(each),
            "time_ns": usual_ns * ratio["ratio"] if usual_ns and ratio["ratio"] else None,
        }
        row |= {**ratio, "compile_ns": each.compile_ns, "answer_move": each.move.share, "answer": each.move.words}
        rows.append({**row, "status": status, "reason": each.failure.reason if each.failure else None})
    return rows
