"""The commands that set two builds side by side, without Airflow: compare and explain."""

import json
from collections.abc import Iterable
from typing import Annotated

import typer

from opwatch import hostlock
from opwatch.catalog.case import context_of
from opwatch.catalog.selection import NAMING_FLAGS, Selection, select
from opwatch.cli import output
from opwatch.cli.listing import show_cases
from opwatch.cli.options import (
    Base,
    Budget,
    Candidate,
    Flavor,
    Jobs,
    Keep,
    Prose,
    with_packages,
    with_selection,
    workspace_with,
)
from opwatch.cli.parsing import Config
from opwatch.errors import InputError, OpwatchError, choose
from opwatch.measure.why.explain import Explanation
from opwatch.names import FLAVORS
from opwatch.pipeline.adhoc import pin_sides, plan_adhoc
from opwatch.pipeline.branch.history import cases_of_findings, find_findings
from opwatch.pipeline.release.proof import prove
from opwatch.pipeline.run import engine, publish
from opwatch.pipeline.run.build import make_builds
from opwatch.pipeline.run.columns import case_columns, environment_columns
from opwatch.pipeline.run.plan import RunPlan
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report import causes, environments, explanation, formatting, markdown, next_step, proof, score, tables
from opwatch.rows import CaseColumns, EnvironmentColumns, Run
from opwatch.settings import AddedPackages
from opwatch.store import schema
from opwatch.verdicts.account import account_of_steps
from opwatch.verdicts.overall.causes import ranked
from opwatch.verdicts.samples import BASELINE, CANDIDATE

MAX_EXPLAINED = 40  # each takes a few seconds
SCRIPT_TITLE = "A script that shows the costliest cause without opwatch, when it is run with each build"


@with_packages
@with_selection
def compare(
    base: Base,
    selection: Selection,
    added: AddedPackages,
    candidate: Annotated[
        str | None, typer.Argument(help="The build under test. With --finding, give only that one.", show_default=False)
    ] = None,
    flavor: Flavor = None,
    form: Prose = "table",
    threshold: Annotated[
        float | None, typer.Option(help="The smallest change that counts. Default: 0.05, for 5%.")
    ] = None,
    budget: Budget = None,
    jobs: Jobs = None,
    store: Keep = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the builds' names and list the cases.")] = False,
    config: Config = None,
) -> None:
    """Judge one build against another. Exits 1 if a case regressed or broke, and 3 if something stays unknown."""
    workspace = workspace_with(config, threshold, budget, jobs)
    if candidate is None and (not selection.findings or selection != Selection(findings=selection.findings)):
        raise InputError("compare needs two builds. With one, it takes --finding and no other selection.")
    if candidate is None and threshold is not None:
        raise InputError("A fix is judged by the threshold that its finding was opened with. Leave out --threshold.")
    if candidate is None and added.base_with:
        raise InputError("A fix is judged against its finding's own baseline. Leave out --base-with.")
    if dry_run:
        sides = {CANDIDATE: base} if candidate is None else {BASELINE: base, CANDIDATE: candidate}
        _show_plan(workspace, sides, selection, flavor, added, form)
        return
    if candidate is None:
        _prove_fix(workspace, base, selection, flavor, added, form, store)
        return
    plan = plan_adhoc(workspace, {BASELINE: base, CANDIDATE: candidate}, selection, flavor, flags=added)
    outcome = measure_and_store(workspace, plan, store)
    run, shown = outcome.run, formatting.worth_showing(outcome.comparisons)
    found, overall = ranked(outcome.account.alarms), score.sentences(outcome.scores)
    tally = f"{formatting.tally(shown).capitalize()}."
    closing = list(filter(None, [tally, overall, formatting.sensitivity(outcome.comparisons)]))
    leading = [causes.table(found)] if found else []
    cases = {case.id: case for case in plan.cases}
    advice = next_step.of_comparison(outcome.account, found, (plan.pins[BASELINE], plan.pins[CANDIDATE]), cases)
    script = next_step.script(cases[found[0].worst["case_id"]], found[0].worst) if found else None
    if form == "json":
        output.show_json(public_rows("comparisons", outcome.comparisons))
        if overall:
            say(overall)
    elif form == "md":
        builds = "{} against {}, on {}.".format(
            *(map(markdown.code, (run["candidate"], run["baseline"], run["hardware_class"])))
        )
        builds = " ".join([builds, *environments.sentences(run, run["flavor"], markdown.code)])
        listed = [table.markdown() for table in (*leading, tables.verdicts(shown))]
        if script:
            listed.append(markdown.folded(SCRIPT_TITLE, markdown.block(script, "python")))
        print("\n\n".join([builds, " ".join(closing + run["warnings"]), *listed, advice.markdown()]))
    else:  # the causes come last, where a terminal leaves them in sight
        output.show(tables.verdicts(shown))
        output.line()
        if script:
            output.listing(f"{SCRIPT_TITLE}:", script)
        for table in leading:
            output.show(table)
            output.line()
        for text in (" ".join(environments.sentences(run, run["flavor"])), *closing):
            output.paragraph(text)
    warn(run)
    if form == "table":
        output.line()
        output.paragraph(f"Next step: {advice.words.say()}")
        if advice.command:
            output.line(f"    {advice.command}")
    raise typer.Exit(outcome.account.standing.exit_status)


