"""The workloads of real_models.py. The first two download their published weights from Hugging Face."""

from collections.abc import Callable
from typing import Any

import torch

Step = Callable[[], Any]


def _without_gradients(step: Step) -> Step:
    def run() -> Any:
        with torch.no_grad():
            return step()

    return run


def bench_distilbert() -> Step:
    import transformers

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    tokens = transformers.AutoTokenizer.from_pretrained(name)("Is this release any slower?", return_tensors="pt")
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    return _without_gradients(lambda: classifier(**tokens).logits)


def bench_resnet() -> Step:
    import timm

    network = timm.create_model("resnet18.a1_in1k", pretrained=True)
    network.eval()
    picture = torch.linspace(-1, 1, 3 * 224 * 224).reshape(1, 3, 224, 224)
    return _without_gradients(lambda: network(picture))


def bench_sampling() -> Step:
    """A narrow language model with a whole vocabulary, so that drawing the next token is much of a step."""
    import transformers

    torch.manual_seed(1)
    writer = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=48, n_head=4, n_layer=1))
    writer.eval()
    settings = transformers.GenerationConfig(do_sample=True, top_k=0, min_length=10, max_length=10, pad_token_id=1)
    start = torch.full((3, 4), 7)
    return lambda: writer.generate(start, settings)
