"""A short report in sentences, for the terminal and as Markdown. The outside text in them stays text."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from opwatch.report import markdown, phrases
from opwatch.report.phrases import Row


class Sentence:
    """Our own `words`, with a {} for each piece of outside text."""

    def __init__(self, words: str, *outside: object) -> None:
        self._words, self._outside = words, outside

    def __add__(self, other: "Sentence") -> "Sentence":
        return Sentence(self._words + other._words, *self._outside, *other._outside)

    def say(self, quote: Callable[[object], str] = str) -> str:
        return self._words.format(*map(quote, self._outside))


class Report(NamedTuple):
    headline: Sentence
    sections: dict[str, Sequence[Sentence]]

    def lines(self) -> list[str]:
        lines = [self.headline.say()]
        for title, sentences in self.sections.items():
            lines += ["", f"{title}:", *(f"- {each.say()}" for each in sentences)] if sentences else []
        return lines

    def markdown(self) -> str:
        parts = [f"## {self.headline.say(markdown.code)}"]
        for title, sentences in self.sections.items():
            parts += (
                [f"### {title}", "\n".join(f"- {each.say(markdown.code)}" for each in sentences)] if sentences else []
            )
        return "\n\n".join(parts)


def case(row: Row) -> Sentence:
    return Sentence(f"{{}} {row['phase']}", f"{row['op']} {phrases.inputs(row)}")


def alarm(row: Row) -> Sentence:
    interval = f" ({row['ratio_low']:.2f} to {row['ratio_high']:.2f})" if row["ratio"] else ""
    return case(row) + Sentence(f" {phrases.change(row)}{interval}")


def facts(row: Row | None) -> dict[str, Any]:
    """What a JSON row says of the comparison behind it."""
    names = ("flavor", "op", "inputs", "phase", "metric", "ratio", "ratio_low", "ratio_high", "verdict")
    return {name: row[name] for name in names} | {"inputs": json.loads(row["inputs"])} if row else dict.fromkeys(names)
