"""Each reason that the gate gives, with the command that ends it."""

import shlex
from collections.abc import Sequence

from opwatch.report import environments, formatting, prose, score
from opwatch.report.decision import (
    ACCEPTED,
    BLOCKS,
    CHANGES,
    MEASURED,
    NOTED,
    RULES,
    UNMEASURED,
    NamedCandidate,
    Reason,
)
from opwatch.report.prose import Sentence
from opwatch.report.scope import Scope
from opwatch.report.story import FindingStory
from opwatch.rows import Comparison, FindingEvent, NightState, Run, Score
from opwatch.team_rules import TeamRule
from opwatch.verdicts import finding_status
from opwatch.verdicts.account import Account, Pardon, worth_naming
from opwatch.verdicts.findings import id_on_build, is_alarm, series
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.overall.score import ALL
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import UNCHANGED
from opwatch.verdicts.standing import Standing

MAX_CHANGES = 30
MAX_EXCUSED = 5  # operators that are named for each excuse
_EXCUSE_WORDS = {
    ReasonKind.UNSUPPORTED: "that neither build supports here",
    ReasonKind.NEW: "that the baseline lacks",
    ReasonKind.NOISY: "that are noisy and do not look slower",
}


def about_finding(story: FindingStory) -> Reason:
    on_this_build = story.news() if story.latest else Sentence("")
    words = Sentence(f"finding {story.id}, ") + prose.joined([story.what(), on_this_build, story.way_out()])
    if story.finding.culprit and story.state != finding_status.FIXED:
        words += Sentence(" Bisected: {}.", story.finding.culprit["note"])
    if story.issue_url:
        words += Sentence(" Issue: {}", story.issue_url)
    standing = story.entry.standing
    section = {Standing.ALARM: BLOCKS, Standing.UNKNOWN: UNMEASURED, Standing.EXCUSED: ACCEPTED}.get(standing, NOTED)
    return Reason(
        section,
        story.shown["flavor"],
        story.state,
        words,
        comparison=story.latest or story.shown,
        story=story,
        alarm=story.shown,
        standing=standing if standing in (Standing.ALARM, Standing.UNKNOWN) else None,
    )


def about_entries(account: Account, against: str, is_head: bool = False, is_whole: bool = True) -> list[Reason]:
    """The alarms that are no findings, what is unknown, and what passes only because it is muted or accepted.

    A run that is not whole has hundreds of timings without a ratio, and is reported as one.
    """
    reasons = [_about_alarm(row, against, is_head) for row in account.alarms]
    for entry in account.pardoned(Pardon.MUTED):
        if entry.verdict and (is_alarm(entry.verdict) or entry.verdict["metric"] == TIME):
            reasons.append(_about_muted(entry.verdict, entry.rule or ""))
    reasons += [_about_unknown(row, against) for row in worth_naming(account.unknown) if is_whole or row["ratio"]]
    for entry in account.pardoned(Pardon.ACCEPTED):
        if entry.verdict and entry.acceptance and series(entry.acceptance) == entry.series:
            reasons.append(_about_accepted(entry.verdict, entry.acceptance))
    return reasons


def _about_alarm(row: Comparison, against: str, is_head: bool) -> Reason:
    """For one that is no finding, because its build was not on the branch when it was measured."""
    advice = "Run the gate with --measure to make it a finding" if is_head else "Fix it"
    words = Sentence(f" against {{}}. {advice}, or run {{}}.", against, prose.accept_command(id_on_build(row)))
    words = prose.alarm(row) + words
    return Reason(BLOCKS, row["flavor"], row["verdict"], words, row, alarm=row, standing=Standing.ALARM)


def _about_muted(row: Comparison, why: str) -> Reason:
    words = prose.alarm(row) if is_alarm(row) else prose.case(row) + Sentence(" is unsettled")
    return Reason(RULES, row["flavor"], "muted", Sentence("muted: ") + words + Sentence(" ({}).", why), row)


def _about_unknown(row: Comparison, against: str) -> Reason:
    words = Sentence("unsettled against {}: ", against) + prose.suspect(row) + Sentence(" Run the gate with --measure")
    if row["pairs"] or row["ratio"]:
        words += Sentence(" on {}", row["hardware_class"])
    words += Sentence(", or run {}.", prose.accept_command(id_on_build(row)))
    return Reason(UNMEASURED, row["flavor"], finding_status.UNSETTLED, words, row, standing=Standing.UNKNOWN)


def _about_accepted(row: Comparison, acceptance: FindingEvent) -> Reason:
    words = prose.alarm(row) + Sentence(".") if is_alarm(row) else Sentence("unsettled: ") + prose.suspect(row)
    words += Sentence(" ") + prose.acceptance(acceptance)
    return Reason(ACCEPTED, row["flavor"], finding_status.ACCEPTED, words, row)


def about_rule(rule: TeamRule) -> Reason:
    return Reason(RULES, rule.flavor or "", "rule", prose.rule(rule) + Sentence("."))


