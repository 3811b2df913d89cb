"""Finding before a compile what would fail at its end, by running the library's own link without its objects."""

import json
import os
import re
import shlex

from opwatch.builds.source import bundling
from opwatch.builds.source.compiling import Compile
from opwatch.errors import UnbuildableError
from opwatch.frameworks.mxnet.recipes import Choices

_TRIAL = "opwatch-trial"


def check(compile: Compile, choices: Choices) -> None:
    functions, output = choices.functions(), compile.tree.output
    declared = "".join(f'extern "C" void {name}();\n' for name in functions.values())
    calls = "".join(f"{name}(); " for name in functions.values())
    (output / f"{_TRIAL}.cc").write_text(f"{declared}void trial() {{ {calls}}}\n")
    try:
        compile.run(_command(compile), fails="would fail at the link")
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


def _command(compile: Compile) -> list[str]:
    output, link = compile.tree.output, _link(compile)
    # Whatever ninja has still to make is left out: objects, and the bundled projects' libraries.
    targets = compile.ask("ninja", "-C", str(output), "-t", "targets", "all").splitlines()
    unmade = {os.path.normpath(output / line.rpartition(": ")[0]) for line in targets}
    by_name = {f"-l{found[1]}" for path in unmade if (found := re.search(r"/lib([^/]+)\.(so|a)$", path))}
    at = link.index("-o")
    inputs = [word for word in link[at + 2 :] if word not in by_name and os.path.normpath(output / word) not in unmade]
    return [*link[:at], "-o", f"{_TRIAL}.so", f"{_TRIAL}.cc", *inputs, "-Wl,--no-undefined", "-Wl,--no-demangle"]


def _link(compile: Compile) -> list[str]:
    steps = json.loads(compile.ask("ninja", "-C", str(compile.tree.output), "-t", "compdb", "-x"))
    for command in (command for step in steps for command in step["command"].split(" && ")):
        if f" -o {compile.tree.library.name} " in command:
            return shlex.split(command)
    raise UnbuildableError(f"{compile.name} has no step that links libmxnet.so. See {compile.log}.")
