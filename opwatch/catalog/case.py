"""A case: one operator with one set of inputs."""

import json
import math
import re
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, PositiveInt

from opwatch.errors import hint
from opwatch.identity import short_hash
from opwatch.names import Context, Dtype, one_of
from opwatch.verdicts.samples import BACKWARD, FORWARD

CUSTOM = "custom"  # the category of operators that the catalog doesn't know
_ELEMENT_RULES = ("positive", "signed", "weights", "above_one", "near_one", "distinct", "binary")
PLAIN_RULES = (*_ELEMENT_RULES, "definite", "triangular", "spectrum")


def _operator(name: str) -> str:
    name = re.sub(r"^(mx\.|mxnet\.)?(nd|ndarray)\.", "", name.strip())
    if not re.fullmatch(r"(?!__)\w{1,100}(\.(?!__)\w{1,100})?", name, re.ASCII):
        raise ValueError(f"{name!r} is not an operator's name. Write it as it follows `mx.nd.`.")
    return name


def _argument(name: str) -> str:
    # MXNet's arguments are in lower case, but for single letters such as linalg's A and B.
    return name.strip().lower() if len(name.strip()) > 1 else name.strip()


def _value(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\s*[(\[]\s*(-?\d+\s*,\s*)*(-?\d+\s*)?[)\]]\s*", value):
        return [int(size) for size in re.findall(r"-?\d+", value)]  # a tuple pasted from an opperf script
    # MXNet takes every argument as text, so 512, 512.0 and "512" are one case.
    if isinstance(value, str) and re.fullmatch(
        r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?(e[-+]?\d+)?", value.strip().lower(), re.ASCII
    ):
        value = json.loads(value.strip().lower())
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, list | tuple):
        return [_value(element) for element in value]
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(f"{value!r} cannot be an argument. Give a shape, a finite number, a word, true or false.")


def _rule(rule: str) -> str:
    rule = rule.strip().lower()
    if rule not in PLAIN_RULES and not re.fullmatch(r"(below|lengths):\w+(\[(\w+=)?-?\d+\])?", rule):
        raise ValueError(f"unknown values rule {rule!r}. {hint(rule, [*PLAIN_RULES, 'below:N', 'lengths:N'])}")
    return rule


Operator = Annotated[str, AfterValidator(_operator)]
Inputs = dict[Annotated[str, AfterValidator(_argument)], Annotated[Any, AfterValidator(_value)]]
ValueRules = dict[Annotated[str, AfterValidator(_argument)], Annotated[str, AfterValidator(_rule)]]
Check = Annotated[str, one_of("check", ("values", "magnitudes", "shape"))]


class Case(BaseModel, frozen=True):
    op: Operator
    inputs: Inputs
    values: ValueRules = Field(default_factory=dict)
    training: bool = False
    dtype: Dtype = "float32"
    ctx: Context = "cpu"
    threads: PositiveInt = 1
    # The rest says how a case is treated, not what it runs, so it is no part of the id.
    category: str = CUSTOM
    backward: bool = True
    check: Check = "values"
    updates_inputs: bool = False

    @cached_property
    def id(self) -> str:
        return short_hash(self.op, self.inputs, self.values, self.training, self.dtype, self.ctx, self.threads)

    @property
    def phases(self) -> tuple[str, ...]:
        return (FORWARD, BACKWARD) if self.backward else (FORWARD,)

    @cached_property
    def inputs_json(self) -> str:
        return json.dumps(self.inputs)

    @cached_property
    def elements(self) -> int:
        """In the largest shape among the inputs."""
        return min(_elements(list(self.inputs.values())), 2**63 - 1)

    def check_for(self, phase: str) -> str:
        # A gradient follows the arbitrary signs of its outputs, in more than its own signs.
        return "shape" if phase == BACKWARD and self.check == "magnitudes" else self.check

    def but(self, **changes: Any) -> "Case":
        return Case.model_validate({**self.model_dump(), **changes})


def _elements(value: Any) -> int:
    if not isinstance(value, list):
        return 0
    return max((_product(element) or _elements(element) for element in value), default=0)


def _product(value: Any) -> int:
    is_shape = isinstance(value, list) and value and all(isinstance(size, int) and size > 0 for size in value)
    return math.prod(value) if is_shape else 0
