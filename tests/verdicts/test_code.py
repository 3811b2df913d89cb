import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.verdicts.overall.code import CodeVerdict, Profiled, Seen, Sighting, judge_code, like_the_moved

pytestmark = pytest.mark.quick


def function(name, hits, address=0, has_twin=True, callers=("engine",)):
    return Sighting(name, address, hits, has_twin, frozenset(callers))


def seen(*functions, elsewhere=0):
    return Seen(functions, sum(each.hits for each in functions) + elsewhere)


PYTHON = function("python", 200)
BASELINE = seen(function("loop", 800), PYTHON)


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        (seen(function("loop", 1000, 48), PYTHON), CodeVerdict.MOVED),
        (seen(function("loop", 1000, 4096), PYTHON), None),  # where the loader might have put it anyway
        (seen(function("loop", 1000, 48, callers=()), PYTHON), None),
        (seen(function("loop", 800, 48), function("python", 400)), None),
        (seen(function("loop", 800, 48), PYTHON, elsewhere=200), None),  # in page faults, say
        (seen(function("loop", 50, 48), function("python", 10)), None),
        (seen(function("new", 1000, has_twin=False), PYTHON), CodeVerdict.DIFFERS),
        (seen(function("generic", 1000), PYTHON), CodeVerdict.DIFFERS),  # which the baseline has too, and does not run
        (seen(function("loop", 800, 48), function("check", 200, has_twin=False), PYTHON), CodeVerdict.DIFFERS),
        (seen(function("loop", 1000, 48), function("engine", 0, has_twin=False), PYTHON), CodeVerdict.CALLERS_DIFFER),
    ],
)
def test_a_fifth_more_time_is_put_down_to_placement_only_where_nothing_else_has_it(candidate, verdict):
    assert judge_code(BASELINE, candidate, 0.2) == verdict


def test_a_moved_loop_can_lose_its_time_in_a_function_that_it_calls():
    def calling(address, hits):
        return seen(function("loop", 300, address), function("floorf", hits, callers=["loop"]), PYTHON)

    assert judge_code(calling(0, 500), calling(48, 700), 0.2) == CodeVerdict.MOVED


SIGHTINGS = st.builds(
    function,
    st.sampled_from("abc"),
    st.integers(0, 999),
    has_twin=st.booleans(),
    callers=st.sets(st.sampled_from("abc")),
)


@given(st.lists(SIGHTINGS), st.lists(SIGHTINGS), st.floats(0.01, 20))
def test_code_that_stayed_where_it_was_has_never_moved(baseline, candidate, rise):
    assert judge_code(seen(*baseline), seen(*candidate), rise) != CodeVerdict.MOVED


def test_a_case_whose_profile_says_nothing_goes_with_a_slower_one_whose_kernel_has_only_moved():
    ceil, pooling = ("ceil", "forward", "float32"), ("Pooling", "forward", "float32")
    profiled = {
        "large": Profiled(ceil, 0.2, CodeVerdict.MOVED),
        "small": Profiled(ceil, 0.1, None),
        "steeper": Profiled(ceil, 0.9, None),
        "other type": Profiled(("ceil", "forward", "float16"), 0.1, None),
        "max": Profiled(pooling, 0.3, CodeVerdict.MOVED),
        "average": Profiled(pooling, 0.3, CodeVerdict.DIFFERS),
        "tiny": Profiled(pooling, 0.1, None),
    }
    assert like_the_moved(profiled) == {"small"}
