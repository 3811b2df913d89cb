"""An operator's case as a short MXNet script, which calls it as probe/mxnet/calls.py does."""

import re
from typing import Any

from opwatch.frameworks.scripts import Drawn, Script, arguments, literal

# The lists that are sizes, axes or numbers. Any other list is a tensor's shape.
_SETTINGS = re.compile(
    r"ax[ei]s|kernel(_size)?|strides?|pad(ding|_width)?|dilat(e|ion)|adj|reps|begin|end|step|h_w|range|ratios|steps"
    r"|(new_?|output_|target_|batch_|pool(ed)?_)?(shape|size)|sizes|scales|variances|offsets|shift|source|destination"
    r"|indices_or_sections|dimensions|pvals|lrs|wds|etas|learning_rates|step_count"
)
# By the start of an operator's name, the lists that are settings only there.
_OWN_SETTINGS = {
    "image.": ("mean", "std", "alpha"),
    "npx.image.": ("mean", "std", "alpha"),
    "_npi_dsplit": ("indices",),
    "_npi_hsplit": ("indices",),
}
_BFLOAT16 = "np.dtype([('bfloat16', np.uint16)])"
_HYBRIDIZING = ("hybridize", "static_alloc", "static_shape", "backend")
_LEADING = (("x1", "x2"), ("a", "b"), ("x",))  # mxnet.np's decorators rename these, so they go by position
_SPREAD = re.compile(r"args?\d*|arys|operands")
_AS_ARRAY = """\
def as_array(value):
    array = value.asnumpy() if hasattr(value, "asnumpy") else np.array(value)
    if array.dtype.names:  # bfloat16, which is the upper half of a float32
        return np.array(array["bfloat16"].astype("uint32") << np.uint32(16)).view("float32")
    return array"""
_ARRAYS_IN = """\
def arrays_in(result):
    return sum(map(arrays_in, result), []) if isinstance(result, (list, tuple)) else [result]"""


