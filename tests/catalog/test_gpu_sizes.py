import pytest

from opwatch import settings
from opwatch.catalog import shipped
from opwatch.catalog.selection import Selection, select
from opwatch.frameworks.known import FRAMEWORKS

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("framework", [FRAMEWORKS["mxnet"], FRAMEWORKS["torch"]], ids=lambda each: each.name)
def test_a_gpu_gets_sizes_and_types_of_its_own_beside_the_usual_cases(framework):
    usual = {case.id for case in shipped.suite("full", framework)}
    on_gpu = shipped.suite("full", framework, on_gpu=True)
    own = [case for case in on_gpu if case.id not in usual]
    assert usual < {case.id for case in on_gpu}
    assert len({case.op for case in own}) > 0.8 * len(shipped.operators(framework))
    assert sum(case.elements >= 1e6 for case in own) > 0.9 * len(own)
    assert max(case.elements for case in own) < 1 << 26
    half_types = {case.dtype for case in own if case.category in ("gemm", "convolution", "normalisation")}
    assert half_types - {"float32"} == set(framework.half_types_on_gpu)


def test_the_context_chooses_the_sizes_whether_a_flag_or_the_flavor_sets_it():
    def elements(flavor, **flags):
        selection = Selection(ops=["torch.exp"], suite="quick", **flags)
        return [case.elements for case in select(selection, settings.load(settings.DEFAULTS), flavor)]

    assert elements("gpu_cuda") == elements("cpu_mkl", ctx="gpu") == [4096 * 4096]
    assert elements("cpu_mkl") == elements("gpu_cuda", ctx="cpu") == [256 * 768]
