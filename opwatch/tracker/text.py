"""The title and body of the issue for a group of findings. What a developer needs comes first, and the rest folds."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from opwatch.report import causes, environments, explanation, formatting, next_step, prose, why
from opwatch.report.formatting import plural
from opwatch.report.markdown import block, code, folded, link, table
from opwatch.report.prose import Link, Sentence
from opwatch.report.story import CauseStory, FindingStory, by_cause
from opwatch.verdicts.metrics import COUNTED
from opwatch.verdicts.rules import BROKE

MAX_TITLE = 200
MAX_ROWS, MAX_CAUSES = 50, 20
LEADING_CAUSES = 3  # each has a paragraph and a script
MAX_BODY = 60_000  # GitHub takes 65,536; the rest is for what people add


class Surroundings(NamedTuple):
    """What an issue says of the team's set-up."""

    threshold: float
    store: str
    dashboard: str = ""


def title(stories: Sequence[FindingStory]) -> str:
    told = _most_urgent(by_cause(stories))
    leading = [each.cause for each in _leading(told)]
    named = {cause.ops[0] for cause in leading}
    others = (
        "every call" if each.cause.is_fixed_cost else each.cause.ops[0] for each in told if each.cause not in leading
    )
    ops = [op for op in dict.fromkeys(others) if op not in named]
    parts = [causes.headline(cause) for cause in leading]
    if ops:
        parts.append(f"also {formatting.first_few(ops, 4)}")
    words = f"[{stories[0].shown['branch_name'][:60]}] {'; '.join(parts)}"
    return " ".join(words.split())[:MAX_TITLE]


def body(stories: Sequence[FindingStory], place: Surroundings) -> str:
    told = by_cause(stories)
    urgent = _most_urgent(told)
    leading = _leading(urgent)
    lead, others = _lead_of(leading[0]), [each for each in urgent if each not in leading]
    parts = [opening(stories).markdown()]
    if lead.blocks:
        parts += [next_step.of_finding(lead).markdown(), _where_to_run(place).markdown()]
    else:
        parts.append("**Next step.** None, unless a finding comes back or its acceptance ends.")
    findings = _findings(told, place.dashboard)
    wanted = []
    if lead.blocks:
        wanted.append("## The costliest causes" if len(urgent) > 1 else "## The cause")
        in_order = [*leading, *others]
        wanted += [_about_cause(each, place) for each in in_order[:LEADING_CAUSES]]
        wanted += [_about_fixed_cost(each) for each in in_order[LEADING_CAUSES:] if each.cause.is_fixed_cost]
    wanted += ["## Details", _all_causes(told), findings]
    wanted += [_about_builds(own, place.threshold) for own in _by_builds(told)]
    wanted.append(_other_ways(leading[0]))
    room = MAX_BODY - sum(len(part) + 2 for part in [*parts, findings])
    for part in wanted:
        if part is findings:  # their ids show which of them the issue has been told of
            parts.append(part)
        elif len(part) + 2 <= room:
            parts.append(part)
            room -= len(part) + 2
    return "\n\n".join(parts)


def opening(stories: Sequence[FindingStory]) -> Sentence:
    """What is slower and by how much, what else is wrong, whether a model suffers, and what changed."""
    told = _most_urgent(by_cause(stories))
    first, *broken = _leading(told)
    lead = _lead_of(first)
    said = [_what(first)]
    if not first.blocks:
        return prose.joined([_nothing_blocks(stories), Sentence("This is what it was about."), *said])
    said += [Sentence("Besides, ") + _change(_lead_of(each)) + Sentence(".") for each in broken]
    count = sum(each.blocks for each in stories)
    if len(told) > 1:
        said.append(Sentence(f"In all there are {count} findings, with {len(told)} causes."))
    elif count > 1:
        said.append(Sentence(f"It is the worst of {count} findings that have one cause."))
    models = why.about_models(stories, [each.cause for each in told])
    return prose.joined([*said, models, why.what_changed(lead)])


def _most_urgent(told: list[CauseStory]) -> list[CauseStory]:
    return [each for each in told if each.blocks] or told


