"""The pages of a finding, of a cause, and of a case that the gate names without its being a finding."""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from opwatch.catalog.case import MODELS
from opwatch.measure.why import symbols
from opwatch.measure.why.explain import Explanation
from opwatch.report import causes, environments, explanation, formatting, next_step, prose, why
from opwatch.report.decision import Reason
from opwatch.report.formatting import duration, plural
from opwatch.report.pages import answers, cells, history
from opwatch.report.pages.answers import BranchFacts
from opwatch.report.pages.cells import Cells, words
from opwatch.report.pages.history import ChartQuery
from opwatch.report.prose import Sentence
from opwatch.report.story import CauseStory, FindingStory, place_in_list
from opwatch.rows import Comparison, FindingEvent
from opwatch.verdicts import finding_status, findings
from opwatch.verdicts.findings import Judged
from opwatch.verdicts.standing import Standing

DAYS_BEFORE, DAYS_AFTER = 60, 14  # that a chart shows around a finding's life
SAMPLE_DAYS = 30  # after its recovery, for which a finding's page has samples


class Subjects:
    """Of one branch. `wanted` and `behind` say what must be looked up before `pages` is asked for."""

    def __init__(self, branch: BranchFacts) -> None:
        self._of_models = [each for each in branch.stories if each.shown["category"] == MODELS]
        self._branch = branch
        self._events: dict[str, list[FindingEvent]] = defaultdict(list)
        for event in sorted(branch.events, key=lambda event: event["at"]):
            self._events[event["finding"]].append(event)

    def wanted(self) -> Iterator[ChartQuery]:
        for story in self._branch.stories:
            events, ended = self._events[story.id], story.finding.recovered
            start = min(story.first_bad_night, *(event["date"] for event in events))
            own = ChartQuery.like(story.finding.opened, story.id, start - datetime.timedelta(DAYS_BEFORE))
            own = own._replace(runs=[story.shown["run"], *(event["run"] for event in events)])
            if ended:
                own = own._replace(until=ended["date"] + datetime.timedelta(DAYS_AFTER))
            # One that was restated has had two ids for its case.
            yield from (own._replace(case_id=name) for name in {event["case_id"] for event in events})
        for name, reason in self._branch.entries.items():
            if row := reason.comparison:
                yield ChartQuery.like(row, name, row["date"] - datetime.timedelta(DAYS_BEFORE))

    def behind(
        self, past: Mapping[str, Sequence[Comparison]], today: datetime.date
    ) -> Iterator[tuple[str, Comparison]]:
        """For each page, the verdict whose samples it shows."""
        runs = {name: reason.comparison["run"] for name, reason in self._branch.entries.items() if reason.comparison}
        for story in self._branch.stories:
            if not story.finding.recovered or (today - story.finding.recovered["date"]).days <= SAMPLE_DAYS:
                runs[story.id] = story.shown["run"]
        for name, run in runs.items():
            yield from ((name, row) for row in past[name] if row["run"] == run)

    def pages(self, past: Mapping[str, Sequence[Comparison]], samples: Mapping[str, list[Cells]]) -> dict[str, Cells]:
        """By their ids."""
        pages: dict[str, Cells] = {}
        for cause in self._branch.causes:
            pages[cause.cause.id] = self._cause(cause)
            for story in cause.findings:
                pages[story.id] = _page(story.shown, story.finding.hardware_class, past[story.id], samples[story.id])
                pages[story.id] |= self._finding(story, cause)
        for name, reason in self._branch.entries.items():
            if row := reason.comparison:
                pages[name] = _page(row, row["hardware_class"], past[name], samples[name]) | _entry(reason)
        return pages

    def _finding(self, story: FindingStory, cause: CauseStory) -> Cells:
        opened = story.finding.opened
        said = [story.what(), story.news(), story.way_out()]
        if story.finding.is_open:
            said.append(prose.joined([why.about_models([story], [], self._of_models), why.what_changed(story)]))
        facts = [
            *_builds(story.shown),
            (
                "Found",
                Sentence(f"on {opened['date']}, with {{}} on {{}}", opened["candidate"], opened["hardware_class"]),
            ),
            ("First bad night", Sentence(str(story.first_bad_night))),
        ]
        if commits := next_step.commits_between(story):
            facts.append(("In between", Sentence("{}", commits)))
        if origins := environments.told(opened, opened["flavor"]):
            facts.append(("Packages", origins))
        return {
            "state": story.state,
            "label": story.label,
            "said": [words(each) for each in said if each],
            "issue": cells.issue(story),
            "cause": {"id": cause.cause.id, "name": cause.cause.name, "findings": len(cause.findings)},
            "step": _step(story),
            "facts": [[title, words(value)] for title, value in facts],
            "events": _history(story, self._events[story.id]),
            "script": next_step.script_of_finding(story) if story.finding.is_open else None,
            **_why(story, prose.joined([why.of_kind(cause.cause), why.of_explanation(story.explanation)])),
        }

    def _cause(self, story: CauseStory) -> Cells:
        cause, lead = story.cause, story.lead
        listed = [(each.entry.standing, each.shown, cells.finding(each)) for each in story.findings]
        for name, reason in self._branch.entries.items():
            if reason.alarm and reason.standing and reason.cause == cause.id:
                listed.append((reason.standing, reason.alarm, answers.other_alarm(name, reason)))
        listed.sort(key=lambda each: place_in_list(each[0], each[1]))
        said = [_what_it_stops(story)]
        said.append(
            Sentence(f"{'At worst, in' if len(cause.rows) > 1 else 'In'} {cause.worst['flavor']}, ")
            + (lead.what() if lead else prose.alarm(cause.worst))
        )
        if lead and lead.finding.is_open:
            said.append(
                prose.joined([why.about_models(story.findings, [cause], self._of_models), why.what_changed(lead)])
            )
        if story.blocks:
            said.append(Sentence("To let all of it ship, run {}.", prose.accept_command(cause.id)))
        script = next_step.script_of_cause(story) if story.blocks else None
        return {
            "branch_name": self._branch.name,
            "flavor": cause.worst["flavor"],
            "name": cause.name,
            "said": list(map(words, said)),
            "step": _step(lead) if lead else None,
            "findings": [row for _, _, row in listed],
            "order": prose.order(standing for standing, _, _ in listed),
            "lead": lead.id if lead else findings.id_on_build(cause.worst),
            "script": script[1] if script else None,
            **_why(story.explained or lead, why.of_cause(story)),
        }


