"""A short report in sentences, for the terminal and as Markdown. The outside text in them stays text."""

import itertools
import json
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from opwatch.report import formatting, markdown
from opwatch.rows import CaseColumns, Comparison, FindingEvent
from opwatch.team_rules import TeamRule
from opwatch.verdicts.account import worth_naming
from opwatch.verdicts.findings import Judged
from opwatch.verdicts.reasons import ReasonKind

MAX_UNSETTLED = 10
MAX_REASON = 300  # characters of an error


class Command(str):
    """A piece of a sentence that the reader can run."""


class Link(NamedTuple):
    """A piece of a sentence that leads somewhere. Its `text` is our own."""

    text: str
    url: str

    def __str__(self) -> str:
        return f"{self.text} ({self.url})"


class Sentence:
    """Our own `words`, with a {} for each piece of outside text."""

    def __init__(self, words: str, *outside: object) -> None:
        self._words, self._outside = words, outside

    def __add__(self, other: "Sentence") -> "Sentence":
        return Sentence(self._words + other._words, *self._outside, *other._outside)

    def __bool__(self) -> bool:
        return bool(self._words)

    def say(self, quote: Callable[[object], str] = str) -> str:
        return self._words.format(*map(quote, self._outside))

    def markdown(self) -> str:
        return self.say(lambda piece: markdown.link(*piece) if isinstance(piece, Link) else markdown.code(piece))

    def pieces(self) -> list[object]:
        """Our own words and the outside pieces, in their order."""
        first, *rest = self._words.split("{}")
        return [first, *itertools.chain(*zip(self._outside, rest, strict=True))]


def joined(sentences: Iterable[Sentence], between: str = " ") -> Sentence:
    """Without those that are empty."""
    words = Sentence("")
    for sentence in filter(None, sentences):
        words += Sentence(between) + sentence if words else sentence
    return words


def first_few(names: Sequence[str], at_most: int) -> Sentence:
    """Lists the first names and counts the rest."""
    words = joined((Sentence("{}", name) for name in names[:at_most]), ", ")
    return words + Sentence(f" and {len(names) - at_most} more") if len(names) > at_most else words


def order(states: Iterable[object]) -> str:
    """How a list is ordered whose rows have these states."""
    return "the costliest first" if len(set(states)) <= 1 else "by state, and then the costliest first"


class Report(NamedTuple):
    headline: Sentence
    sections: dict[str, Sequence[Sentence]]

    def lines(self) -> list[str]:
        lines = [self.headline.say()]
        for title, sentences in self.sections.items():
            lines += ["", f"{title}:", *(f"- {each.say()}" for each in sentences)] if sentences else []
        return lines

    def markdown(self) -> str:
        parts = [f"## {self.headline.markdown()}"]
        for title, sentences in self.sections.items():
            parts += [f"### {title}", "\n".join(f"- {each.markdown()}" for each in sentences)] if sentences else []
        return "\n\n".join(parts)


def case(row: CaseColumns) -> Sentence:
    return Sentence(f"{{}} {row['phase']}", f"{row['op']} {formatting.inputs(row)}".strip())


def alarm(row: Judged) -> Sentence:
    words = f" {formatting.change(row)}"
    if formatting.has_ratio(row):
        words += f" ({row['ratio_low']:.2f} to {row['ratio_high']:.2f})"
    if span := formatting.span(row):
        words += f", {span}"
    return case(row) + Sentence(words)


def suspect(row: Comparison) -> Sentence:
    seems = ""
    if formatting.has_ratio(row):
        seems = f" seems {formatting.ratio(row)} times the baseline's"
        if span := formatting.span(row):
            seems += f", {span}"
    elif row["ratio"]:
        seems = f" seems to have gone {formatting.span(row)}"
    return case(row) + Sentence(f" {row['metric']}{seems}: {{}}.", row["reason"].rstrip("."))


def outcome(row: Judged) -> Sentence:
    """Any verdict without its case, as in "unchanged, 1.01 (0.99 to 1.03), from 100 us to 101 us (+1 us)"."""
    ratio = formatting.ratio(row) if formatting.has_ratio(row) else ""
    words = Sentence(", ".join(filter(None, [row["verdict"], ratio, formatting.span(row)])))
    if row["reason_kind"] != ReasonKind.MEASURED and row["reason"]:
        words += Sentence(": {}", row["reason"][:MAX_REASON].rstrip("."))
    return words


def lasting(row: Comparison) -> Sentence:
    size, low, high = ((ratio or 1) - 1 for ratio in (row["lasting_ratio"], row["lasting_low"], row["lasting_high"]))
    return case(row) + Sentence(f" has been {size:.1%} slower ({low:.1%} to {high:.1%}) since {row['slower_since']}.")


def unsettled(unknown: Sequence[Comparison]) -> list[str]:
    """A warning for each of the worst verdicts that leave something unknown."""
    named = worth_naming(unknown)
    warnings = [f"Unsettled: {suspect(row).say()}" for row in named[:MAX_UNSETTLED]]
    if len(named) > MAX_UNSETTLED:
        warnings.append(f"Unsettled: {formatting.plural(len(named) - MAX_UNSETTLED, 'more suspect')}.")
    return warnings


def rule(own: TeamRule) -> Sentence:
    return Sentence(f"{own.effect} for {{}} until {own.until} ({{}})", own.scope, own.reason.rstrip("."))


def only_its_hardware(finding: str, hardware_class: str) -> Sentence:
    words = "Only {}, where it was found, can clear it. If those hosts are retired, run {}."
    return Sentence(words, hardware_class, accept_command(finding))


def accept_command(name: str) -> Command:
    return Command(f"opwatch accept {name} --reason TEXT")


def measure_command(branch: str) -> Command:
    return Command(shlex.join(["opwatch", "gate", "--branch", branch, "--measure"]))


def acceptance(event: FindingEvent, turn: str = "") -> Sentence:
    """`turn` says what has become of it."""
    size = f" at {formatting.extent(event)}" if event["ratio"] else ""
    until = f" until {event['until']}" if event["until"] else ""
    by = Sentence(" by {}", event["person"]) if event["person"] else Sentence("")
    words = Sentence(f"It was accepted{size} on {event['at']:%Y-%m-%d}{until}") + by
    return words + Sentence(f"{turn}: {{}}.", (event["note"] or "").rstrip("."))


def build(source: str | None) -> str:
    """A build's name in a sentence: its commit, its wheel's name, or else all of it."""
    text = source or ""
    if text.startswith("git+"):
        return text.partition("#")[0].rpartition("@")[2]
    name = text.partition("#")[0].rpartition("/")[2]
    return name if name.endswith(".whl") else text


def facts(row: Judged | None) -> dict[str, Any]:
    """What a JSON row says of the comparison behind it."""
    names: tuple[str, ...] = (
        "flavor",
        "op",
        "inputs",
        "phase",
        "metric",
        "ratio",
        "ratio_low",
        "ratio_high",
        "verdict",
    )
    names += ("baseline_value", "candidate_value")
    given: dict[str, object] = {**row, "inputs": json.loads(row["inputs"])} if row else {}
    return {name: given.get(name) for name in names}
