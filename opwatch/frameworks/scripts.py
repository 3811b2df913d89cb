"""The parts of a stand-alone script that are the same for every framework: its values, and what it prints.

A script shows one operator's case without opwatch. Its values follow the case's rules, but are not the probe's own.
"""

import keyword
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

STORAGES = ("csr", "row_sparse")
_DISCRETE_RULES = ("binary", "below", "lengths", "counting", "cycle")
_WITH_IMAGINARY_PART = ("positive", "signed", "weights", "above_one", "distinct")
_SMALLEST_NORMAL = {"float16": "6.1e-5", "float64": "2.2e-308", "complex128": "2.2e-308"}  # or else float32's
_OWN_NAMES = ("np", "mx", "torch", "rng", "call", "layer", "outputs", "heads", "sources", "values", "timeit", "os")
_TIME = """\
call()
enough, _ = timeit.Timer(call).autorange()
calls = max(1, enough // 10)  # of many short repeats, some escape the host's other work
seconds = min(timeit.repeat(call, number=calls, repeat=5 * enough // calls)) / calls
print({version}, f"{{seconds * 1e6:.1f}} us a call")"""
_FIRST_CALL = """\
print({version}, f"{{timeit.timeit(call, number=1) * 1e6:.1f}} us for the first call")"""
_TAIL = """\
call()
seconds = timeit.repeat(call, number=1, repeat=1000)
print({version}, f"{{np.percentile(seconds, 99) * 1e6:.1f}} us for the slowest call in a hundred")"""
_KILOBYTES = """\
def kilobytes(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field))


call()
ctypes.CDLL(None).malloc_trim(0)
"""
_MEMORY = f"""{_KILOBYTES}\
with open("/proc/self/clear_refs", "w") as control:
    control.write("5")  # resets the peak
before = kilobytes("VmRSS")
call()
print({{version}}, kilobytes("VmHWM") - before, "kB at the peak of a call")"""
_GROWTH = f"""{_KILOBYTES}\
before = kilobytes("VmRSS")
for _ in range(1000):
    call()
print({{version}}, (kilobytes("VmRSS") - before) / 1000, "kB kept by each call")"""
_OUTPUT = """\
for answer in {answers}:
    print({version}, answer.dtype, answer.shape, "mean size", np.abs(answer).mean(dtype="float64"))
    print(answer)
print("In a second call, the mean sizes are", [np.abs(answer).mean(dtype="float64") for answer in {answers}])"""
# By metric: the modules that its ending needs, and that ending.
_ENDINGS = {
    "time": (["timeit"], _TIME),
    "device": (["timeit"], _TIME),
    "first_call": (["timeit"], _FIRST_CALL),
    "tail": (["timeit"], _TAIL),
    "memory": (["ctypes"], _MEMORY),
    "growth": (["ctypes"], _GROWTH),
    "output": ([], _OUTPUT),
}


class Drawn(NamedTuple):
    """One tensor of a script."""

    array: str  # the NumPy expression of its values
    shape: tuple[int, ...]
    dtype: str
    words: list[str]  # all that follows the filling in its rule
    has_gradient: bool


