"""The whole procedure, screen then confirmation with its repeated looks, on 2,500 simulated timings a run."""

import math

import numpy as np
import pytest

from opwatch.verdicts import sampling
from opwatch.verdicts.judge import judge
from opwatch.verdicts.metrics import RESOLUTIONS
from opwatch.verdicts.rules import LOOKS, Rules
from opwatch.verdicts.samples import Evidence, TimingId

TIMINGS, ERROR_RATE = 2500, 0.002
BOUNDARY = np.full(TIMINGS, 1.025)  # the hardest harmless night: every timing is slower by half the threshold
SUBJECTS = [TimingId(str(number), "forward") for number in range(TIMINGS)]


def draw(random, truth, scale, pairs):
    """Log ratios with heavy tails, in which either process may also be stuck 15% slow."""
    shape = (len(truth), pairs)
    stuck = 0.15 * ((random.random(shape) < 0.03).astype(float) - (random.random(shape) < 0.03))
    shared_offset = random.normal(0, 0.005, pairs)  # a process that is slow at everything
    return (np.log(truth)[:, None] + scale[:, None] * random.standard_t(3, shape) + stuck + shared_offset).tolist()


def sample(stage, subject, ratios):
    evidence = Evidence(pairs=1)
    for ratio in ratios:
        evidence.log_ratios["time"].append(ratio)
        if "time" not in stage.wants(subject, evidence):
            break
    return evidence


def run(random, truth, noise=0.018, error_rate=ERROR_RATE):
    scale = random.lognormal(math.log(noise), 0.4, TIMINGS)
    screen = sampling.Screen(Rules(0.05, error_rate))
    screened = {
        subject: sample(screen, subject, ratios)
        for subject, ratios in zip(
            SUBJECTS, draw(random, truth, scale, RESOLUTIONS["time"].max_screen_pairs), strict=True
        )
    }
    questions = sampling.suspects(screened, screen.rules)
    confirm = sampling.Confirm(Rules(0.05, error_rate, max(1, sampling.count_ratios(questions))), questions, screened)
    numbers = [int(subject.case_id) for subject in questions]
    fresh = draw(random, truth[numbers], scale[numbers], LOOKS[-1])
    confirmed = {subject: sample(confirm, subject, ratios) for subject, ratios in zip(questions, fresh, strict=True)}
    return screened, confirmed, confirm.rules


def count_alarms(screened, confirmed, rules):
    return sum(judge(subject, screened, confirmed, rules)[0].verdict == "regressed" for subject in confirmed)


def alarms_of_lone_suspects(random):
    """In 2,500 nights that each confirm one noisy suspect, which then has the whole error rate to itself."""
    confirm = sampling.Confirm(Rules(0.05, ERROR_RATE), {subject: {"time": None} for subject in SUBJECTS})
    fresh = draw(random, BOUNDARY, random.lognormal(math.log(0.06), 0.4, TIMINGS), LOOKS[-1])
    alarms = 0
    for subject, ratios in zip(SUBJECTS, fresh, strict=True):
        taken = sample(confirm, subject, ratios).log_ratios["time"]
        if confirm.rules.verdict("time", taken, confirming=True) == "regressed":
            alarms += 1
    return alarms


def loosen(monkeypatch, factor):
    """Plants the fault that these tests are there for: each look risks more than its share of the error rate."""
    monkeypatch.setattr(Rules, "tail", property(lambda rules, tail=Rules.tail.fget: factor * tail(rules)))


def test_ten_thousand_nights_with_one_suspect_stay_within_the_error_rate(monkeypatch):
    random = np.random.default_rng(1)
    assert sum(alarms_of_lone_suspects(random) for _ in range(4)) <= ERROR_RATE * 4 * TIMINGS
    loosen(monkeypatch, 10)
    assert alarms_of_lone_suspects(random) > ERROR_RATE * TIMINGS


@pytest.mark.acceptance
def test_the_many_suspects_of_a_night_share_the_error_rate(monkeypatch):
    """At 0.002, a few nights have no alarm under a far looser rule either. So these are judged at a higher rate."""
    random, error_rate = np.random.default_rng(1), 0.5

    def alarms_a_night(nights):
        return sum(count_alarms(*run(random, BOUNDARY, 0.06, error_rate)) for _ in range(nights)) / nights

    assert alarms_a_night(6) <= error_rate
    loosen(monkeypatch, 25)
    assert alarms_a_night(2) > error_rate


@pytest.mark.acceptance
def test_whole_nights_stay_within_the_error_rate():
    random = np.random.default_rng(1)
    # At 0.002 a run, two or more alarms in 250 runs have a chance of 9%.
    assert sum(count_alarms(*run(random, BOUNDARY)) for _ in range(250)) <= 1


def test_slowdowns_are_found_and_intervals_hold_the_truth():
    truth = np.ones(TIMINGS)
    truth[:200], truth[200:400] = 1.10, 1.25
    screened, confirmed, rules = run(np.random.default_rng(2), truth)
    judged = [judge(subject, screened, confirmed, rules)[0] for subject in SUBJECTS]
    verdicts = np.array([each.verdict for each in judged])
    held = np.array([each.ratio_low <= true <= each.ratio_high for each, true in zip(judged, truth, strict=True)])
    assert (verdicts[:200] == "regressed").mean() >= 0.90
    assert (verdicts[200:400] == "regressed").mean() >= 0.98
    assert (verdicts[400:] == "unchanged").mean() >= 0.90
    assert min(held[:400].mean(), held[400:].mean()) >= 0.90


def test_repeated_looks_do_not_clear_a_slowdown_that_the_noise_hides():
    screened, confirmed, rules = run(np.random.default_rng(4), np.full(TIMINGS, 1.10), noise=0.09)
    judged = {subject: judge(subject, screened, confirmed, rules)[0] for subject in SUBJECTS}
    assert np.mean([judged[subject].verdict == "unchanged" for subject in confirmed]) <= 0.04
    assert np.mean([each.ratio_low <= 1.10 <= each.ratio_high for each in judged.values()]) >= 0.90


def test_the_stated_detectable_slowdown_is_really_caught():
    quiet = run(np.random.default_rng(3), np.ones(TIMINGS))
    stated = np.array([1 + judge(subject, *quiet)[0].detectable for subject in SUBJECTS])
    truth = np.where(np.arange(TIMINGS) < 300, stated, 1)
    slowed = run(np.random.default_rng(3), truth)  # the same seed, so each timing is as noisy as before
    assert np.mean([judge(subject, *slowed)[0].verdict == "regressed" for subject in SUBJECTS[:300]]) >= 0.9