def _show_plan(
    workspace: Workspace,
    sides: dict[str, str],
    selection: Selection,
    flavor: str | None,
    added: AddedPackages,
    form: str,
) -> None:
    found = cases_of_findings(workspace.store, selection.findings)
    framework = workspace.framework_of(sides.values(), flavor, workspace.added(CANDIDATE, flavor, added))
    cases = select(selection, workspace.settings, choose("flavor", flavor or framework.usual_flavor, FLAVORS), found)
    pins = pin_sides(workspace, sides, framework, flavor, added, on_gpu=context_of(cases) != "cpu")
    names = " and ".join(pin.name for pin in pins.values())
    show_cases(cases, form, [f"They would be measured on {markdown.code(names) if form == 'md' else names}."])


def _prove_fix(
    workspace: Workspace,
    build: str,
    selection: Selection,
    flavor: str | None,
    added: AddedPackages,
    form: str,
    store: bool,
) -> None:
    proofs = list(prove(workspace, find_findings(workspace.store, selection.findings), build, flavor, store, added))
    output.show_report(form, [each.row() for each in proofs], *(each.report() for each in proofs))
    if answers := {each.answer for each in proofs} - {proof.FIXED}:
        raise typer.Exit(1 if proof.NOT_FIXED in answers else OpwatchError.exit_status)


@with_packages
@with_selection
def explain(
    base: Base,
    candidate: Candidate,
    selection: Selection,
    added: AddedPackages,
    flavor: Flavor = None,
    form: Prose = "table",
    config: Config = None,
) -> None:
    """Show why a case is slower: a step's operators and Python functions, primitives, page faults and a profile."""
    if not (selection.names_cases or selection.suite):
        raise InputError(f"There is nothing to explain yet. Choose cases with {NAMING_FLAGS}.")
    workspace = Workspace(config)
    plan = plan_adhoc(workspace, {BASELINE: base, CANDIDATE: candidate}, selection, flavor, flags=added)
    timings = [(case, phase) for case in plan.cases for phase in case.phases]
    if len(timings) > MAX_EXPLAINED:
        raise InputError(
            f"That selects {len(timings)} timings, and explain takes at most {MAX_EXPLAINED}. Narrow it with --op."
        )
    builds = make_builds(workspace, plan)
    for warning in workspace.lab.ignored_variables(builds, plan.cases, plan.measure):
        say(f"Warning: {warning}")
    with hostlock.exclusive("running `opwatch explain`"):
        say(f"explaining {formatting.plural(len(timings), 'timing')}")
        found = [
            (case_columns(case, phase), workspace.lab.explain(builds, case, phase, plan.measure))
            for case, phase in timings
        ]
    about = environment_columns(builds[BASELINE], builds[CANDIDATE])
    if form == "json":
        output.show_json({**public_rows("comparisons", [row])[0], **about, **each.model_dump()} for row, each in found)
    else:
        _show_explanations(found, about, plan.address.flavor, form)
    programs = (each for (case, _), (_, each) in zip(timings, found, strict=True) if case.is_program)
    if any(each.attribution is None for each in programs):
        raise typer.Exit(OpwatchError.exit_status)


def _show_explanations(
    found: list[tuple[CaseColumns, Explanation]], about: EnvironmentColumns, flavor: str, form: str
) -> None:
    quote, mark = (markdown.code, "### ") if form == "md" else (str, "")
    sections = [
        ("The builds", environments.sentences(about, flavor, quote) + explanation.about_builds(found[0][1], quote))
    ]
    sections += [
        (
            quote(f"{row['op']} {formatting.inputs(row)}".strip() + f", {row['phase']}"),
            explanation.about_case(each, quote),
        )
        for row, each in found
    ]
    for title, sentences in sections:
        for text in (mark + title, *(f"- {sentence}" for sentence in sentences), ""):
            output.line(text)


def measure_and_store(workspace: Workspace, plan: RunPlan, store: bool) -> publish.Outcome:
    if store:
        workspace.store.prove_writable()
    outcome = engine.run_alone(workspace, plan, store=False)
    if store:
        try:
            publish.write(workspace, plan, outcome)
        except OpwatchError as error:  # the answer is still worth having
            outcome.run["missing"].append(f"the results were not stored: {error}")
            outcome.account += account_of_steps(planned=["store"], finished=[])
    return outcome


def warn(run: Run) -> None:
    for part in run["missing"]:
        say(f"Incomplete: {part}")
    for warning in run["warnings"]:
        say(f"Warning: {warning}")


def public_rows(table: str, rows: Iterable[CaseColumns]) -> list[dict[str, object]]:
    """The table's own columns, with the inputs as an object."""
    names = [name for name in schema.arrow_schema(table).names if name != "definition"]
    opened: list[dict[str, object]] = [{**row, "inputs": json.loads(row["inputs"])} for row in rows]
    return [{name: row[name] for name in names if name in row} for row in opened]
