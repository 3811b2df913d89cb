"""pip's requirements files. They are read here, since an installer would run the code of the folders they name."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet

from opwatch import documents
from opwatch.builds import arguments
from opwatch.builds.additions import naming
from opwatch.builds.additions.addition import Addition
from opwatch.credentials import holds_credentials
from opwatch.errors import InputError

_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[\s=]*(.*)")
_LONG_NAMES = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
}
_ABOUT_INDEXES = ("--index-url", "--extra-index-url", "--find-links", "--trusted-host", "--no-index", "--pre")
_ALREADY_SO = ("--only-binary", "--prefer-binary", "--require-hashes")
_HASH = re.compile(r"\s+--hash[\s=]+(\w+:[\da-fA-F]+)")
_VARIABLE = re.compile(r"\$\{[A-Z\d_]+\}")


@dataclass
class Listed:
    """What a file and those that it includes ask for."""

    packages: dict[str, Addition] = field(default_factory=dict)
    constraints: list[str] = field(default_factory=list)
    indexes: list[tuple[str, str]] = field(default_factory=list)  # as pip's settings, with ${NAME} left as it is


def read(path: Path, tokens: Mapping[str, str]) -> Listed:
    listed = Listed()
    _read(path, listed, tokens, only_constrains=False, within=())
    if not listed.packages:
        raise InputError(f"{path} names no package. Write one requirement a line, such as torch==2.7.0.")
    return listed


def _read(path: Path, into: Listed, tokens: Mapping[str, str], only_constrains: bool, within: tuple[Path, ...]) -> None:
    if path in within:
        raise InputError(f"{path} includes itself. Remove that line.")
    for number, line in _lines(path):
        try:
            option = _OPTION.fullmatch(line)
            name, value = (_LONG_NAMES.get(option[1], option[1]), option[2].strip("\"'")) if option else ("", line)
            if name in ("--requirement", "--constraint"):
                included = _included(value, path.parent)
                _read(included, into, tokens, only_constrains or name == "--constraint", (*within, path))
            elif name in _ABOUT_INDEXES:
                into.indexes.append((name.removeprefix("--"), _index(name, value, path.parent)))
            elif name == "--editable":  # it takes no requirement, so a bare name is a folder's
                place = value if naming.is_place(value.partition(";")[0]) else f"./{value}"
                _add(place, path.parent, into, tokens, only_constrains)
            elif not name:
                _add(value, path.parent, into, tokens, only_constrains)
            elif name not in _ALREADY_SO:
                raise InputError(f"opwatch does not take the option {name}. Remove it.")
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None


def _included(value: str, folder: Path) -> Path:
    if "://" in value.removeprefix("file:///"):
        raise InputError("-r and -c take a file on this host, and not an address. Download it, and give its path.")
    return arguments.path_of(value, folder)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each with the number at which it starts, joined to its continuations, and without comments."""
    try:
        with path.open("rb") as file:
            data = file.read(documents.MAX_BYTES + 1)
        text = documents.decode(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from error
    if len(data) > documents.MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {documents.MAX_BYTES >> 20} MiB. Shorten it.")
    start, pieces = 1, []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := " ".join(" ".join(pieces).split()):
                yield start, whole
            start, pieces = number + 1, []


def _index(option: str, value: str, folder: Path) -> str:
    if option in ("--no-index", "--pre"):
        return "true"
    if not value:
        raise InputError(f"{option} needs an address. Add it.")
    without_variables = re.sub(rf"(?<=://)([^/@:]*:)?{_VARIABLE.pattern}(:{_VARIABLE.pattern})?@", "", value)
    if holds_credentials(without_variables):
        raise InputError(
            "its address holds a password or a token, and would be stored with the results. Put the login in "
            "~/.netrc, or in a variable, as in https://me:${TOKEN}@host/simple."
        )
    if option == "--trusted-host" or "://" in value or value.startswith("$"):
        return value
    return str(arguments.path_of(value, folder))


def _add(line: str, folder: Path, into: Listed, tokens: Mapping[str, str], only_constrains: bool) -> None:
    if not (found := naming.named(_HASH.sub("", line), folder, tokens)):
        return
    addition = found.addition.model_copy(update={"named_by": "file", "hashes": tuple(_HASH.findall(line))})
    if only_constrains:
        if addition.kind != "requirement":
            raise InputError("a constraint can only limit versions. Move that package to the requirements.")
        into.constraints.append(addition.name + addition.place)
        return
    earlier = into.packages.get(addition.name)
    if earlier and {earlier.kind, addition.kind} == {"requirement"}:
        both = SpecifierSet(earlier.place) & addition.place
        extras = tuple(sorted({*earlier.extras, *addition.extras}))
        addition = addition.model_copy(update={"place": str(both), "extras": extras})
    elif earlier and earlier.key != addition.key:
        raise InputError(f"{addition.name} comes twice, and only one can be installed. Remove one.")
    into.packages[addition.name] = addition
