"""Reading a requirements file as a build."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.builds import inventory
from opwatch.builds.additions import requirements_file
from opwatch.errors import InputError
from opwatch.frameworks.framework import Origin
from tests.support import indexes
from tests.support.package import Package
from tests.support.tiny_packages import pin, sources

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("_tiny_packages")]


def test_a_requirements_file_is_read_as_pip_reads_it(monkeypatch):
    indexes.publish("private", "secret-sauce", "1.0")
    Path("deploy").mkdir()
    Path("deploy/limits.txt").write_text("text<1.2\n")
    Path("deploy/common.txt").write_text("text  # any\ncolorama; sys_platform == 'win32'\n")
    with indexes.serving("private", "me:tulip4711") as server:
        lines = [f"--extra-index-url http://me:${{SAUCE}}@{server}", "-r common.txt", "-climits.txt", "secret_sauce"]
        lines += ["torch==2.6.0 \\", "    --hash=sha256:0123", "vision"]
        Path("deploy/all.txt").write_text("\r\n".join(lines), encoding="utf-16")
        with pytest.raises(InputError, match=r"needs \$\{SAUCE\}"):
            pin("deploy/all.txt")
        monkeypatch.setenv("SAUCE", "tulip4711")
        found = pin("deploy/all.txt", "helper")
    assert sources(found) == ["text==1.1", "secret-sauce==1.0", "torch==2.6.0", "vision==0.6.0", "helper==1.0"]
    assert (found.framework, found.additions[2].hashes) == ("torch", ("sha256:0123",))
    assert (found.added_arguments, inventory.origin_of(found)) == (["helper==1.0"], Origin.INDEX)
    assert "tulip4711" not in found.model_dump_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "names no package"),
        ("text\n-r all.txt", "line 2: .* includes itself"),
        ("text\n\ntext=1.0", "line 3: 'text=1.0' is not a package"),
        ("--no-binary :all:", "does not take the option --no-binary"),
        ("-i https://me:tulip4711@example.org/simple", "holds a password"),
        ("-r missing.txt", "Cannot read .*missing.txt"),
        ("-r https://me:tulip4711@example.invalid/base.txt", "line 1: .* not an address"),
        ("--constraint=file://me:tulip4711@example.invalid/base.txt", "line 1: .* not an address"),
        ("-e text", "no wheel or folder at ./text"),
    ],
)
def test_a_bad_requirements_file_is_named_with_its_line(text, message):
    Path("all.txt").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        pin("all.txt")
    assert "tulip4711" not in str(raised.value)


def test_an_editable_name_is_the_folder_beside_the_file():
    Package("deploy/text")
    Path("deploy/all.txt").write_text("-e text[fast]")
    (found,) = pin("deploy/all.txt").additions
    assert (found.kind, found.place, found.extras) == ("folder", str(Path("deploy/text").absolute()), ("fast",))


PIECES = [
    "text",
    "==1.0",
    ">=",
    "\n",
    "\\",
    " ",
    "#",
    ";",
    "os_name == 'posix'",
    "[a]",
    "-e ",
    "-c ",
    "-f ",
    "@",
    "./",
    "\0",
]


def test_any_text_is_read_or_refused():
    @given(st.lists(st.sampled_from(PIECES), max_size=12))
    def check(pieces):
        Path("any.txt").write_text("".join(pieces))
        try:
            listed = requirements_file.read(Path("any.txt").absolute(), {})
        except InputError as error:
            refusals.append(str(error))
        else:
            assert all(each.source.startswith("text") for each in listed.packages.values() if each.name == "text")

    refusals = []
    check()
    assert all("any.txt" in each for each in refusals)