class Script(ABC):
    """Collects the lines that make a case's tensors. Each framework's subclass adds its call."""

    import_line: str
    version: str  # an expression for the framework's version
    answers: str  # an expression that calls `call`, and gives a list of NumPy arrays

    def __init__(self, case: Mapping[str, Any], phase: str) -> None:
        self.case, self.is_backward = case, phase == "backward"
        self.lines: list[str] = []
        self.tensors: list[str] = []  # the variables that hold one
        self.variables: dict[str, str] = {}  # by an argument's name in lower case; of a list, the first
        self.differentiable: list[str] = []

    @staticmethod
    @abstractmethod
    def is_tensor(op: str, name: str, value: Any) -> bool:
        """Whether an argument is a tensor's shape or a list of shapes, as far as the text of a case can tell."""

    @abstractmethod
    def tensor_of(self, drawn: Drawn) -> str:
        """The expression that turns the values into the framework's tensor."""

    @abstractmethod
    def body(self) -> list[str]:
        """Adds to `lines` all that comes before the call, and returns the statements of the function `call`."""

    def environment(self) -> dict[str, str]:
        """The variables that must be set before the framework is imported."""
        return {name: value for name, value in self.case["base_env"].items() if self.is_on_both_sides(name)}

    def is_on_both_sides(self, variable: str) -> bool:
        return bool(self.case["base_env"].get(variable) == self.case["candidate_env"].get(variable))

    def ending(self, metric: str) -> tuple[list[str], str]:
        """The modules that it needs, and the lines that make the call and print that metric."""
        return _ENDINGS[metric]

    def text(self, metric: str) -> str:
        modules, ending = self.ending(metric)
        statements, variables = self.body(), self.environment()
        if variables:
            modules = [*modules, "os"]
        start = [f"import {module}" for module in sorted(modules)]
        start += [f"os.environ[{name!r}] = {value!r}" for name, value in variables.items()]
        for side, which in (("base_env", "older"), ("candidate_env", "newer")):
            own = {name: value for name, value in self.case[side].items() if not self.is_on_both_sides(name)}
            start += [f"# Run the {which} build with {name!r} set to {value!r}." for name, value in own.items()]
        start += ["import numpy as np", self.import_line]
        setting_up = self.lines
        if any("rng." in line for line in setting_up):
            setting_up = ["rng = np.random.RandomState(0)", *setting_up]
        function = ["", "def call():", *(f"    {statement}" for statement in statements), ""]
        parts = ["\n".join(lines) for lines in (start, setting_up, function) if lines]
        return "\n\n".join([*parts, ending.format(version=self.version, answers=self.answers)]) + "\n"

    def tensor(self, argument: str, shape: list[int], number: int | None = None) -> str:
        """Adds the line that makes a tensor, and returns its variable. `number` is its place in a list."""
        variable = re.sub(r"\W", "_", argument, flags=re.ASCII) + ("" if number is None else f"_{number}")
        if not variable.isidentifier() or keyword.iskeyword(variable) or variable in (*_OWN_NAMES, *self.tensors):
            variable = f"tensor_{len(self.tensors)}"
        drawn = self._draw(self.case["values"].get(argument, "positive"), tuple(shape))
        self.lines.append(f"{variable} = {self.tensor_of(drawn)}")
        self.tensors.append(variable)
        self.variables.setdefault(argument.lower(), variable)
        if drawn.has_gradient:
            self.differentiable.append(variable)
        return variable

    def tensor_or_list(self, argument: str, value: list[Any]) -> str:
        """Text and gaps can stand among the tensors of a list."""
        if not any(isinstance(each, list) for each in value):
            return self.tensor(argument, value)
        parts = []
        for number, each in enumerate(value):
            parts.append(self.tensor(argument, each, number) if isinstance(each, list) else repr(each))
        return f"[{', '.join(parts)}]"

    def _draw(self, rule: str, shape: tuple[int, ...]) -> Drawn:
        filling, *words = rule.split()
        name, _, detail = filling.partition(":")
        dtype = next((word for word in words if re.fullmatch(r"bool|[a-z]+\d+", word)), self.case["dtype"])
        if name in ("below", "lengths"):
            detail = str(_limit(detail, self.case["inputs"]))
        array = _values(name, detail, shape, dtype)
        if dtype.startswith("complex") and name in _WITH_IMAGINARY_PART:
            array = f"{array} + 1j * ({array})"
        if changes := _special_values(words, shape, dtype):
            self.lines += [f"values = {array}", *changes]
            array = "values"
        is_sparse = any(word in STORAGES for word in words)
        if is_sparse:
            kept = shape if "csr" in words else (shape[0], *[1] * (len(shape) - 1))
            array = f"({array}) * (rng.uniform(size={kept}) < 0.1)"
        is_smooth = dtype.startswith(("float", "bfloat", "complex")) and name not in _DISCRETE_RULES
        return Drawn(array, shape, dtype, words, is_smooth and not is_sparse)


def literal(value: Any) -> str:
    """An argument that is no tensor, with tuples for lists."""
    if not isinstance(value, list):
        return repr(value)
    return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"


