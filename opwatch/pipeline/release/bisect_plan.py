"""What a bisection searches: a line of builds from a good one to a bad one, and the cases."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from opwatch.builds import arguments, composing, pins
from opwatch.builds.additions import naming
from opwatch.builds.build import Pin
from opwatch.builds.composing import Wanted
from opwatch.builds.source import toolchain
from opwatch.builds.source.repository import Repository
from opwatch.catalog.selection import NAMING_FLAGS, Selection
from opwatch.errors import InputError
from opwatch.frameworks.known import DEFAULT
from opwatch.pipeline.adhoc import pin_sides
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.history import History, case_of, find_findings, pin_of
from opwatch.pipeline.branch.restating import restated
from opwatch.pipeline.origins import ADHOC
from opwatch.pipeline.release import bisect_packages
from opwatch.pipeline.release.bisect_packages import PackageChange
from opwatch.pipeline.workspace import Workspace
from opwatch.settings import AddedPackages
from opwatch.verdicts.findings import Finding
from opwatch.verdicts.samples import BASELINE, CANDIDATE


class BisectRequest(Selection, AddedPackages):
    """The bisect DAG's parameters."""

    good: str | None = None
    bad: str | None = None
    via: list[str] = Field(default_factory=list)
    branch: str | None = None
    repository: str | None = None
    flavor: str | None = None


@dataclass
class Bisection:
    good: Pin
    bad: Pin
    branch: str
    flavor: str | None  # None for wheels, which say theirs
    finding: Finding | None = None
    repository: Repository | None = None
    line: list[Pin] = field(default_factory=list)
    changes: dict[str, str] = field(default_factory=dict)  # by a build's key, the package that is new in it


def plan_bisection(workspace: Workspace, request: BisectRequest) -> Bisection:
    """Checks all that needs no build."""
    if len(request.findings) > 1:
        raise InputError("A bisection follows one finding. Give --finding once.")
    if not (request.names_cases or request.suite):
        raise InputError(f"There is nothing to bisect yet. Choose cases with {NAMING_FLAGS}.")
    if not (request.findings or (request.good and request.bad)):
        raise InputError("A bisection needs both ends. Give --good and --bad, or --finding.")
    plan = _from_finding(workspace, request) if request.findings else _from_refs(workspace, request)
    if plan.good.key == plan.bad.key:
        raise InputError(f"{plan.good.name} and {plan.bad.name} are the same build, so neither is faster. Check both.")
    composing.require_like_origins(plan.good, plan.bad)
    if plan.repository and plan.good.commit and plan.bad.commit and plan.good.commit != plan.bad.commit:
        if request.via:
            raise InputError("--via lists builds, and this finding lies between two commits. Leave it out.")
        if plan.good.recipe:
            toolchain.check(plan.good.recipe)
        base = plan.repository.merge_base(plan.good.commit, plan.bad.commit)
        if base == plan.bad.commit:
            raise InputError(f"{plan.bad.name} comes before {plan.good.name}. Give the older commit as --good.")
        plan.line = commits_after(plan.repository, base, plan.bad.commit, plan.bad)
        if base == plan.good.commit and plan.line[0].key != plan.good.key:  # other packages have changed too
            plan.line = _distinct([plan.good, *_by_packages(workspace, plan, plan.line[0]), *plan.line])
    else:
        added = [Wanted(plan.bad.added_arguments, Path.cwd(), is_default=True)]
        between = [workspace.pin(text, plan.flavor, added=added) for text in request.via]
        between = between or _by_packages(workspace, plan, plan.bad) or _releases(plan)
        plan.line = _distinct([plan.good, *(between or _nightly_wheels(workspace, plan)), plan.bad])
    return plan


def _by_packages(workspace: Workspace, plan: Bisection, end: Pin) -> list[Pin]:
    """The builds from the good one to `end`, each with one more of its packages. It notes in the plan which that is."""
    changes: list[PackageChange] = bisect_packages.between_environments(plan.good, end)
    if plan.good.kind == end.kind == "interpreter":
        changes = bisect_packages.between_interpreters(workspace.obtain(plan.good), workspace.obtain(end))
    elif plan.repository and not changes:
        changes = [PackageChange(end, (end.base or end).name)]
    plan.changes |= {each.build.key: each.words for each in changes}
    return [each.build for each in changes]


def _releases(plan: Bisection) -> list[Pin]:
    """The framework's releases between the two ends, with the packages that both have."""
    between = pins.releases_between(plan.good.base or plan.good, plan.bad.base or plan.bad)
    builds = [each.with_additions(plan.bad.additions) for each in between]
    for build in (*builds, plan.bad):
        if build.base:
            plan.changes[build.key] = build.base.name
    return builds


def needs_gpu(workspace: Workspace, request: BisectRequest) -> bool:
    if request.findings:
        return any(each.opened["ctx"] != "cpu" for each in find_findings(workspace.store, request.findings))
    flavor = workspace.recipe(request.flavor or DEFAULT.usual_flavor).flavor
    return (request.ctx or workspace.settings.flavors[flavor].ctx) != "cpu"


def commits_after(repository: Repository, base: str, tip: str, like: Pin) -> list[Pin]:
    """Along first parents, starting where `tip` parted from `base`."""
    commits = repository.history(tip, since=base)
    ids = [*commits[0].parents[:1], *(commit.id for commit in commits)] if commits else []
    return _distinct([composing.another_commit(like, repository, commit) for commit in ids])


