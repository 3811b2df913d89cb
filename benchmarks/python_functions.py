"""Whether `explain` puts first a Python function that was made slow, inside a step that is mostly operators."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FOUND_SHARE = 0.9
FUNCTIONS = ("tokenise", "pad", "Ranker.mask", "Ranker.forward", "decode")
WAYS = ("loop", "calls", "copy", "sleep")
# A slow function does its extra work in its own body, or in the standard library. It takes roughly ADDED_MS.
WORKLOAD = """import copy
import os
import time

import torch

SLOW, WAY, ADDED = os.environ.get("SLOW"), os.environ.get("WAY"), float(os.environ.get("ADDED_MS", 0)) / 1e3
RECORD = {"words": ["a", "b"], "scores": {"a": 1.0}}


def tokenise(texts):
    {extra}
    return [[len(word) for word in text.split()] for text in texts]


def pad(rows):
    {extra}
    width = max(map(len, rows))
    return torch.tensor([row + [0] * (width - len(row)) for row in rows])


class Ranker(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.weights = torch.nn.Embedding(20, 256), torch.randn(4, 256, 256) / 16

    def mask(self, ids):
        {extra}
        return (ids > 0)[..., None]

    def forward(self, ids):
        {extra}
        states = self.embed(ids) * self.mask(ids)
        for weight in self.weights:
            states = torch.tanh(states @ weight)
        return states.sum((1, 2))


def decode(scores):
    {extra}
    return [f"{score:.1f}" for score in scores.tolist()]


def bench_ranking():
    torch.manual_seed(0)
    ranker, texts = Ranker(), ["a few words of many lengths " * count for count in range(1, 9)]
    return torch.no_grad()(lambda: decode(ranker(pad(tokenise(texts)))))
"""
EXTRA = """if SLOW == {name!r}:
    if WAY == "sleep":
        time.sleep(ADDED)
    for number in range(int(ADDED * {{"loop": 2e7, "calls": 6e6, "copy": 1e5, "sleep": 0}}[WAY])):
        if WAY == "calls":
            str(number).zfill(8)
        elif WAY == "copy":
            copy.deepcopy(RECORD)"""


def workload() -> str:
    text = WORKLOAD
    for name in FUNCTIONS:
        indent = "\n        " if "." in name else "\n    "
        text = text.replace("{extra}", EXTRA.format(name=name).replace("\n", indent), 1)
    return text


def explained(build: str, file: Path, variables: dict[str, object]) -> dict[str, Any]:
    command = [sys.executable, "-m", "opwatch", "explain", build, build, "--workload", str(file), "--format", "json"]
    command += [f"--candidate-env={name}={value}" for name, value in variables.items()]
    (row,) = json.loads(subprocess.check_output(command))
    return dict(row["attribution"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", default="torch==2.7.0")
    parser.add_argument("--tries", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    draw, found = random.Random(options.seed), 0
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        file = Path(folder, "ranking.py")
        file.write_text(workload())
        for number in range(options.tries):
            name, way, added_ms = draw.choice(FUNCTIONS), WAYS[number % len(WAYS)], draw.choice((0.5, 1, 2))
            step = explained(options.build, file, {"SLOW": name, "WAY": way, "ADDED_MS": added_ms})
            listed: list[dict[str, Any]] = [*step["functions"], *step["shares"]]
            first = max(listed, key=lambda each: each["change_ns"]) if listed else {}
            found += first.get("name") == name
            print(
                f"{name} ({way}): a step of {step['baseline_ns'] / 1e6:.2f} ms grew by "
                f"{(step['candidate_ns'] - step['baseline_ns']) / 1e6:.2f}; first is "
                f"{first.get('name') or first.get('op')} with {first.get('change_ns', 0) / 1e6:.2f} ms",
                flush=True,
            )
    print(f"The planted function was first in {found} of {options.tries} tries.")
    if found < FOUND_SHARE * options.tries:
        sys.exit("That is too few.")


if __name__ == "__main__":
    main()
