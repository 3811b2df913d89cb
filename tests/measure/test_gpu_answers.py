"""Answers and errors on a GPU, whose right answers differ by more than a CPU's. NumPy copies how they do."""

import hashlib
import json
from unittest import mock

import numpy as np
import pytest

from opwatch.catalog import files
from opwatch.measure.answer_check import AnswerCheck, AnswerFolder
from opwatch.probe import poisoning
from opwatch.probe.results import labelled

pytestmark = pytest.mark.quick
RANDOM = np.random.default_rng(3)
DATA, WEIGHTS = RANDOM.uniform(-1, 1, (2, 576, 576)).astype("float32")


def is_wrong(op, ctx, baseline, candidate):
    """Each side is a function that gives the answer of one call."""
    kept = {"baseline": [baseline(), baseline()], "candidate": [candidate(), candidate()]}

    def told(answer):
        return {"digest": hashlib.sha1(answer.tobytes()).hexdigest(), "holds_values": True, "left_out": []}

    def ask(side, method, path, number):
        np.savez(path, kept[side][number])
        return True

    prepared = {side: {"stated": {}, "answers": list(map(told, answers))} for side, answers in kept.items()}
    (case,) = files.read(json.dumps([{"op": op, "inputs": {}, "ctx": ctx}]))
    return AnswerCheck(case, "forward", AnswerFolder(".", False), ask, prepared).distances()["candidate"].is_wrong


def tf32(array):
    return ((array.view("uint32") + 0x1000) & 0xFFFFE000).view("float32")


@pytest.mark.parametrize(
    "op", ["torch.nn.functional.conv2d", "torch.nn.LSTM", "Convolution", "resnet18_v1", "torch.not_in_the_catalog"]
)
def test_tf32_is_a_right_answer_only_where_a_gpu_may_use_it(op):
    exact, rounded = DATA @ WEIGHTS, tf32(DATA) @ tf32(WEIGHTS)
    assert not is_wrong(op, "gpu", lambda: exact, lambda: rounded)
    assert is_wrong(op, "cpu", lambda: exact, lambda: rounded)
    for other in ("torch.exp", "torch.Tensor.to_dense", "torch.fake_quantize_per_tensor_affine", "BilinearSampler"):
        assert is_wrong(other, "gpu", lambda: exact, lambda: rounded)
    assert is_wrong(op, "gpu", lambda: exact, lambda: DATA[:, 1:] @ WEIGHTS[1:])  # one term of 576 is missing


def added_in_any_order():
    """Atomic additions in float16, whose rounding depends on their order."""
    total = np.zeros(576, "float16")
    for row in RANDOM.permutation(np.tile(DATA, (12, 1))):
        total += row.astype("float16")
    return total


def test_a_kernel_that_adds_in_any_order_is_right_and_a_wrong_one_is_still_caught():
    assert is_wrong("torch.index_add", "cpu", added_in_any_order, added_in_any_order)
    assert not is_wrong("torch.index_add", "gpu", added_in_any_order, added_in_any_order)
    for spoil in (np.zeros_like, np.negative, lambda total: np.roll(total, 1), lambda total: total * 2):
        assert is_wrong("torch.index_add", "gpu", added_in_any_order, lambda: spoil(added_in_any_order()))  # noqa: B023


def test_no_scatter_lets_zeros_pass_in_bfloat16():
    for scatter in np.linspace(0.01, 0.5, 25):

        def scattered(scatter=scatter):
            return labelled(DATA[0] * RANDOM.uniform(1 - scatter, 1 + scatter, 576).astype("float32"), "bfloat16")

        assert is_wrong("torch.index_add", "gpu", scattered, lambda: labelled(DATA[0] * 0, "bfloat16"))


@pytest.mark.parametrize(
    ("words", "still_computes", "status"),
    [
        ("an illegal memory access was encountered", True, "crashed"),
        ("device-side assert triggered", True, "crashed"),
        ("CUDNN_STATUS_EXECUTION_FAILED", False, "crashed"),
        ("invalid argument", True, None),
        ("out of memory", False, None),
        ("CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", False, None),
    ],
)
def test_only_an_error_that_lasts_ends_the_process(words, still_computes, status):
    adapter = mock.Mock(explain_failure=lambda *_: {"status": "error"})
    adapter.compute_on.side_effect = None if still_computes else RuntimeError
    error = RuntimeError(f"CUDA error: {words}\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.")
    assert (poisoning.lost_gpu(adapter, error, {"ctx": "gpu(0)"}) or {}).get("status") == status
