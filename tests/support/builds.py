"""Real builds for tests, some with faults planted from outside opwatch."""

import json
import subprocess
import zipfile
from pathlib import Path

from opwatch.builds import pins
from opwatch.builds.cache import environments

OLD, NEW = "mxnet-mkl==1.5.1.post0", "mxnet-mkl==1.6.0"  # BatchNorm is about 3x slower in NEW
OLD_NATIVE, LATEST = "mxnet==1.5.1.post0", "mxnet==1.9.1"
OLD_TORCH, TORCH = "torch==2.6.0", "torch==2.7.0"  # exponential_ is many times slower in TORCH


def obtain(text):
    return environments.obtain(pins.pin(text, Path.cwd()))


def site_packages(python):
    return next(Path(python).parents[1].glob("lib/python*/site-packages"))


def customised(folder, code, base=TORCH):
    """An interpreter like `base` that runs `code` as it starts."""
    original = obtain(base).python
    subprocess.run([original, "-m", "venv", "--without-pip", folder], check=True)
    python = Path(folder) / "bin" / "python"
    (site_packages(python) / "base.pth").write_text(str(site_packages(original)))
    (site_packages(python) / "sitecustomize.py").write_text(code)
    return str(python)


def faulty(folder, faults, base=OLD):
    """`faults` gives MXNet's operators a function in faults.py, or a factor to slow by."""
    return customised(folder, f"FAULTS = {faults!r}\n{Path(__file__).with_name('faults.py').read_text()}", base)


def repacked(folder, base=OLD):
    """A wheel file with the contents of an installed build."""
    packages = site_packages(obtain(base).python)
    info = next(packages.glob("mxnet*.dist-info"))
    wheel = Path(folder) / f"{info.stem}-py2.py3-none-manylinux1_x86_64.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path in (*(packages / "mxnet").rglob("*"), *info.iterdir()):
            if path.is_file() and path.suffix != ".pyc":
                archive.write(path, path.relative_to(packages))
    return wheel


def cases(*entries):
    """`--cases` text from (op, inputs) pairs, or operator names for a 256x256 input."""
    pairs = [(entry, {"data": [256, 256]}) if isinstance(entry, str) else entry for entry in entries]
    return json.dumps([{"op": op, "inputs": inputs} for op, inputs in pairs])


BATCH_NORM = ("BatchNorm", {"data": [1, 3, 224, 224], "gamma": [3], "beta": [3], "moving_mean": [3], "moving_var": [3]})