def _what_it_stops(story: CauseStory) -> Sentence:
    """An accepted finding stops the release too, until the build has been measured."""
    waiting = sum(each.entry.standing == Standing.UNKNOWN for each in story.findings)
    count = waiting + (len(story.cause.rows) if story.blocks else 0)
    if not count:
        return Sentence("Nothing of this cause stops the release.")
    text = f"{plural(count, 'finding')} of this cause {'stops' if count == 1 else 'stop'} the release"
    if story.blocks and (cost := causes.cost(story.cause)):
        text += f", at a cost of {cost}"
    if waiting:
        text += f". Of those, the gate only lacks a measurement of this build for {waiting} that had been accepted"
    return Sentence(f"{text}.")


def _page(row: Judged, hardware_class: str, past: Sequence[Comparison], samples: list[Cells]) -> Cells:
    return {
        "branch_name": row["branch_name"],
        "flavor": row["flavor"],
        **cells.case(row),
        "against": prose.build(row["baseline"]),
        "chart": history.chart(past, hardware_class),
        "samples": {"date": row["date"], "unit": formatting.unit(row["metric"]), "sides": samples},
    }


def _entry(reason: Reason) -> Cells:
    assert reason.comparison
    text = words(reason.words)
    facts = [[title, words(value)] for title, value in _builds(reason.comparison)]
    return {"state": reason.status, "label": reason.status, "said": [text], "facts": facts, "events": []}


def _builds(row: Judged) -> list[tuple[str, Sentence]]:
    facts = []
    sides = (
        ("Baseline", row["baseline"], row["baseline_commit"]),
        ("Candidate", row["candidate"], row["candidate_commit"]),
    )
    for title, source, commit in sides:
        facts.append((title, Sentence("{}, commit {}", source, commit[:12]) if commit else Sentence("{}", source)))
    return [*facts, ("Measured", Sentence(f"on {row['date']}, on {{}}", row["hardware_class"]))]


