"""An explanation as a list of sentences."""

from collections.abc import Callable, Iterable

from opwatch.measure import compiling
from opwatch.measure.compiling import Compiled
from opwatch.measure.why import symbols
from opwatch.measure.why.attribution import Attribution, Share, telling
from opwatch.measure.why.explain import Explanation
from opwatch.measure.why.profile import CodeChange
from opwatch.measure.why.python_functions import FunctionShare
from opwatch.report.formatting import arguments, duration
from opwatch.verdicts.overall.code import CodeVerdict
from opwatch.verdicts.samples import BASELINE, CANDIDATE

Quote = Callable[[str], str]  # marks text that comes from a build
_OF_THE_CODE = {
    CodeVerdict.MOVED: "The machine code that has become slower is the same in both builds, and has only moved.",
    CodeVerdict.DIFFERS: "The machine code that it runs differs between the builds.",
    CodeVerdict.CALLERS_DIFFER: "The machine code that has become slower is the same, but some that calls it differs.",
}


def about_builds(explanation: Explanation, quote: Quote = str) -> list[str]:
    lines = [
        f"{what} only in the {name}: {_listed(found, quote)}."
        for name, side in ((BASELINE, explanation.baseline), (CANDIDATE, explanation.candidate))
        for what, found in (("Features", side.only_features), ("Libraries", side.only_libraries))
        if found
    ]
    return lines or ["The builds report the same features and load the same libraries."]


def about_case(explanation: Explanation, quote: Quote = str) -> list[str]:
    before, after = explanation.baseline, explanation.candidate
    if failures := [
        f"The {name} fails: {quote(side.failure)}"
        for name, side in ((BASELINE, before), (CANDIDATE, after))
        if side.failure
    ]:
        return failures
    lines = _attributed(explanation.attribution, quote) if explanation.attribution else []
    if before.compiled and after.compiled:
        lines += _compiled(before.compiled, after.compiled, quote)
    if explanation.no_attribution:
        lines.append(f"Its operators could not be timed one by one: {quote(explanation.no_attribution)}")
    if before.primitives == after.primitives:
        lines.append(f"{explanation.primitive_library} primitives: both builds run {_listed(after.primitives, quote)}.")
    else:
        lines.append(
            f"{explanation.primitive_library} primitives: the candidate runs {_listed(after.primitives, quote)}; "
            f"the baseline runs {_listed(before.primitives, quote)}."
        )
    lines.append(
        f"Page faults a call, with the system's allocator: {before.page_faults:,.0f} in the baseline, "
        f"{after.page_faults:,.0f} in the candidate."
    )
    if explanation.no_profile:
        return [*lines, f"No profile: {quote(explanation.no_profile)}."]
    lines.append(
        f"While profiled, a call took {duration(before.time_ns)} in the baseline, "
        f"{duration(after.time_ns)} in the candidate."
    )
    changes = [_change(each, quote) for each in (*explanation.grown, *explanation.shrunk)]
    lines += changes or ["No library or function changed by more than its noise."]
    if explanation.code:
        lines.append(_OF_THE_CODE[explanation.code])
    return lines


def _change(found: CodeChange, quote: Quote) -> str:
    place = f"{quote(symbols.short(found.symbol))} of " if found.symbol else ""
    return (
        f"Time in {place}{quote(found.library)} {'grew' if found.change_ns > 0 else 'shrank'} from "
        f"{duration(found.baseline_ns)} to {duration(found.candidate_ns)}."
    )


def _attributed(found: Attribution, quote: Quote) -> list[str]:
    change = found.candidate_ns - found.baseline_ns
    lines = [
        f"A step takes {_ms(found.baseline_ns)} in the baseline and {_ms(found.candidate_ns)} in the candidate: "
        f"{_ms(change, '+')}{_interval(change, found.margin_ns)}."
    ]
    for share in found.by_change():
        calls = "1 call" if share.calls == 1 else f"{share.calls:g} calls"
        lines.append(
            f"{_ms(share.change_ns, '+')} in {_place(share, quote)}: {calls}, "
            f"from {_ms(share.baseline_ns)} to {_ms(share.candidate_ns)}{_interval(share.change_ns, share.margin_ns)}."
        )
    if found.others_ns:
        lines.append(f"{_ms(found.others_ns, '+')} in the other operators together.")
    return [*lines, f"{_ms(found.unexplained_ns, '+')} is left: {_where_the_rest_is(found)}."]


def _where_the_rest_is(found: Attribution) -> str:
    in_python = sum(each.change_ns for each in found.functions)
    takes_it_back = abs(found.unexplained_ns + in_python) < abs(in_python) / 2
    if found.shares and takes_it_back:
        return "Python code that runs inside an operator's call is counted above for both, and the rest is noise"
    return "in the engine, thinly spread over Python, or noise"


def _place(share: Share | FunctionShare, quote: Quote) -> str:
    if isinstance(share, FunctionShare):
        return f"the Python function {quote(share.name)} at {quote(f'{share.file}:{share.line}')}"
    shapes = arguments(telling(share.inputs)) if share.inputs else "(any shape)"
    return f"{quote(f'{share.op} {shapes}')}, {share.phase}"


def _interval(change_ns: float, margin_ns: float | None) -> str:
    if margin_ns is None:
        return ""
    return f" (95% interval {_ms(change_ns - margin_ns, '+')} to {_ms(change_ns + margin_ns, '+')})"


def _compiled(before: Compiled, after: Compiled, quote: Quote) -> list[str]:
    counted = {
        "Graph breaks": (before.graph_breaks, after.graph_breaks),
        "Recompiles": (before.recompiles, after.recompiles),
    }
    lines = []
    for title, (old, new) in counted.items():
        names = f"; {quote(compiling.changes(old, new))}" if old or new else ""
        lines.append(
            f"{title}: {compiling.total(old)} in the baseline, {compiling.total(new)} in the candidate{names}."
        )
    return lines


def _ms(nanoseconds: float, sign: str = "") -> str:
    """One unit for every line, so that they can be added up."""
    return f"{nanoseconds / 1e6:{sign},.{2 if abs(nanoseconds) >= 1e6 else 3}f} ms"


def _listed(names: Iterable[str], quote: Quote) -> str:
    return ", ".join(map(quote, names)) or "none"
