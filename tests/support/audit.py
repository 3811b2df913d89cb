"""Run by `opwatch exec`: calls each case in a file, and prints what is wrong with any as JSON."""

import json
import re
import sys

import mxnet as mx
import numpy as np
from _opwatch.probe.mxnet.adapter import ADAPTER
from _opwatch.probe.mxnet.failures import explain_failure
from _opwatch.probe.mxnet.programs import call_of


def arguments_of(run):
    """What the first Python function under `run` is given, seen from outside the measuring code."""
    seen = []

    def watch(frame, event, _):
        if event == "call":
            sys.setprofile(None)
            seen.extend(frame.f_locals.values())

    sys.setprofile(watch)
    run()
    return seen


def shapes(value, of_tensors):
    if isinstance(value, mx.nd.NDArray):
        return {value.shape} if of_tensors else set()
    if not isinstance(value, (list, tuple, dict)):
        return set()
    parts = list(value.values()) if isinstance(value, dict) else value
    if parts is value and parts and all(type(part) is int for part in parts):
        return set() if of_tensors else {tuple(parts)}
    return set().union(*(shapes(part, of_tensors) for part in parts))


def numbers(answer):
    """Without the names of a checkpoint's tensors."""
    arrays = [array for array in map(ADAPTER.as_array, answer) if array.dtype.names != ("text",)]
    return [array["bfloat16"] if array.dtype.names else array for array in arrays]


def problem(case, phase):
    call = call_of(case, phase)
    answer = call.answer()
    footprint, first = call.footprint(answer), numbers(answer)
    if case["op"] == "import_mxnet":  # which has no answer
        return None
    if case["model"]:
        if [list(tensor.shape) for tensor in call.inputs()] != list(case["inputs"].values()):
            return "ran another shape"
        if not all(1e-3 < np.abs(array).mean() < 1e3 for array in first):
            return f"its activations fade or explode: {[float(np.abs(array).mean()) for array in first]}"
    elif phase == "forward":
        given, recorded = arguments_of(call.run), shapes([case["inputs"], None], False)
        tensors = shapes([*given, None], True)
        if not tensors <= recorded <= tensors | shapes([*given, None], False):
            return f"ran {tensors}, and recorded {recorded}"
        typed = [list(shape) for _, shape in footprint["inputs"]]
        if not tensors <= set(map(tuple, typed)) or (tensors and case["shape"] not in typed):
            return f"ran {tensors}, and would store {case['shape']} and {typed}"
    has_no_numbers = re.search(r"\b(nan|inf)\b", " ".join(case["values"].values()))
    enough = np.any if case["check"] == "shape" or has_no_numbers else np.all  # graphs' samplers leave padding unset
    for answer in (first, numbers(call.answer())):
        if not answer or not all(enough(np.isfinite(array)) for array in answer):
            return "no answer, or not finite"
    return None


problems = []
with open(sys.argv[1]) as file:
    for case in json.load(file):
        for phase in ("forward", "backward")[: 1 + case["backward"]]:
            try:
                found = {"status": "wrong", "reason": problem(case, phase)}
            except Exception as error:
                found = explain_failure(error, case, phase)
            if found["reason"]:
                problems.append({"op": case["op"], "inputs": case["inputs"], "phase": phase, **found})
                break
with open(sys.argv[2], "w") as file:
    json.dump(problems, file)