def _step(story: FindingStory) -> Cells | None:
    advice = next_step.of_finding(story)
    return {"words": words(advice.words), "command": advice.command} if story.blocks else None


def _why(story: FindingStory | None, sentence: Sentence) -> Cells:
    """`story` is the finding whose explanation is shown."""
    if story and story.blocks and not story.has_profile and (command := next_step.explain(story.finding.opened)):
        sentence = prose.joined([sentence, Sentence("The night has no profile of it. For one, run {}.", command)])
    if not (story and (found := story.explanation)):
        return {"why": words(sentence), "explanation": []}
    lines = [*explanation.about_builds(found), *explanation.about_case(found)]
    return {"why": words(sentence), "explanation": lines, "profile": _profile(story, found)}


def _profile(story: FindingStory, found: Explanation) -> Cells | None:
    """Where the time moved: among a program's operators and Python functions, or else among libraries and functions."""
    parts: list[tuple[str, float, float]] = []
    if (steps := found.attribution) and steps.by_change():
        whole = "A whole step", steps.baseline_ns, steps.candidate_ns
        parts = [(f"{each.op}, {each.phase}", each.baseline_ns, each.candidate_ns) for each in steps.shares]
        parts += [(f"{each.name} in {each.file}", each.baseline_ns, each.candidate_ns) for each in steps.functions]
    else:
        whole = "A whole call", found.baseline.time_ns or 0, found.candidate.time_ns or 0
        for each in (*found.grown, *found.shrunk):
            name = f"{symbols.short(each.symbol)} in {each.library}" if each.symbol else f"All of {each.library}"
            parts.append((name, each.baseline_ns, each.candidate_ns))
    if not parts:
        return None
    bars = []
    for name, before, after in (whole, *sorted(parts, key=lambda part: part[1] - part[2])):
        change = f"{'+' if after >= before else '-'}{duration(abs(after - before))}"
        times = {"times": [round(before), round(after)], "texts": [duration(before), duration(after)]}
        bars.append({"name": name, "change": change, **times})
    opened = story.finding.opened
    caption = prose.case(opened) + Sentence(f" in {opened['flavor']}, as it was profiled on {opened['date']}.")
    caption += Sentence(" That was a run of its own, so its times differ from the verdict's.")
    return {"caption": caption.say(), "bars": bars}


def _history(story: FindingStory, events: Sequence[FindingEvent]) -> list[Cells]:
    """A night dates what it measured, and the clock dates what people did."""
    dated = []
    for event in events:
        is_measured = event["event"] in (findings.FOUND, findings.WORSE, findings.ELSEWHERE, findings.RECOVERED)
        if sentence := _event(event):
            dated.append((event["date"] if is_measured else event["at"].date(), sentence))
    if story.first_bad_night < story.finding.opened["date"]:
        dated.append((story.first_bad_night, Sentence("A backfill has shown that this was its first bad night.")))
    if story.state == finding_status.EXPIRED and story.finding.accepted and (until := story.finding.accepted["until"]):
        dated.append((until + datetime.timedelta(1), Sentence("Its acceptance has expired, so it blocks again.")))
    by_date: dict[datetime.date, list[Sentence]] = defaultdict(list)
    for date, sentence in dated:
        by_date[date].append(sentence)
    return [{"date": date, "words": words(prose.joined(by_date[date]))} for date in sorted(by_date)]


def _event(event: FindingEvent) -> Sentence:
    """Empty for one that changes only ids."""
    note, where = (event["note"] or "").rstrip("."), Sentence(" on {}: ", event["hardware_class"])
    leads = {
        findings.FOUND: "It was found",
        findings.WORSE: "It became worse",
        findings.ELSEWHERE: "It was first measured",
        findings.RECOVERED: "It recovered",
    }
    if lead := leads.get(event["event"]):
        return Sentence(lead) + where + prose.outcome(event) + Sentence(".")
    if event["event"] == findings.ACCEPTED:
        return prose.acceptance(event)
    if event["event"] == findings.REVOKED:
        return Sentence("Its acceptance was revoked by {}: {}.", event["person"] or "someone", note)
    if event["event"] == findings.CULPRIT:
        return Sentence("It was bisected to {}.", note)
    return Sentence("It was filed." if event["event"] == findings.FILED else "")
