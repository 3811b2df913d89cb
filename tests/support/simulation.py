"""A lab of seeded samples, for tests that drive the real stages through many nights in seconds.

It copies what the real one does with a fault: a hang costs a whole time-out and ends its process pair, a removed
operator is `missing`, and the budget is looked at between cases.
"""

import contextlib
import math
import random
from collections import defaultdict

from opwatch.builds.build import Build, Pin
from opwatch.errors import InputError, OpwatchError
from opwatch.frameworks.known import of_flavor
from opwatch.identity import short_hash
from opwatch.measure.host import Host
from opwatch.measure.why.explain import Explanation, Side
from opwatch.pipeline.lab import Sampled
from opwatch.verdicts.answers import NOT_A_NUMBER
from opwatch.verdicts.overall.grouping import Clues
from opwatch.verdicts.samples import Evidence, Sample, TimingId

NOISE = 0.01  # between process pairs
START_SECONDS, CASE_SECONDS = 1.0, 0.05
FAILURES = {"removed": "missing", "crashes": "crashed", "hangs": "timeout", "raises": "error"}
ANSWERS = {"wrong": 9.0, "nan": NOT_A_NUMBER}  # their distance from the right one
MOODS = {"flaky": [1, "hangs", 1], "sometimes wrong": ["wrong", 1]}  # from one process to the next
HIDDEN = {
    "stalls": ("tail", 1.5),
    "leaks": ("growth", 1e5),
    "starts_slowly": ("first_call", 2e3),
    "slow kernel": ("device", 1.5),
    "compiles slowly": ("compile", 1.3),
    "breaks its graph": ("graph_breaks", 2),
}


class SimulatedLab:
    def __init__(self, seed=0):
        # By name, what each operator does: a factor on its time, a key of FAILURES, ANSWERS, MOODS or HIDDEN, or those
        # by CPU. A name such as "exp backward" is for one phase. "libraries" are those that the build loads.
        self.builds = {}
        self.cpu = "CPU one"
        self.hangs = lambda confirming, op, pair, builds: None  # gives the side that hangs
        self.breaks = lambda confirming, builds: False  # whether a build no longer starts
        self.pairs, self.found_clues = 0, Clues()
        self.noise = {}  # by operator, where it is not NOISE
        self.timed = set()  # each baseline, candidate, operator and CPU of which one pair has timed both sides
        self._random = random.Random(seed)

    def pin(self, text, folder, recipe, tokens, added=()):
        self._require(text)
        key, framework = short_hash(self.builds[text].get("id", text), length=16), of_flavor(recipe and recipe.flavor)
        return Pin(kind="wheel", source=text, key=key, framework=framework.name)

    def obtain(self, pin, shared):
        self._require(pin.source)
        facts = {"python": "", "library": "", "python_version": "3.11", "numpy_version": "1.23"}
        facts["libraries"] = self.builds[pin.source].get("libraries", [])
        known = {"features": ["MKL", "MKLDNN"], "operators": [], "registry": {}}
        return Build(pin=pin, id=pin.key[:12], version="1.9.1", commit=pin.key, **facts, **known)

    def host(self, ctx="cpu", gpu_clocks_mhz=()):
        return Host(name="simulated", hardware_class=self.cpu, cores=2)

    def exclusive(self, doing, at_most_seconds):
        return contextlib.nullcontext()

    def keeping(self, night, hands_on=False):
        return contextlib.nullcontext()

    def ignored_variables(self, builds, cases, settings):
        return []

    def explain(self, builds, case, phase, settings):
        return Explanation(baseline=Side(page_faults=0), candidate=Side(page_faults=0), no_profile="it is simulated")

    def clues(self, builds, slow, models, settings):
        return self.found_clues

    def behaviour(self, build, op, cpu=None):
        planted = self.builds[build].get(op, 1)
        return planted.get(cpu or self.cpu, 1) if isinstance(planted, dict) else planted

    def measure(self, builds, cases, stage, settings, seconds):
        names = {side: build.pin.source for side, build in builds.items()}
        timings = {TimingId(case.id, phase): case.op for case in cases for phase in case.phases}
        evidence, samples, spent, pair = defaultdict(Evidence), [], 0.0, 0
        while waiting := [timing for timing in timings if stage.next_metrics(timing, evidence)]:
            if spent > seconds:
                return Sampled(samples, spent, True, [])
            if self.breaks(stage.confirms, names):
                raise OpwatchError(f"{names['baseline']} no longer starts")
            pair, spent, self.pairs = pair + 1, spent + START_SECONDS, self.pairs + 1
            for timing in waiting:
                if spent > seconds or not (metrics := stage.next_metrics(timing, evidence)):
                    continue
                hung = self.hangs(stage.confirms, timings[timing], evidence[timing].pairs + 1, names)
                behaviours = {side: self.behaviour(name, timings[timing]) for side, name in names.items()}
                for side, name in names.items():
                    own = self.builds[name].get(f"{timings[timing]} {timing.phase}", behaviours[side])
                    moods = MOODS.get(own, [own])
                    behaviours[side] = moods[evidence[timing].pairs % len(moods)]
                taken = self._take(timing, pair, metrics, hung, behaviours, self.noise.get(timings[timing], NOISE))
                if {sample.side for sample in taken if sample.metric == "time"} == {"baseline", "candidate"}:
                    self.timed.add((names["baseline"], names["candidate"], timings[timing], self.cpu))
                evidence[timing].add_pair(taken)
                samples += taken
                statuses = {sample.status for sample in taken}
                spent += settings.timeout_seconds if "timeout" in statuses else CASE_SECONDS
                if statuses & {"timeout", "crashed"}:
                    break
        return Sampled(samples, spent, False, [])

    def _take(self, timing, pair, metrics, hung, behaviours, noise):
        samples, ran = [], {}
        for side, behaviour in behaviours.items():
            if status := "timeout" if side == hung else FAILURES.get(behaviour):
                samples.append(Sample(*timing, "output", side, pair, status=status, reason="planted"))
            else:
                ran[side] = behaviour
        if "output" in metrics and len(ran) == 2:
            before, after = (ANSWERS.get(ran[side], 0.0) for side in ("baseline", "candidate"))
            distance = 0.0 if before == after else max(before, after)
            samples.append(Sample(*timing, "output", "candidate", pair, value=distance, reason="compared"))
        for side, behaviour in ran.items():
            usual = (
                1e5 * (1 if isinstance(behaviour, str) else behaviour) * math.exp(self._random.gauss(0, noise / 2**0.5))
            )
            times = (Sample(*timing, "time", side, pair, each, 0, usual, 1, 1, usual, 0) for each in (0, 1))
            samples += times if "time" in metrics else ()
            samples += [Sample(*timing, "memory", side, pair, value=2e6)] * ("memory" in metrics)
            watched = {"tail": 1.05 * usual, "growth": 1.0, "first_call": 3 * usual, "device": usual / 5}
            watched |= {"compile": 1e5 * usual, "graph_breaks": 1.0, "recompiles": 0.0}
            if behaviour in HIDDEN:
                watched[HIDDEN[behaviour][0]] *= HIDDEN[behaviour][1]
            if wanted := {metric: value for metric, value in watched.items() if metric in metrics}:
                for name, value in {**wanted, "usual": usual}.items():
                    reason = "named by the probe" if name == "graph_breaks" else None
                    samples.append(Sample(*timing, name, side, pair, value=value, reason=reason))
        return samples

    def _require(self, name):
        if name not in self.builds:
            raise InputError(f"There is no wheel at {name}. Check the path.")
