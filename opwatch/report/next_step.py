"""The one thing to do next about a finding or a comparison, with its command, its commits and its script."""

import datetime
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opwatch.builds.build import Pin
from opwatch.builds.pins import portable
from opwatch.catalog import files, shipped
from opwatch.catalog.case import Case
from opwatch.frameworks import known
from opwatch.frameworks.framework import Origin
from opwatch.report import formatting, markdown, prose, why
from opwatch.report.prose import Command, Link, Sentence
from opwatch.report.story import CauseStory, FindingStory
from opwatch.rows import Comparison, FindingEvent
from opwatch.verdicts.account import Account
from opwatch.verdicts.findings import Judged
from opwatch.verdicts.metrics import DEVICE, MEMORY, TIME
from opwatch.verdicts.overall.causes import Cause
from opwatch.verdicts.reasons import BEYOND_JUDGING, ReasonKind
from opwatch.verdicts.standing import Standing

BACKFILL_DAYS = 7
MAX_REPRODUCED = 5  # cases in a command
MAX_RELATED = 4  # operators in a sentence
_PROFILED = (TIME, DEVICE, MEMORY)  # the metrics of a warm call
_REMOTE = re.compile(r"(?:(https?)://|ssh://(?:\w+@)?|\w+@)([\w.-]+)(:\d+)?[:/]([\w./~-]+?)(?:\.git)?/?")


class Advice(NamedTuple):
    words: Sentence
    command: str = ""

    def markdown(self) -> str:
        text = f"**Next step.** {self.words.markdown()}"
        return f"{text}\n\n{markdown.block(self.command, 'sh')}" if self.command else text


def of_finding(story: FindingStory) -> Advice:
    """Only what can work on its branch: there is nothing to bisect or to backfill between two fixed wheels."""
    if not story.blocks:
        return Advice(story.way_out())
    opened, background = story.finding.opened, story.background
    if story.was_last_clear:
        measure = prose.measure_command(opened["branch_name"])
        return Advice(Sentence("Its last measurement was clear. Show that it is fixed in this build too:"), measure)
    if story.latest and story.latest["reason_kind"] in BEYOND_JUDGING:
        words = "It can no longer be judged ({}). Restore what has changed, or let it pass:"
        return Advice(Sentence(words, story.latest["reason"].rstrip(".")), prose.accept_command(story.id))
    baseline, candidate = pins_of(opened)
    prove, bisect = f"opwatch compare --finding {story.id} BUILD", f"opwatch bisect --finding {story.id}"
    if culprit := story.finding.culprit:
        return Advice(Sentence("Mend or revert {}. Then prove the fix on your build:", culprit["note"]), prove)
    commits = commits_between(story)
    among = Sentence(", which is among {}", commits) if commits else Sentence("")
    if candidate.remote and candidate.remote == baseline.remote and candidate.commit != baseline.commit:
        return Advice(Sentence("Find the commit") + among + Sentence(":"), bisect)
    if len(why.other_packages(opened)) > 1 and _can_be_mixed(baseline, candidate):
        return Advice(Sentence("Several packages differ between the builds. Find the one that is to blame:"), bisect)
    first = story.first_bad_night
    start = background.last_good["date"] if background.last_good else first - datetime.timedelta(BACKFILL_DAYS)
    between = (start + datetime.timedelta(days) for days in range(1, (first - start).days))
    if background.moves and any(date not in background.nights for date in between):
        command = ["opwatch", "backfill", "--branch", opened["branch_name"], "--flavor", opened["flavor"]]
        command += ["--from", str(start), "--to", str(first), "--finding", story.id]
        place = Sentence("The change is among {}. ", commits) if commits else Sentence("")
        return Advice(place + Sentence("Measure the nights before it, to find the first bad one:"), shlex.join(command))
    place = Sentence("among {}", commits) if commits else Sentence("between the two builds")
    return Advice(Sentence("Look for the change ") + place + Sentence(". Then prove a fix on your build:"), prove)


def _can_be_mixed(baseline: Pin, candidate: Pin) -> bool:
    """Whether a bisection can change their packages one at a time. A release's own dependencies come and go with it."""
    chosen = [({each.key for each in pin.additions}, pin.constraints) for pin in (baseline, candidate)]
    return chosen[0] != chosen[1] or baseline.kind == candidate.kind == "interpreter"


def commits_between(story: FindingStory) -> Link | str | None:
    """From the last good build to the first bad one. It is a link if the repository has an address on the web."""
    opened, first, last = story.finding.opened, story.background.first_bad, story.background.last_good
    good = last["candidate_commit"] if last else opened["baseline_commit"]
    bad = first["candidate_commit"]
    if not (good and bad and good != bad and re.fullmatch(r"[0-9a-f]+", good + bad)):
        return None
    text = f"the commits from {good[:12]} to {bad[:12]}"
    if site := _repository_on_the_web(pins_of(opened)[1]):
        return Link(text, f"{site}/compare/{good[:12]}...{bad[:12]}")
    return Command(f"git log {good[:12]}..{bad[:12]}")


def _repository_on_the_web(pin: Pin) -> str | None:
    if pin.remote:
        if not (found := _REMOTE.fullmatch(pin.remote.url)):
            return None
        scheme, host, port, path = found.groups()
        return f"{scheme}://{host}{port or ''}/{path}" if scheme else f"https://{host}/{path}"
    # Any other wheel may have been made from a fork.
    own, framework = pin.base or pin, known.FRAMEWORKS[pin.framework]
    is_release = own.kind == "requirement" and framework.origin_of(own.source) == Origin.INDEX and not pin.package
    return framework.repository if is_release else None


