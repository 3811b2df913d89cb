"""Which cases a command or a night measures."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from opwatch.builds.build import Build
from opwatch.catalog import files, models, shipped, workloads
from opwatch.catalog.case import Case
from opwatch.catalog.catalog import Catalog, category_name
from opwatch.credentials import is_secret_name
from opwatch.documents import Section
from opwatch.errors import InputError, choose, hint, match
from opwatch.frameworks import known
from opwatch.frameworks.framework import Framework
from opwatch.names import Context, Dtype, Environment, Shapes, Suite, has_gradient, is_float
from opwatch.probe.compile_cache import CACHE_VARIABLE
from opwatch.settings import FlavorSettings, Settings
from opwatch.verdicts.samples import SIDES

NAMING_FLAGS = "--op, --category, --cases, --model, --workload or --finding"
LARGE = 1 << 18  # elements; under this, more threads have little to share


class OtherFrameworkError(InputError):
    def __init__(self, op: str, owner: Framework, catalog: Catalog) -> None:
        ours = catalog.framework
        if op in owner.models:
            similar = hint(op, ours.models, at_most=3)
        else:
            similar = hint(op.rpartition(".")[2], {case.op for case in catalog.suite("full")})
        message = (
            f"{op} is written as a case of {owner.title}, and cannot run on a build of {ours.title}. Name builds or a "
            f"branch of {owner.title}, or a case of {ours.title}."
        )
        if ours == known.PLAIN:
            message += f" A package of yours gets its framework from --with, as in --with {owner.name}==VERSION."
        elif similar.startswith("Did"):
            message += f" {similar}"
        super().__init__(message)
        self.owner = owner


class Selection(Section):
    ops: list[str] = Field(default_factory=list)
    categories: list[str] = Field(default_factory=list)
    suite: Suite | None = None
    cases: str | None = None
    findings: list[str] = Field(default_factory=list)
    workloads: list[str] = Field(default_factory=list)
    models: list[str] = Field(default_factory=list)
    shapes: Shapes = Field(default_factory=dict)  # of the models' inputs
    forward_only: bool = False
    compile: bool = False
    threads: PositiveInt | None = None
    dtype: Dtype | None = None
    ctx: Context | None = None
    env: Environment = Field(default_factory=dict)
    base_env: Environment = Field(default_factory=dict)
    candidate_env: Environment = Field(default_factory=dict)

    @model_validator(mode="after")
    def _refuse_idle_flags(self) -> Self:
        takes_from_catalog = not self.brings_cases or self.ops or self.categories
        if self.suite and (self.cases or self.findings or not takes_from_catalog):
            raise ValueError("--suite chooses among the catalog's cases, and none of those is selected. Leave it out.")
        if overridden := self.env.keys() & self.base_env.keys() & self.candidate_env.keys():
            raise ValueError(f"--env {min(overridden)} is overridden on both sides. Leave it out.")
        return self

    @property
    def brings_cases(self) -> bool:
        return bool(self.cases or self.findings or self.workloads or self.models)

    @property
    def names_cases(self) -> bool:
        """As opposed to taking a whole suite."""
        return bool(self.ops or self.categories or self.brings_cases)

    def suite_name(self, configured: str | None) -> str:
        if self.brings_cases:
            return "cases"
        return self.suite or ("full" if self.ops else configured or "quick")


def select(selection: Selection, settings: Settings, flavor: str, found: Sequence[Case] = ()) -> list[Case]:
    """`found` has the cases of the findings that the selection names."""
    framework = known.of_flavor(flavor)
    catalog, suite = Catalog(settings.catalog, framework), settings.suite
    name, on_gpu = selection.suite_name(suite), (selection.ctx or settings.flavors[flavor].ctx) != "cpu"
    if selection.shapes and not selection.models:
        raise InputError("--shape gives the input of a --model. Name a model, or leave it out.")
    programs = [case for written in selection.workloads for case in workloads.read(written, framework)]
    programs += [models.read(written, selection.shapes, Path(), framework) for written in selection.models]
    found = [case.with_files() if case.files is None else case for case in found]
    brought = [*(files.read(selection.cases, framework) if selection.cases else ()), *found]
    require_framework([*programs, *brought], catalog)
    if selection.cases or selection.findings:
        cases = _narrow(brought, selection, name, catalog)
    elif not programs:
        cases = _narrow(catalog.suite(name, on_gpu), selection, name, catalog)
    else:  # operators and categories come beside them, as they would without them
        rest = selection.model_copy(update={"workloads": [], "models": []}).suite_name(suite)
        cases = []
        if selection.ops or selection.categories:
            cases = _narrow(catalog.suite(rest, on_gpu), selection, rest, catalog)
    threaded = (selection.suite or suite) == "full" and name == "full"
    variants = (
        variant for case in (*cases, *programs) for variant in vary(case, selection, settings.flavors[flavor], threaded)
    )
    selected = list({case.id: case for case in variants}.values())
    if framework == known.PLAIN and not selected:
        raise InputError("A build without a framework has only workloads. Give --workload, or set `catalog`.")
    refuse_secrets(selected, settings)
    require_effect(selection, selected)
    _require_compiler(selection, selected)
    if lacking := {case.dtype for case in selected} - set(framework.dtypes):
        raise InputError(f"{framework.title} has no type {min(lacking)}. Choose from: {', '.join(framework.dtypes)}.")
    return selected


def require_framework(cases: Iterable[Case], catalog: Catalog) -> None:
    if stray := next((case for case in cases if case.framework != catalog.framework.name), None):
        raise OtherFrameworkError(stray.op, known.FRAMEWORKS[stray.framework], catalog)


def require_effect(selection: Selection, cases: Sequence[Case]) -> None:
    """Refuses a flag that these cases would not heed. A whole suite may have some that don't, as long as others do."""
    heeding_dtype = [case for case in cases if not case.workload]
    workload = next((case for case in cases if case.workload), None)
    if selection.dtype and workload and (selection.brings_cases or not heeding_dtype):
        raise InputError(
            f"--dtype does not reach the workload {workload.op}, which makes its own arrays. Leave it out, and pass "
            "the type in a variable that the workload reads, as in --env DTYPE=bfloat16."
        )
    whole_steps = [case for case in cases if case.workload or (case.model and case.training)]
    if selection.forward_only and cases and len(whole_steps) == len(cases):
        raise InputError(f"--forward-only cannot take a pass out of {cases[0].op}, which runs whole. Leave it out.")
    counts = {case.threads_of(side) for case in cases for side in SIDES}
    if selection.threads and cases and selection.threads not in counts:
        raise InputError(f"--threads {selection.threads} is overridden by OMP_NUM_THREADS. Give only one of the two.")


