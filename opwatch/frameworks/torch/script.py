"""An operator's case as a short PyTorch script, which calls it as probe/torch/binding.py does."""

import re
from typing import Any

from opwatch.frameworks.scripts import Drawn, Script, arguments, literal

MAIN = ("input", "self", "data")  # names for the first tensor, whatever the operator calls it
_LAYOUTS = ("contiguous", "channels_last", "transposed", "sliced", "expanded")
_BEFORE_MAIN = ("condition", "sorted_sequence")
# The lists that are sizes, axes or numbers. Any other list is a tensor's shape.
_SETTINGS = re.compile(
    r"dims?\d?|dilation|kernel_size|(\w+_)?(padding|shape|sizes?)|pad|repeats|reps|s|scale_factor|shifts|strides?"
    r"|split_size_or_sections|destination|betas|axis|axes"
)
_OF_TORCH = re.compile(r"(\w+_)?(dtype|memory_format)")
_AS_ARRAY = """\
def as_array(value):
    tensor = torch.as_tensor(value).detach().cpu()
    tensor = tensor.int_repr() if tensor.is_quantized else tensor.to_dense().resolve_conj()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()"""
# The pages of a process would hide a rise that fits into blocks which it already has.
_MEMORY = """\
call()
with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as seen:
    call()
changes = [each.nbytes() for each in seen.kineto_results.events() if each.name() == "[memory]"]
print({version}, np.cumsum([0, *changes]).max() // 1024, "kB of tensors at the peak of a call")"""


