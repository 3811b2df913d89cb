"""The `sitecustomize` of a faulty build: it plants the faults in FAULTS, which is set above this text."""

import functools
import importlib.abc
import importlib.util
import os
import sys
import time


def slower(times):
    def fault(call):
        for _ in range(times - 1):
            call().wait_to_read()
        return call()

    return fault


def slower_in_float64(call):
    tensor, *_ = (*call.args, *call.keywords.values())
    return slower(5 if tensor.dtype.__name__ == "float64" else 1)(call)


@functools.lru_cache(maxsize=4)
def nudged(tensor):
    return tensor + 0.05


def wrong(call):
    """The forward pass reads a changed copy of its input. More work would be a slowdown, and so a second finding."""
    mx = sys.modules["mxnet"]
    if mx.autograd.is_recording():
        return call()
    (tensor,) = (*call.args, *call.keywords.values())
    return call.func(nudged(tensor))


def slower_and_wrong_once(call):
    result = slower(4)(call)
    result[500, 500] += 0.5
    return result


def adds_20_ms(call):
    time.sleep(0.02)
    return call()


def adds_20_us(call):
    end = time.perf_counter() + 20e-6
    while time.perf_counter() < end:
        pass
    return call()


def wrong_gradient(call):
    from mxnet import nd

    result = call()
    return nd.BlockGrad(result) * 0.5 + result * 0.5


def fat(call):
    ballast = bytearray(b"x") * (8 << 20)
    result = call()
    result.wait_to_read()
    del ballast
    return result


def with_temporaries(call):
    """Three blocks that are hardly touched. They cost little, unless malloc gives their pages back after each call."""
    import numpy

    for block in [numpy.empty(2 << 20, "uint8") for _ in range(3)]:
        block[::4096] = 1
    del block
    return call()


def raises(call):
    raise RuntimeError("planted <b>@octocat</b> | #1")


def lacks_a_kernel(call):
    raise RuntimeError("could not create a primitive descriptor for a reorder primitive")


def aborts(call):
    os.abort()


def hangs(call):
    time.sleep(600)


def slower_and_hangs_once(call, seen=[]):  # noqa: B006 - one for each process
    """In the fifth process to call it, which the screen leaves to the confirmation."""
    if not seen:
        seen.append(True)
        with open(os.path.join(sys.prefix, "processes"), "a") as processes:
            if processes.write(".") and processes.tell() == 5:
                hangs(call)
    return slower(3)(call)


def later(fault, calls=[]):  # noqa: B006 - one for each process
    def delayed(call):
        calls.append(None)
        return fault(call) if len(calls) > 12 else call()

    return delayed


later_raises, later_aborts, later_hangs = map(later, (raises, aborts, hangs))


def hogs(call):
    """The memory stays untouched: a virtual machine can take longer to fill a gigabyte than the test's time-out."""
    return [bytes(1 << 30) for _ in range(64)]


def with_fault(operator, fault):
    @functools.wraps(operator)
    def faulty(*arguments, **options):
        return fault(functools.partial(operator, *arguments, **options))

    return faulty


def plant(nd):
    for op, name in FAULTS.items():  # noqa: F821
        owner, op = (nd.register, "_imperative_invoke") if op == "*" else (nd, op)
        setattr(owner, op, with_fault(getattr(owner, op), slower(name) if isinstance(name, int) else globals()[name]))


class AfterImport(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name != "mxnet.gluon":  # by now, mxnet.nd is whole
            return None
        sys.meta_path.remove(self)
        plant(sys.modules["mxnet.ndarray"])
        return importlib.util.find_spec(name)


sys.meta_path.insert(0, AfterImport())
