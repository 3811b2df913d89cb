import ast
import re
import subprocess
import sys

import pytest

from opwatch.frameworks.known import FRAMEWORKS
from tests.support.commands import ROOT

# A module may import only from its own layer and those before it.
LAYERS = [
    *("credentials", "repeating"),
    *("errors", "locations", "identity", "progress", "hostqueue", "hostlock", "room", "tether", "documents"),
    "packages",
    *("frameworks", "names", "team_rules", "settings", "rows", "probe", "verdicts", "builds", "catalog", "measure"),
    *("hunt", "store", "report", "opperf", "formats", "tracker"),
    *("pipeline", "studies", "embedded", "api", "cli", "__main__", "bundle"),
]
PIPELINE_LAYERS = ["origins", "dates", "load", "lab", "workspace", "branch", "run", "adhoc", "importing"]
PIPELINE_LAYERS += ["release", "night"]
INSIDE_A_BUILD = ("opwatch/probe", "opwatch/opperf/inside")
pytestmark = pytest.mark.quick


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules(folder):
    """Without opwatch/bundle, which is only another way to tasks/."""
    return [path for path in (ROOT / folder).rglob("*.py") if not path.is_relative_to(ROOT / "opwatch/bundle")]


def roots(folder):
    return {name.split(".")[0] for path in modules(folder) for name in imports(path)}


def test_imports_point_one_way():
    assert not roots("opwatch") & {"airflow", "tasks", "dags", "deploy", "tests", "benchmarks"}
    assert not [name for path in modules("tasks") for name in imports(path) if name.startswith("opwatch.bundle.dags")]
    for path in modules("opwatch"):
        layer = path.relative_to(ROOT / "opwatch").parts[0].removesuffix(".py")
        for name in imports(path):
            if name.startswith("opwatch."):
                assert LAYERS.index(name.split(".")[1]) <= LAYERS.index(layer), f"{path} imports {name}"


def test_the_pipelines_own_imports_point_one_way():
    for path in modules("opwatch/pipeline"):
        layer = path.relative_to(ROOT / "opwatch/pipeline").parts[0].removesuffix(".py")
        for name in (name for name in imports(path) if name.startswith("opwatch.pipeline.")):
            assert PIPELINE_LAYERS.index(name.split(".")[2]) <= PIPELINE_LAYERS.index(layer), f"{path} imports {name}"


def test_the_bundle_leaves_the_names_dags_and_tasks_to_others():
    assert not (roots("dags") | roots("tasks")) & {"dags", "tasks"}, "import from opwatch.bundle.tasks"


@pytest.mark.parametrize("folder", INSIDE_A_BUILD)
def test_the_probe_needs_only_what_a_build_has(folder):
    for path in modules(folder):
        own = "mxnet" if "opperf" in folder else path.relative_to(ROOT / folder).parts[0]
        assert {name.split(".")[0] for name in imports(path)} - sys.stdlib_module_names <= {own, "numpy"}, path
        ast.parse(path.read_text(), feature_version=(3, 7))


def test_a_frameworks_own_folders_are_reached_only_through_the_interface():
    for name in FRAMEWORKS:
        own = (ROOT / "opwatch/frameworks" / name, ROOT / "opwatch/probe" / name, ROOT / "opwatch/frameworks/known.py")
        for path in (*modules("opwatch"), *modules("tasks"), *modules("dags")):
            if not any(map(path.is_relative_to, own)):
                assert not [
                    each for each in imports(path) if re.match(rf"opwatch\.(frameworks|probe)\.{name}\b", each)
                ], path


@pytest.mark.parametrize(
    "folder", ["builds/source", "measure", "verdicts", "store", "tracker", "report", "../dags", "../tasks"]
)
def test_what_is_the_same_for_every_framework_names_none(folder):
    paths = (path for path in (ROOT / "opwatch" / folder).rglob("*") if path.suffix in (".py", ".js", ".html"))
    assert [path.name for path in paths if re.search("mxnet|torch", path.read_text(), re.IGNORECASE)] == []


def test_mxnet_is_never_handed_the_null_device():
    """Its profiler deletes its output file, which as root would succeed."""
    probe = "".join(path.read_text() for folder in INSIDE_A_BUILD for path in modules(folder))
    assert not re.search(r"=\s*(os\.devnull|./dev/null)", probe)


def test_verdicts_do_no_io():
    assert not roots("opwatch/verdicts") & {"os", "pathlib", "subprocess", "pyarrow", "httpx", "time", "random"}


def test_importing_the_package_imports_nothing():
    code = "import sys; before = set(sys.modules); import opwatch; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["opwatch"]
