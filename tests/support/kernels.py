"""Optimised kernels with tight loops for the stand-in tree, and commits that only move them about."""

import random
from pathlib import Path

ELEMENTS = 4096  # so that they work in the first cache, where the fetching of instructions shows
# Each loop runs over i, from `in` to `out`. One that the compiler makes vectors of takes more rounds.
VECTORS = {
    "copy": "out[i] = in[i] + 0.0f;",
    "fill": "out[i] = 1.5f;",
    "negate": "out[i] = -in[i];",
    "square": "out[i] = in[i] * in[i];",
    "cube": "out[i] = in[i] * in[i] * in[i];",
    "scale": "out[i] = in[i] * 57.3f;",
    "shift": "out[i] = 3.0f - in[i];",
    "axpy": "out[i] = 0.5f * in[i] + 0.25f;",
    "magnitude": "out[i] = __builtin_fabsf(in[i]);",
    "truncate": "out[i] = (int)in[i];",
    "horner": "out[i] = (in[i] * 0.3f + 0.2f) * in[i] + 0.1f;",
    "reverse": "out[i] = in[n - 1 - i];",
    "mirror": "out[i] = in[i] + in[n - 1 - i];",
    "widen": "out[i] = in[i] * 0.1;",
}
SCALARS = {
    "relu": "out[i] = in[i] > 0 ? in[i] : 0;",
    "clip": "out[i] = in[i] > 9 ? 9 : in[i] < -9 ? -9 : in[i];",
    "leaky": "out[i] = in[i] > -9 ? in[i] : 0.1f * in[i];",
    "equal": "out[i] = in[i] == 7.0f;",
    "finite": "out[i] = __builtin_isfinite(in[i]);",
    "gather": "out[i] = in[i * 7 & (n - 1)];",
    "scatter": "out[i * 5 & (n - 1)] = in[i];",
    "halve": "out[i] = in[i >> 1];",
    "toggle": "out[i ^ 1] = in[i];",
    "tile": "out[i] = in[i & 15];",
    "gray": "out[i] = in[i ^ (i >> 1)];",
    "transpose": "out[i] = in[(i & 7) * (n / 8) + (i >> 3)];",
    "pool": "out[i] = in[i] > in[i | 1] ? in[i] : in[i | 1];",
    "ramp": "out[i] = i;",
    "lookup": "out[i] = in[i] * table[i & 63];",
    "stash": "scratch[i & 255] = in[i], out[i] = scratch[(i + 128) & 255] * 0 + 1;",
    "root": "out[i] = __builtin_sqrtf(in[i] * in[i]);",
    "round": "out[i] = __builtin_floorf(in[i]);",
}
NAMES = [*VECTORS, *SCALARS]
CASES = [{"op": f"loop_{name}", "inputs": {"args": [ELEMENTS]}, "backward": False} for name in NAMES]
KERNEL = """// {name}
static const float table[64] = {{1, 2, 3, 4, 5}};
static float scratch[256];

__attribute__((noinline)) static void Once(const float* in, float* out, long n) {{
  // checks
  for (long i = 0; i < n; ++i) {{ {loop} }}
}}

void loop_{name}(const float* in, float* out, long n) {{
  for (int round = 0; round < {rounds}; ++round) Once(in, out, n);
}}
"""
# Of the C library. A first call of one adds an entry to the tables through which all such calls go.
IMPORTS = ["tanf", "sinhf", "cbrtf", "erff", "log1pf", "acosf", "lgammaf", "exp2f"]


def write(source: Path) -> None:
    """Adds the operators loop_NAME to the stand-in's sources."""
    (source / "src/loops").mkdir(parents=True)
    (source / "src/loops/list.h").write_text("".join(f"LOOP(loop_{name})\n" for name in NAMES))
    for name, loop in {**VECTORS, **SCALARS}.items():
        _file(source, name).write_text(KERNEL.format(name=name, loop=loop, rounds=_rounds(name)))


def slow_by_a_tenth(source: Path, name: str) -> None:
    _replace(_file(source, name), f"round < {_rounds(name)}", f"round < {_rounds(name) * 11 // 10}")


def change_harmlessly(source: Path, number: int, draw: random.Random) -> str:
    """Makes the edit of a commit that gives no kernel more work, and returns its subject. The kinds take turns."""
    name, size = draw.choice(NAMES), draw.randint(1, 12)
    stores = " ".join(f"p[{3 * at}] = {at + 1};" for at in range(size))
    unused = f"void Unused{number}(volatile int* p) {{ {stores} }}\n"
    match number % 5:
        case 0:
            _append(source / "src/base.cc", unused)
            return "Add a function that nothing calls"
        case 1:
            check = (
                f"if (n == {number + 3}) {{ {' '.join(f'out[{at}] = {at};' for at in range(size % 3 + 1))} return; }}"
            )
            _replace(_file(source, name), "// checks", f"{check}\n  // checks")
            return f"Handle a tiny input in {name}"
        case 2:
            data = f"extern const int known{number}[] = {{{'1, ' * 9 * size}}};\nint counts{number}[{9 * size}];\n"
            _append(source / "src/base.cc", data)
            return "Add two tables that nothing reads"
        case 3:
            _append(_file(source, name).with_name(f"{name}_helper.cc"), unused)
            return "Add a file in the middle of the link"
        case _:
            called = IMPORTS[number // 5 % len(IMPORTS)]
            _append(source / "src/base.cc", f"float Calls{number}(float x) {{ return 1 + __builtin_{called}(x); }}\n")
            return f"Use {called} from the C library"


def _rounds(name: str) -> int:
    return 1000 if name in VECTORS else 200


def _file(source: Path, name: str) -> Path:
    return source / f"src/loops/{name}.cc"


def _append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def _replace(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
