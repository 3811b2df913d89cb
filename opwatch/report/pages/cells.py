"""What several pages show: sentences, a verdict's figures, a finding's row, and the names of data files."""

from typing import Any

from opwatch.identity import short_hash
from opwatch.report import formatting
from opwatch.report.prose import Command, Link, Sentence
from opwatch.report.story import FindingStory
from opwatch.verdicts.findings import Judged, difference, values

Cells = dict[str, Any]
Words = list[str | dict[str, str]]


def words(sentence: Sentence) -> Words:
    """Plain text, with an object for each command and link in it."""
    parts: Words = []
    for piece in sentence.pieces():
        if isinstance(piece, Command):
            parts.append({"code": piece})
        elif isinstance(piece, Link):
            parts.append(piece._asdict())
        elif parts and isinstance(last := parts[-1], str):
            parts[-1] = last + str(piece)
        elif text := str(piece):
            parts.append(text)
    return parts


def case(row: Judged) -> Cells:
    named = {**row}.get("case_name")
    inputs = f"{named}: {formatting.inputs(row)}" if named else formatting.inputs(row)
    return {"op": row["op"], "inputs": inputs, "phase": row["phase"], "metric": row["metric"]}


def figures(row: Judged) -> Cells:
    """As text, and under `sort` as the numbers by which their columns are ordered."""
    baseline, candidate = formatting.sides(row)
    before, after = values(row) or (row["baseline_value"], row["candidate_value"])
    amounts = [value if value is None else _sortable(row, value) for value in (before, after)]
    return {
        "verdict": row["verdict"],
        "ratio": formatting.ratio(row),
        "baseline": baseline,
        "candidate": candidate,
        "caveat": formatting.caveat(row),
        "sort": [round(row["ratio"] or 0, 4) if formatting.has_ratio(row) else None, *amounts],
    }


def _sortable(row: Judged, amount: float) -> list[int]:
    return [formatting.UNITS.index(formatting.unit(row["metric"])), round(amount)]


def alarm(row: Judged, page: str) -> Cells:
    """A row in a list of what is wrong. `page` is the id of the page that tells it."""
    told = {"id": page, "flavor": row["flavor"], **case(row), **figures(row), "cost": formatting.cost(row)}
    if not formatting.has_ratio(row):
        told["ratio"] = ""  # the difference that stands for it is its cost
    return told | {"by_cost": _sortable(row, difference(row))}


def finding(story: FindingStory) -> Cells:
    told = {"state": story.state, "label": story.label, "since": story.first_bad_night, "issue": issue(story)}
    return alarm(story.shown, story.id) | told


def issue(story: FindingStory) -> Cells | None:
    """A tracker's address ends in the issue's number. An issue in a folder has a page in the dashboard."""
    if not (url := story.issue_url):
        return None
    name = url.rpartition("/")[2]
    if url.startswith(("http://", "https://")):
        return {"text": f"#{name}" if name.isdecimal() else name or url, "url": url}
    return {"text": name, "id": short_hash(url)}


def file_of(kind: str, *names: str) -> str:
    return f"{kind}-{short_hash(*names)}"


def case_address(row: Judged) -> Cells:
    """With the branch, flavor, phase and metric, it leads to the case's page."""
    return {"case_id": row["case_id"], "file": file_of("op", row["op"])}
