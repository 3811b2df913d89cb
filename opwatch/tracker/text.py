"""The title and body of the issue for a group of findings."""

import datetime
import itertools
import shlex
from collections.abc import Mapping, Sequence

from opwatch.builds.build import Pin
from opwatch.builds.pins import portable
from opwatch.catalog import files
from opwatch.catalog.case import Case
from opwatch.frameworks import known
from opwatch.measure.why.explain import Explanation
from opwatch.report import causes, environments, explanation, formatting, prose
from opwatch.report.markdown import block, code, table
from opwatch.rows import Comparison, FindingEvent
from opwatch.verdicts.findings import Finding, is_alarm, severity
from opwatch.verdicts.overall.causes import FIXED_COST, Cause, leading_rows, of_findings
from opwatch.verdicts.rules import BROKE, IMPROVED, REGRESSED, UNCHANGED

MAX_TITLE = 200
MAX_ROWS, MAX_CAUSES = 50, 20
BACKFILL_DAYS = 7
MAX_BODY = 60_000  # GitHub takes 65,536; the rest is for what people add
MAX_REPRODUCED = 5


def title(findings: Sequence[Finding]) -> str:
    """The costliest slowdown leads, and a break comes next, since that must not be cut off."""
    ranked = of_findings([each for each in findings if each.is_open] or findings)
    leading = [own[0] for broke in (False, True) if (own := [cause for cause in ranked if cause.broke == broke])]
    named = {cause.ops[0] for cause in leading}
    others = ("every call" if each.name == FIXED_COST else each.ops[0] for each in ranked if each not in leading)
    ops = [op for op in dict.fromkeys(others) if op not in named]
    parts = [causes.headline(cause) for cause in leading]
    if ops:
        parts.append(f"also {formatting.first_few(ops, 4)}")
    words = f"[{findings[0].opened['branch_name'][:60]}] {'; '.join(parts)}"
    return " ".join(words.split())[:MAX_TITLE]


def body(
    findings: Sequence[Finding],
    latest: Mapping[str, Comparison],
    threshold: float,
    dashboard: str = "",
    models: Mapping[str, Sequence[Comparison]] | None = None,
) -> str:
    """`latest` has tonight's comparison for each finding that was measured, and `models` is as in an Occasion."""
    by_id, still_open = {each.id: each for each in findings}, of_findings(each for each in findings if each.is_open)
    groups = [*still_open, *of_findings(each for each in findings if not each.is_open)]
    listed = leading_rows(still_open, MAX_ROWS)
    listed += leading_rows(groups[len(still_open) :], MAX_ROWS - len(listed))
    # Each cause's costliest comes before any cause's second, so that the command shows several causes.
    rounds = itertools.chain(*itertools.zip_longest(*(cause.rows for cause in groups)))
    ranked = [by_id[row["finding"]] for row in rounds if row]
    parts = [
        f"opwatch confirmed {formatting.plural(len(ranked), 'finding')} on {code(ranked[0].opened['branch_name'])}, "
        "each by measuring again in new processes. A ratio is the candidate over the baseline.",
    ]
    if still_open:
        parts += ["## Causes", causes.table(still_open[:MAX_CAUSES]).markdown()]
    if len(still_open) > MAX_CAUSES:
        parts.append(f"{len(still_open) - MAX_CAUSES} more causes cost less.")
    parts += ["## Findings", _findings_table([by_id[row["finding"]] for row in listed], latest, dashboard)]
    if len(ranked) > len(listed):
        condition = f"event = 'found' AND issue_key = '{ranked[0].issue_key}'"
        sql = f"SELECT finding, cause, op, inputs, phase, metric, ratio FROM findings WHERE {condition}"
        parts += [
            f"The other {len(ranked) - len(listed)} are milder. To list all:",
            block(f'opwatch query "{sql}"', "sh"),
        ]
    parts += _next_steps(still_open[0]) if still_open else []
    pairings: dict[tuple[str, ...], list[FindingEvent]] = {}
    for row in (finding.opened for finding in ranked):
        pairings.setdefault((row["flavor"], row["baseline_id"], row["candidate_id"]), []).append(row)
    for rows in pairings.values():
        section = _pairing_section(rows, threshold, (models or {}).get(rows[0]["run"], ()))
        if sum(len(part) + 2 for part in [*parts, *section]) <= MAX_BODY:
            parts += section
    return "\n\n".join(parts)


def _findings_table(findings: Sequence[Finding], latest: Mapping[str, Comparison], dashboard: str) -> str:
    rows = []
    for finding in findings:
        now = finding.recovered or latest.get(finding.id) or finding.reported
        if not finding.is_open:
            state = f"recovered on {now['date']}"
        elif now["verdict"] == BROKE:
            state = f"broke: {code(now['reason'][:300])}"
        else:
            state = now["verdict"] if is_alarm(now) else f"open; {now['verdict']} on {now['date']}"
        if finding.is_open and now["hardware_class"] != finding.hardware_class:
            state += f" (on {code(now['hardware_class'])}; only {code(finding.hardware_class)} can clear it)"
        if finding.is_open and finding.accepted:
            by = f" by {code(finding.accepted['person'])}" if finding.accepted["person"] else ""
            state += (
                f"; accepted on {finding.accepted['at']:%Y-%m-%d}{by}: {code((finding.accepted['note'] or '')[:200])}"
            )
        cells = [
            code(now["op"]),
            code(arguments) if (arguments := formatting.inputs(finding.opened)) else "",
            now["phase"],
            now["metric"],
            formatting.ratio(now),
            formatting.span(now),
        ]
        name = f"[{code(finding.id)}](<{dashboard}#finding?id={finding.id}>)" if dashboard else code(finding.id)
        rows.append([*cells, state, finding.opened["flavor"], code(finding.opened["cause"]), name])
    titles = ["Operator", "Inputs", "Phase", "Metric", "Ratio (95% interval)", "Change", "State", "Flavor", "Cause"]
    return table([*titles, "Finding"], rows)