def script_of_finding(story: FindingStory) -> str | None:
    return script(files.stored(story.finding.opened["definition"]), story.shown)


def script_of_cause(story: CauseStory) -> tuple[FindingStory, str] | None:
    """That of its clearest finding. A model or a workload has none, so another finding may stand in."""
    for finding in filter(None, (story.lead, *story.findings)):
        if text := script_of_finding(finding):
            return finding, text
    return None


def script(case: Case, row: Judged) -> str | None:
    """A short program that shows the row's alarm without opwatch."""
    return known.FRAMEWORKS[case.framework].script(case.model_dump(), row["phase"], row["metric"])


def pins_of(event: FindingEvent) -> tuple[Pin, Pin]:
    return Pin.model_validate_json(event["baseline_pin"]), Pin.model_validate_json(event["candidate_pin"])


def reproduce(events: Sequence[FindingEvent], threshold: float) -> str:
    """For findings between the same two builds. It carries its cases, so it needs neither the store nor the catalog."""
    finest = min(threshold, *(event["threshold"] or threshold for event in events))  # a rule may have been stricter
    cases = {event["case_id"]: files.stored(event["definition"]) for event in events}
    pins = pins_of(events[0])
    words = ["opwatch", "compare", *map(portable_name, pins), "--threshold", f"{finest:g}"]
    return shlex.join([*words, *_flags(pins, events[0]["flavor"], list(cases.values())[:MAX_REPRODUCED])])


def explain(event: FindingEvent, candidate: Pin | None = None) -> Command | None:
    """With `candidate` in place of the event's own. None for a metric that a profile of warm calls does not see."""
    if event["metric"] not in _PROFILED:
        return None
    baseline, own = pins_of(event)
    pins = baseline, candidate or own
    flags = _flags(pins, event["flavor"], [files.stored(event["definition"])])
    return Command(shlex.join(["opwatch", "explain", *map(portable_name, pins), *flags]))


def portable_name(pin: Pin) -> str:
    return portable(pin) if pin.source.startswith("/") else pin.source


def _flags(pins: tuple[Pin, Pin], flavor: str, cases: Sequence[Case]) -> list[str]:
    """All that a command needs beside the two builds' names, to mean those builds and these cases."""
    words = []
    # Sources can be compiled in any flavor, and an interpreter may have the default framework too.
    is_default = known.of_flavor(flavor) == known.DEFAULT
    if any(portable_name(pin).startswith("git+" if is_default else "/") or pin.recipe for pin in pins):
        words += ["--flavor", flavor]
    before, after = (pin.added_arguments for pin in pins)
    for argument in dict.fromkeys([*before, *after]):
        flag = "--base-with" if argument in before else "--candidate-with"
        words += ["--with" if argument in before and argument in after else flag, argument]
    return [*words, "--cases", files.inline(cases)]


def of_comparison(
    account: Account, causes: Sequence[Cause[Comparison]], pins: tuple[Pin, Pin], cases: Mapping[str, Case]
) -> Advice:
    """`causes` are those of the account's alarms, and `cases` are the run's, by their ids."""
    if account.standing == Standing.CLEAR:
        return Advice(Sentence("There is none, since nothing that was measured got worse."))
    if not causes:
        return Advice(_how_to_settle(account))
    row = causes[0].worst
    case, (good, bad) = cases[row["case_id"]], (pin.source for pin in pins)
    flags = _flags(pins, row["flavor"], [case])
    related = _related(row, case, {each.op for each in cases.values()})
    if row["metric"] in _PROFILED:
        words = Sentence("See where the time of {} has gone, with the command below.", row["op"])
        return Advice(prose.joined([words, related]), shlex.join(["opwatch", "explain", good, bad, *flags]))
    if pins[0].key == pins[1].key:
        return Advice(Sentence("Both sides are one build, so look at what their variables do to {}.", row["op"]))
    words = Sentence(f"Find the commit, release or package since which {{}} {formatting.change(row)}.", row["op"])
    command = shlex.join(["opwatch", "bisect", "--good", good, "--bad", bad, *flags])
    return Advice(prose.joined([words, related]), command)


def _how_to_settle(account: Account) -> Sentence:
    kinds = {row["reason_kind"] for row in account.unknown}
    if ReasonKind.OUT_OF_TIME in kinds:
        return Sentence("The time ran out. Run it again with a higher --budget, or with fewer cases.")
    if kinds == {ReasonKind.NOISY}:
        return Sentence("The timings are too noisy. Run it again on a quieter host, or with a higher --threshold.")
    return Sentence("Something could not be judged. Mend what the warnings name, and run it again.")


def _related(row: Comparison, case: Case, measured: set[str]) -> Sentence:
    """An operator is often the kernel behind others of its kind."""
    by_operator = shipped.category_by_operator(known.FRAMEWORKS[case.framework])
    others = [op for op, category in by_operator.items() if category == row["category"] and op not in measured]
    if case.is_program or not others:
        return Sentence("")
    words = Sentence(f"Its category has {formatting.plural(len(others), 'more operator')} that may be hit too (")
    return (
        words + prose.first_few(others, MAX_RELATED) + Sentence("); {} measures them.", f"--category {row['category']}")
    )
