"""Tiny libraries in the place of cuDNN and cuBLAS, which can only say their versions."""

import subprocess
from pathlib import Path

CODE = """
int {name}GetProperty(int part, int* value) {{
  static const int parts[] = {{{parts}}};
  *value = parts[part];
  return 0;
}}
unsigned long {name}GetVersion(void) {{ return {number}; }}
"""


def libraries(prefix, cudnn="7.6.5", cublas="10.2.1"):
    """Makes or replaces them under `prefix`, with cuDNN's header, and returns their folder."""
    prefix = Path(prefix).absolute()
    for folder in ("lib", "include"):
        (prefix / folder).mkdir(parents=True, exist_ok=True)
    _library(prefix / "lib", "cublas", cublas)
    number = _library(prefix / "lib", "cudnn", cudnn)
    (prefix / "include/cudnn.h").write_text(
        f'#define CUDNN_VERSION {number}\nextern "C" unsigned long cudnnGetVersion();\n'
    )
    return prefix / "lib"


def _library(folder, name, version):
    """Its file has only the major version in its name, as in NVIDIA's wheels."""
    major, minor, patch = map(int, version.split("."))
    number, file = 1000 * major + 100 * minor + patch, f"lib{name}.so.{major}"
    code = CODE.format(name=name, parts=version.replace(".", ", "), number=number)
    command = ["cc", "-shared", "-fPIC", "-nostdlib", "-x", "c", "-", f"-Wl,-soname,{file}", "-o", folder / file]
    subprocess.run(command, input=code, text=True, check=True)
    (folder / f"lib{name}.so").unlink(missing_ok=True)
    (folder / f"lib{name}.so").symlink_to(file)
    return number