def _next_steps(worst: Cause[FindingEvent]) -> list[str]:
    row = worst.rows[0]
    nights = ["--from", str(row["date"] - datetime.timedelta(BACKFILL_DAYS)), "--to", str(row["date"])]
    backfill = shlex.join(["opwatch", "backfill", "--branch", row["branch_name"], *nights, "--finding", row["finding"]])
    steps = [
        f"Find the commit: {code('opwatch bisect --finding ' + row['finding'])}",
        f"Find the first bad night: {code(backfill)}",
        f"Prove a fix: {code('opwatch compare --finding ID BUILD')}",
        f"Let a cause, or one finding, ship: {code(prose.accept_command(worst.id))}",
        "Mute this issue by closing it as not planned, or with the mute label; the gate still counts its findings. "
        f"To keep a case from raising new ones, add a mute under {code('[[rules]]')} in the settings.",
    ]
    return ["## What to do", "These need the team's settings.", _bullets(steps)]


def _pairing_section(rows: list[FindingEvent], threshold: float, models: Sequence[Comparison]) -> list[str]:
    first = rows[0]
    baseline, candidate = _builds(first)
    sides = {
        "Baseline": (baseline, first["baseline_id"], first["baseline_commit"]),
        "Candidate": (candidate, first["candidate_id"], first["candidate_commit"]),
    }
    facts = [
        f"{side}: {code(source)}, build {code(build)}" + (f", commit {code(commit[:12])}" if commit else "")
        for side, (source, build, commit) in sides.items()
    ]
    facts += environments.sentences(first, first["flavor"], code)
    facts.append(f"Host: {code(first['host'])}, {code(first['hardware_class'])}")
    if not all(Case.model_validate_json(row["definition"]).is_program for row in rows):
        facts.append(_about_models(models))
    parts = [f"## {first['flavor']}, found on {first['date']}", _bullets(facts)]
    parts += ["To reproduce the worst of them:", block(reproduce(rows, threshold), "sh")]
    if any(".whl#" in build for build in _builds(first)):
        parts.append("Run it in a folder that has those wheels. The nightly's own host has them in its cache.")
    by_timing = {(row["case_id"], row["phase"]): row for row in rows if row["explanation"]}
    explained = [(row, Explanation.model_validate_json(row["explanation"] or "")) for row in by_timing.values()]
    if explained:
        parts += ["### What differs between the builds", _bullets(explanation.about_builds(explained[0][1], code))]
    for row, found in explained:
        parts += [f"### {code(row['op'])}, {row['phase']}", _bullets(explanation.about_case(found, code))]
    return parts


def _about_models(verdicts: Sequence[Comparison]) -> str:
    """An operator alone can mislead: inside a model it gets other layouts, and may not matter."""
    judged = [row for row in verdicts if row["verdict"] in (REGRESSED, IMPROVED, UNCHANGED)]
    slower = sorted((row for row in judged if row["verdict"] == REGRESSED), key=severity)
    unknown = [row for row in verdicts if row not in judged]
    if not verdicts:
        return f"Models: none was measured with these builds. {code('opwatch compare --category models')} does that."
    if slower:
        listed = "; ".join(f"{_named(row)}, {formatting.ratio(row)}" for row in slower[:MAX_ROWS])
        text = f"Models that got slower too, {len(slower)} of the {len(judged)} judged: {listed}."
    else:
        text = f"Models: none of the {len(judged)} judged got slower."
    return text + (f" No verdict on {', '.join(map(_named, unknown[:MAX_ROWS]))}." if unknown else "")


def _named(row: Comparison) -> str:
    return code(f"{row['op']} {formatting.inputs(row)}".strip())


def reproduce(rows: Sequence[FindingEvent], threshold: float) -> str:
    """It carries its cases, so it needs neither the team's store nor the same catalog."""
    cases = {row["case_id"]: files.stored(row["definition"]) for row in rows}
    finest = min(threshold, *(row["threshold"] or threshold for row in rows))  # a rule may have been stricter
    words = ["opwatch", "compare", *_builds(rows[0]), "--threshold", f"{finest:g}"]
    # Sources can be compiled in any flavor, and an interpreter may have the default framework too.
    is_default = known.of_flavor(rows[0]["flavor"]) == known.DEFAULT
    needs_flavor = any(build.startswith("git+" if is_default else "/") for build in words[2:4])
    if needs_flavor:
        words += ["--flavor", rows[0]["flavor"]]
    before, after = _added_packages(rows[0]["baseline_pin"]), _added_packages(rows[0]["candidate_pin"])
    for argument in dict.fromkeys([*before, *after]):
        flag = "--base-with" if argument in before else "--candidate-with"
        words += ["--with" if argument in before and argument in after else flag, argument]
    return shlex.join([*words, "--cases", files.inline(list(cases.values())[:MAX_REPRODUCED])])


def _added_packages(pin: str | None) -> list[str]:
    return Pin.model_validate_json(pin).added_arguments if pin else []


def _builds(row: FindingEvent) -> list[str]:
    sides = ((row["baseline_pin"], row["baseline"]), (row["candidate_pin"], row["candidate"]))
    return [portable(Pin.model_validate_json(pin)) if source.startswith("/") else source for pin, source in sides]


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
