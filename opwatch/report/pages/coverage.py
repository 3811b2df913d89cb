"""The page that says which operators a night judged, which it could not, and which nobody watches."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from opwatch.catalog import shipped
from opwatch.frameworks import known
from opwatch.report.formatting import plural
from opwatch.report.pages import cells, verdicts
from opwatch.report.pages.cells import Cells
from opwatch.rows import Comparison, Run
from opwatch.verdicts.findings import id_on_build
from opwatch.verdicts.metrics import OUTPUT, TIME
from opwatch.verdicts.rules import BROKE, INCONCLUSIVE

JUDGED, NOT_JUDGED, NOT_WATCHED = "judged", "not judged", "not watched"
_ORDER = (BROKE, NOT_JUDGED, JUDGED)


class ConfiguredSuite(NamedTuple):
    """What the settings have a night of one flavor run."""

    name: str
    categories: Sequence[str]  # empty if it has them all
    operators: Mapping[str, str]  # the category of each


def page(
    night: Run, rows: Iterable[Comparison], suite: ConfiguredSuite | None, pages: Collection[str], has_case_pages: bool
) -> Cells:
    """`pages` are the ids of those that findings have. The cases' own pages may be of an earlier night."""
    by_operator: dict[str, list[Comparison]] = defaultdict(list)
    for row in (row for row in rows if row["metric"] in (TIME, OUTPUT)):
        by_operator[row["op"]].append(row)
    watched = [_measured(own, pages, has_case_pages) for own in by_operator.values()]
    watched.sort(key=lambda row: (_ORDER.index(row["outcome"]), -row["broke"], row["judged"] / (row["timings"] or 1)))
    if suite and not night["covers_suite"]:
        why = "this night was narrowed to other cases"
        if night["missing"]:
            why = "the night did not reach it"
        elif (night["suite"], suite.name) == ("quick", "full"):
            why = "this night ran only cases of the quick suite"
        lacking = ((op, category) for op, category in suite.operators.items() if op not in by_operator)
        watched += [_unmeasured(op, category, NOT_JUDGED, why) for op, category in lacking]
    unwatched = list(_unwatched(night, suite, {row["op"] for row in watched}))
    counts = Counter(row["outcome"] for row in watched)
    name = suite.name if suite and not night["covers_suite"] else night["suite"]
    said = [
        f"The {name} suite has {plural(len(watched), 'operator')}: "
        f"{counts[JUDGED]} judged, {counts[BROKE]} broke, {counts[NOT_JUDGED]} not judged.",
        f"{plural(len(unwatched), 'more operator')} {'is' if len(unwatched) == 1 else 'are'} not watched at all.",
    ]
    if compared := [row for own in by_operator.values() for row in own if row["ratio"]]:
        threads = " and ".join(map(str, sorted({row["threads"] for row in compared})))
        types = ", ".join(sorted({row["dtype"] for row in compared}))
        said.append(f"The night compared only {types}, with a thread count of {threads}.")
    return {"about": verdicts.about(night), "said": " ".join(said), "rows": [*watched, *unwatched]}


def _measured(rows: Sequence[Comparison], pages: Collection[str], has_case_pages: bool) -> Cells:
    broken = [row for row in rows if row["metric"] == OUTPUT and row["verdict"] == BROKE]
    timed = [row for row in rows if row["metric"] == TIME]
    judged = [row for row in timed if row["ratio"] and row["verdict"] != INCONCLUSIVE]
    troubled = [*broken, *(row for row in timed if row not in judged and row["verdict"] != BROKE)]
    first = [*troubled, *timed, *rows][0]
    outcome = JUDGED if judged else NOT_JUDGED
    told: Cells = {"op": first["op"], "category": first["category"], "outcome": BROKE if broken else outcome}
    told |= {"timings": len(timed), "judged": len(judged), "broke": len(broken)}
    told["why"] = first["reason"] if troubled else ""
    if has_case_pages:
        return {**told, **cells.case_address(first), "phase": first["phase"], "metric": first["metric"]}
    return {**told, "id": next((name for name in (first["finding"], id_on_build(first)) if name in pages), None)}


def _unwatched(night: Run, suite: ConfiguredSuite | None, watched: Collection[str]) -> Iterator[Cells]:
    framework = known.of_flavor(night["flavor"])
    for op in night["uncovered_ops"]:
        yield _unmeasured(op, "", NOT_WATCHED, "it is new in the candidate, and no case runs it")
    for op, category in shipped.category_by_operator(framework).items():
        if op in watched:
            continue
        why = f"the {suite.name if suite else night['suite']} suite has no case of it"
        if suite and suite.categories and category not in suite.categories:
            why = "the setting `categories` leaves it out"
        yield _unmeasured(op, category, NOT_WATCHED, why)
    for op, reason in shipped.exclusions(framework).items() if framework in known.WITH_OPERATORS else ():
        yield _unmeasured(op, "", NOT_WATCHED, f"it can have no case: {reason}")


def _unmeasured(op: str, category: str, outcome: str, why: str) -> Cells:
    return {"op": op, "category": category, "outcome": outcome, "timings": 0, "judged": 0, "broke": 0, "why": why}
