"""Which cases a command or a night measures."""

from collections.abc import Collection, Iterable, Sequence

from pydantic import Field, PositiveInt

from opwatch.builds.build import Build
from opwatch.catalog import files, shipped
from opwatch.catalog.case import Case
from opwatch.catalog.catalog import Catalog, category_name
from opwatch.documents import Section
from opwatch.errors import InputError, choose, hint, match
from opwatch.names import Context, Dtype, Suite
from opwatch.settings import FlavorSettings, Settings

LARGE = 1 << 18  # elements; under this, more threads have little to share


class Selection(Section):
    ops: list[str] = Field(default_factory=list)
    categories: list[str] = Field(default_factory=list)
    suite: Suite | None = None
    cases: str | None = None
    findings: list[str] = Field(default_factory=list)
    forward_only: bool = False
    threads: PositiveInt | None = None
    dtype: Dtype | None = None
    ctx: Context | None = None

    def suite_name(self, configured: str) -> str:
        if self.cases or self.findings:
            return "cases"
        return self.suite or ("full" if self.ops else configured)


def select(selection: Selection, settings: Settings, flavor: str, found: Sequence[Case] = ()) -> list[Case]:
    """`found` has the cases of the findings that the selection names."""
    catalog, suite = Catalog(settings.catalog), settings.suite
    name = selection.suite_name(suite)
    if name == "cases":
        cases = [*(files.read(selection.cases) if selection.cases else ()), *found]
    else:
        cases = catalog.suite(name)
    threaded = (selection.suite or suite) == "full" and name == "full"
    variants = (
        variant
        for case in _narrow(cases, selection, name, catalog)
        for variant in vary(case, selection, settings.flavors[flavor], threaded)
    )
    return list({case.id: case for case in variants}.values())


def _narrow(cases: list[Case], selection: Selection, suite: str, catalog: Catalog) -> list[Case]:
    if not selection.ops and not selection.categories:
        return cases
    ops = {_choose_operator(op, {case.op for case in cases}, suite, catalog) for op in selection.ops}
    categories = {choose("category", category_name(name), catalog.categories()) for name in selection.categories}
    if empty := categories - {case.category for case in cases}:
        raise InputError(f"No selected case is in the category {min(empty)}. Choose another, or give --cases.")
    return [case for case in cases if case.op in ops or case.category in categories]


def _choose_operator(op: str, available: set[str], suite: str, catalog: Catalog) -> str:
    if name := match(op, available):
        return name
    if suite == "quick" and match(op, {case.op for case in catalog.suite("full")}):
        raise InputError(f"The quick suite has no case of {op}. Use --suite full.")
    raise InputError(f"There is no case of an operator {op!r}. {hint(op, available)} Other operators need --cases.")


def vary(case: Case, selection: Selection, flavor: FlavorSettings, threaded: bool = False) -> Iterable[Case]:
    """A flag outranks what a case fixes for itself, which outranks the flavor's settings."""
    own = case.model_dump(include={"dtype", "threads", "ctx"} & case.model_fields_set)
    dtype, threads = selection.dtype or own.get("dtype"), selection.threads or own.get("threads")
    ctx = selection.ctx or own.get("ctx") or flavor.ctx
    counts = flavor.threads if threaded and case.elements >= LARGE else flavor.threads[:1]
    for each_dtype in [dtype] if dtype else flavor.dtypes:
        for count in [threads] if threads else counts:
            backward = case.backward and not selection.forward_only and each_dtype.startswith("float")
            yield case.but(dtype=each_dtype, threads=count, ctx=ctx, backward=backward)


def require_known(cases: Iterable[Case], builds: Collection[Build]) -> None:
    """An operator that neither the catalog nor a build knows is a slip, not a version's gap."""
    known = shipped.operators()
    for op in sorted({link for case in cases if not case.library for link in case.links} - known):
        if not any(build.knows(op) for build in builds):
            names = known.union(*(build.operators for build in builds))
            raise InputError(f"Unknown operator {op!r} in the cases. {hint(op, names)}")
