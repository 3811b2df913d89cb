"""Only what a build really lacks is `missing` or `unsupported`, since the gate excuses those."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from opwatch import locations
from opwatch.builds import inheritance
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case
from opwatch.measure import host
from opwatch.measure.workers import Worker
from tests.support.builds import OLD, TORCH, obtain
from tests.support.sampling import SETTINGS

CHANGED_TORCH = """
import itertools, torch

class Engine:
    def run_backward(self, tensors, gradients, retain):
        pass

def failing(message, is_due):
    calls = itertools.count(1)
    def operator(input):
        if is_due(input, next(calls)):
            raise RuntimeError(message)
        return input + 1
    return operator

torch.autograd.Variable._execution_engine = Engine()
torch._C._jit_get_schemas_for_operator = lambda name: []
torch.sin = failing("index 7 is out of range", lambda input, call: input.dtype != torch.float32)
torch.cos = failing("cos takes no Half", lambda input, call: input.dtype != torch.float32)
torch.tan = failing("Could not run 'aten::tan'", lambda input, call: call > 1)
"""
CHANGED_MXNET = """
import mxnet as mx

def failing(message, only_in=None):
    def operator(data, **options):
        if only_in and data.dtype != only_in:
            return data + 1
        raise mx.MXNetError(message)
    return operator

def backward(*arguments, **options):
    raise mx.MXNetError("Cannot differentiate node because it is not in a computational graph")

mx.autograd.backward = backward
mx.nd.sin = failing("index 7 is out of range", mx.nd.zeros(1, dtype="float16").dtype)
mx.nd.cos = failing("could not create a primitive descriptor iterator")
mx.nd.Pooling = failing("index 7 is out of range")
"""


def statuses(build, code, timings):
    """Of each case and phase, in a process that runs the code as it starts."""
    Path("sitecustomize.py").write_text(code)
    found = []
    with contextlib.closing(Worker(obtain(build), 1, SETTINGS, {"PYTHONPATH": str(Path.cwd())})) as worker:
        worker.settle(host.idlest_cores(1))
        for case, phase in timings:
            with pytest.raises(ProbeError) as raised:
                worker.ask("prepare", case=case.model_dump(), phase=phase, keep_answer=True, elsewhere=None)
            found.append(raised.value.status)
    return found


def test_a_real_error_and_a_change_in_pytorchs_private_parts_are_no_gaps():
    def call(op, phase="forward", **fields):
        return Case(op=f"torch.{op}", inputs={"input": [4]}, **fields), phase

    errors = [call("exp", "backward"), call("ops.aten.exp"), call("sin", dtype="float16"), call("tan")]
    gaps = [call("no_such"), call("cos", dtype="float16")]
    assert statuses(TORCH, CHANGED_TORCH, errors + gaps) == ["error"] * 4 + ["missing", "unsupported"]


def test_a_real_error_and_a_change_in_mxnets_gradients_are_no_gaps():
    def call(op, phase="forward", inputs=None, **fields):
        return Case(op=op, inputs=inputs or {"data": [4]}, **fields), phase

    pooled = {"data": [1, 4, 4, 2], "kernel": [2, 2], "layout": "NHWC"}
    errors = [call("exp", "backward"), call("sin", dtype="float16"), call("cos"), call("Pooling", inputs=pooled)]
    gaps = [call("no_such"), call("gluon.nn.GroupNorm"), call("sort", dtype="float16")]
    assert statuses(OLD, CHANGED_MXNET, errors + gaps) == ["error"] * 4 + ["missing", "missing", "unsupported"]


# Prints the status that a framework's probe gives to each message, when a case on a GPU fails with it.
CLASSIFIER = """
import importlib, json, sys, types
framework, sys.modules["_opwatch"] = sys.argv[1], types.ModuleType("_opwatch")
sys.modules["_opwatch"].__path__ = [sys.argv[2]]
failures = importlib.import_module(f"_opwatch.probe.{framework}.failures")
kind = getattr(sys.modules[framework], "MXNetError", RuntimeError)
print(json.dumps([failures.explain_failure(kind(text), case, "forward") for case, text in json.load(sys.stdin)]))
"""


def on_a_gpu(build, failing):
    """`failing` has pairs of a case and the message with which it fails."""
    made = obtain(build)
    asked = json.dumps([(case.but(ctx="gpu").model_dump(), text) for case, text in failing])
    command = [made.python, "-c", CLASSIFIER, made.framework.name, locations.PACKAGE]
    return json.loads(subprocess.check_output(command, input=asked, text=True, env=inheritance.for_probe(True)))


def test_pytorchs_words_for_what_a_gpu_lacks_or_has_no_room_for():
    statuses = {
        "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 15.77 GiB": "out_of_memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`": "out_of_memory",
        "cuDNN error: CUDNN_STATUS_ALLOC_FAILED": "out_of_memory",
        "CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling `cublasSgemm( handle, opa, opb, m, n, k)`": "unsupported",
        "cuDNN error: CUDNN_STATUS_NOT_SUPPORTED. This error may appear if you passed in": "unsupported",
        "\"addmm_cuda\" not implemented for 'Int'": "unsupported",
        "Could not run 'aten::_weight_int8pack_mm' with arguments from the 'CUDA' backend.": "unsupported",
        "Calling torch.linalg.cholesky on a CUDA tensor requires compiling PyTorch with MAGMA.": "unsupported",
        "cuDNN error: CUDNN_STATUS_EXECUTION_FAILED": "error",
        "CUDA error: no kernel image is available for execution on the device": "error",
    }
    case = Case(op="torch.mm", inputs={"input": [4, 4], "mat2": [4, 4]})
    found = on_a_gpu(TORCH, [(case, text) for text in statuses])
    assert dict(zip(statuses, [each["status"] for each in found], strict=True)) == statuses
    assert all(each["reason"].startswith("both builds must fit in the GPU") for each in found[:3])


def test_mxnets_words_for_what_a_gpu_lacks_or_has_no_room_for():
    checked = "[16:26:09] src/operator/nn/./cudnn/cudnn_convolution-inl.h:713: Check failed: e == CUDNN_STATUS_SUCCESS"
    mismatch = "TBlob.get_with_shape: data type do not match specified type.Expected: 3 v.s. given 5"
    statuses = {
        "cudaMalloc retry failed: out of memory": "out_of_memory",
        f"{checked} (2 vs. 0) cuDNN: CUDNN_STATUS_ALLOC_FAILED": "out_of_memory",
        f"{checked} (9 vs. 0) cuDNN: CUDNN_STATUS_NOT_SUPPORTED": "unsupported",
        "Operator _cvimresize is not implemented for GPU.": "unsupported",
        "Check failed: param.interp == 1: interp should be 1 for using Resize on GPU.": "unsupported",
        "If not using CUDNN, only 1D or 2D Deconvolution is supported": "unsupported",
        f"{checked} (3 vs. 0) cuDNN: CUDNN_STATUS_BAD_PARAM": "error",
        mismatch: "error",
    }
    case = Case(op="exp", inputs={"data": [4]})
    quantised = Case(op="contrib.quantized_pooling", inputs={"data": [4]}, values={"data": "positive uint8"})
    found = on_a_gpu(OLD, [*((case, text) for text in statuses), (quantised, mismatch)])
    assert [each["status"] for each in found] == [*statuses.values(), "unsupported"]
