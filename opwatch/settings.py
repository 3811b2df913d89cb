"""opwatch.toml, laid over the packaged defaults."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from croniter import croniter
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator, model_validator

from opwatch import documents, locations
from opwatch.credentials import holds_credentials
from opwatch.documents import Section
from opwatch.errors import InputError
from opwatch.frameworks import known
from opwatch.names import Context, Dtype, Environment, Flavor, Suite, one_of
from opwatch.team_rules import MAX_RULES, TeamRule

DEFAULTS = locations.BUNDLE / "opwatch.toml"


def _address(url: str) -> str:
    parts = urlsplit(url)
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
        raise ValueError("expected an address that starts with http:// or https://. Correct it.")
    if parts.username or holds_credentials(url):
        raise ValueError("an address must not hold credentials. Put them in the environment.")
    return url


def _variable(name: str) -> str:
    if name and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("expected the name of a variable, in capitals, not the secret itself. Correct it.")
    return name


def _option_value(value: object) -> object:
    """A build option as CMake takes it."""
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    if isinstance(value, str) and holds_credentials(value):
        raise ValueError("it holds a password or a token, and options are stored with the results. Remove it.")
    return str(value) if isinstance(value, int) else value


def _listed(value: object) -> object:
    """One package needs no brackets."""
    return [value] if isinstance(value, str) else value


Packages = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_listed)]
Page = Annotated[str, AfterValidator(_address)]  # as written: a folder's address needs its last slash
Server = Annotated[Page, AfterValidator(lambda url: url.rstrip("/"))]
Variable = Annotated[str, AfterValidator(_variable)]
Label = Annotated[str, Field(pattern=r"^[^,\r\n]{1,50}$")]
Login = Annotated[str, Field(pattern=r"^[\w.-]{1,40}$")]
Queue = Annotated[str, Field(pattern=r"^[\w.-]+$")]
Days = Annotated[int, Field(ge=0, le=36500)]
Options = dict[Annotated[str, Field(pattern=r"^\w+$")], Annotated[str, BeforeValidator(_option_value)]]


class VerdictSettings(Section):
    threshold: float = Field(gt=0, lt=1)
    error_rate: float = Field(gt=0, lt=0.5)
    max_inconclusive: float = Field(ge=0, le=1)


class MeasureSettings(Section):
    budget_seconds: float = Field(gt=0, le=7 * 86400)
    timeout_seconds: float = Field(gt=0, le=86400)
    memory_mb: int = Field(ge=512)
    allocator: Annotated[str, one_of("allocator", ("quiet", "system"))]
    jobs: int = Field(default=0, ge=0, le=1024)  # plans that were staged before it existed lack it


class HuntSettings(Section):
    seconds: float = Field(ge=0, le=86400)


class StoreSettings(Section):
    url: str
    endpoint: Server

    @field_validator("url")
    @classmethod
    def _folder_or_bucket(cls, url: str) -> str:
        if "://" in url and not re.fullmatch(r"s3://[\w.-]+(/.*)?", url, re.IGNORECASE):
            raise ValueError("expected a folder or s3://bucket/prefix. A server's address goes in store.endpoint.")
        return url


class Routing(Section):
    labels: list[Label] = Field(default_factory=list)
    assignees: list[Login] = Field(default_factory=list)


class TrackerSettings(Routing):
    kind: Annotated[str, one_of("tracker", ("local", "github", "gitea"))]
    repository: str
    url: Server
    token_env: Variable = Field(min_length=1)
    mute_label: Label
    max_new_issues: PositiveInt
    failed_nights: PositiveInt
    categories: dict[str, Routing] = Field(default_factory=dict)

    def routing(self, categories: Iterable[str]) -> tuple[list[str], list[str]]:
        """The labels and assignees of an issue about these categories."""
        own = {name.strip().lower(): routing for name, routing in self.categories.items()}
        routes = [self, *(own[name] for name in categories if name in own)]
        labels = dict.fromkeys(label for route in routes for label in route.labels)
        return list(labels), list(dict.fromkeys(login for route in routes for login in route.assignees))

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind != "local" and not re.fullmatch(r"\w[\w.-]*/[\w.-]*\w[\w.-]*", self.repository):
            raise ValueError(f'a {self.kind} tracker needs repository = "owner/name". Add it.')
        if self.kind == "gitea" and not self.url:
            raise ValueError("a gitea tracker needs its server's url. Add it.")
        return self


class AlertSettings(Section):
    webhook_env: Variable = Field(min_length=1)
    heartbeat_env: Variable = Field(min_length=1)


class RetentionSettings(Section):
    samples_days: Days
    staging_days: Days
    builds_days: Days
    logs_days: Days


class ClusterSettings(Section):
    build_queue: Queue
    cpu_queue: Queue
    share_builds: bool


class GpuSettings(Section):
    queue: Queue
    remote: bool


class AddedPackages(Section):
    """What --with, --base-with and --candidate-with name."""

    both_with: Packages = Field(default_factory=list, alias="with")
    base_with: Packages = Field(default_factory=list)
    candidate_with: Packages = Field(default_factory=list)


class FlavorSettings(AddedPackages):
    threads: list[PositiveInt] = Field(min_length=1)
    dtypes: list[Dtype] = Field(min_length=1)
    ctx: Context
    options: Options = Field(default_factory=dict)
    toolchain: Annotated[str, one_of("toolchain", ("pinned", "host"))] = "pinned"
    env: Environment = Field(default_factory=dict)
    base_env: Environment = Field(default_factory=dict)
    candidate_env: Environment = Field(default_factory=dict)


class WatchedFlavor(AddedPackages):
    baseline: str = ""
    candidate: str = ""
    optional: bool = False


class BranchSettings(Section):
    repository: str = ""
    ref: str = ""
    baseline: str = ""
    token_env: Variable = ""
    scheduled: bool = True
    flavors: dict[Flavor, WatchedFlavor] = Field(min_length=1)

    @model_validator(mode="after")
    def _of_one_framework(self) -> Self:
        framework, *others = dict.fromkeys(map(known.of_flavor, self.flavors))
        if others:
            raise ValueError(f"it has flavors of {framework.title} and of {others[0].title}. Give each its own branch.")
        return self

    @model_validator(mode="after")
    def _sources_or_wheels(self) -> Self:
        if self.repository and not self.baseline:
            raise ValueError("a branch with a repository needs a baseline: the tag of its last release. Add it.")
        if not self.repository and (self.ref or self.baseline or self.token_env):
            raise ValueError("ref, baseline and token_env need a repository. Add it, or give each flavor its builds.")
        for flavor, watched in self.flavors.items():
            for side, build in (("baseline", watched.baseline), ("candidate", watched.candidate)):
                if self.repository and build:
                    raise ValueError(f"flavors.{flavor}.{side}: both sides come from the repository. Remove this key.")
                if not self.repository and not build:
                    raise ValueError(f"flavors.{flavor}.{side}: this key is missing. Add it.")
        return self


class Settings(Section):
    schedule: str
    suite: Annotated[Suite | None, BeforeValidator(lambda name: None if name == "" else name)]
    categories: list[str]
    catalog: str
    dashboard_url: Page
    retries: int = Field(ge=0, le=10)
    bisect: bool
    cache_gb: float = Field(gt=0)
    gpu: GpuSettings
    cluster: ClusterSettings
    alerts: AlertSettings
    retention: RetentionSettings
    verdicts: VerdictSettings
    rules: list[TeamRule] = Field(default_factory=list, max_length=MAX_RULES)
    measure: MeasureSettings
    hunt: HuntSettings
    store: StoreSettings
    tracker: TrackerSettings
    flavors: dict[Flavor, FlavorSettings]
    branches: dict[Annotated[str, Field(min_length=1, max_length=200)], BranchSettings] = Field(min_length=1)

    @field_validator("rules", mode="before")
    @classmethod
    def _listed(cls, rules: object) -> object:
        if not isinstance(rules, list):
            raise ValueError("expected a list. Start each rule with [[rules]], in double brackets.")
        return rules

    @field_validator("schedule")
    @classmethod
    def _cron(cls, schedule: str) -> str:
        if not croniter.is_valid(schedule):
            raise ValueError(f'{schedule!r} is not a cron expression. Write one such as "0 2 * * *".')
        return schedule

    def for_branches(self) -> Self:
        """The settings by which a night, a backfill and the gate select their cases."""
        return self.model_copy(update={"suite": self.suite or "full"})

    def scheduled_branches(self) -> dict[str, BranchSettings]:
        """Those that a night measures without being asked to."""
        return {name: branch for name, branch in self.branches.items() if branch.scheduled}

    def secret_variables(self) -> set[str]:
        """The names of the environment variables that hold opwatch's own secrets."""
        named = {self.tracker.token_env, self.alerts.webhook_env, self.alerts.heartbeat_env}
        named |= {branch.token_env for branch in self.branches.values() if branch.token_env}
        if self.store.url.lower().startswith("s3://"):
            named |= {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
            named |= {"AWS_CONTAINER_AUTHORIZATION_TOKEN"}
        return named


def find(config: Path | None = None) -> Path:
    """The settings file in force: the one given, else $OPWATCH_CONFIG, else ./opwatch.toml, else the defaults."""
    if named := config or os.environ.get(locations.CONFIG_VARIABLE):
        return Path(named).expanduser().absolute()
    return Path("opwatch.toml").absolute() if Path("opwatch.toml").exists() else DEFAULTS


def own_file(config: Path) -> str:
    """Where a user should change a setting, which is never among the installed files."""
    return (
        "an opwatch.toml of your own in this folder (docs/settings.md has an example)"
        if config == DEFAULTS
        else str(config)
    )


def load(path: Path) -> Settings:
    try:
        merged = _overlay(_defaults(), documents.read(path, "TOML"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    settings = documents.validate(Settings, merged, str(path))
    folder = settings.catalog and str(path.absolute().parent / Path(settings.catalog).expanduser())
    return settings.model_copy(update={"catalog": folder})


@functools.cache
def _defaults() -> dict[str, Any]:
    return dict(documents.read(DEFAULTS, "TOML"))


def _overlay(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = dict(defaults)
    for key, value in documents.folded(own).items():
        nested = key != "branches" and isinstance(value, dict) and isinstance(defaults.get(key), dict)
        merged[key] = _overlay(defaults[key], value) if nested else value
    return merged
