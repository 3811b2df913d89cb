"""What changed between two builds, why a cause is slower, and whether a model suffers: a sentence or two for each."""

import re
from collections.abc import Iterable, Sequence

from opwatch.frameworks import known
from opwatch.measure.why import symbols
from opwatch.measure.why.explain import Explanation, Side
from opwatch.measure.why.profile import CodeChange
from opwatch.measure.why.python_functions import FunctionShare
from opwatch.report import formatting, prose
from opwatch.report.formatting import duration, plural
from opwatch.report.prose import Sentence
from opwatch.report.story import CauseStory, FindingStory
from opwatch.verdicts.findings import Judged, severity
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.overall.causes import Cause
from opwatch.verdicts.rules import BROKE, IMPROVED, REGRESSED, UNCHANGED

MAX_NAMED = 3  # models or packages in a sentence
# Libraries that do the same job, each with the pattern of the features and files that reveal it.
_RIVALS = (
    {
        "MKL": r"(BLAS_)?MKL$|libmkl(ml|_)",
        "OpenBLAS": r"BLAS_OPEN|libopenblas",
        "ATLAS": r"BLAS_ATLAS|lib[st]?atlas",
        "BLIS": r"libblis",
    },
    {"Intel's OpenMP": r"libiomp", "GNU's OpenMP": r"libgomp", "LLVM's OpenMP": r"libomp"},
)


def what_changed(story: FindingStory) -> Sentence:
    """The most telling thing that is known: a culprit, a library or packages, and the night on which it began."""
    if culprit := story.finding.culprit:
        return Sentence("It was bisected to {}.", culprit["note"])
    changes = _between_builds(story)
    first, last = story.background.first_bad, story.background.last_good
    if not story.background.moves:
        return Sentence("Between the builds, ") + changes + Sentence(".") if changes else Sentence("")
    words = Sentence(f"It began on {first['date']}, with {{}}", prose.build(first["candidate"]))
    if last:
        words += Sentence(f"; on {last['date']}, {{}} was still clear", prose.build(last["candidate"]))
    else:
        words += Sentence(", or before: no earlier night rules it out")
    if changes:
        words += Sentence("; at some time since the baseline, ") + changes
    return words + Sentence(".")


def other_packages(row: Judged) -> list[str]:
    """The packages that differ between its two builds, apart from the framework."""
    return [each for each in row["package_changes"] or () if not known.is_of_a_framework(each.split()[0])]


def _between_builds(story: FindingStory) -> Sentence:
    builds = story.background.builds
    if builds and (swaps := _swaps(builds.baseline, builds.candidate)):
        return Sentence(", and ".join(swaps))
    if packages := other_packages(story.finding.opened):
        return Sentence("these packages changed: ") + prose.first_few(packages, MAX_NAMED)
    if builds and (libraries := builds.candidate.only_libraries):
        return Sentence("these libraries are new: ") + prose.first_few(libraries, MAX_NAMED)
    if builds and (dropped := [*builds.baseline.only_libraries, *builds.baseline.only_features]):
        return Sentence("these libraries or features are gone: ") + prose.first_few(dropped, MAX_NAMED)
    return Sentence("no library was added or replaced, so the change is in their own code") if builds else Sentence("")


def _swaps(before: Side, after: Side) -> list[str]:
    swaps = []
    for rivals in _RIVALS:
        old, new = _only_in(before, rivals), _only_in(after, rivals)
        gone, come = [name for name in old if name not in new], [name for name in new if name not in old]
        if gone and come:
            swaps.append(f"{gone[0]} gave way to {come[0]}")
        elif (gone or come) and _has_a_file(before if gone else after, rivals):  # a new feature may be only a new name
            swaps.append(f"{gone[0]} was dropped" if gone else f"{come[0]} was added")
    return swaps


def _has_a_file(side: Side, rivals: dict[str, str]) -> bool:
    return bool(_only_in(Side(only_libraries=side.only_libraries), rivals))


def _only_in(side: Side, rivals: dict[str, str]) -> list[str]:
    clues = [*side.only_features, *side.only_libraries]
    return [name for name, pattern in rivals.items() if any(re.match(pattern, clue) for clue in clues)]


def of_cause(story: CauseStory) -> Sentence:
    """Empty if nothing is known but the operator's name."""
    explained = story.explained
    return prose.joined([of_kind(story.cause), of_explanation(explained.explanation if explained else None)])


def of_kind(cause: Cause[Judged]) -> Sentence:
    """What follows for the developer from a cause that is no operator's own work."""
    if cause.is_fixed_cost:
        return Sentence(
            "Trivial calls of unrelated operators got slower too, so look at what every call goes through (the Python "
            "wrapper, the dispatch and the engine) and not at these operators."
        )
    if cause.is_moved_code:
        return Sentence("No change to these operators' source would mend it, so it is listed last. Look at the link.")
    return Sentence("")