def about_idle_rule(rule: TeamRule, words: Sentence) -> Reason:
    return Reason(NOTED, rule.flavor or "", "idle", words)


def about_run(
    run: Run,
    candidate: NamedCandidate,
    scope: Scope,
    account: Account,
    comparisons: Sequence[Comparison],
    scores: Sequence[Score],
) -> Reason:
    """What was measured, what was excused, and how much the run could have missed."""
    words = candidate.sentence() + Sentence(" against {} on {}: ", run["baseline"], run["hardware_class"])
    words += Sentence(f"{formatting.tally(formatting.worth_showing(comparisons))} (run {run['run']}).")
    words = prose.joined([words, environments.told(run, run["flavor"]), scope.sentence()])
    for sentence in (score.sentences(scores), formatting.sensitivity(comparisons)):
        if sentence:
            words += Sentence(f" {sentence}")
    words += _excused(account)
    whole = next((each for each in scores if each["category"] == ALL), None)
    return Reason(MEASURED, run["flavor"], "measured", words, score=whole, scope=scope)


def _excused(account: Account) -> Sentence:
    words = Sentence("")
    for kind, description in _EXCUSE_WORDS.items():
        entries = (each for each in account.entries if (each.standing, each.kind) == (Standing.EXCUSED, kind))
        rows = [each.verdict for each in entries if each.verdict and each.pardon in (None, Pardon.WITHIN_NOISE)]
        if timed := [row for row in rows if row["metric"] == TIME]:
            ops = sorted({row["op"] for row in timed})
            more = f" and {len(ops) - MAX_EXCUSED} more" if len(ops) > MAX_EXCUSED else ""
            said = f" Excused are timings {description} ({len(timed):,}): {{}}{more}."
            words += Sentence(said, ", ".join(ops[:MAX_EXCUSED]))
    return words


def cannot_build(flavor: str, failure: str) -> Reason:
    return _not_measured(flavor, Sentence("{}", failure))


def unmeasured(flavor: str, candidate: NamedCandidate, baseline: str, suite: str, tries: Sequence[Run]) -> Reason:
    if tries:
        other = "it covers only part of the suite, has a higher threshold, or was judged by an earlier method"
        if (tries[-1]["suite"], suite) == ("quick", "full"):
            other = 'it is of the quick suite, and without suite = "quick" in the settings the gate needs the full one'
        why = [*tries[-1]["missing"], other][0].rstrip(".")
        words = Sentence(f"run {tries[-1]['run']} of ") + candidate.sentence()
        words += Sentence(" is not enough: {}. Run the gate with --measure.", why)
    else:
        words = Sentence("no run has measured ") + candidate.sentence()
        words += Sentence(" against {}. Run the gate with --measure.", baseline)
    return _not_measured(flavor, words)


def head_is_stale(branch: str, night: Run, head: NamedCandidate) -> Reason:
    what = Sentence("failed ({})", night["missing"][0].rstrip(".")) if night["missing"] else Sentence("had a later one")
    words = Sentence("the newest wheel is ") + head.sentence() + Sentence(f", but the night of {night['date']} ") + what
    command = f"opwatch gate --branch {shlex.quote(branch)} --ref {head.date}"
    return _not_measured(night["flavor"], words + Sentence(". Supply that wheel, or ship the older one: {}", command))


def night_failed(night: NightState | Run) -> Reason:
    words = Sentence(
        f"the night of {night['date']} failed: {{}}. Run the gate with --measure.", night["missing"][0].rstrip(".")
    )
    return _not_measured(night["flavor"], words)


def not_against_head(flavor: str) -> Reason:
    return _not_measured(flavor, Sentence("no complete run compares it with the head. Run the gate with --measure."))


def _not_measured(flavor: str, words: Sentence) -> Reason:
    return Reason(UNMEASURED, flavor, "unmeasured", words, standing=Standing.UNKNOWN)


def about_changes(flavor: str, verdicts: Sequence[Comparison], blocking: Sequence[Comparison]) -> list[Reason]:
    """What a ref changes against the branch's head, apart from the alarms that are `blocking`."""
    shown = formatting.worth_showing(verdicts)
    reasons = [Reason(CHANGES, flavor, "compared", Sentence(f"{formatting.tally(shown)}."))]
    for row in [row for row in shown if row["verdict"] != UNCHANGED and row not in blocking][:MAX_CHANGES]:
        words = Sentence(f" {row['metric']}: {row['verdict']} {formatting.ratio(row)}".rstrip())
        reasons.append(Reason(CHANGES, flavor, row["verdict"], prose.case(row) + words, row))
    return reasons


def same_build_as_head(flavor: str) -> Reason:
    return Reason(CHANGES, flavor, UNCHANGED, Sentence("it changes no build input, so it is the head's build."))


def about_optional(flavor: str, last: Run | None) -> Reason:
    if last is None:
        return Reason(NOTED, flavor, "optional", Sentence("optional, and never measured."))
    words = Sentence(f"optional; last measured for {last['date']}, at {{}}.", last["candidate"])
    return Reason(NOTED, flavor, "optional", words)