def _leading(told: Sequence[CauseStory]) -> list[CauseStory]:
    """The costliest slowdown, and then a break, since that must not go unseen."""
    kinds = ([each for each in told if each.cause.broke == broke] for broke in (False, True))
    return [own[0] for own in kinds if own]


def _lead_of(story: CauseStory) -> FindingStory:
    return story.lead or story.findings[0]


def _what(story: CauseStory) -> Sentence:
    lead = _lead_of(story)
    builds = prose.build(lead.shown["candidate"]), prose.build(lead.shown["baseline"])
    words = Sentence("With {} in place of {}, ", *builds)
    if story.cause.is_fixed_cost:
        words += Sentence(f"{causes.headline(story.cause)}: ")
    return words + _change(lead) + Sentence(".")


def _change(story: FindingStory) -> Sentence:
    row = story.shown
    words = Sentence(f"{{}} {row['phase']} {formatting.change(row)}", row["op"])
    if row["verdict"] == BROKE:
        return words + Sentence(": {}", row["reason"][: prose.MAX_REASON].rstrip("."))
    words += Sentence(f", {span}" if (span := formatting.span(row)) else "")
    return words + Sentence(" ({})", row["reason"][: prose.MAX_REASON]) if row["metric"] in COUNTED else words


def _nothing_blocks(stories: Sequence[FindingStory]) -> Sentence:
    labels = sorted(each.label for each in stories)
    counts = ", ".join(f"{len(list(own))} {label}" for label, own in itertools.groupby(labels))
    return Sentence(f"As it was last measured, nothing in this issue stops the release any more ({counts}).")


def _where_to_run(place: Surroundings) -> Sentence:
    words = "That reads the store at {}. Run it where the nightly runs, or give it {} with that as {}."
    return Sentence(words, place.store, "--config FILE", "store.url")


def _about_cause(story: CauseStory, place: Surroundings) -> str:
    cause, lead, dashboard = story.cause, _lead_of(story), place.dashboard
    costs = ", ".join(filter(None, [causes.cost(cause), plural(len(cause.rows), "finding")]))
    heading = Sentence(f"**{{}}**: {costs}.", cause.name)
    page = Sentence("See {}.", Link("its page", f"{dashboard}#cause?id={cause.id}")) if dashboard else Sentence("")
    worst = Sentence(f"In {lead.shown['flavor']}, ") + lead.what()
    parts = [prose.joined([heading, worst, why.of_cause(story), page]).markdown()]
    if found := next_step.script_of_cause(story):
        row = found[0].shown
        builds = Sentence("Run it with {} and with {}.", prose.build(row["baseline"]), prose.build(row["candidate"]))
        parts.append(folded("A script that shows it without opwatch", builds.markdown(), block(found[1], "python")))
    else:
        measure = next_step.reproduce([lead.finding.opened], place.threshold)
        parts.append(folded("A command that shows it; its case has files, so it has no script", block(measure, "sh")))
    if not (story.explained and story.explained.has_profile) and (command := next_step.explain(lead.finding.opened)):
        parts.append(folded("The night has no profile of it; this command makes one", block(command, "sh")))
    return "\n\n".join(parts)


def _about_fixed_cost(story: CauseStory) -> str:
    """It costs little in each call, and yet often has most of the findings."""
    count = plural(len(story.cause.rows), "milder finding")
    return (Sentence(f"Behind {count}, {causes.headline(story.cause)}. ") + why.of_cause(story)).markdown()


def _all_causes(told: Sequence[CauseStory]) -> str:
    parts = [causes.table_of_stories(told[:MAX_CAUSES]).markdown()]
    if len(told) > MAX_CAUSES:
        parts.append(f"{len(told) - MAX_CAUSES} more causes cost less.")
    return folded(f"{plural(len(told), 'cause')}, {prose.order(each.blocks for each in told)}", *parts)