def _distinct(line: list[Pin]) -> list[Pin]:
    """A commit that changes no build input cannot be to blame."""
    return [pin for at, pin in enumerate(line) if not at or pin.key != line[at - 1].key]


def _from_finding(workspace: Workspace, request: BisectRequest) -> Bisection:
    if others := request.model_dump(exclude_defaults=True, exclude={"findings", "good", "bad", "via"}):
        raise InputError(
            f"A finding is bisected with its own case, branch and flavor. Leave out {', '.join(others)}, or give "
            "--good and --bad in place of --finding."
        )
    (finding,) = find_findings(workspace.store, request.findings)
    opened = restated(workspace, finding).opened
    good, bad = pin_of(opened["baseline_pin"]), pin_of(opened["candidate_pin"])
    change = case_of(opened).changed_file()
    if change and bad.additions:
        change = case_of(opened).changed_file(workspace.obtain(bad).added_modules)
    if change:
        raise InputError(f"Finding {finding.id} cannot be bisected, since {change}. Restore its case's files.")
    repository = Repository(bad.remote) if bad.remote and good.remote == bad.remote else None

    def end(ref: str | None, stored: Pin) -> Pin:
        if repository:
            return composing.another_commit(
                stored.like(bad), repository, repository.resolve(ref or stored.commit or "")
            )
        added = [Wanted(stored.added_arguments, Path.cwd(), is_default=True)]
        return workspace.pin(ref, opened["flavor"], added=added) if ref else stored

    ends = end(request.good, good), end(request.bad, bad)
    return Bisection(*ends, opened["branch_name"], opened["flavor"], finding, repository)


def _from_refs(workspace: Workspace, request: BisectRequest) -> Bisection:
    ends = {BASELINE: request.good or "", CANDIDATE: request.bad or ""}
    if all(map(_is_whole_build, ends.values())) or request.via:
        if request.branch or request.repository:
            raise InputError("These ends are whole builds, and no refs. Leave out --branch and --repository.")
        return _from_builds(workspace, request, ends)
    if request.repository and request.branch:
        raise InputError("--branch and --repository both say whose commits these are. Give only one of them.")
    if request.repository:
        address, mark, subdirectory = request.repository.partition("#")
        if Path(workspace.config.parent, address).is_dir():
            address = str(Path(workspace.config.parent, address))
        texts = {side: f"git+{address}@{ref}{mark}{subdirectory}" for side, ref in ends.items()}
        return _from_builds(workspace, request, texts)
    branch = _branch(workspace, request.branch)
    flavors = branch.flavors([request.flavor] if request.flavor else [])
    if len(flavors) > 1:
        raise InputError(f"{branch.name} has several flavors. Choose with --flavor: {', '.join(flavors)}.")
    good, bad = (branch.pin(flavors[0], branch.repository.resolve(ref), side, request) for side, ref in ends.items())
    return Bisection(good, bad, branch.name, flavors[0], repository=branch.repository)


def _from_builds(workspace: Workspace, request: BisectRequest, ends: dict[str, str]) -> Bisection:
    """Two commits of one repository are searched along its history."""
    added = workspace.added(CANDIDATE, request.flavor, request)
    framework = workspace.framework_of([*ends.values(), *request.via], request.flavor, added)
    on_gpu = (request.ctx or "cpu") != "cpu"
    good, bad = pin_sides(workspace, ends, framework, request.flavor, request, on_gpu, merges=False).values()
    repository = Repository(bad.remote) if bad.remote and good.remote == bad.remote and not request.via else None
    return Bisection(good, bad, ADHOC, bad.recipe.flavor if bad.recipe else request.flavor, repository=repository)


def _is_whole_build(text: str) -> bool:
    """As opposed to a ref. A branch's name can have a slash too."""
    if "==" in text or "://" in text or arguments.is_wheel_or_commit(text) or composing.is_requirements_file(text):
        return True
    return naming.is_place(text) and arguments.path_of(text, Path.cwd()).exists()


def _branch(workspace: Workspace, name: str | None) -> Branch:
    from_source = [each for each, settings in workspace.settings.branches.items() if settings.repository]
    if not name and len(from_source) != 1:
        raise InputError(
            "Say whose commits these are, with --branch or --repository. To bisect releases, write both ends as in "
            "mxnet-mkl==1.6.0."
        )
    return Branch(workspace, name or from_source[0])


def _nightly_wheels(workspace: Workspace, plan: Bisection) -> list[Pin]:
    """The candidates that the branch had before a finding's night."""
    if not plan.finding:
        return []
    opened = plan.finding.opened
    history = History(workspace.store, plan.branch)
    nights = history.nights(opened["flavor"])
    baseline_id = history.run(opened["run"])["baseline_id"]  # as the nights of that time have it
    earlier = [run for run in nights if run["candidate_id"] and run["date"] < opened["date"]]
    # From its baseline on, which for a lost gain is one of the nights.
    start = max((at for at, run in enumerate(earlier) if run["candidate_id"] == baseline_id), default=None)
    since = [run for run in earlier if run["baseline_id"] == baseline_id] if start is None else earlier[start:]
    return [pin_of(run["candidate_pin"]) for run in since]
