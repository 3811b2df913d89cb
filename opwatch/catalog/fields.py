"""The fields of a case as users write them: checked, and brought to the one spelling that goes into an id."""

import json
import math
import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from opwatch.errors import hint
from opwatch.frameworks import known
from opwatch.names import DTYPES, one_of
from opwatch.probe.values import LAYOUTS, SPECIALS, STORAGES
from opwatch.probe.workloads import MAX_TOLERANCE

DEFAULT_RULE = "positive"
_ELEMENT_RULES = (DEFAULT_RULE, "signed", "weights", "above_one", "near_one", "distinct", "binary", "counting")
PLAIN_RULES = (*_ELEMENT_RULES, "rising", "shares", "definite", "triangular", "spectrum")
_NUMBER = r"-?\d+(\.\d+)?(e[-+]?\d{1,3})?"
_RULE_WITH_DETAIL = rf"(below|lengths):\w+(\[(\w+=)?-?\d+\])?|cycle:{_NUMBER}(,{_NUMBER})*|file:\S+"
TENSOR_KINDS = (*DTYPES, *STORAGES)
_WORD_WITH_NUMBER = r"(ties|zeros|denormal|inf|nan):[1-9]\d{0,8}|sliced:[1-9]\d?|expanded:(0|-?[1-9])"


def _operator(name: str) -> str:
    name = known.of_operator(name.strip()).operator(name.strip()) or ""
    word = r"(?!__)\w{1,100}"
    if not re.fullmatch(rf"{word}(\.{word}){{0,3}}(\+{word}){{0,15}}", name, re.ASCII):
        raise ValueError(f"{name!r} is not an operator's name. Write it as in relu, gluon.nn.Dense or torch.add.")
    return name


def _argument(name: str) -> str:
    # Arguments are in lower case, but for single letters such as linalg's A and B.
    return name.strip().lower() if len(name.strip()) > 1 else name.strip()


def _value(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\s*[(\[]\s*(-?\d+\s*,\s*)*(-?\d+\s*)?[)\]]\s*", value):
        return [int(size) for size in re.findall(r"-?\d+", value)]  # a tuple pasted from an opperf script
    # MXNet takes every argument as text, so 512, 512.0 and "512" are one case.
    if isinstance(value, str) and re.fullmatch(
        r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?(e[-+]?\d+)?", value.strip().lower(), re.ASCII
    ):
        value = json.loads(value.strip().lower())
    if isinstance(value, str) and value.strip().lower() in LAYOUTS:  # our own words, so in any letter case
        return value.strip().lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, list | tuple):
        return [_value(element) for element in value]
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(f"{value!r} cannot be an argument. Give a shape, a finite number, a word, true or false.")


def _rule(rule: str) -> str:
    """In the one spelling that goes into an id: the filling, its type and storage, special values, and a layout."""
    rule = re.sub(r", +", ",", rule)
    if not rule.lstrip().startswith("file:"):
        rule = re.sub(r"[+,](?=[a-zA-Z])", " ", rule)  # as in `nan, inf`, or in `inf+nan` from a table of results
    filling, *words = rule.split() or [""]
    filling = filling if filling.startswith("file:") else filling.lower()
    words = [word.lower() for word in words]
    if filling.partition(":")[0] in (*SPECIALS, *LAYOUTS):
        filling, words = DEFAULT_RULE, [filling, *words]
    if filling not in PLAIN_RULES and not re.fullmatch(_RULE_WITH_DETAIL, filling, re.ASCII):
        rules = [*PLAIN_RULES, "below:N", "lengths:N", "cycle:A,B", "file:PATH", *SPECIALS, *LAYOUTS]
        raise ValueError(f"unknown values rule {filling!r}. {hint(filling, rules)}")
    kinds = [word for word in words if word in TENSOR_KINDS]
    return " ".join([filling, *kinds, *_specials_and_layout([word for word in words if word not in kinds])])


def _specials_and_layout(words: list[str]) -> list[str]:
    """Checks these words of a rule, and puts them in order."""
    order = (*SPECIALS, *LAYOUTS)
    names = [word.partition(":")[0] for word in words]
    for word, name in zip(words, names, strict=True):
        if name not in order:
            choices = hint(word, (*TENSOR_KINDS, *order))
            raise ValueError(f"unknown type, storage, special value or layout {word!r} in a values rule. {choices}")
        if word != name and not re.fullmatch(_WORD_WITH_NUMBER, word, re.ASCII):
            raise ValueError(
                f"{name} cannot take {word[len(name) :][:20]!r}. Write it as in {name}, nan:100 or sliced:3."
            )
    for rivals in (LAYOUTS, ("sorted", "descending"), *([name] for name in names)):
        given = [word for word, name in zip(words, names, strict=True) if name in rivals]
        if len(given) > 1:
            raise ValueError(f"a values rule has both {given[0]} and {given[1]}, and only one can count. Remove one.")
    return sorted(words, key=lambda word: order.index(word.partition(":")[0]))


Operator = Annotated[str, AfterValidator(_operator)]
Inputs = dict[Annotated[str, AfterValidator(_argument)], Annotated[Any, AfterValidator(_value)]]
ValueRules = dict[Annotated[str, AfterValidator(_argument)], Annotated[str, AfterValidator(_rule)]]
Check = Annotated[str, one_of("check", ("values", "magnitudes", "shape"))]
Picks = Annotated[str, one_of("kind of picks", ("values", "indices", "windows"))]
Tolerance = Annotated[float, Field(ge=0, lt=MAX_TOLERANCE)]