def _findings(told: Sequence[CauseStory], dashboard: str) -> str:
    """If they are too many, each cause keeps its costliest, so that a large one hides no other."""
    total = sum(len(each.findings) for each in told)
    titles = ["Operator", "Inputs", "Phase", "Metric", "Ratio (95% interval)", "Change", "Since", "State", "Flavor"]
    rows, room = {}, MAX_BODY // 2
    for story in _in_rounds(told)[:MAX_ROWS]:
        cells = _cells(story, dashboard)
        if (room := room - sum(map(len, cells))) > 0:
            rows[story.id] = cells
    in_order = [rows[story.id] for each in told for story in each.findings if story.id in rows]
    parts = [table([*titles, "Cause", "Finding"], in_order)]
    if total > len(rows):
        command = code(f"opwatch findings --all --branch {told[0].cause.worst['branch_name']}")
        parts.append(f"The other {total - len(rows)} are milder. {command} lists them all.")
    return folded(f"{plural(total, 'finding')}, each confirmed in new processes", *parts)


def _in_rounds(told: Sequence[CauseStory]) -> list[FindingStory]:
    """Each cause's costliest comes before any cause's second, and all that block come before the others."""
    rounds = itertools.chain(*itertools.zip_longest(*(each.findings for each in told)))
    return sorted(filter(None, rounds), key=lambda story: not story.blocks)


def _cells(story: FindingStory, dashboard: str) -> list[str]:
    row = story.shown
    state = prose.joined([Sentence(f"{story.label.capitalize()}."), story.acceptance(), story.news()]).markdown()
    if story.finding.is_open and story.latest and story.latest["hardware_class"] != story.finding.hardware_class:
        state += f" Only {code(story.finding.hardware_class)} can clear it."
    is_named = row["verdict"] == BROKE or row["metric"] in COUNTED
    change = code(row["reason"][: prose.MAX_REASON]) if is_named else formatting.span(row)
    name = link(code(story.id), f"{dashboard}#finding?id={story.id}") if dashboard else code(story.id)
    return [
        *(code(row["op"]), code(formatting.inputs(row)), row["phase"], row["metric"]),
        *(formatting.ratio(row) or row["verdict"], change, str(story.first_bad_night), state),
        *(row["flavor"], code(row["cause"]), name),
    ]


def _by_builds(told: Sequence[CauseStory]) -> list[list[FindingStory]]:
    groups: dict[tuple[str, ...], list[FindingStory]] = {}
    for story in _in_rounds(told):
        opened = story.finding.opened
        groups.setdefault((opened["flavor"], opened["baseline_id"], opened["candidate_id"]), []).append(story)
    return list(groups.values())


def _about_builds(stories: Sequence[FindingStory], threshold: float) -> str:
    events = [each.finding.opened for each in stories]
    first = events[0]
    names = [next_step.portable_name(pin) for pin in next_step.pins_of(first)]
    sides = {
        "Baseline": (names[0], first["baseline_id"], first["baseline_commit"]),
        "Candidate": (names[1], first["candidate_id"], first["candidate_commit"]),
    }
    facts = [
        f"{side}: {code(source)}, build {code(build)}" + (f", commit {code(commit[:12])}" if commit else "")
        for side, (source, build, commit) in sides.items()
    ]
    facts += environments.sentences(first, first["flavor"], code)
    facts.append(f"Host: {code(first['host'])}, {code(first['hardware_class'])}")
    if builds := stories[0].background.builds:
        facts += explanation.about_builds(builds, code)
    parts = [
        _bullets(facts),
        "To measure the worst of them again:",
        block(next_step.reproduce(events, threshold), "sh"),
    ]
    if any(".whl#" in name for name in names):
        parts.append("Run it in a folder that has those wheels. The nightly's own host has them in its cache.")
    by_timing = {(each.shown["case_id"], each.shown["phase"]): each for each in stories if each.explanation}
    for story in by_timing.values():
        assert story.explanation
        parts += [
            f"**{prose.case(story.shown).markdown()}**",
            _bullets(explanation.about_case(story.explanation, code)),
        ]
    return folded(f"The builds of {first['flavor']} on {first['date']}, and their profiles", *parts)


def _other_ways(story: CauseStory) -> str:
    ways = [
        f"Let {code(story.cause.name)} ship: {code(prose.accept_command(story.cause.id))}. The id of another cause, or "
        "of one finding, works too.",
        "Mute this issue by closing it as not planned, or with the mute label; the gate still counts its findings.",
        f"To keep a case from raising new findings, add a mute under {code('[[rules]]')} in the settings.",
    ]
    return folded("To ship it as it is, or to mute it", _bullets(ways))


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
