"""One file of a table, whose rows become dicts only when they are asked for: a full suite has 27,000 verdicts."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc


class StoredRows:
    def __init__(self, stored: pa.Table, flavor: str) -> None:
        self._stored, self._flavor = stored, flavor

    def rows(self, columns: Sequence[str] = ()) -> list[Any]:
        """With all columns, unless some are named. The partition `flavor` is always added."""
        if not len(self._stored):
            return []
        names = list(columns or self._stored.column_names)
        values = [self._stored[name].to_pylist() for name in names]
        return [dict(zip(names, row, strict=True), flavor=self._flavor) for row in zip(*values, strict=True)]

    def where(self, **wanted: Iterable[str]) -> Self:
        """The rows that have one of the wanted values in each of those columns."""
        chosen = self._stored
        for name, values in wanted.items():
            chosen = chosen.filter(_is_in(chosen[name], values))
        return type(self)(chosen, self._flavor)

    def where_any(self, **wanted: Iterable[str]) -> Self:
        """The rows that have a wanted value in at least one of those columns."""
        is_wanted, *others = (_is_in(self._stored[name], values) for name, values in wanted.items())
        for other in others:
            is_wanted = pc.or_(is_wanted, other)
        return type(self)(self._stored.filter(is_wanted), self._flavor)

    def without(self, columns: Sequence[str], keys: Iterable[Sequence[str]]) -> Self:
        """All but the rows whose values in these columns are one of the keys."""
        joined = pc.binary_join_element_wise(*(self._stored[name] for name in columns), "\n")
        return type(self)(self._stored.filter(pc.invert(_is_in(joined, map("\n".join, keys)))), self._flavor)


def _is_in(column: pa.ChunkedArray, values: Iterable[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(list(values), pa.string()))
