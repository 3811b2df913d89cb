"""The comments that an issue's findings are due, each by a key that stays the same from night to night."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from opwatch.identity import short_hash
from opwatch.report import formatting
from opwatch.report.markdown import code
from opwatch.rows import Comparison
from opwatch.tracker.text import MAX_ROWS
from opwatch.verdicts import issue_state
from opwatch.verdicts.findings import WORSE, Finding, Judged, has_eased, is_alarm, severity

TURNS = {
    issue_state.RECOVERED: "Every finding has recovered, on two runs in a row.",
    issue_state.ACCEPTED: (
        "Every finding has been accepted or has recovered. This reopens if one gets worse or expires."
    ),
    issue_state.OPEN: "A finding is back, or its acceptance has ended or no longer covers it; see the table.",
    issue_state.STILL_BAD: (
        "This was closed, but a later build still shows it; see the table. To let it ship, use `opwatch accept`. "
        "If it is closed again, it stays closed."
    ),
}


def due(findings: Sequence[Finding], latest: Mapping[str, Comparison]) -> dict[str, str]:
    return {**_worse(findings), **_partly_recovered(findings, latest), **culprits(findings)}


def joined(findings: Sequence[Finding]) -> dict[str, str]:
    return _announced("joined", "New findings belong here, since the same build had them already:", findings)


def returned(findings: Sequence[Finding]) -> dict[str, str]:
    return _announced("returned", "Findings that had recovered are back:", findings)


def _announced(kind: str, lead: str, findings: Sequence[Finding]) -> dict[str, str]:
    events = sorted((finding.opened for finding in findings), key=severity)
    lines = [_line(event, f"{formatting.change(event)} (finding {code(event['finding'])})") for event in events]
    key = f"{kind}:{short_hash(sorted((event['finding'], event['run']) for event in events), length=6)}"
    return _comments(lead, {key: lines} if lines else {})


def culprits(findings: Sequence[Finding]) -> dict[str, str]:
    return {
        f"culprit:{event['finding']}:{short_hash(event['note'], length=6)}": (
            f"{code(event['op'])} {event['phase']} (finding {code(event['finding'])}) was bisected to "
            f"{code(event['note'])}, and that was verified on new data."
        )
        for event in (finding.culprit for finding in findings if finding.culprit)
    }


def _worse(findings: Sequence[Finding]) -> dict[str, str]:
    lines = defaultdict(list)
    for event in (finding.reported for finding in findings if finding.is_open and finding.reported["event"] == WORSE):
        lines[f"worse:{event['run']}"].append(_line(event, f"now {formatting.change(event)}"))
    return _comments("It has become worse:", lines)


def _partly_recovered(findings: Sequence[Finding], latest: Mapping[str, Comparison]) -> dict[str, str]:
    """A smaller ratio is told once for each ratio that was reported, so that a wavering one is not told nightly."""
    lines = defaultdict(list)
    still_open = [finding.opened["at"] for finding in findings if finding.is_open]
    for finding in findings:
        if finding.recovered and any(since <= finding.recovered["at"] for since in still_open):
            lines[f"recovered:{finding.recovered['date']}"].append(_line(finding.recovered, "has recovered"))
        elif finding.is_open and (row := latest.get(finding.id)) and has_eased(row, finding.reported):
            words = f"{formatting.change(row)}, down from {formatting.extent(finding.reported)}"
            lines[f"eased:{finding.reported['date']}"].append(_line(row, words))
    return _comments("It has partly recovered:", lines)


def _line(row: Judged, words: str) -> str:
    line = f"- {code(row['op'])} {row['phase']} {words}"
    if is_alarm(row) and (span := formatting.span(row)):
        line += f", {span}"
    return line


def _comments(lead: str, lines: Mapping[str, list[str]]) -> dict[str, str]:
    return {key: f"{lead}\n\n" + "\n".join(listed[:MAX_ROWS]) for key, listed in lines.items()}
