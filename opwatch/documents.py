"""Reading the TOML, JSON and YAML that users write, within limits and with errors that name the place."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from opwatch.errors import InputError, hint

MAX_BYTES = 1 << 20
MAX_DEPTH = 12
MAX_ENTRIES = 10_000
MAX_VALUES = 500_000  # with YAML aliases expanded


class _YamlLoader(yaml.SafeLoader):
    """Reads 1e-5 as a number, as JSON does, so that a case has one id in both formats."""


_YamlLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)

# Lines of text above a JSON list. They are blanked, not cut, so that errors keep their line numbers.
_TITLE = re.compile(rb"\A[^\[{\0]*\n(?=[ \t]*\[)")
_PARSERS: dict[str, Callable[[bytes], Any]] = {
    "TOML": lambda data: tomllib.loads(data.decode("utf-8-sig")),
    "JSON": lambda data: json.loads(_TITLE.sub(lambda title: b"\n" * title[0].count(b"\n"), data)),
    "YAML": lambda data: yaml.load(data, _YamlLoader),
}


class Section(pydantic.BaseModel):
    """A part of a user's document: keys in any letter case, and no unknown ones."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        folded = {str(key).strip().lower(): value for key, value in data.items()}
        for key in folded:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {hint(key, cls.model_fields)}")
        return folded


def read(path: Path, language: str) -> Any:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_BYTES + 1), language, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def parse(data: bytes, language: str, name: str) -> Any:
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES >> 20} MiB. Split or shorten it.")
    try:
        document = _PARSERS[language](data)
        _check_size(document, name)
    except RecursionError:
        raise InputError(f"{name} nests deeper than the limit of {MAX_DEPTH} levels. Flatten it.") from None
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text ({error}). Save it as UTF-8.") from error
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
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
        if isinstance(value, dict | list):
            pending.extend((child, depth + 1) for child in (value.values() if isinstance(value, dict) else value))


Model = TypeVar("Model", bound=pydantic.BaseModel)


def validate(model: type[Model], data: Any, name: str) -> Model:
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"] if part != "[key]")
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
