"""Reading the TOML, JSON and YAML that users write, within limits and with errors that name the place."""

import io
import json
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from opwatch.errors import InputError, hint

MAX_BYTES = 1 << 20
MAX_DEPTH = 12
MAX_ENTRIES = 10_000
MAX_VALUES = 500_000  # with YAML aliases expanded


_TUPLE = re.compile(r"\([-\d\s,]*\)")
# tomllib's time and memory grow with the square of a key's parts, so a long key is refused before it is parsed.
_LONG_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")
# Lines of text above a JSON list. They are blanked, not cut, so that errors keep their line numbers.
_TITLE = re.compile(r"\A[^\[{\0]*\n(?=[ \t]*\[)")


class _RepeatedKeyError(Exception):
    """Both parsers would keep the last value of such a key, and drop the others without a word."""


def decode(data: bytes) -> str:
    """The text of a user's file: UTF-8, or what its byte-order mark says."""
    return data.decode(json.detect_encoding(data))


class _YamlLoader(yaml.SafeLoader):
    """Reads 1e-5 as a number, as JSON does, so that a case has one id in both formats. It refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if (position := _first_repeat([key.value for key in keys])) is not None:
            key = keys[position]
            raise _RepeatedKeyError(f"line {key.start_mark.line + 1}: the key {key.value[:60]!r} comes twice")
        return super().construct_mapping(node, deep)

    def scan_plain(self) -> Any:
        """Between braces, YAML would split a shape such as (1024, 1024) at its comma."""
        if self.peek() != "(" or not (shape := _TUPLE.match(self.prefix(200))) or not self.flow_level:
            return super().scan_plain()
        start = self.get_mark()
        self.forward(shape.end())
        return yaml.ScalarToken(shape[0], True, start, self.get_mark())


class _PackagedLoader(yaml.CSafeLoader):
    """Ten times as fast, and without the care that a user's file needs."""


for _loader in (_YamlLoader, _PackagedLoader):
    _loader.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
    )


def _first_repeat(keys: list[str]) -> int | None:
    """The position of the first key that an earlier one spells too, in any letter case."""
    seen = set()
    for position, key in enumerate(keys):
        name = key.strip().lower() if len(key.strip()) > 1 else key  # linalg has the arguments A and B
        if name in seen:
            return position
        seen.add(name)
    return None


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if (position := _first_repeat(keys)) is not None:
        # json tells no line numbers, so the entry is named by how it starts.
        start = json.dumps(dict(pairs[:1]))[:60].removesuffix("}")
        raise _RepeatedKeyError(f"in the entry that starts {start}: the key {keys[position][:60]!r} comes twice")
    return dict(pairs)


def _toml(text: str) -> Any:
    if _LONG_DOTTED_KEY.search(text):
        raise RecursionError
    return tomllib.loads(text)


def _json(text: str) -> Any:
    untitled = _TITLE.sub(lambda title: "\n" * title[0].count("\n"), text)
    return json.loads(untitled, object_pairs_hook=_json_object)


def _yaml(text: str) -> Any:
    # From a stream, its errors give the place but do not quote the line, which may hold a secret.
    return yaml.load(io.StringIO(text), _YamlLoader)


_PARSERS = {"TOML": _toml, "JSON": _json, "YAML": _yaml}


def folded(table: dict[Any, Any]) -> dict[str, Any]:
    """With its keys in lower case."""
    result = {}
    for written, value in table.items():
        if (key := str(written).strip().lower()) in result:
            raise ValueError(f"the key {key[:60]!r} comes twice, in different letter cases. Remove one.")
        result[key] = value
    return result


class Section(pydantic.BaseModel):
    """A part of a user's document: keys in any letter case, and no unknown ones."""

    model_config = pydantic.ConfigDict(
        frozen=True, allow_inf_nan=False, str_strip_whitespace=True, serialize_by_alias=True
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in (data := folded(data)):
            if key not in keys:
                raise ValueError(f"unknown key {key[:60]!r}. {hint(key, keys)}")
        return data


def read(path: Path, language: str) -> Any:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_BYTES + 1), language, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_packaged(path: Path) -> Any:
    """One of opwatch's own YAML files, which most commands have to read."""
    return yaml.load(path.read_bytes(), _PackagedLoader)


def parse(data: bytes, language: str, name: str) -> Any:
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES >> 20} MiB. Split or shorten it.")
    try:
        text = decode(data).replace("\N{NO-BREAK SPACE}", " ")  # as in an example that was copied from a web page
        document = _PARSERS[language](text)
        _check_size(document, name)
    except RecursionError:
        raise InputError(f"{name} nests deeper than the limit of {MAX_DEPTH} levels. Flatten it.") from None
    except _RepeatedKeyError as error:
        raise InputError(f"{name}, {error}. Remove one, or start a new entry; in YAML, that takes a dash.") from None
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text ({error}). Save it as UTF-8.") from error
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).replace('in "<file>",', "at").split())
        raise InputError(
            f"{name} is not valid {language}: {cause}. Fix that place; the file may be cut off."
        ) from error
    return document


def _check_size(document: Any, name: str) -> None:
    pending, seen = [(document, 1)], 0
    while pending:
        value, depth = pending.pop()
        seen += 1
        if depth > MAX_DEPTH:
            raise RecursionError
        if seen > MAX_VALUES:
            raise InputError(f"{name} holds more than the limit of {MAX_VALUES:,} values. Split or shorten it.")
        if isinstance(value, str):
            value.encode()  # an escape such as \ud800 parses, and is no text
        elif isinstance(value, dict | list):
            pending.extend((child, depth + 1) for child in (value.values() if isinstance(value, dict) else value))
            "".join(key for key in value if isinstance(key, str)).encode()


Model = TypeVar("Model", bound=pydantic.BaseModel)


def validate(model: type[Model], data: Any, name: str) -> Model:
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part)[:60] for part in first["loc"] if part != "[key]")
        if first["type"] == "value_error":
            problem = first["msg"].removeprefix("Value error, ")
        elif first["type"] == "missing":
            problem = "this key is missing. Add it."
        elif first["type"] == "model_type":
            problem = "expected keys with values here. Correct it."
        else:
            problem = f"{first['msg']}. Correct it."
        raise InputError(f"{name}{', at ' + place if place else ''}: {problem}") from None


def listed(model: type[Model], document: Any, name: str, noun: str, example: str) -> list[Model]:
    if not isinstance(document, list) or not document:
        raise InputError(f"{name} holds no list of {noun}s. Write one such as {example}.")
    if len(document) > MAX_ENTRIES:
        raise InputError(f"{name} holds more than the limit of {MAX_ENTRIES:,} {noun}s. Split it.")
    return [validate(model, entry, f"{name}, {noun} {number}") for number, entry in enumerate(document, 1)]
