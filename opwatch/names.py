"""The names and values that settings, cases and commands share, as validated types."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from opwatch.credentials import is_secret_variable
from opwatch.errors import hint, match
from opwatch.frameworks.known import FRAMEWORKS

FLAVORS = tuple(flavor for each in FRAMEWORKS.values() for flavor in each.flavors)
METRICS = ("time", "memory", "output", "tail", "growth", "first_call")
COMPILER_METRICS = ("compile", "graph_breaks", "recompiles")  # a compiled case has these too
ALL_METRICS = (*METRICS, "device", *COMPILER_METRICS)
SUITES = ("quick", "full")
DTYPES = tuple(dict.fromkeys(dtype for each in FRAMEWORKS.values() for dtype in each.dtypes))


def is_float(dtype: str) -> bool:
    return "float" in dtype


def has_gradient(dtype: str) -> bool:
    return is_float(dtype) or dtype.startswith("complex")


def one_of(kind: str, known: Iterable[str]) -> AfterValidator:
    def check(word: str) -> str:
        if (name := match(word, known)) is None:
            raise ValueError(f"unknown {kind} {word!r}. {hint(word, known)}")
        return name

    return AfterValidator(check)


def _context(text: str) -> str:
    found = re.fullmatch(r"(cpu|gpu)(?:\((\d{1,3})\))?", text.strip().lower())
    if not found:
        raise ValueError(f"unknown context {text!r}. Use cpu, gpu or gpu(N).")
    return "cpu" if found[1] == "cpu" else f"gpu({int(found[2] or 0)})"


def _assignments(given: object) -> list[tuple[str, object]]:
    """From a table, or from a list of NAME=VALUE."""
    if isinstance(given, dict):
        return list(given.items())
    if not isinstance(given, list) or not all(isinstance(each, str) and "=" in each for each in given):
        raise ValueError("expected a name, an equals sign and a value. Write it as NAME=VALUE.")
    assigned: dict[str, object] = {}
    for each in given:
        name, _, value = each.partition("=")
        if assigned.setdefault(name.strip(), value) != value:
            raise ValueError(f"{name.strip()[:60]} is given two values, and only one can count. Remove one.")
    return list(assigned.items())


def _environment(given: object) -> dict[str, str]:
    variables = {}
    for name, value in _assignments(given):
        if not re.fullmatch(r"[A-Za-z_]\w{0,99}", str(name), re.ASCII):
            raise ValueError(f"{str(name)[:60]!r} is no variable's name. Write it as in OMP_NUM_THREADS=2.")
        text = str(int(value) if isinstance(value, bool) else value)
        if not isinstance(value, str | int | float) or not text.isprintable() or len(text) > 4096:
            raise ValueError(f"{name} needs a number, or up to 4,096 printable characters. Correct it.")
        if is_secret_variable(name, text):
            raise ValueError(f"{name} looks like a secret, and these variables are stored with the results. Remove it.")
        variables[name] = text
    return variables


def _shapes(given: object) -> dict[str, object]:
    if isinstance(given, list):
        given = [each if "=" in str(each) else f"data={each}" for each in given]
    shapes: dict[str, object] = {}
    for name, value in _assignments(given):
        if not re.fullmatch(r"[ (\[]*[1-9]\d{0,9}( *[,x] *[1-9]\d{0,9}){0,7}[ ,)\]]*", str(value), re.ASCII):
            raise ValueError(f"{str(value)[:60]!r} is no shape. Write it as in 8,3,224,224 or data=8,3,224,224.")
        shapes[name] = [int(size) for size in re.findall(r"\d+", str(value))]
    return shapes


Environment = Annotated[dict[str, str], BeforeValidator(_environment)]
Shapes = Annotated[dict[str, list[int]], BeforeValidator(_shapes)]
Flavor = Annotated[str, one_of("flavor", FLAVORS)]
Suite = Annotated[str, one_of("suite", SUITES)]
Dtype = Annotated[str, one_of("dtype", DTYPES)]
Context = Annotated[str, AfterValidator(_context)]
