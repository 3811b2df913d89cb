"""Where two builds came from, and the packages in which they differ, in words."""

from collections.abc import Callable

from opwatch.builds.inventory import are_unlike
from opwatch.frameworks import known
from opwatch.frameworks.framework import Origin
from opwatch.report.prose import Sentence, first_few
from opwatch.rows import EnvironmentColumns

MAX_PACKAGES = 12
_ORIGINS = {
    Origin.CONDA_FORGE: "conda-forge",
    Origin.INDEX: "the package index",
    Origin.WHEEL: "a wheel",
    Origin.SOURCE: "source",
    Origin.INTERPRETER: "your own interpreter",
    Origin.CONDA_INTERPRETER: "your own conda environment",
}


def told(row: EnvironmentColumns, flavor: str) -> Sentence:
    """Empty for a run that didn't record them."""
    if not (row["baseline_origin"] and row["candidate_origin"]):
        return Sentence("")
    before, after = Origin(row["baseline_origin"]), Origin(row["candidate_origin"])
    framework = known.of_flavor(flavor)
    subject = "The code" if framework == known.PLAIN else framework.title
    words = f"{subject} is from {_ORIGINS[before]} in both builds."
    if before != after:
        words = f"{subject} is from {_ORIGINS[before]} in the baseline, and from {_ORIGINS[after]} in the candidate."
    if are_unlike(before, after):
        words += " Their compilers and libraries differ, so a change here need not come from their code."
    if changes := row["package_changes"]:
        return Sentence(f"{words} Packages that differ: ") + first_few(changes, MAX_PACKAGES) + Sentence(".")
    return Sentence(f"{words} Their packages have the same versions.")


def sentences(row: EnvironmentColumns, flavor: str, quote: Callable[[str], str] = str) -> list[str]:
    """The same as plain text, if there is any. `quote` marks text that comes from a build."""
    words = told(row, flavor)
    return [words.say(lambda piece: quote(str(piece)))] if words else []