def of_explanation(found: Explanation | None) -> Sentence:
    if not found:
        return Sentence("")
    said = []
    shares = found.attribution.by_change() if found.attribution else []
    if shares and (share := shares[0]).change_ns > 0:
        name = f"{share.name} in {share.file}" if isinstance(share, FunctionShare) else share.op
        said.append(Sentence(f"Its calls of {{}} take {duration(share.change_ns)} longer in a step.", name))
    if new := [each for each in found.candidate.primitives if each not in found.baseline.primitives]:
        said.append(Sentence(f"It now runs the {found.primitive_library} primitive {{}}.", new[0]))
    if found.grown:
        words = Sentence("Its time in ") + _moved(_most_telling(found.grown), "grew")
        if found.shrunk:
            words += Sentence(", and that in ") + _moved(found.shrunk[0], "fell")
        said.append(words + Sentence("."))
    return prose.joined(said)


def _most_telling(grown: Sequence[CodeChange]) -> CodeChange:
    """A function that has most of the largest loss, or else its library."""
    functions = (each for each in grown if each.symbol and each.change_ns >= grown[0].change_ns / 2)
    return next(functions, grown[0])


def _moved(change: CodeChange, verb: str) -> Sentence:
    place = Sentence("{} of ", symbols.short(change.symbol)) if change.symbol else Sentence("")
    times = f"from {duration(change.baseline_ns)} to {duration(change.candidate_ns)}"
    return place + Sentence(f"{{}} {verb} {times}", change.library)


def about_models(
    stories: Iterable[FindingStory], causes: Sequence[Cause[Judged]], others: Iterable[FindingStory] = ()
) -> Sentence:
    """An operator alone can mislead: inside a model it gets other layouts, and may not matter.

    `others` are further findings of the branch, which may be those of the models.
    """
    verdicts = _on_models(stories, others)
    if not verdicts:
        return Sentence("No model was measured with these builds, so it is not known whether one suffers.")
    judged = {_name(row) for row in verdicts if row["verdict"] in (REGRESSED, IMPROVED, UNCHANGED)}
    slower = sorted((row for row in verdicts if row["verdict"] == REGRESSED), key=severity)
    broken = sorted({_name(row) for row in verdicts if row["verdict"] == BROKE})
    unknown = sorted({_name(row) for row in verdicts} - judged - set(broken))
    if slower:
        count = len({_name(row) for row in slower})
        words = Sentence(f"Of the {plural(len(judged), 'model')} judged, {count} got slower: ")
        words += Sentence(f"{{}} is {formatting.extent(slower[0])} slower", _name(slower[0]))
        words += Sentence(", the worst of them" if count > 1 else "")
    elif judged:
        words = Sentence(f"No model got slower, of the {len(judged)} that {_were(len(judged))} judged")
        words += Sentence(_inside(causes, verdicts))
    else:
        words = Sentence("No model could be judged")
    if broken:
        words += Sentence("; ") + prose.first_few(broken, MAX_NAMED) + Sentence(" broke")
    if unknown:
        words += Sentence("; there is no verdict on ") + prose.first_few(unknown, MAX_NAMED)
    return words + Sentence(".")


def _on_models(stories: Iterable[FindingStory], others: Iterable[FindingStory]) -> list[Judged]:
    """Those of the runs that made the findings. A model that has a finding itself counts as that stands now."""
    stories = list(stories)
    verdicts: dict[tuple[str, str], Judged] = {}
    for story in stories:
        verdicts |= {(row["flavor"], row["case_id"]): row for row in story.background.models}
    runs, issues = {each.finding.opened["run"] for each in stories}, {each.finding.issue_key for each in stories}
    related = [each for each in others if each.finding.opened["run"] in runs or each.finding.issue_key in issues]
    for story in (*related, *stories):
        key = story.shown["flavor"], story.shown["case_id"]
        if key in verdicts and story.shown["metric"] == TIME:
            verdicts[key] = story.finding.recovered or story.latest or story.last_known or story.shown
    return list(verdicts.values())


def _inside(causes: Sequence[Cause[Judged]], models: Sequence[Judged]) -> str:
    """What the causes add to one step of each model. That can be measured though it is too little for a verdict."""
    costly = [cause for cause in causes if cause.model_ns]
    total = sum(row["baseline_value"] or 0 for row in models if costly and row["flavor"] == costly[0].worst["flavor"])
    if not total:
        return ""
    added = sum(cause.model_ns or 0 for cause in costly)
    return f": inside them, the slower operators add {duration(added)}, which is {added / total:.1%} of their time"


def _were(count: int) -> str:
    return "was" if count == 1 else "were"


def _name(row: Judged) -> str:
    return f"{row['op']} {formatting.inputs(row)}".strip()
