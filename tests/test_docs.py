"""Every example in the docs is run: here, or by the test named in ELSEWHERE."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from opwatch import settings
from opwatch.catalog import fields
from opwatch.store import definitions, row_types
from opwatch.team_rules import TeamRule
from tests.support.builds import LATEST, OLD_NATIVE
from tests.support.commands import ROOT, opwatch, rows

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALK = ROOT / "docs/start.md"
# The examples of these three build on each other. See the walk's test below, tests/freeze and tests/analysts.
STANDALONE = [page for page in PAGES if page.stem not in ("start", "freeze", "cookbook")]
TIME, RATIO, DATE = r"[\d.]+ [um]?s", r"\d+\.\d\d \(\d+\.\d\d to \d+\.\d\d\)", r"\d{4}-\d\d-\d\d"
STEP = rf"A step takes {TIME} in the baseline and {TIME} in the candidate"
# By words that are in the example: a line that it must print. The first that fits counts, and one must fit.
PRINTED = {
    "opwatch coverage": r"^\d{3} operators: \d{3} covered, \d+ excluded, \d+ missing",
    "opwatch cases --op BatchNorm": r"^[\da-f]{12} +BatchNorm +normalisation +forward\+backward",
    "--cases allowed.yaml": rf"^random_uniform .*{RATIO} +(unchanged|inconclusive)",
    "opwatch hunt": r"^\w+: .*exponential_ is [\d.]+x slower.*\nInput: .*\nReach: ",
    "opwatch compare mxnet": rf"^.*BatchNorm .*{RATIO}.* regressed",
    "opwatch compare torch": rf"^.*exponential_ .*{RATIO}.* regressed",
    "opwatch explain mxnet-mkl": r"^BatchNorm data=\(.*\), forward\n(- .*\n)*- Page faults a call.*: \d+ in",
    "--candidate-with einops": r"^- .* Packages that differ: einops 0\.7\.0 to 0\.8\.0\.",
    "opwatch explain": STEP,
    "--cases mine.yaml": rf"^batch_take .*forward +{TIME}",
    "--category ranker": rf"^gluon\.nn\.Dense\+Activation .*forward +{TIME}",
    "--model mobilenet0.25": rf"^mobilenet0\.25 +data=\(2,3,128,128\) +forward +{TIME}",
    "--model conv_block --compile": rf"^conv_block +data=.* compiled=True +forward +{TIME}",
    "--cases calls.yaml": rf"^Pooling .*forward +{TIME}",
    "--op elemwise_add": rf"^elemwise_add .*\[float64\] +backward +{TIME}",
    "--cases torch.yaml": rf"^torch\.nn\.BatchNorm2d .*forward +{TIME}",
    "opwatch exec": r"'avg_time_forward_add': \d+\.\d+",
    "opwatch tune torch": rf"^conv_block .* bfloat16 +eager +{TIME} +{RATIO}",
    "opwatch tune": r"^exp +forward +\d+\.?\d* ",
    "opwatch custom-ops": rf"^(?i:python) +backward +{TIME}",
    "--pairs our-pairs.yaml": rf"^exp against its gradient +{TIME} +{TIME} +{RATIO}",
    "opwatch parity": rf"^.*(?i:pool).* {TIME} +{TIME} +{RATIO}",
    "opwatch import": r"^2019-05-20 +add +backward +7250000",
    "PIVOT (": r"^adhoc +BatchNorm +[\da-f]{12} +forward .*\d\.\d",
    "opwatch query": rf"^{DATE} +mkl +BatchNorm +forward +\d+\.\d+ +\d",
    "opwatch.api": rf"^ *{DATE} +adhoc +mkl +BatchNorm +[\da-f]{{12}} +forward .* \d+\.\d+$",
    "import pandas": rf"^ *{DATE} +adhoc +(mkl +)?BatchNorm +forward +\d+\.\d+$",
}
ELSEWHERE = {
    "make nightly": "tests/acceptance/test_newcomer.py",
    "make test": ".ci/run",
}


def examples(page):
    """(language, text, the file that the text is to be saved as, the exit status promised)."""
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        saved_as, status = re.match(r"# (\S+\.\w+)\n", text), re.search(r"# exits (\d)", text)
        yield language, text, saved_as and saved_as[1], int(status[1]) if status else 0


def not_in_force(written, loaded, place=""):
    """The places at which the loaded settings differ from what an example writes."""
    if isinstance(written, dict):
        for key, value in written.items():
            yield from not_in_force(value, loaded[key], f"{place}.{key}")
    elif isinstance(written, list):
        for number, (value, own) in enumerate(zip(written, loaded, strict=True)):
            yield from not_in_force(value, own, f"{place}.{number}")
    elif place == ".catalog":  # which becomes an absolute path
        if Path(loaded) != Path(written).absolute():
            yield place
    elif ".options." in place and isinstance(written, bool):  # which CMake gets as a word
        if loaded != ("ON" if written else "OFF"):
            yield place
    elif loaded not in (written, str(written)):
        yield place


def run_examples(pages, build):
    """How many of them were commands or scripts."""
    ran = 0
    for language, text, saved_as, status in (example for page in pages for example in examples(page)):
        if saved_as:
            Path(saved_as).parent.mkdir(parents=True, exist_ok=True)
            Path(saved_as).write_text(text)
        elif text.startswith("make"):
            for command in re.findall(r"^make \w+", text, re.MULTILINE):
                assert command in (ROOT / ELSEWHERE[command]).read_text()
        elif language not in ("toml", "console"):  # the settings have a test of their own, and so have the others
            interpreter = {"sh": ["bash", "-e"], "python": [sys.executable]}[language]
            code = text.replace(LATEST, build)  # what is shown with the newest MXNet must work on 1.5.1 too
            Path("results.md").unlink(missing_ok=True)
            wide = {**os.environ, "COLUMNS": "120"}  # or they inherit the 80 that pytest's readline exports
            done = subprocess.run([*interpreter, "-c", code], capture_output=True, text=True, env=wide)
            assert done.returncode == status, code + done.stdout + done.stderr
            expected = next(pattern for words, pattern in PRINTED.items() if words in text)
            assert re.search(expected, done.stdout, re.MULTILINE), code + done.stdout
            assert not re.search(r"\b(error|crashed|failed):", done.stdout + done.stderr), code + done.stdout
            ran += 1
    return ran


def test_the_examples_of_the_commands_run():
    assert run_examples([ROOT / "README.md", ROOT / "docs/commands.md"], LATEST) >= 2


@pytest.mark.acceptance
@pytest.mark.parametrize("build", [LATEST, OLD_NATIVE])
def test_every_example_runs(build):
    assert run_examples(STANDALONE, build) >= 10


@pytest.mark.acceptance
def test_the_first_walk_leads_from_a_nightly_to_a_proven_fix():
    nightly, *later = (text for _, text, _, _ in examples(WALK))
    assert "v1.6.x: filed" in opwatch(*shlex.split(nightly)[1:]).stdout
    assert "BatchNorm" in Path(".opwatch/issues/0001.md").read_text()
    assert Path(".opwatch/report/index.html").exists()

    findings = {(row["phase"], row["metric"]): row["finding"] for row in rows("findings")}
    finding = findings["forward", "time"]
    listed, explained, proof = (opwatch(*shlex.split(text.replace("3bf7e845", finding))[1:]).stdout for text in later)
    assert finding in listed
    assert "batch_normalization" in explained
    assert re.search(rf"^Finding {finding}, .*:\s+fixed\.$", proof, re.MULTILINE | re.DOTALL)


@pytest.mark.quick
@pytest.mark.parametrize("page", STANDALONE, ids=lambda page: page.name)
def test_each_setting_in_an_example_is_in_force_and_each_command_has_an_expected_line(page):
    for language, text, saved_as, _ in examples(page):
        if language == "toml":
            Path("example.toml").write_text(text)
            assert list(not_in_force(tomllib.loads(text), settings.load(Path("example.toml")).model_dump())) == []
        elif language == "console":  # commands that need the reader's own files
            assert page.name in (ROOT / "tests/cli/test_packages.py").read_text()
        elif not (saved_as or text.startswith("make")):
            assert any(words in text for words in PRINTED), f"PRINTED does not say what this example prints: {text}"


@pytest.mark.quick
def test_the_column_docs_and_row_types_follow_the_schemas():
    assert (ROOT / "docs/columns.md").read_text() == definitions.column_docs(), "run `make docs`"
    assert (ROOT / "opwatch/rows.py").read_text() == row_types.source(), "run `make docs`"


@pytest.mark.quick
def test_every_setting_and_values_rule_is_documented():
    sections = (settings.VerdictSettings, settings.MeasureSettings, settings.StoreSettings, settings.TrackerSettings)
    others = (settings.GpuSettings, settings.FlavorSettings, settings.BranchSettings, settings.WatchedFlavor)
    others += (settings.HuntSettings, settings.AlertSettings, settings.RetentionSettings, settings.ClusterSettings)
    names = {field.alias or name for model in (*sections, *others) for name, field in model.model_fields.items()}
    names.remove("flavors")
    assert [name for name in names if f"{name}`" not in (ROOT / "docs/settings.md").read_text()] == []
    assert [key for key in TeamRule.model_fields if f"`{key}`" not in (ROOT / "docs/causes.md").read_text()] == []
    assert [rule for rule in fields.PLAIN_RULES if f"`{rule}`" not in (ROOT / "docs/cases.md").read_text()] == []


@pytest.mark.quick
def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in readme.read_text()] == []


@pytest.mark.quick
def test_the_results_page_names_every_benchmark_program():
    programs = {path.stem for path in (ROOT / "benchmarks").glob("*.py") if "__main__" in path.read_text()}
    figures, _, table = (ROOT / "docs/results.md").read_text().partition("## What has no figure")
    without_a_figure = programs - set(re.findall(r"`(\w+)", figures.partition("\n## ")[2]))
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == without_a_figure


@pytest.mark.quick
def test_no_row_of_a_table_is_broken_over_two_lines():
    lines = [line for page in (*PAGES, ROOT / "CHANGELOG.md") for line in page.read_text().splitlines()]
    assert [line for line in lines if line.startswith("|") != line.endswith("|")] == []


@pytest.mark.quick
@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in (re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
