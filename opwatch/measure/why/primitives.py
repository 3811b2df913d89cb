"""The oneDNN (once MKL-DNN) primitives that a call runs, from the lines that the library prints when asked to."""

import re
from collections import defaultdict

VERBOSE = {"MKLDNN_VERBOSE": "1", "DNNL_VERBOSE": "1", "ONEDNN_VERBOSE": "1"}
_RUN = re.compile(
    r"^(?:mkldnn|dnnl|onednn)_verbose,(?:v\d+,)?(?:primitive,)?exec,"
    r"(?:[cg]pu,)?(\w+),([^,]+),.*,([\d.]+(?:e[-+]\d+)?)$",
    re.MULTILINE,
)


def times(printed: str) -> dict[str, float]:
    """Nanoseconds in all the runs of each, by its name and implementation, in the order in which they first ran."""
    spent: dict[str, float] = defaultdict(float)
    for primitive, implementation, milliseconds in _RUN.findall(printed):
        spent[f"{primitive} ({implementation})"] += float(milliseconds) * 1e6
    return spent