def arguments(positional: list[str], named: Mapping[str, str]) -> str:
    """What stands between a call's brackets."""
    parts = list(positional)
    for name, value in named.items():
        is_word = name.isidentifier() and not keyword.iskeyword(name)
        parts.append(f"{name}={value}" if is_word else f"**{{{name!r}: {value}}}")
    return ", ".join(parts)


def _limit(reference: str, inputs: Mapping[str, Any]) -> int:
    """Reads `10`, `depth`, `weight[0]` or `data[axis=-1]`."""
    found = re.fullmatch(r"(\w+)(?:\[(?:(\w+)=)?(-?\d+)\])?", reference)
    if not found or reference.isdigit():
        return int(reference)
    if found[3] is None:
        return int(inputs[found[1]])
    axis = inputs.get(found[2])
    return int(inputs[found[1]][int(found[3] if axis is None else axis)])


def _values(name: str, detail: str, shape: tuple[int, ...], dtype: str) -> str:
    """The NumPy expression for a rule of docs/cases.md."""
    count, is_whole = f"np.prod({shape})", "int" in dtype
    if name == "file":
        return f"np.load({unquote(detail)!r})"
    if name == "cycle":
        return f"np.resize({[float(number) for number in detail.split(',')]}, {shape})"
    if name == "binary" or dtype == "bool":
        return f"(rng.permutation({count}).reshape({shape}) + 1) % 2"
    if name in ("below", "lengths"):
        return f"rng.randint(0, {detail}, {shape})" + (" + 1" if name == "lengths" else "")
    if name == "counting":
        return f"np.arange({count}).reshape({shape})"
    if name == "distinct":
        ranks = f"rng.permutation({count}).reshape({shape})"
        return ranks if is_whole else f"({ranks} + 1) / {count}"
    if name in ("definite", "triangular", "spectrum"):
        return _matrix(name, shape)
    sizes = f"rng.randint(1, 10, {shape})" if is_whole else f"rng.uniform(0.05, 0.95, {shape})"
    if is_whole and name in ("weights", "near_one"):
        return sizes if name == "weights" else f"np.ones({shape})"
    return {
        "positive": sizes,
        "signed": sizes if dtype.startswith("u") else f"{sizes} * rng.choice([-1, 1], {shape})",
        "weights": f"rng.uniform(-0.056, 0.056, {shape})",
        "above_one": f"{sizes} + 1",
        "near_one": f"rng.uniform(0.998, 1.002, {shape})",
        "rising": f"np.sort({sizes})",
        "shares": f"rng.dirichlet(np.ones({shape[-1]}), {shape[:-1]})",
    }[name]


def _special_values(words: list[str], shape: tuple[int, ...], dtype: str) -> list[str]:
    """The statements that give the array `values` what these words of a rule ask for."""
    size, statements = math.prod(shape), []
    tiny = f"{_SMALLEST_NORMAL.get(dtype, '1.1e-38')} / 2"
    specials = {"zeros": "0", "denormal": f"[{tiny}, -{tiny}]", "inf": "[np.inf, -np.inf]", "nan": "np.nan"}
    for word in words:
        name, _, number = word.partition(":")
        if name == "ties":
            statements.append(f"values = rng.choice(values.ravel()[:{number or 4}], {shape})")
        elif name in ("sorted", "descending") and shape:
            statements.append("values = np.sort(values)" + ("[..., ::-1].copy()" if name == "descending" else ""))
        elif name in specials and (name == "zeros" or "float" in dtype or "complex" in dtype):
            is_rare = name in ("nan", "inf") and not number
            count = math.ceil(math.sqrt(size) / 4 if is_rare else size / int(number or 4))
            statements.append(f"values.flat[rng.permutation({size})[:{count}]] = {specials[name]}")
    return statements


def _matrix(name: str, shape: tuple[int, ...]) -> str:
    rows, columns = shape[-2:]
    noise = f"rng.uniform(-0.25, 0.25, {shape}) / {columns} ** 0.5"
    if name == "triangular":
        return f"np.eye({rows}, {columns}) + np.tril({noise})"
    diagonal = f"np.diag(np.arange(1, {rows + 1}))" if name == "spectrum" else f"np.eye({rows})"
    return f"{diagonal} + ((noise := {noise}) + noise.swapaxes(-1, -2)) / 2"
