"""One package that is installed on top of a build."""

from typing import Literal

from packaging.requirements import Requirement
from pydantic import BaseModel

from opwatch.builds.source.git import Remote
from opwatch.identity import short_hash


class Addition(BaseModel, frozen=True):
    kind: Literal["requirement", "wheel", "url", "commit", "folder"]
    name: str  # canonical. For sources that compute theirs, it is that of their folder
    place: str  # a requirement's versions, such as ==1.2; or a path, an address, or git+URL@COMMIT
    content: str = ""  # a hash of a wheel, or of the sources that a build depends on
    extras: tuple[str, ...] = ()
    named_by: Literal["build", "file", "flag"] = "flag"  # as the BUILD itself, in a requirements file, or with --with
    hashes: tuple[str, ...] = ()  # one of which its wheel must have, as in sha256:...
    remote: Remote | None = None
    commit: str | None = None
    subdirectory: str = ""

    @property
    def key(self) -> str:
        """Equal keys mean the same package."""
        return short_hash(self.content or [self.name, self.place], self.extras, self.hashes, length=16)

    @property
    def source(self) -> str:
        """As --with takes it."""
        if self.kind == "requirement":
            return self.name_with_extras + self.place
        return f"{self.name_with_extras} @ {self.place}" if self.extras else self.place

    @property
    def label(self) -> str:
        """Short enough for a sentence."""
        if self.kind == "requirement":
            return self.source
        return f"{self.name} {(self.commit or self.content)[:12]}"

    @property
    def name_with_extras(self) -> str:
        return f"{self.name}[{','.join(self.extras)}]" if self.extras else self.name

    @property
    def version(self) -> str | None:
        """None unless it is a requirement of exactly one version."""
        if self.kind != "requirement":
            return None
        match list(Requirement(self.source).specifier):
            case [only] if only.operator in ("==", "===") and "*" not in only.version:
                return only.version
        return None

    @property
    def needs_building(self) -> bool:
        return self.kind in ("commit", "folder")
