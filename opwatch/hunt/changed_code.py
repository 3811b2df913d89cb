"""Which operators have functions that differ between two builds, by the names and sizes in their libraries."""

import re
from collections.abc import Collection

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_SYMBOL = np.dtype([("name", "<u4"), ("kind", "u1"), ("other", "V3"), ("address", "<u8"), ("size", "<u8")])
_FUNCTION = 2  # in the lower half of a symbol's kind
_IDENTIFIER = re.compile(rb"\d([A-Za-z_]{2,}(?:\d[dDp][a-z_]*)?)")  # it follows its length
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NAMESPACE = re.compile(r"^(_?(npx?|npi|contrib|image|linalg|special|fft|gluon_[a-z]+)_)+")
_LONGEST_NAME = 5  # words


def changed_families(before: str, after: str, families: Collection[str]) -> set[str]:
    """Those families of operators that have their name in a function which is new or has another size.

    `before` and `after` are the two libraries. It is empty if they say nothing: if either has been stripped of its
    names, or if most families differ, as between releases.
    """
    if before == after:
        return set()
    old, new = _functions(before), _functions(after)
    if not (old and new):
        return set()
    identifiers: set[bytes] = set()
    for name, _ in new - old:
        identifiers.update(_IDENTIFIER.findall(name))
    phrases = set()
    for words in (_words(identifier.decode()) for identifier in identifiers):
        for start in range(len(words)):
            for end in range(start + 1, min(start + _LONGEST_NAME, len(words)) + 1):
                phrases.add("".join(words[start:end]))
    changed = {family for family in families if "".join(_words(_NAMESPACE.sub("", family))) in phrases}
    return changed if len(changed) <= len(families) / 2 else set()


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _functions(library: str) -> set[tuple[bytes, int]]:
    """Each one's name and size."""
    try:
        with open(library, "rb") as file:
            elf = ELFFile(file)
            table = elf.get_section_by_name(".symtab")
            if table is None or elf.elfclass != 64 or not elf.little_endian:
                return set()
            symbols, names = np.frombuffer(table.data(), _SYMBOL), elf.get_section(table["sh_link"]).data()
    except (OSError, ELFError):
        return set()
    functions = symbols[(symbols["kind"] & 15 == _FUNCTION) & (symbols["size"] > 0)]
    starts, sizes = functions["name"].tolist(), functions["size"].tolist()
    found = ((names[start : names.index(0, start)], size) for start, size in zip(starts, sizes, strict=True))
    return {(name, size) for name, size in found if not name.endswith(b".cold")}  # which holds only a failure's path
