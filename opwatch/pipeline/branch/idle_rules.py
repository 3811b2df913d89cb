"""The team's rules that do nothing, so that none is idle in silence."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from opwatch.catalog.selection import Selection, select
from opwatch.errors import hint, match
from opwatch.pipeline.branch.flavor import nightly_cases
from opwatch.pipeline.dates import now
from opwatch.pipeline.origins import ADHOC
from opwatch.report import prose
from opwatch.report.prose import Sentence
from opwatch.settings import Settings
from opwatch.team_rules import Subject, TeamRule


class Idle(NamedTuple):
    rule: TeamRule
    words: Sentence
    serves_compare: bool = False  # it is idle only in the nightly


def idle_rules(settings: Settings) -> Iterator[Idle]:
    @functools.cache
    def cases(flavor: str, is_nightly: bool) -> list[Subject]:
        selected = nightly_cases(settings, flavor) if is_nightly else select(Selection(suite="full"), settings, flavor)
        return [case.subject for case in selected]

    def has_a_case(rule: TeamRule, places: list[tuple[str, str]], is_nightly: bool) -> bool:
        flavors = {flavor for branch, flavor in places if rule.covers(branch, flavor)}
        return any(rule.matches(case) for flavor in flavors for case in cases(flavor, is_nightly))

    watched = [(name, flavor) for name, branch in settings.branches.items() for flavor in branch.flavors]
    anywhere = watched + [(ADHOC, flavor) for flavor in settings.flavors]
    for number, rule in enumerate(settings.rules, 1):
        named = Sentence(f"Rule {number}, ") + prose.rule(rule)
        if rule.until < now().date():
            yield Idle(rule, named + Sentence(", has expired. Remove it, or give it a later `until`."))
        elif has_a_case(rule, watched, is_nightly=True):
            continue
        elif has_a_case(rule, anywhere, is_nightly=False):
            yield Idle(rule, named + Sentence(", matches no case that a night measures."), serves_compare=True)
        else:
            advice = _advice(rule, settings, cases(watched[0][1], False))
            yield Idle(rule, named + Sentence(", matches no case. {}", advice))


def _advice(rule: TeamRule, settings: Settings, cases: list[Subject]) -> str:
    known = (
        (rule.branch, {*settings.branches, ADHOC}),
        (rule.op, {case.op for case in cases}),
        (rule.category, {case.category for case in cases}),
    )
    slips = (hint(word, names) for word, names in known if word and not match(word, names))
    return next(slips, "`opwatch cases --suite full` lists those that there are.")
