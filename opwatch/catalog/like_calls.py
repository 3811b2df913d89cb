"""Pairs of calls that should cost about the same."""

import functools
from pathlib import Path
from typing import Annotated, NamedTuple

from opwatch import documents
from opwatch.catalog import files
from opwatch.catalog.case import Timing
from opwatch.frameworks.framework import Framework
from opwatch.frameworks.known import DEFAULT, PLAIN
from opwatch.names import one_of
from opwatch.verdicts.samples import BACKWARD, FORWARD

EXAMPLE = '[{"name": "sums", "first": CASE, "second": CASE}]'


class Half(files.WrittenCase):
    phase: Annotated[str, one_of("phase", (FORWARD, BACKWARD))] = FORWARD


class WrittenPair(documents.Section):
    """A pair as its file has it."""

    name: str
    first: Half
    second: Half


class LikeCalls(NamedTuple):
    name: str
    first: Timing
    second: Timing

    @property
    def halves(self) -> tuple[Timing, Timing]:
        return self.first, self.second


def read(path: Path, framework: Framework = DEFAULT) -> list[LikeCalls]:
    entries = documents.listed(WrittenPair, documents.read(path, files.language(path)), str(path), "pair", EXAMPLE)

    def timing(half: Half) -> Timing:
        return Timing(files.complete(half, path.parent, framework=framework), half.phase)

    return [LikeCalls(entry.name, timing(entry.first), timing(entry.second)) for entry in entries]


@functools.cache
def ours(framework: Framework = DEFAULT) -> list[LikeCalls]:
    return read(framework.catalog / "pairs.yaml", framework) if framework != PLAIN else []
