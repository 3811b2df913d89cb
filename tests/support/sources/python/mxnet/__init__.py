"""The wheel's Python package, over the library that this repository builds."""

import ctypes
from pathlib import Path

_wheel = Path(Path(__file__).with_name("wheel.txt").read_text().strip())
__path__.append(str(_wheel))

from . import base  # noqa: E402

base.check_call(base._LIB.MXLoadLib(base._LIB._name.encode(), ctypes.c_uint(0)))
exec(compile((_wheel / "__init__.py").read_text(), "wheel", "exec"), globals())
