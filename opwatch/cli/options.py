"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from opwatch import documents
from opwatch.catalog import files, models
from opwatch.catalog.selection import Selection
from opwatch.errors import InputError
from opwatch.measure import host
from opwatch.pipeline.workspace import Workspace
from opwatch.settings import AddedPackages, Settings

_BUILD = (
    "mxnet-mkl==1.6.0, torch==2.7.0, pypi:torch==2.7.0 or the like; a wheel, git+URL@REF or checkout of a framework or "
    "of your package; a requirements file; or a Python"
)
Base = Annotated[str, Argument(help=f"The build to compare against: {_BUILD}.", show_default=False)]
Candidate = Annotated[str, Argument(help="The build under test, in the same forms.", show_default=False)]
OneBuild = Annotated[str, Argument(help=f"The build: {_BUILD}.", show_default=False)]
Budget = Annotated[
    float | None, Option(metavar="SECONDS", help="Stop measuring after this long. Default: the settings'.")
]
Jobs = Annotated[
    int | None,
    Option(metavar="N", help="Process pairs measured side by side, one a physical core. Default: by the host."),
]
Format = Annotated[Literal["table", "json", "md", "csv"], Option("--format", case_sensitive=False)]
Prose = Annotated[Literal["table", "json", "md"], Option("--format", case_sensitive=False)]
Flavor = Annotated[
    str | None, Option(metavar="NAME", help="The flavor in which to compile MXNet, or to install PyTorch.")
]
Flavors = Annotated[list[str] | None, Option(metavar="NAME", help="Repeatable. Default: all in the settings.")]
Keep = Annotated[bool, Option("--store/--no-store", help="Keep the results in the store, under the branch adhoc.")]


def _selecting(*flags: str, **details: Any) -> Any:
    return Option(*flags, rich_help_panel="Selection", show_default=False, **details)


_SELECTION: dict[str, Any] = {
    "ops": Annotated[list[str] | None, _selecting("--op", metavar="NAME", help="An operator's cases. Repeatable.")],
    "categories": Annotated[list[str] | None, _selecting("--category", metavar="NAME", help="A category. Repeatable.")],
    "suite": Annotated[str | None, _selecting(metavar="quick|full", help="Default: the settings'; full with --op.")],
    "cases": Annotated[
        str | None, _selecting(metavar="FILE", help="Your own cases, in JSON or YAML; or the JSON itself.")
    ],
    "findings": Annotated[list[str] | None, _selecting("--finding", metavar="ID", help="A stored finding's case.")],
    "workloads": Annotated[
        list[str] | None,
        _selecting("--workload", metavar="FILE.py[:NAME]", help="Its bench_ functions, or that one. Repeatable."),
    ],
    "models": Annotated[
        list[str] | None,
        _selecting("--model", metavar="NAME|FILE", help="A model of the zoo, or NAME-symbol.json. Repeatable."),
    ],
    "shapes": Annotated[
        list[str] | None, _selecting("--shape", metavar="[NAME=]N,N", help="A model's input. Repeatable.")
    ],
    "forward_only": Annotated[bool | None, _selecting("--forward-only", help="Leave out the backward passes.")],
    "compile": Annotated[bool | None, _selecting("--compile", help="Run the cases under torch.compile.")],
    "threads": Annotated[int | None, _selecting(metavar="N", help="Default: the flavor's, which start with 1.")],
    "dtype": Annotated[str | None, _selecting(metavar="TYPE", help="Default: the flavor's, float32.")],
    "ctx": Annotated[str | None, _selecting(metavar="cpu|gpu(N)", help="Default: the flavor's.")],
    "env": Annotated[list[str] | None, _selecting(metavar="K=V", help="A variable for both builds. Repeatable.")],
    "base_env": Annotated[list[str] | None, _selecting(metavar="K=V", help="The same, for the baseline only.")],
    "candidate_env": Annotated[list[str] | None, _selecting(metavar="K=V", help="The same, for the candidate only.")],
}


def with_selection(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the selection's flags in place of its `selection` parameter."""

    @functools.wraps(command)
    def parse(**arguments: Any) -> None:
        given = {name: value for name in _SELECTION if (value := arguments.pop(name)) is not None}
        if "cases" in given and not files.is_inline(given["cases"]):
            given["cases"] = str(Path(given["cases"]).absolute())
        # Airflow's tasks run in another folder.
        given["workloads"] = [str(Path(each).expanduser().absolute()) for each in given.get("workloads", ())]
        given["models"] = [
            str(Path(each).expanduser().absolute()) if models.is_exported(each) else each
            for each in given.get("models", ())
        ]
        command(selection=documents.validate(Selection, given, "The options"), **arguments)

    return _with_flags(command, parse, "selection", _SELECTION)


def _adding(flag: str, help: str) -> Any:
    return Annotated[list[str] | None, Option(flag, metavar="REQ", help=help, rich_help_panel="Packages")]


_PACKAGES: dict[str, Any] = {
    "both_with": _adding(
        "--with", "A requirement, wheel, folder or git+URL@REF to install in both builds. Repeatable."
    ),
    "base_with": _adding("--base-with", "The same, for the baseline only."),
    "candidate_with": _adding("--candidate-with", "The same, for the candidate only."),
}


def with_packages(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --with and its two one-sided forms in place of its `added` parameter."""

    @functools.wraps(command)
    def parse(**arguments: Any) -> None:
        given = {name.removeprefix("both_"): arguments.pop(name) or [] for name in _PACKAGES}
        command(added=documents.validate(AddedPackages, given, "The options"), **arguments)

    return _with_flags(command, parse, "added", _PACKAGES)


def _with_flags(
    command: Callable[..., None], parse: Callable[..., None], replaced: str, kinds: dict[str, Any]
) -> Callable[..., None]:
    """Returns `parse`, with the command's parameters, but with flags of these kinds for the one that is `replaced`."""
    signature = inspect.signature(command)
    own = [parameter for name, parameter in signature.parameters.items() if name != replaced]
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in kinds.items()
    ]
    parse.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
    parse.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return parse


def workspace_with(
    config: Path | None, threshold: float | None = None, budget: float | None = None, jobs: int | None = None
) -> Workspace:
    workspace = Workspace(config)
    settings = workspace.settings.model_dump()
    if threshold is not None:
        settings["verdicts"]["threshold"] = threshold
        others = (rule for rule in settings["rules"] if rule["mute"] or rule["min_difference_us"])
        settings["rules"] = [{**rule, "threshold": None} for rule in others]
    if budget is not None:
        settings["measure"]["budget_seconds"] = budget
    if jobs is not None:
        settings["measure"]["jobs"] = host.require_jobs(jobs)
    workspace.settings = documents.validate(Settings, settings, "The options")
    return workspace


def require_one_side(selection: Selection, command: str, added: AddedPackages | None = None) -> None:
    """For the commands that run one build, as the candidate."""
    if added and added.base_with:
        raise InputError(f"`{command}` runs one build, so there is no baseline for --base-with. Use --with.")
    if selection.base_env:
        raise InputError(f"`{command}` runs one build, so there is no baseline for --base-env. Use --env.")


def require_mxnet(workspace: Workspace, build: str, flavor: str | None, command: str, instead: str) -> None:
    """For the commands that are about MXNet's own workings."""
    if (framework := workspace.framework_of([build], flavor)).name != "mxnet":
        raise InputError(f"`{command}` is for MXNet, and this is a build of {framework.title}. {instead}.")