def _require_compiler(selection: Selection, cases: Sequence[Case]) -> None:
    """Refuses a case that asks for a compiler in vain, and --compile if it reaches no case."""
    in_vain = [case for case in cases if case.compile and not case.can_be_compiled]
    if selection.compile and not any(case.compile for case in cases):
        in_vain = list(cases)
    if in_vain:
        raise InputError(
            f"{in_vain[0].op} cannot be compiled: torch.compile takes PyTorch's operators, networks and workloads. "
            "Leave out --compile, or `compile` in the cases file."
        )
    for case in (each for each in cases if each.compile):
        if CACHE_VARIABLE in (*case.base_env, *case.candidate_env):
            raise InputError(f"A compiled case gets a cache for each build, and empty ones. Remove {CACHE_VARIABLE}.")


def refuse_secrets(cases: Iterable[Case], settings: Settings) -> None:
    names = settings.secret_variables()
    our_values = {os.environ.get(name) for name in names} - {""}
    holders = {value: name for name, value in os.environ.items() if len(value) >= 12 and is_secret_name(name)}
    variables: set[tuple[str, str]] = set()
    for case in cases:
        variables.update(case.base_env.items(), case.candidate_env.items())
    for name, value in variables:
        if name in names or value in our_values:
            raise InputError(f"{name} holds one of opwatch's secrets, and would be stored with the results. Remove it.")
        if value in holders:
            raise InputError(f"{name} holds the secret in ${holders[value]}, and would be stored. Remove it.")


