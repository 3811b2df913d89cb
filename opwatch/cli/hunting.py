"""The command that searches two builds for the inputs at which the candidate is worse."""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from opwatch import hostlock
from opwatch.builds.build import Build
from opwatch.catalog import files
from opwatch.catalog.case import Case
from opwatch.catalog.selection import Selection
from opwatch.cli import output
from opwatch.cli.measuring import measure_and_store, public_rows, warn
from opwatch.cli.options import (
    Base,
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
from opwatch.errors import InputError, OpwatchError
from opwatch.hunt.finds import Haul
from opwatch.pipeline.adhoc import plan_adhoc
from opwatch.pipeline.run import hunting
from opwatch.pipeline.run.build import make_builds
from opwatch.pipeline.run.columns import environment_columns
from opwatch.pipeline.run.plan import RunPlan
from opwatch.progress import say
from opwatch.report import environments, formatting, markdown, tables
from opwatch.report import hunt as words
from opwatch.report.prose import Sentence
from opwatch.rows import Comparison
from opwatch.settings import AddedPackages
from opwatch.studies import traced_cases
from opwatch.verdicts.account import Account, account_of_steps
from opwatch.verdicts.samples import BASELINE, CANDIDATE

USUAL_SECONDS = 600  # in which each operator of a catalog gets about a hundred inputs


@with_packages
@with_selection
def hunt(
    base: Base,
    candidate: Candidate,
    selection: Selection,
    added: AddedPackages,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="For searching and confirming together.")
    ] = USUAL_SECONDS,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Draws an earlier hunt's inputs again. Default: a new one.")
    ] = None,
    output_file: Annotated[
        Path | None, typer.Option("-o", "--output-file", help="A new .yaml or .json file for the confirmed cases.")
    ] = None,
    flavor: Flavor = None,
    form: Prose = "table",
    jobs: Jobs = None,
    store: Keep = True,
    config: Config = None,
) -> None:
    """Search for inputs at which the candidate is slower, takes more memory or breaks. Exits as compare does."""
    if selection.compile:
        raise InputError("A hunt cannot compile each of its thousands of inputs. Leave out --compile.")
    if output_file:
        output.require_new(output_file)
    workspace = workspace_with(config, budget=budget, jobs=jobs)
    workspace.settings = workspace.settings.model_copy(update={"suite": "full"})
    plan = plan_adhoc(workspace, {BASELINE: base, CANDIDATE: candidate}, selection, flavor, flags=added)
    if store:
        workspace.store.prove_writable()
    builds = make_builds(workspace, plan)
    starts = _starts(plan, builds, selection)
    ground = hunting.ground_for(workspace, plan, starts, selection, secrets.randbits(30) if seed is None else seed)
    with workspace.lab.keeping(plan.night):
        haul = hunting.search(workspace, plan, builds, ground, budget)
        confirming = hunting.confirming_plan(workspace, plan, haul, budget) if haul.finds else None
        outcome = measure_and_store(workspace, confirming, store) if confirming else None
    account = account_of_steps(["leads"], finished=[] if haul.left_over else ["leads"])
    if outcome:
        account += outcome.account
    if output_file:  # first, since printing ends early in a closed pipe
        _write_cases(output_file, [words.find_of(row, haul.finds).case for row in account.alarms])
    origins = environments.told(environment_columns(builds[BASELINE], builds[CANDIDATE]), plan.address.flavor)
    _show(haul, outcome.comparisons if outcome else [], account, origins, form)
    if outcome:
        warn(outcome.run)
    raise typer.Exit(account.standing.exit_status)


def _starts(plan: RunPlan, builds: Mapping[str, Build], selection: Selection) -> list[Case]:
    """The selected operators' cases, and the calls of each model or workload that was asked for."""
    starts = [case for case in plan.cases if hunting.can_start_from(case)]
    programs = [case for case in plan.cases if case.is_program]
    unfit = [case for case in plan.cases if not (case.is_program or hunting.can_start_from(case))]
    if unfit and (selection.brings_cases or not starts):
        raise InputError(f"A hunt cannot vary {unfit[0].op}, which must be compiled first. Use `opwatch compare`.")
    if not (programs and selection.names_cases):
        return starts
    with hostlock.exclusive("tracing for `opwatch hunt`"):
        traced = traced_cases.trace(builds[BASELINE], programs, plan.measure)
    if traced.failures:
        raise OpwatchError("; ".join(traced.failures))
    for why in dict.fromkeys(traced.left_out):
        say(f"Left out, since it does not run by itself: {why}")
    like = programs[0].model_dump(include={"ctx", "threads", "base_env", "candidate_env"})
    for case in traced.cases:
        starts.append(case.but(**like, backward=case.backward and not selection.forward_only))
    return starts


def _show(haul: Haul, rows: Sequence[Comparison], account: Account, origins: Sentence, form: str) -> None:
    found, tried = words.results(account.alarms, haul.finds), " ".join(words.tried(haul))
    others = [row for row in rows if row not in account.alarms]
    tally = f"{formatting.plural(len(found), 'cause')} in {formatting.plural(len(account.alarms), 'confirmed find')}."
    if not found:
        tally = "Nothing was found to be worse."
    if form == "json":
        output.show_json(_json_row(row, haul) for row in rows)
        say(f"{tally} {origins.say()} {tried}")
    elif form == "md":
        parts = [f"{tally} {origins.markdown()} {tried}", *([words.table(found).markdown()] if found else [])]
        for result in found:
            script = words.script(result.find, result.cause.worst["metric"])
            parts += [f"### {markdown.code(result.headline)}", markdown.block("\n".join(result.details()))]
            parts.append(markdown.block(script, "python"))
        if others:
            parts += ["### Looked worse, and raise no alarm", tables.verdicts(others).markdown()]
        print("\n\n".join(parts))
    else:  # the table comes last, where a terminal leaves it in sight
        for result in found:
            lines = words.script(result.find, result.cause.worst["metric"]).splitlines()
            for text in (result.headline, *result.details(), "", *(f"    {line}".rstrip() for line in lines), ""):
                output.line(text)
        if others:
            output.line("These looked worse, and raise no alarm:")
            output.show(tables.verdicts(others))
            output.line()
        if found:
            output.show(words.table(found))
            output.line()
        output.paragraph(f"{tally} {origins.say()} {tried}")


def _json_row(row: Comparison, haul: Haul) -> dict[str, object]:
    find = words.find_of(row, haul.finds)
    return {
        **public_rows("comparisons", [row])[0],
        "values": find.case.values,
        "reach": words.reach(find.reach),
        "conditions": find.reach.model_dump() if find.reach else None,
        "script": words.script(find, row["metric"]),
    }


def _write_cases(path: Path, cases: Sequence[Case]) -> None:
    # The last of an id counts, and one with a backward pass has the forward pass too.
    by_id = {case.id: case for case in (*cases, *(case for case in cases if case.backward))}
    entries = list(map(files.entry_of, by_id.values()))
    if not entries:
        say(f"There is no case for {path}")
        return
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(traced_cases.text(entries, files.language(path)))
        say(f"Wrote {formatting.plural(len(entries), 'case')} to {path}")
    except OSError as error:  # another command may have taken the name during the hunt
        say(f"Cannot create {path}: {error.strerror}. Save its cases from here: {files.inline(list(by_id.values()))}")