class MXNetScript(Script):
    import_line, version = "import mxnet as mx", "mx.__version__"
    answers = "map(as_array, arrays_in(call()))"
    _shows_answer = False

    @staticmethod
    def is_tensor(op: str, name: str, value: Any) -> bool:
        if op == "multi_lars":  # its rates are tensors
            return isinstance(value, list)
        if not isinstance(value, list) or _SETTINGS.fullmatch(name.rpartition(".")[2]):
            return False
        is_own_setting = any(op.startswith(start) and name in names for start, names in _OWN_SETTINGS.items())
        return not is_own_setting and not (name == "out" and any(isinstance(each, str) for each in value))

    def text(self, metric: str) -> str:
        self._shows_answer = metric == "output"
        return super().text(metric)

    def environment(self) -> dict[str, str]:
        return {"OMP_NUM_THREADS": str(self.case["threads"]), **super().environment()}

    @property
    def _is_numpy(self) -> bool:
        return bool(self.case["op"].startswith(("np.", "npx.", "_np")))

    @property
    def _dtype(self) -> str:
        return _BFLOAT16 if self.case["dtype"] == "bfloat16" else repr(self.case["dtype"])

    @property
    def _context(self) -> str:
        return "mx.cpu()" if self.case["ctx"] == "cpu" else f"mx.{self.case['ctx']}"

    def tensor_of(self, drawn: Drawn) -> str:
        context = "" if self.case["ctx"] == "cpu" else f", ctx={self._context}"
        if drawn.dtype == "bfloat16":
            tensor = f"mx.nd.amp_cast(mx.nd.array({drawn.array}{context}), dtype={_BFLOAT16})"
            return tensor + (".as_np_ndarray()" if self._is_numpy else "")
        tensor = f"mx.{'np' if self._is_numpy else 'nd'}.array({drawn.array}, dtype={drawn.dtype!r}{context})"
        return tensor + "".join(f".tostype({word!r})" for word in drawn.words if word in ("csr", "row_sparse"))

    def body(self) -> list[str]:
        if self._is_numpy:
            self.lines.append("mx.npx.set_np()")
        is_block, inputs = self.case["op"].startswith("gluon."), dict(self.case["inputs"])
        if self.case["seeded"] or is_block:
            self.lines.append("mx.random.seed(0)")
        call = self._block(inputs) if is_block else self._function(inputs)
        if self._shows_answer:
            self.lines += ["", "", *_AS_ARRAY.splitlines()]
        if self._shows_answer or self.is_backward:
            self.lines += ["", "", *_ARRAYS_IN.splitlines()]
        if self.is_backward:
            return self._gradients(call, is_block)
        if self.case["training"]:
            self.lines.append("mx.autograd.set_training(True)")
        updated = f", {', '.join(self.tensors)}" if self.case["updates_inputs"] else ""
        return [f"result = {call}", "mx.nd.waitall()", f"return result{updated}"]

    def _argument(self, name: str, value: Any) -> str:
        return self.tensor_or_list(name, value) if self.is_tensor(self.case["op"], name, value) else literal(value)

    def _function(self, inputs: dict[str, Any]) -> str:
        op, written_to = self.case["op"], inputs.get("out")
        named = {name: self._argument(name, value) for name, value in inputs.items()}
        if written_to and not self.is_tensor(op, "out", written_to):
            named["out"] = self._written_to(written_to)
        if not self.tensors:  # samplers and constructors have no input to take these from
            if self.case["dtype"] != "float32":
                named.setdefault("dtype", self._dtype)
            if self.case["ctx"] != "cpu":
                named.setdefault("ctx", self._context)
        positional = []
        for name in self._leading(inputs):
            value = named.pop(name)
            positional.append(value[1:-1] if value.startswith("[") else value)
        return f"{_path(op)}({arguments(positional, named)})"

    def _leading(self, inputs: dict[str, Any]) -> list[str]:
        """The arguments that go by position."""
        if spread := [name for name in inputs if _SPREAD.fullmatch(name)]:
            return sorted(spread, key=lambda name: (len(name), name))
        if not self.case["op"].startswith("np."):
            return ["data"] if "data" in inputs else []
        if "condition" in inputs or "p" in inputs:
            return []
        return next((list(names) for names in _LEADING if set(names) <= inputs.keys()), [])

    def _written_to(self, names: str | list[str]) -> str:
        """The variables of the inputs that an in-place call writes to. Of a list of tensors, that is the first."""
        if isinstance(names, list):
            return f"[{', '.join(map(self._written_to, names))}]"
        return self.variables.get(names.lower()) or repr(names)

    def _block(self, inputs: dict[str, Any]) -> str:
        options = {name: inputs.pop(name) for name in _HYBRIDIZING if name in inputs}
        tensors = [name for name, value in inputs.items() if self.is_tensor(self.case["op"], name, value)]
        given = ", ".join(self.tensor(name, inputs.pop(name)) for name in sorted(tensors, key=_order_in_block))
        namespace, _, names = self.case["op"].rpartition(".")
        links = []
        for name in names.split("+"):
            prefix = f"{name.lower()}." if "+" in names else ""
            own = {key.removeprefix(prefix): literal(value) for key, value in inputs.items() if key.startswith(prefix)}
            links.append(f"mx.{namespace}.{name}({arguments([], own)})")
        if len(links) > 1:
            self.lines += ["layer = mx.gluon.nn.HybridSequential()", f"layer.add({', '.join(links)})"]
        else:
            self.lines.append(f"layer = {links[0]}")
        if self.case["dtype"] != "float32":
            self.lines.append(f"layer.cast({self._dtype})")
        self.lines += [f"layer.initialize(ctx={self._context})", f"layer({given})"]
        is_hybrid, backend = options.pop("hybridize", False), options.pop("backend", "")
        named = {name: literal(value) for name, value in options.items()}
        if backend:
            self.lines.append(f"layer.optimize_for({arguments([given], {'backend': repr(backend.upper()), **named})})")
        elif is_hybrid:
            self.lines.append(f"layer.hybridize({arguments([], named)})")
        return f"layer({given})"

    def _gradients(self, call: str, is_block: bool) -> list[str]:
        sources = f"[{', '.join(self.differentiable)}]"
        self.lines += ["", "", f"sources = {sources}", "for each in sources:", "    each.attach_grad()"]
        if is_block:
            trained = "[each.data() for each in layer.collect_params().values() if each.grad_req != 'null']"
            self.lines.append(f"sources += {trained}")
        array = f"mx.{'np' if self._is_numpy else 'nd'}.array"
        head = f"{array}(rng.uniform(-1, 1, each.shape), dtype=each.dtype, ctx={self._context})"
        self.lines += [
            "with mx.autograd.record():",
            f"    outputs = arrays_in({call})",
            f"heads = [{head} for each in outputs]",
        ]
        backward = "mx.autograd.backward(outputs, heads, retain_graph=True)"
        return [backward, "mx.nd.waitall()", "return [each.grad for each in sources]"]


def _order_in_block(name: str) -> int:
    order = ("data", "pred", "label", "positive", "negative")
    return order.index(name) if name in order else len(order)


def _path(op: str) -> str:
    if op.startswith(("np.", "npx.")):
        return f"mx.{op}"
    if op.startswith("_npi_"):
        return f"mx.nd.numpy._internal.{op.removeprefix('_npi_')}"
    return f"mx.nd._internal.{op}" if op.startswith("_") and not op.startswith("_internal.") else f"mx.nd.{op}"
