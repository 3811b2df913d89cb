"""Planting slowdowns that only some inputs have, and that no case of the catalog has."""

import contextlib
import json
import math
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog import sizes
from opwatch.catalog.case import Case
from opwatch.hunt.forms import form_of
from opwatch.measure import host
from opwatch.measure.workers import Worker
from opwatch.settings import MeasureSettings

TRIES = 200  # for each cliff
_PLAIN_FUNCTION = re.compile(r"(torch\.((nn\.functional|special|linalg|fft)\.)?)?[A-Za-z]\w*[a-zA-Z0-9]")
_EDGE_TOLERANCE = 1.25  # of a range of elements, which a result gives only roughly


class Cliff(NamedTuple):
    op: str
    tensor: str  # whose type, size or layout decides
    kind: str
    value: Any

    def applies_to(self, case: Case) -> bool:
        shape, rule = case.inputs.get(self.tensor), case.values.get(self.tensor, "").split()
        if case.op != self.op or not isinstance(shape, list):
            return False
        if self.kind in ("elements", "last axis"):
            return bool(self.value[0] <= (math.prod(shape) if self.kind == "elements" else shape[-1]) <= self.value[1])
        return self.value in (case.dtype, case.inputs.get("layout"), case.threads, *rule)

    def is_stated_by(self, conditions: dict[str, Any] | None) -> bool:
        """Whether a result gives its condition, and no other."""
        if not conditions:
            return False
        stated: dict[str, Any] = {}
        for kind, sweep in (("type", "types"), ("layout", "layouts"), ("threads", "threads")):
            if conditions[sweep]["quiet"]:
                stated[kind] = conditions[sweep]["showing"]
        if conditions["least_elements"] or conditions["most_elements"]:
            counted = "elements" if conditions["counted"] in (None, self.tensor) else "other"
            stated[counted] = [conditions["least_elements"] or 1, conditions["most_elements"] or math.inf]
        for axis in conditions["axes"]:
            is_last = (axis["argument"], axis["axis"]) == (self.tensor, -1) and not axis["is_patchy"]
            stated["last axis" if is_last else "other"] = [axis["least"] or 1, axis["most"]]
        stated |= {name: True for name in ("values", "arguments", "rank", "broadcast") if conditions[name]}
        if list(stated) != [self.kind]:
            return False
        if self.kind == "elements":
            edges = zip(stated["elements"], self.value, strict=True)
            return all(1 / _EDGE_TOLERANCE < found / true < _EDGE_TOLERANCE for found, true in edges)
        return bool(stated[self.kind] == (self.value if self.kind == "last axis" else [self.value]))


def choose(build: Build, catalog: Sequence[Case], count: int, seed: int, settings: MeasureSettings) -> list[Cliff]:
    """Each in another operator, of each kind in turn, and with an input that the build runs."""
    random, cliffs = Random(seed), list[Cliff]()
    kinds = ["type", "elements", "threads", "last axis", *(["layout"] if build.framework.has_strides else [])]
    fitting = [case for case in catalog if _is_plantable(case)]
    if (operators := len({case.op for case in fitting})) < count:
        raise SystemExit(f"Only {operators} of these operators can take a cliff. Give --cliffs {operators} or fewer.")
    with contextlib.closing(Worker(build, 1, settings)) as worker:
        worker.settle(host.cores_for(1))
        worker.ask("shelter")
        for number in range(count):
            for _ in range(TRIES):
                op = random.choice(sorted({case.op for case in fitting} - {cliff.op for cliff in cliffs}))
                start = random.choice([case for case in fitting if case.op == op])
                cliff, witness = _draw(start, kinds[number % len(kinds)], build, random)
                is_new = cliff.applies_to(witness) and not any(map(cliff.applies_to, catalog))
                if is_new and _runs(worker, witness):
                    cliffs.append(cliff)
                    break
    return cliffs


def _is_plantable(case: Case) -> bool:
    """A plain function of a dense first tensor, which can be called twice."""
    name = sizes.data_name(case.inputs)
    is_one_tensor = name not in ("shape", "size") and sizes.data_shape(case.inputs) == case.inputs.get(name or "")
    is_first = is_one_tensor and name == next(iter(case.inputs), None)
    is_plain = case.dtype == "float32" and case.threads == 1 and " " not in case.values.get(name or "", "")
    is_own = case.is_program or case.library or case.updates_inputs or "layout" in case.inputs
    return bool(name and is_first and is_plain and _PLAIN_FUNCTION.fullmatch(case.op) and not is_own)


def _draw(start: Case, kind: str, build: Build, random: Random) -> tuple[Cliff, Case]:
    """A cliff, and a case that should lie on it."""
    tensor, point = next(iter(start.inputs)), form_of(start).start
    last = next((at for at, size in point.open_sizes.items() if (tensor, (-1,)) in size.places), None)
    value: Any
    if kind == "type":
        value = random.choice([dtype for dtype in build.framework.dtypes if dtype not in ("float32", "bfloat16")])
        point = point.but(dtype=value)
    elif kind == "layout":
        value = random.choice(["transposed", "sliced"])
        point = point.but(words=((tensor, value),))
    elif kind == "threads":
        value = 2
        point = point.but(threads=value)
    elif kind == "last axis":
        value = random.choice([[1, 3], [2, 7], [9, 15], [33, 64], [65, 127]])
        if last is not None and len(point.open_sizes) > 1:
            point = point.resized(last, value[1])
    else:
        least = int(2 ** random.uniform(9, 17))
        value = [least, 3 * least]
        if last is not None:
            point = point.resized(last, point.sizes[last] * 2 * least / math.prod(start.inputs[tensor]))
    return Cliff(start.op, tensor, kind, value), point.case


def _runs(worker: Worker, case: Case) -> bool:
    try:
        return "call_ns" in worker.ask("glance", case=case.model_dump(), phase="forward")
    except ProbeError:
        return False


def planted(build: Build, cliffs: Sequence[Cliff], is_candidate: bool, folder: Path) -> str:
    """An interpreter that has the build's packages, and the wrappers."""
    subprocess.run([build.python, "-m", "venv", "--without-pip", folder], check=True)
    pattern = "lib/python3.??/site-packages"
    own, packages = next(folder.glob(pattern)), next(Path(build.python).parents[1].glob(pattern))
    (own / "build.pth").write_text(str(packages))
    shutil.copy(Path(__file__).with_name("plant_cliffs.py"), own / "sitecustomize.py")
    listed = [cliff._asdict() for cliff in cliffs]
    plan = {"framework": build.framework.name, "is_candidate": is_candidate, "cliffs": listed}
    (own / "cliffs.json").write_text(json.dumps(plan))
    return str(folder / "bin" / "python")
