"""The closed sets of names that settings, cases and commands share, as validated types."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from opwatch.errors import hint, match

FLAVORS = ("mkl", "native", "cu101", "cu101mkl", "cu92", "cu90")
SUITES = ("quick", "full")
DTYPES = ("float16", "float32", "float64", "int8", "uint8", "int32", "int64")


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


Flavor = Annotated[str, one_of("flavor", FLAVORS)]
Suite = Annotated[str, one_of("suite", SUITES)]
Dtype = Annotated[str, one_of("dtype", DTYPES)]
Context = Annotated[str, AfterValidator(_context)]