def _narrow(cases: list[Case], selection: Selection, suite: str, catalog: Catalog) -> list[Case]:
    if not selection.ops and not selection.categories:
        return cases
    available = {case.op for case in cases}
    ops = {op for written in selection.ops for op in _choose_operators(written, available, suite, catalog)}
    categories = {choose("category", category_name(name), catalog.categories()) for name in selection.categories}
    chosen = [case for case in cases if case.op in ops or case.category in categories]
    empty = categories - {case.category for case in cases}
    if empty and chosen:  # one list of categories serves the branches of every framework
        empty -= _categories(catalog.others()) - _categories([catalog])
    if empty:
        raise InputError(f"No selected case is in the category {min(empty)}. Choose another, or give --cases.")
    return chosen


def _categories(catalogs: Iterable[Catalog]) -> set[str]:
    return {case.category for catalog in catalogs for case in catalog.suite("full")}


def _choose_operators(op: str, available: set[str], suite: str, catalog: Catalog) -> list[str]:
    if names := _spellings(op, available, catalog.framework):
        return names
    if suite == "quick" and _spellings(op, {case.op for case in catalog.suite("full")}, catalog.framework):
        raise InputError(f"The quick suite has no case of {op}. Use --suite full.")
    for other in catalog.others():
        if match(op, shipped.operators(other.framework)) and not match(op, shipped.operators(catalog.framework)):
            raise OtherFrameworkError(op, other.framework, catalog)
    raise InputError(f"There is no case of an operator {op!r}. {hint(op, available)} Other operators need --cases.")


def _spellings(written: str, available: set[str], framework: Framework) -> list[str]:
    """The operator of that name, or else all whose short name it is."""
    if name := match(written, available):
        return [name]
    return [op for op in available if framework.family(op).lower() == written.strip().lower()]


def vary(case: Case, selection: Selection, flavor: FlavorSettings, threaded: bool = False) -> Iterable[Case]:
    """A flag outranks what a case fixes for itself, which outranks the flavor's settings."""
    own = case.model_dump(include={"dtype", "threads", "ctx"} & case.model_fields_set)
    dtype, threads = selection.dtype or own.get("dtype"), selection.threads or own.get("threads")
    ctx = selection.ctx or own.get("ctx") or flavor.ctx
    can_share_work = case.elements >= LARGE or case.workload or (case.model and case.inputs)  # an import has no inputs
    is_compiled = case.compile or (selection.compile and case.can_be_compiled)
    # Each count would be compiled anew.
    counts = flavor.threads if threaded and can_share_work and not is_compiled else flavor.threads[:1]
    envs = {
        name: {
            **flavor.env,
            **getattr(flavor, name),
            **getattr(case, name),
            **selection.env,
            **getattr(selection, name),
        }
        for name in ("base_env", "candidate_env")
    }
    dtypes = flavor.dtypes
    if case.is_program:
        dtypes = [each for each in dtypes if is_float(each)]
    for each_dtype in [dtype] if dtype else dtypes or ["float32"]:
        for count in [threads] if threads else counts:
            backward = case.backward and not selection.forward_only and has_gradient(each_dtype)
            variant = case.but(dtype=each_dtype, threads=count, ctx=ctx, backward=backward, compile=is_compiled, **envs)
            if variant.import_path != case.import_path:
                variant = variant.with_files()
            agreed = min(map(variant.threads_of, SIDES))  # a variable may set the count, and then the rows say so
            yield (
                variant
                if agreed == count or agreed != max(map(variant.threads_of, SIDES))
                else variant.but(threads=agreed)
            )


def require_known(cases: Iterable[Case], builds: Collection[Build]) -> None:
    """An operator that neither the catalog nor a build knows is a slip, not a version's gap."""
    listed = frozenset[str]().union(*(shipped.operators(build.framework) for build in builds))
    for op in sorted({link for case in cases if not (case.library or case.is_program) for link in case.links} - listed):
        if not any(build.knows(op) for build in builds):
            names = listed.union(*(build.operators for build in builds))
            raise InputError(f"Unknown operator {op!r} in the cases. {hint(op, names)}")
