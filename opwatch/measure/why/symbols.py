"""A C++ function's name, cut to what a person reads."""

import re
from collections.abc import Iterator

MAX_LENGTH = 80
_NOISE = re.compile(
    r"\(anonymous namespace\)::|\[(clone|abi:)[^\]]*\]|::operator\(\)|@.*|\.(isra|constprop|part|cold|_omp_fn)\S*"
)
_PLAIN_TYPE = re.compile(r"((un)?signed|const|void|bool|char|short|int|long|float|double|true|false|std::.*|.*\bcpu)")
# A kernel that is handed to a generic loop runs under the loop's name, with its own deep in the template arguments.
_LOOP = re.compile(r"callback_fn|invoke_parallel")
_OF_THE_LOOP = re.compile(
    r"c10|at|native|internal|templates|cpu|std|function_ref|callback_fn|TensorIterator\w*|loop_\w+|VectorizedLoop2d"
    r"|cpu_(serial_)?kernel\w*|invoke_parallel|parallel_\w+|AVX\w+|DEFAULT|_GLOBAL__N_1|CPU_CAPABILITY"
)
_CLOSING = {"<": ">", "(": ")", "{": "}"}


def short(symbol: str) -> str:
    """Its class and its name, with the first template argument that is more than a plain type."""
    name = _kernel(symbol) or _name(_NOISE.sub("", symbol), scopes=2, depth=2) or symbol
    return name if len(name) <= MAX_LENGTH else name[: MAX_LENGTH - 3] + "..."


def _kernel(symbol: str) -> str | None:
    """Such names are often too long for perf to demangle."""
    if not _LOOP.search(symbol):
        return None
    words = _mangled_words(symbol) if symbol.startswith("_Z") else re.findall(r"[A-Za-z_]\w*", _NOISE.sub("", symbol))
    return next((word for word in words if not (_OF_THE_LOOP.fullmatch(word) or _PLAIN_TYPE.fullmatch(word))), None)


def _mangled_words(symbol: str) -> Iterator[str]:
    """Each follows its length. S1_ and T0_ refer to earlier ones, and Li4E is a number."""
    at = 0
    while found := re.compile(r"[ST][0-9A-Z]*_|L[a-z]\d+E|(\d+)").search(symbol, at):
        at = found.end() + int(found[1] or 0)
        if found[1]:
            yield symbol[found.end() : at]


def _name(text: str, scopes: int, depth: int) -> str:
    words = [word for word in _split(text, " ") if word not in ("", "const", "&", "*")]
    # A return type stands before the name, and a lambda's own scope follows its function's parameters.
    path = next((word for word in words if "(" in _outside(word, "<")), words[-1] if words else "")
    parts = [part for part in _split(path, "::") if not part.startswith("{")]
    is_function = any("(" in _outside(part, "<") for part in parts)
    shown = (_part(part, depth) for part in parts[-(2 if is_function else scopes) :])
    return "::".join(filter(None, shown))


def _part(text: str, depth: int) -> str:
    name = re.split(r"[<(]", text, maxsplit=1)[0]
    listed = _split(text[len(name) + 1 :], ",") if depth and text[len(name) :].startswith("<") else ()
    arguments = (each.strip() for each in listed if re.match(r"\s*[A-Za-z_]", each))
    telling = next(
        (each for each in arguments if not _PLAIN_TYPE.fullmatch(_outside(each, "<").split()[0].strip("*&"))), ""
    )
    return f"{name}<{inner}>" if (inner := _name(telling, scopes=1, depth=depth - 1) if telling else "") else name


def _levels(text: str, brackets: str) -> Iterator[int]:
    """How deep in those brackets each character lies. A bracket lies inside itself."""
    level, closing = 0, [_CLOSING[each] for each in brackets]
    for char in text:
        level += char in brackets
        yield level
        level -= char in closing
        if level < 0:  # the end of the list that `text` began in
            return


def _outside(text: str, brackets: str) -> str:
    return "".join(char for char, level in zip(text, _levels(text, brackets), strict=False) if not level)


def _split(text: str, separator: str) -> list[str]:
    """Only outside all brackets, and only as far as the first bracket that closes without having opened."""
    levels, parts, start = list(_levels(text, "<({")), [], 0
    end = len(levels) - (bool(levels) and not levels[-1] and text[len(levels) - 1] in ">)}")
    for at in range(end):
        if at >= start and not levels[at] and text.startswith(separator, at):
            parts.append(text[start:at])
            start = at + len(separator)
    return [*parts, text[start:end]]
