import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.measure.why import perf, primitives, profile, symbols
from opwatch.measure.why.clues import is_to_blame
from opwatch.measure.why.profile import CodeChange, Stretch

pytestmark = pytest.mark.quick
PYTHON, LIBC = ("libpython3.11", "_PyEval_EvalFrameDefault"), ("libc", "malloc")
OLD_KERNEL, NEW_KERNEL = ("libmklml", "sgemm"), ("libmkldnn", "gemm_jit")


def test_a_library_has_one_name_across_versions():
    script = (
        "  7 10.000100:     7f00a0 bnorm::execute(int, int) (/site/mxnet/libmkldnn.so.1)\n"
        "  7 10.000200:     7f00b0 [unknown] (/site (old)/libopenblas-0a1b2c3d.so.0)\n"
        "  8 10.000300:     7f00c0 [unknown] (/tmp/perf-8.map)\n"
        "  8 10.000400: ffffffff81 clear_page ([kernel.kallsyms])\n"
    )
    assert list(perf.parse(script)) == [
        (7, 10.0001, "libmkldnn", "bnorm::execute(int, int)"),
        (7, 10.0002, "libopenblas", None),
        (8, 10.0003, "generated code", None),
        (8, 10.0004, "kernel", "clear_page"),
    ]


def test_code_that_a_library_has_unpacked_is_that_librarys_and_not_generated():
    maps = (
        "1000-2000 r-xp 00000000 fe:00 17    /site/libpacked.so\n"
        "2000-6000 r-xp 00000000 00:00 0 \n"
        "6000-7000 ---p 00005000 fe:00 17    /site/libpacked.so\n"
        "8000-9000 r-xp 00000000 00:00 0 \n"
        "9000-a000 r-xp 00000000 fe:00 18    /site/libother.so\n"
    )
    script = "".join(f"  8 10.0: {address} [unknown] (/tmp/perf-8.map)\n" for address in ("2f00", "8f00"))
    hits = perf.parse(script, {8: perf.unpacked_code(maps)})
    assert [hit.library for hit in hits] == ["libpacked", "generated code"]


def test_a_primitives_runs_are_summed_in_either_librarys_words():
    printed = (
        "mkldnn_verbose,exec,reorder,jit:uni,undef,in:f32_nchw out:f32_nChw8c,num:1,1x8x4x4,0.25\n"
        "dnnl_verbose,exec,cpu,pooling,jit:avx,forward_inference,src_f32::blocked,,alg:max,mb1ic8,2e-03\n"
        "dnnl_verbose,exec,cpu,reorder,jit:uni,undef,src_f32,,,1x8x4x4,0.5\n"
    )
    assert primitives.times(printed) == pytest.approx({"reorder (jit:uni)": 750e3, "pooling (jit:avx)": 2e3})


def recorded(seed, baseline, candidate):
    """The changes in 16 rounds on a host whose speed wanders, between processes that differ by a few percent."""
    draw, turns, hits = random.Random(seed), {"baseline": [], "candidate": []}, []
    sides = {"baseline": baseline, "candidate": candidate}
    sides = {side: {place: ns * draw.uniform(0.97, 1.03) for place, ns in own.items()} for side, own in sides.items()}
    for start in range(32):
        pid, (side, own) = start % 2, list(sides.items())[start % 2]
        turns[side].append(Stretch(pid, start, start + 1, sum(own.values()) * draw.gauss(1, 0.05)))
        places = draw.choices(list(own), list(own.values()), k=240)
        hits += [perf.Hit(pid, start + (at + 1) / 250, *place) for at, place in enumerate(places)]
    return profile.changes(turns, hits)


@pytest.mark.parametrize("seed", range(10))
def test_what_grew_and_what_shrank_are_listed_and_noise_is_not(seed):
    common = {PYTHON: 30e3, LIBC: 12e3}
    assert recorded(seed, {**common, OLD_KERNEL: 20e3}, {**common, OLD_KERNEL: 20e3}) == []
    changes = recorded(seed, {**common, OLD_KERNEL: 20e3}, {**common, NEW_KERNEL: 50e3})
    named = {each.symbol: each.change_ns for each in changes if each.symbol}
    assert named == pytest.approx({"gemm_jit": 50e3, "sgemm": -20e3}, rel=0.15)
    assert {each.library for each in changes} == {"libmkldnn", "libmklml"}


@pytest.mark.parametrize(
    ("library", "before", "after", "is_blamed"),
    [
        ("libm", 60, 160, True),
        ("libmkldnn", 0, 130, True),
        ("libm", 60, 120, False),  # twice as much, like all the rest
        ("libm", 10, 40, False),  # too small a part
        ("libc", 60, 160, False),
        ("libpython3.11", 60, 160, False),
    ],
)
def test_a_function_is_blamed_only_for_a_slowdown_of_its_own(library, before, after, is_blamed):
    change = CodeChange(library=library, symbol="f", baseline_ns=before, candidate_ns=after)
    assert is_to_blame(change, {"baseline": 100, "candidate": 200}) == is_blamed


@pytest.mark.parametrize(
    ("symbol", "short"),
    [
        ("expf@@GLIBC_2.27", "expf"),
        ("(anonymous namespace)::Spin(long) [clone .isra.0]", "Spin"),
        (
            "a::b::bnorm_t<(type_t)3>::execute(a::ctx const&) const::{lambda(int)#1}::operator()(int)",
            "bnorm_t::execute",
        ),
        (
            "void mx::Kernel<mx::with_req<mx::math::exp, 1>, mshadow::cpu>::Launch<float*>(Stream<cpu>*, int)",
            "Kernel<with_req<exp>>::Launch",
        ),
        ("mx::op::Pool<mshadow::cpu, float>::Forward", "Pool::Forward"),
        (
            "void a::parallel<a::cpu::bnorm_t<(type_t)3>::execute(a::exec_c",
            "a::parallel<bnorm_t::execute>",
        ),  # stored, cut off
        (
            "_ZN3c1012function_refIFvPPcPKlllEE11callback_fnIZN2at18TensorIteratorBase15loop_2d_from_1dIZNS8_6nat"
            "ive4AVX217cpu_serial_kernelIZZZNSB_9templates3cpu12_GLOBAL__N_118exponential_kernelIPNS8_16CPUGenera",
            "exponential_kernel",
        ),
        (
            "c10::function_ref<void (char**, long const*, long, long)>::callback_fn<at::native::AVX2::"
            "VectorizedLoop2d<at::native::(anonymous namespace)::mul_kernel(at::TensorIteratorBase&)::{lambda()#1}> >",
            "mul_kernel",
        ),
    ],
)
def test_a_name_is_cut_to_what_a_person_reads(symbol, short):
    assert symbols.short(symbol) == short


@given(st.lists(st.sampled_from([*"<>(){},*& ", "::", "a", "const", "int", "operator"]), min_size=1).map("".join))
def test_any_name_has_a_short_form(symbol):
    assert 0 < len(symbols.short(symbol)) <= symbols.MAX_LENGTH
