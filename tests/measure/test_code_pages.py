import subprocess
import sys

import pytest

pytestmark = pytest.mark.quick

COPYING = """
import numpy, tracemalloc
from opwatch.probe.code_pages import CodePages
pages = CodePages()
def shared():
    return sum(size for _, size in pages.shared())
tracemalloc.start()
imported = shared()
pages.unmap_shared()
assert numpy.exp(numpy.zeros(9)).sum() == 9
used = shared()
pages.copy_shared()
pages.copy_shared()  # for the code that the copying itself has brought in
assert numpy.exp(numpy.zeros(9)).sum() == 9
print(imported, used, shared(), tracemalloc.get_traced_memory()[1])
"""


def test_the_code_that_a_call_runs_becomes_the_processs_own_and_still_runs():
    printed = subprocess.run([sys.executable, "-c", COPYING], capture_output=True, text=True, check=True).stdout
    imported, used, left, most_allocated = map(int, printed.split())
    assert imported > used > 10 * left
    assert most_allocated < 128 << 10, "freeing such a block changes how malloc treats the case's own"
