"""Where two builds came from, and the packages in which they differ, in words."""

from collections.abc import Callable

from opwatch.builds.inventory import are_unlike
from opwatch.frameworks import known
from opwatch.frameworks.framework import Origin
from opwatch.report.formatting import first_few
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


def sentences(row: EnvironmentColumns, flavor: str, quote: Callable[[str], str] = str) -> list[str]:
    """Empty for a run that didn't record them. `quote` marks text that comes from a build."""
    if not (row["baseline_origin"] and row["candidate_origin"]):
        return []
    before, after = Origin(row["baseline_origin"]), Origin(row["candidate_origin"])
    framework = known.of_flavor(flavor)
    subject = "The code" if framework == known.PLAIN else framework.title
    found = [f"{subject} is from {_ORIGINS[before]} in both builds."]
    if before != after:
        found = [f"{subject} is from {_ORIGINS[before]} in the baseline, and from {_ORIGINS[after]} in the candidate."]
    if are_unlike(before, after):
        found.append("Their compilers and libraries differ, so a change here need not come from their code.")
    if changes := row["package_changes"]:
        return [*found, f"Packages that differ: {first_few(list(map(quote, changes)), MAX_PACKAGES)}."]
    return [*found, "Their packages have the same versions."]
