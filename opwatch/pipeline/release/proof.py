"""Whether a build fixes a finding, on this host."""

import sys
from collections.abc import Iterator
from pathlib import Path

from opwatch.builds import composing, pins
from opwatch.builds.build import Build, Pin
from opwatch.builds.composing import Wanted
from opwatch.errors import InputError
from opwatch.frameworks import known
from opwatch.pipeline.branch import steering
from opwatch.pipeline.branch.history import History, case_of, pin_of
from opwatch.pipeline.branch.restating import restated
from opwatch.pipeline.origins import ADHOC
from opwatch.pipeline.run import engine
from opwatch.pipeline.run.plan import suspect_of
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.proof import CANNOT_TELL, FIXED, NOT_FIXED, NOT_REPRODUCED, Proof
from opwatch.rows import Comparison, FindingEvent
from opwatch.settings import AddedPackages
from opwatch.verdicts.findings import Finding, Judged, is_bad
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import ALARMS, SKIPPED
from opwatch.verdicts.samples import CANDIDATE


def prove(
    workspace: Workspace,
    findings: list[Finding],
    text: str,
    flavor: str | None,
    store: bool,
    flags: AddedPackages | None = None,
) -> Iterator[Proof]:
    """The build that had a finding is measured first: on a host where it isn't slow, any build would look fixed."""
    edits = [_pin(workspace, text, flavor, finding.opened, flags) for finding in findings]
    for finding, edit in zip(findings, edits, strict=True):
        fix = workspace.obtain(edit)
        fix.prove_flavor(finding.opened["flavor"])
        yield _proof(workspace, restated(workspace, finding), fix, store)


def _proof(workspace: Workspace, finding: Finding, fix: Build, store: bool) -> Proof:
    opened, builds = finding.opened, {"candidate": fix}
    if change := case_of(opened).changed_file(fix.added_modules):
        return _unjudged(finding, ReasonKind.CASE_CHANGED, change, builds)
    baseline = _unless_changed(workspace, pin_of(opened["baseline_pin"]).like(fix.pin))
    if not baseline:
        reason = f"its baseline {opened['baseline']} no longer has the packages that it had"
        return _unjudged(finding, ReasonKind.BUILD_GONE, reason, builds)
    found_in = _unless_changed(workspace, pin_of(opened["candidate_pin"]).like(fix.pin))
    before: Judged
    if found_in:
        builds = {"baseline": baseline, "found_in": found_in, "candidate": fix}
        say(f"Finding {finding.id}: measuring {found_in.pin.name}, where it was found")
        before = _compare(workspace, finding, baseline, found_in, store)
        if not is_bad(before):
            return Proof(finding, CANNOT_TELL if is_bad(before) is None else NOT_REPRODUCED, before, None, builds)
    else:  # the interpreter was upgraded in place, so the stored verdict must serve, as it does for a night
        before, builds = opened, {"baseline": baseline, "candidate": fix}
        run = History(workspace.store, opened["branch_name"]).run(opened["run"])
        if change := steering.change_since(run, steering.here(workspace.settings)):
            return _unjudged(finding, ReasonKind.CASE_CHANGED, change, builds)
    say(f"Finding {finding.id}: measuring {fix.pin.name}")
    after = _compare(workspace, finding, baseline, fix, store)
    answer = CANNOT_TELL
    if after["verdict"] in ALARMS:
        answer = NOT_FIXED
    elif finding.is_absent_in(after) and after["hardware_class"] == before["hardware_class"]:
        answer = FIXED
    return Proof(finding, answer, before, after, builds)


def _unless_changed(workspace: Workspace, pin: Pin) -> Build | None:
    """None for an interpreter that is no longer that build."""
    try:
        return workspace.obtain(pin)
    except InputError:
        if not pin.is_isolated:
            return None
        raise


def _unjudged(finding: Finding, kind: ReasonKind, reason: str, builds: dict[str, Build]) -> Proof:
    skipped: FindingEvent = {**finding.opened, "verdict": SKIPPED, "reason_kind": kind, "reason": reason}
    skipped["ratio"] = skipped["ratio_low"] = skipped["ratio_high"] = None
    return Proof(finding, CANNOT_TELL, skipped, None, builds)


def _pin(workspace: Workspace, text: str, flavor: str | None, opened: FindingEvent, flags: AddedPackages | None) -> Pin:
    """With the packages that the finding's build had. A checkout's own library serves, unless a flavor is asked for."""
    found_in, slow = opened["flavor"], pin_of(opened["candidate_pin"])
    # A pull request that parted before the slowdown would seem to fix it, whatever it changes.
    text, asked = composing.all_as_merged(
        text, workspace.added(CANDIDATE, None, flags), [slow.source, *slow.added_arguments], workspace.tokens()
    )
    added = [Wanted(slow.added_arguments, Path.cwd(), is_default=True), *asked]
    if not flavor and known.of_flavor(found_in).is_checkout(Path(text).expanduser()):
        try:
            return workspace.pin(text, added=added)
        except pins.NotCompiledError:
            pass
    return workspace.pin(text, flavor or found_in, added=added)


def _compare(workspace: Workspace, finding: Finding, baseline: Build, candidate: Build, store: bool) -> Comparison:
    # It must show a recovery as strictly as a night does. But whether it has become worse is not the question.
    suspect = suspect_of(finding).model_copy(update={"worse_beyond": sys.float_info.max})
    builds, opened = (baseline.pin, candidate.pin), finding.opened
    return engine.recheck(workspace, ADHOC, ADHOC, opened["flavor"], builds, suspect, store, opened["branch_name"])