class TorchScript(Script):
    import_line, version = "import torch", "torch.__version__"
    answers = "[as_array(each) for each in tree_flatten(call())[0] if each is not None]"
    _is_laid_out = _shows_answer = False

    @staticmethod
    def is_tensor(op: str, name: str, value: Any) -> bool:
        if not isinstance(value, list) or _SETTINGS.fullmatch(name):
            return False
        return not any(isinstance(each, float | bool) for each in value)

    def text(self, metric: str) -> str:
        if metric == "output" or self.is_backward:
            self.import_line += "\nfrom torch.utils._pytree import tree_flatten"
        self._shows_answer = metric == "output"
        return super().text(metric)

    def ending(self, metric: str) -> tuple[list[str], str]:
        return ([], _MEMORY) if metric == "memory" else super().ending(metric)

    @property
    def _device(self) -> str:
        return "cpu" if self.case["ctx"] == "cpu" else f"cuda:{self.case['ctx'][4:-1]}"

    def tensor_of(self, drawn: Drawn) -> str:
        device = "" if self._device == "cpu" else f"{self._device!r}, "
        tensor = f"torch.tensor({drawn.array}).to({device}torch.{drawn.dtype})"
        if "csr" in drawn.words:
            return f"{tensor}.to_sparse_csr()"
        if "row_sparse" in drawn.words:
            return f"{tensor}.to_sparse(1)"
        own = next((word for word in drawn.words if word.partition(":")[0] in _LAYOUTS), None)
        return tensor + _strides(own or self._layout_for(len(drawn.shape)), drawn.shape)

    def _layout_for(self, axes: int) -> str:
        """The case's. channels_last is for every tensor that can have it, and the others for the first that can."""
        layout = str(self.case["inputs"].get("layout", "contiguous"))
        if layout == "channels_last":
            return layout if axes in (4, 5) else "contiguous"
        if self._is_laid_out or axes < (2 if layout == "transposed" else 1):
            return "contiguous"
        self._is_laid_out = True
        return layout

    def body(self) -> list[str]:
        self.lines.append(f"torch.set_num_threads({self.case['threads']})")
        if self.case["seeded"] or self._is_module:
            self.lines.append("torch.manual_seed(0)")
        inputs = {name: value for name, value in self.case["inputs"].items() if name != "layout"}
        call = self._module(inputs) if self._is_module else self._function(inputs)
        if self.is_backward:
            call = self._gradients(call)
        else:
            self.lines.append("torch.set_grad_enabled(False)")
        if self._shows_answer:
            self.lines += ["", "", *_AS_ARRAY.splitlines()]
        waiting = [] if self._device == "cpu" else [f"torch.cuda.synchronize({self._device!r})"]
        if self.case["updates_inputs"] and not self.is_backward:
            return [call, *waiting, f"return {', '.join(self.tensors)}"]
        return [f"result = {call}", *waiting, "return result"] if waiting else [f"return {call}"]

    @property
    def _is_module(self) -> bool:
        return bool(self.case["op"].rpartition(".")[0] == "torch.nn")

    def _function(self, inputs: dict[str, Any]) -> str:
        op, named = self.case["op"], {name: self._argument(name, value) for name, value in inputs.items()}
        if not self.tensors:  # samplers and constructors have no input to take these from
            named.setdefault("dtype", f"torch.{self.case['dtype']}")
            if self._device != "cpu":
                named.setdefault("device", repr(self._device))
        positional = [f"*{named.pop('args')}"] if "args" in named else []
        main = next((name for name in MAIN if name in named), None)
        if main and op.startswith("torch.Tensor."):
            return f"{named.pop(main)}.{op.rpartition('.')[2]}({arguments(positional, named)})"
        if main and not any(name in named for name in _BEFORE_MAIN):
            positional.insert(0, named.pop(main))
        return f"{op}({arguments(positional, named)})"

    def _module(self, inputs: dict[str, Any]) -> str:
        tensors = [name for name, value in inputs.items() if self.is_tensor(self.case["op"], name, value)]
        given = {name: self._argument(name, inputs[name]) for name in tensors}
        settings = {name: self._argument(name, value) for name, value in inputs.items() if name not in given}
        layer = f"{self.case['op']}({arguments([], settings)})"
        if self._device != "cpu":
            layer += f".to({self._device!r})"
        if self.case["dtype"].startswith(("float", "bfloat", "complex")) and self.case["dtype"] != "float32":
            layer += f".to(torch.{self.case['dtype']})"
        if self.case["inputs"].get("layout") == "channels_last":
            layer += f".to(memory_format=torch.channels_last{'_3d' if '3d' in self.case['op'] else ''})"
        self.lines.append(f"layer = {layer}.train({self.case['training'] or self.is_backward})")
        positional = [given.pop(name) for name in MAIN if name in given]
        return f"layer({arguments(positional, given)})"

    def _argument(self, name: str, value: Any) -> str:
        if self.is_tensor(self.case["op"], name, value):
            return self.tensor_or_list(name, value)
        if isinstance(value, str) and _OF_TORCH.fullmatch(name) and value.isidentifier():
            return f"torch.{value}"
        return f"float({value!r})" if value in ("inf", "-inf") else literal(value)

    def _gradients(self, call: str) -> str:
        sources = [f"{variable}.requires_grad_()" for variable in self.differentiable]
        if self._is_module:
            sources.append("*layer.parameters()")
        self.lines += [
            f"sources = [{', '.join(sources)}]",
            f"outputs = [each for each in tree_flatten({call})[0] if getattr(each, 'requires_grad', False)]",
            "heads = [torch.empty_like(each).copy_(torch.tensor(rng.uniform(-1, 1, each.shape))) for each in outputs]",
        ]
        return "torch.autograd.grad(outputs, sources, heads, retain_graph=True, allow_unused=True)"


def _strides(layout: str, shape: tuple[int, ...]) -> str:
    """What follows a tensor's expression, to give it that layout."""
    name, _, number = layout.partition(":")
    if name == "channels_last":
        return f".contiguous(memory_format=torch.channels_last{'_3d' if len(shape) == 5 else ''})"
    if name == "transposed":
        return ".mT.contiguous().mT"
    if name == "sliced":
        return f".repeat_interleave({number or 2}, -1)[..., ::{number or 2}]"
    return f".narrow({number or 0}, 0, 1).contiguous().expand{shape}" if name == "expanded" else ""
