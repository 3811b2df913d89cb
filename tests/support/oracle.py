"""What the gate may say, from what was planted and what people did. It uses none of opwatch's rules."""

from collections import defaultdict
from typing import NamedTuple

CPUS = ("CPU one", "CPU two")
FAILS = ("crashes", "hangs", "raises")
WRONG = ("wrong", "nan")


class Promise(NamedTuple):
    """A build that the head must be no worse than, for one operator on one CPU."""

    op: str
    cpu: str
    build: str
    limit: float  # the ratio that is too much
    metric: str | None = None  # None for all of them


def speed(behaviour):
    """None if it does not run."""
    if behaviour in (*FAILS, "removed"):
        return None
    return 1 if isinstance(behaviour, str) else behaviour


def is_harm(before, after, limit, metric=None):
    if before in FAILS:
        return False
    if before == "removed":
        return after in ("crashes", "hangs") and metric != "time"
    if speed(after) is None:
        return True
    has_changed = before != after and (before in WRONG or after in WRONG)
    is_slower = speed(after) > limit * speed(before)
    return {"time": is_slower, "output": has_changed, None: is_slower or has_changed}[metric]


def is_beyond_judging(before, after):
    return before in FAILS or after == "flaky" or (before, after) == ("removed", "raises")


class Oracle:
    def __init__(self, lab):
        self.lab = lab
        self.wheels = {}  # also those that are gone
        self.confirmed = set()  # a promise for each alarm that opwatch has raised
        self.gains = defaultdict(list)  # by baseline, a promise for each gain that it has reported
        self.first_nights = {}  # by baseline and operator: the first build that it saw run what the baseline cannot
        self.accepted = defaultdict(list)  # by operator, the heads at which a person accepted it
        self.hung = set()  # each build and operator that hung whenever it was tried, though a night's trouble did it
        self.muted = set()
        self.limit = 1.05

    def does(self, build, op, cpu):
        planted = self.wheels[build].get(op, 1)
        return planted.get(cpu, 1) if isinstance(planted, dict) else planted

    def note(self, row, release):
        """A verdict that opwatch has stored."""
        op, cpu = row["op"], row["hardware_class"]
        if row["verdict"] == ("broke" if row["metric"] == "output" else "regressed") and not row["muted"]:
            self.confirmed.add(Promise(op, cpu, row["baseline"], 1.05, row["metric"]))
        if row["reason_kind"] == "hangs":
            self.hung.add((row["candidate"], op))
        if row["baseline"] != release or row["metric"] != "time":
            return
        if row["verdict"] == "improved":
            self.gains[release].append(Promise(op, cpu, row["candidate"], None, "time"))
        if speed(self.does(release, op, cpu)) is None and row["reason_kind"] in ("new", "baseline_raises"):
            self.first_nights.setdefault((release, op), row["candidate"])

    def objections(self, release, head, ops):
        """Why a go would be wrong."""
        found = []
        for op in ops:
            cpus = [cpu for cpu in CPUS if (release, head, op, cpu) in self.lab.timed]
            promises = [each for each in self.confirmed if each.op == op]
            if op not in self.muted:
                promises += [Promise(op, cpu, release, self.limit) for cpu in cpus]
                gains = (each for each in self.gains[release] if each.op == op and each.cpu in cpus)
                promises += [each._replace(limit=self.limit) for each in gains]
                found += self._unknown(release, head, op, cpus)
                promises += self._without_a_ratio(release, head, op, cpus)
            found += [each for each in promises if self.is_broken(each, head) and not self._is_accepted(each, head)]
        return found

    def is_broken(self, promise, head):
        before, after = (self.does(build, promise.op, promise.cpu) for build in (promise.build, head))
        return is_harm(before, after, promise.limit, promise.metric)

    def _unknown(self, release, head, op, cpus):
        before, after = (self.does(build, op, cpus[0] if cpus else self.lab.cpu) for build in (release, head))
        is_excused = before == "removed" and not is_beyond_judging(before, after)
        if (is_beyond_judging(before, after) or not (cpus or is_excused)) and not self.accepted[op]:
            return [f"{op} was never compared"]
        return []

    def _without_a_ratio(self, release, head, op, cpus):
        """A break, or an operator that is new. Only what is the same on every CPU counts."""
        if cpus or isinstance(self.wheels[head].get(op), dict):
            return []
        builds = [release, self.first_nights.get((release, op))]
        same = [build for build in builds if build and not isinstance(self.wheels[build].get(op), dict)]
        return [Promise(op, CPUS[0], build, self.limit) for build in same]

    def _has_timed(self, head, promise):
        """Whether the promise's CPU has timed that operator in the head, against any build."""
        return (head, promise.op, promise.cpu) in {each[1:] for each in self.lab.timed}

    def _is_accepted(self, promise, head):
        """At a build that had it as badly. What can no longer be measured is accepted for good."""
        now = self.does(head, promise.op, promise.cpu)
        for build in self.accepted[promise.op]:
            if promise.build not in self.lab.builds:
                return True
            if now == "hangs" and (build, promise.op) in self.hung:
                return True
            if promise.metric == "time" and not self._has_timed(head, promise):  # so nobody can know that it is worse
                return True
            for then in {self.does(build, promise.op, cpu) for cpu in CPUS}:
                is_no_slower = speed(then) and speed(now) and speed(now) <= speed(then)
                if then == now or (is_no_slower and (promise.metric == "time" or now not in WRONG)):
                    return True
                if promise.metric == "time" and speed(now) is None:  # its break needs an acceptance of its own
                    return True
        return False
