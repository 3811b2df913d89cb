"""A night's page: its score, and each of its verdicts against that night's own baseline."""

from collections.abc import Mapping, Sequence

from opwatch.report import formatting, prose
from opwatch.report.formatting import plural
from opwatch.report.pages import cells
from opwatch.report.pages.cells import Cells
from opwatch.report.score import figure
from opwatch.report.story import FindingStory
from opwatch.rows import Comparison, Run, Score
from opwatch.verdicts.findings import Series, series
from opwatch.verdicts.overall.score import ALL
from opwatch.verdicts.rules import IMPROVED, REGRESSED, UNCHANGED


def listed(night: Run, scores: Sequence[Score]) -> Cells:
    """What the first page and the menus have of it. Only a night that covers the suite speaks for the release."""
    whole = next((each for each in scores if each["category"] == ALL), None)
    return {
        "branch_name": night["branch_name"],
        "flavor": night["flavor"],
        "date": night["date"],
        "file": cells.file_of("night", night["branch_name"], night["flavor"]),
        "coverage": cells.file_of("coverage", night["branch_name"], night["flavor"]),
        "against": prose.build(night["baseline"]),
        "score": _score(whole) if whole and night["covers_suite"] else None,
    }


def page(
    night: Run, shown: Sequence[Comparison], scores: Sequence[Score], stories: Mapping[Series, Sequence[FindingStory]]
) -> Cells:
    """`stories` are the findings of the night's branch and flavor."""
    whole = next((each for each in scores if each["category"] == ALL), None)
    by_category = sorted((each for each in scores if each is not whole), key=lambda each: -each["ratio"])
    return {
        "about": about(night),
        "units": {metric: formatting.unit(metric) for metric in {row["metric"] for row in shown}},
        "score": whole and _score(whole) | {"of": _what_is_scored(night, whole)},
        "categories": [_score(each) | {"category": each["category"]} for each in by_category],
        "rows": [_verdict(row, stories.get(series(row), ())) for row in shown],
    }


def about(night: Run) -> str:
    text = f"The night of {night['date']}"
    if night["candidate_id"]:
        text += f": {prose.build(night['candidate'])} over {prose.build(night['baseline'])}"
        text += f", on {night['hardware_class']}"
    if night["missing"]:
        return f"{text}. It is incomplete: {'; '.join(part.rstrip('.') for part in night['missing'])}."
    return f"{text}." if night["covers_suite"] else f"{text}. It ran only a part of the configured suite."


def _score(score: Score) -> Cells:
    """It claims a direction only where the interval leaves out 1."""
    change = f"{abs(round(score['ratio'], 3) - 1):.1%}"
    told = {"verdict": "", "words": "not clearly slower or faster"}
    if score["low"] > 1:
        told = {"verdict": REGRESSED, "words": f"{change} slower"}
    elif score["high"] < 1:
        told = {"verdict": IMPROVED, "words": f"{change} faster"}
    return {**told, "figure": figure(score), "timings": score["timings"]}


def _what_is_scored(night: Run, score: Score) -> str:
    text = f"That is the geometric mean of {plural(score['timings'], 'time ratio')}"
    if score["left_out"]:
        text += f"; it leaves out {plural(score['left_out'], 'timing')} without a ratio"
    return (
        f"{text}." if night["covers_suite"] else f"{text}. It is not the release's score, which takes the whole suite."
    )


def _verdict(row: Comparison, stories: Sequence[FindingStory]) -> Cells:
    told = {**cells.case(row), **cells.figures(row), **cells.case_address(row), "category": row["category"]}
    ratio = formatting.ratio(row) if formatting.has_ratio(row) else ""
    measured = ", ".join(filter(None, [ratio, formatting.span(row)]))
    told["outcome"] = "; ".join(filter(None, [measured, formatting.grounds(row).rstrip(".")]))
    if row["verdict"] == UNCHANGED and row["detectable"] and formatting.has_ratio(row):
        told["detectable"] = [f"+{row['detectable']:.0%}", round(row["detectable"], 3)]
    if row["rule"]:
        told["rule"] = f"{'A rule mutes it' if row['muted'] else 'A rule applies'}: {row['rule']}"
        told["muted"] = row["muted"]
    if row["slower_since"]:
        told["lasting"] = {"date": row["slower_since"], "words": prose.lasting(row).say()}
    if stories:
        told["findings"] = [_finding(story, row) for story in sorted(stories, key=lambda each: not each.blocks)]
    return told


def _finding(story: FindingStory, row: Comparison) -> Cells:
    """A new release may contain it, and then the night's own verdict does not show it."""
    label = story.label
    if story.finding.opened["baseline_id"] != row["baseline_id"]:
        label += f", against the earlier {prose.build(story.shown['baseline'])}"
    told = {"id": story.id, "state": story.state, "label": label, "is_open": story.finding.is_open}
    return told | {"what": story.what().say()}
