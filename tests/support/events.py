"""Rows of the comparisons and findings tables, for tests of the logic above them."""

import datetime
import re

from opwatch import settings
from opwatch.builds.build import Pin
from opwatch.catalog.case import Case
from opwatch.pipeline.run.columns import case_columns
from opwatch.report.story import Background, tell
from opwatch.store import definitions
from opwatch.tracker.mirror import Occasion, mirror
from opwatch.verdicts import finding_status, findings, life_cycle
from opwatch.verdicts.overall.causes import named, of_operator
from opwatch.verdicts.rules import METHOD_VERSION

START = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
DEFAULTS = settings.load(settings.DEFAULTS)


def tracker_settings(changes):
    return settings.TrackerSettings(**DEFAULTS.tracker.model_dump() | changes)


def comparison(op, ratio, night=0, **changes):
    """A tightly measured timing."""
    at = START + datetime.timedelta(days=night)
    case = Case(op=re.sub(r"\W", "", op).lstrip("1"), inputs={"data": [4, 4]})
    row = {
        **dict.fromkeys(definitions.columns("findings")),
        **dict.fromkeys(definitions.columns("comparisons")),
        **case_columns(case, "forward"),
        "definition": case.model_dump_json(),
        "pairing": "own",
        "origin": "nightly",
        "op": op,
        "run": f"run{night}",
        "date": at.date(),
        "at": at,
        "branch_name": "v1",
        "flavor": "mkl",
        "metric": "time",
        "verdict": "regressed" if ratio > 1.05 else "unchanged",
        "reason": "",
        "reason_kind": "measured",
        "method_version": METHOD_VERSION,
        "ratio": ratio,
        "ratio_low": ratio * 0.99,
        "ratio_high": ratio * 1.01,
        "corrected_low": ratio * 0.98,
        "threshold": 0.05,
        "error_rate": 0.002,
        "finding": op,
        "issue_key": "abc123",
        "explanation": None,
        "baseline": "mxnet==1.9.0",
        "baseline_id": "b",
        "baseline_commit": None,
        "baseline_pin": Pin(kind="requirement", source="mxnet==1.9.0", key="b").model_dump_json(),
        "candidate_pin": Pin(kind="requirement", source="mxnet==1.9.1", key="c").model_dump_json(),
        "host": "h",
        "hardware_class": "cpu",
        "candidate": "mxnet==1.9.1",
        "candidate_id": "c",
        "candidate_commit": None,
        **changes,
    }
    if findings.is_alarm(row) and not row["cause"]:
        row |= named(row["branch_name"], of_operator(op, broke=row["verdict"] == "broke"))
    return row


def stories(group, date=None, latest=None):
    """Of findings that are in no store. `latest` has a verdict for each one that was measured on that date."""
    told = []
    for finding in group:
        verdicts = [latest[finding.id]] if finding.id in (latest or {}) else []
        status = finding_status.status(finding, verdicts, date or START.date(), needs_measuring=False)
        told.append(tell(finding, status, verdicts, Background(finding.opened)))
    return told


def occasion(group, date, latest, cut_off_at_midnight=False):
    return Occasion(date, latest, stories(group, date, latest), "/team/store", cut_off_at_midnight)


class Nights:
    """Verdicts in, events and an issue out."""

    def __init__(self, tracker, settings=DEFAULTS, records_issues=False):
        self.records_issues = records_issues  # as the store does; without it, issues are found by their marker
        self.tracker, self.settings, self.events, self.before, self.count = tracker, settings, [], {}, 0

    def night(self, ratios, mirrors=1, build=None, cut_off_at_midnight=False):
        self.count += 1
        known, build = findings.replay(self.events), build or f"build{self.count}"
        tonight = {op: comparison(op, ratio, self.count, candidate_id=build) for op, ratio in ratios.items()}
        run = life_cycle.Tonight(list(tonight.values()), True, True, True, [], "abc123")
        changes = life_cycle.advance(life_cycle.Past(known, self.before), run)
        self.events += [{**change.verdict, "event": change.event} for change in changes]
        self.before = tonight
        group = list(findings.replay(self.events).values())
        night = occasion(group, START.date() + datetime.timedelta(self.count), tonight, cut_off_at_midnight)
        done = [mirror(self.tracker, group, night, self.settings) for _ in range(mirrors if group else 0)]
        if issue := done and done[-1] and done[-1][1]:
            filed = {"event": "filed", "issue_number": issue.number, "issue_url": issue.url}
            self.events += [{**row, **filed} for row in tonight.values() if self.records_issues]
        return done

    def accept(self, op, until=None):
        last = self.before[op]
        at = last["at"] + datetime.timedelta(hours=1)
        self.events.append({**last, "event": "accepted", "at": at, "note": "Known", "until": until})
