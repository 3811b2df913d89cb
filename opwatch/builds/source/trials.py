"""Finding in the first minute what would fail late in a compile, by running the build's own commands on tiny files."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from opwatch.builds.source import bundling
from opwatch.builds.source.compiling import Compile
from opwatch.errors import UnbuildableError
from opwatch.frameworks.compiling import Choices, dotted

_TRIAL = "opwatch-trial"


class NinjaStep(NamedTuple):
    """One of ninja's. It can have several commands."""

    commands: list[str]
    file: str
    output: str


def check(compile: Compile, choices: Choices) -> None:
    listed = json.loads(compile.ask("ninja", "-C", str(compile.tree.output), "-t", "compdb", "-x"))
    steps = [NinjaStep(each["command"].split(" && "), each["file"], each["output"]) for each in listed]
    if compile.tools.nvcc:
        _try_nvcc(compile, steps, compile.tools.nvcc)
    _try_link(compile, steps, choices)
    if choices.least_cudnn:
        _try_cudnn(compile, steps, choices.least_cudnn)


def _try_nvcc(compile: Compile, steps: list[NinjaStep], nvcc: str) -> None:
    """Sources that have rules of their own for .cu files have no such step. An option gives them their nvcc."""
    if not (command := _compile_command(compile, steps, ".cu", "__global__ void Trial() {}\n")):
        return
    used = next(word for word in command if Path(word).name != "ccache")
    if os.path.realpath(used) != os.path.realpath(nvcc):
        raise UnbuildableError(
            f"{compile.name} would be compiled by {used}, and not by the toolchain's {nvcc}. Take that choice out of "
            "the sources or the flavor's options."
        )
    compile.run(command, fails="would fail at its first CUDA file")


def _try_cudnn(compile: Compile, steps: list[NinjaStep], least: int) -> None:
    text = f"#include <cudnn.h>\n#if CUDNN_VERSION < {least}\n#error CMake found an older cuDNN\n#endif\n"
    if command := _compile_command(compile, steps, ".cc", text):
        compile.run(command, fails=f"needs cuDNN {dotted(least)} or later, so install that and set CUDNN_ROOT")


def _compile_command(compile: Compile, steps: list[NinjaStep], suffix: str, text: str) -> list[str] | None:
    """The command for the first of the sources' own files of that kind, turned to a new file that holds `text`."""
    output, own = compile.tree.output, compile.tree.source / compile.tree.book.own_code
    for step in steps:
        is_own = Path(os.path.normpath(output / step.file)).is_relative_to(own)
        if is_own and step.file.endswith(suffix) and " -c " in step.commands[0]:
            (output / f"{_TRIAL}{suffix}").write_text(text)
            words = [word.replace(step.output, f"{_TRIAL}.o") for word in shlex.split(step.commands[0])]
            return [f"{_TRIAL}{suffix}" if word == step.file else word for word in words]
    return None


def _try_link(compile: Compile, steps: list[NinjaStep], choices: Choices) -> None:
    """The library's own link, without its objects."""
    functions, output = choices.functions, compile.tree.output
    declared = "".join(f'extern "C" void {name}();\n' for name in functions.values())
    calls = "".join(f"{name}(); " for name in functions.values())
    (output / f"{_TRIAL}.cc").write_text(f"{declared}void trial() {{ {calls}}}\n")
    try:
        compile.run(_link_command(compile, steps), fails="would fail at the link")
    except UnbuildableError as error:
        if lacking := [option for option, name in functions.items() if _is_undefined(name, str(error))]:
            raise UnbuildableError(
                f"{compile.name} is configured with {lacking[0]}={choices.options[lacking[0]]}, and CMake found no "
                f"library for that. Install it, or change the flavor's options. The log is {compile.log}."
            ) from None
        raise
    bundling.dependencies(compile, output / f"{_TRIAL}.so")


def _is_undefined(function: str, message: str) -> bool:
    return f"undefined reference to `{function}'" in message


def _link_command(compile: Compile, steps: list[NinjaStep]) -> list[str]:
    output, link = compile.tree.output, _link(compile, steps)
    # Whatever ninja has still to make is left out: objects, and the bundled projects' libraries.
    targets = compile.ask("ninja", "-C", str(output), "-t", "targets", "all").splitlines()
    unmade = {os.path.normpath(output / line.rpartition(": ")[0]) for line in targets}
    by_name = {f"-l{found[1]}" for path in unmade if (found := re.search(r"/lib([^/]+)\.(so|a)$", path))}
    at = link.index("-o")
    inputs = [word for word in link[at + 2 :] if word not in by_name and os.path.normpath(output / word) not in unmade]
    return [*link[:at], "-o", f"{_TRIAL}.so", f"{_TRIAL}.cc", *inputs, "-Wl,--no-undefined", "-Wl,--no-demangle"]


def _link(compile: Compile, steps: list[NinjaStep]) -> list[str]:
    for command in (command for step in steps for command in step.commands):
        if f" -o {compile.tree.library.name} " in command:
            return shlex.split(command)
    raise UnbuildableError(f"{compile.name} has no step that links {compile.tree.library.name}. See {compile.log}.")
