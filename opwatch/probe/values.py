"""Seeded tensor contents, by the rule that makes them valid for an operator. docs/cases.md lists the rules."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import urllib.parse
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import atomic

SHARED_FROM, SHARED_UP_TO = 1 << 14, 1 << 25  # elements: worth a file, and not too much for a temporary folder
DENSE, STORAGES = "default", ("csr", "row_sparse")
SIGNED_SPREAD = 0.56  # the root mean square of the rule `signed`
TILE = 262_147  # elements; a prime, so that the rows of a tiled tensor differ
_OF_EACH_ELEMENT = ("positive", "signed", "weights", "above_one", "near_one", "below", "lengths", "binary")
SPARSITY = 10  # a sparse tensor keeps one in this many of its elements or rows
SPECIALS = ("ties", "zeros", "denormal", "inf", "nan", "sorted", "descending")  # in the order in which they apply
LAYOUTS = ("contiguous", "channels_last", "transposed", "sliced", "expanded")
SLOTS_A_DRAW = 1_000_000  # more than any case has tensors
TIED_VALUES = 4  # that `ties` leaves, unless it gives a number
USUAL_SPACING = 4  # one in so many elements is a zero or denormal, unless the rule gives a number


def as_tuple(value: Any) -> Any:
    """JSON's lists, as the tuples that the frameworks and opperf take."""
    return tuple(map(as_tuple, value)) if isinstance(value, list) else value


class Contents(NamedTuple):
    """All that decides a tensor's values, which are the same in every process and build."""

    rule: str
    detail: str  # what follows the rule's colon, with references resolved
    dtype: str
    storage: str
    slot: int  # tells a case's tensors apart
    shape: tuple[int, ...]
    specials: tuple[str, ...] = ()  # as the rule has them: `nan`, `ties:2`

    @property
    def seed(self) -> int:
        """It leaves the special values out, so that the other elements are the same with and without them."""
        return zlib.crc32(re.sub(r", specials=\(.*?\)", "", repr(self)).encode())

    @property
    def has_gradient(self) -> bool:
        is_discrete = self.rule in ("binary", "below", "lengths", "counting", "cycle")
        return self.dtype.startswith(("float", "bfloat", "complex")) and self.storage == DENSE and not is_discrete

    def tile(self) -> Contents | None:
        """A part that can be repeated to fill it, if it is large and its elements don't depend on each other."""
        is_tiled = self.rule in _OF_EACH_ELEMENT and self.storage == DENSE and np.prod(self.shape) > 2 * TILE
        return self._replace(shape=(TILE,)) if is_tiled and not self.specials else None


def contents(rule: str, shape: tuple[int, ...], dtype: str, slot: int, inputs: dict[str, Any]) -> Contents:
    filling, *words = rule.split()
    name, _, detail = filling.partition(":")
    storage = next((word for word in words if word in STORAGES), DENSE)
    dtype = next((word for word in words if _name(word) not in (*STORAGES, *SPECIALS, *LAYOUTS)), dtype)
    specials = sorted((word for word in words if _name(word) in SPECIALS), key=lambda word: SPECIALS.index(_name(word)))
    if name in ("below", "lengths"):
        detail = str(_limit(detail, inputs))
    return Contents(name, detail, dtype, storage, slot, shape, tuple(specials))


def of_argument(case: dict[str, Any], rule: str, shape: list[int], position: int) -> Contents:
    """A hunt may ask for another `draw` of values, by the same rule."""
    slot = position + SLOTS_A_DRAW * case.get("draw", 0)
    return contents(rule, tuple(shape), case["dtype"], slot, case["inputs"])


def layout_in(rule: str) -> str | None:
    """The word of a rule that says how its tensor lies in memory, such as `transposed` or `sliced:3`."""
    return next((word for word in rule.split()[1:] if _name(word) in LAYOUTS), None)


def _name(word: str) -> str:
    return word.partition(":")[0]


def draw(wanted: Contents, shared: str | None) -> Any:
    """Drawing can cost more than timing the call, so processes share the result through the folder `shared`."""
    name, detail, dtype, storage, _, shape, specials = wanted
    dtype = "float32" if dtype == "bfloat16" else dtype  # NumPy lacks it, so the framework rounds them
    if name == "file":
        return _with_specials(_stored(detail, shape).astype(dtype), specials, np.random.RandomState(wanted.slot))
    key = hashlib.sha1(repr(wanted).encode()).hexdigest()
    path = os.path.join(shared, key + ".npy") if shared and SHARED_FROM <= np.prod(shape) <= SHARED_UP_TO else None
    if path and os.path.exists(path):
        return np.load(path, mmap_mode="r")
    random = np.random.RandomState(wanted.seed)  # its stream is frozen across NumPy versions; Generator's is not
    array = np.asarray(_generate(name, detail, shape, np.dtype(dtype), random)).astype(dtype)
    if array.dtype.kind == "c":
        array.imag = _imaginary_part(name, shape, random)
    array = _with_specials(array, specials, random)
    if storage != DENSE:
        units = array.reshape(-1 if storage == "csr" else (len(array), -1))
        units[random.permutation(len(units))[1 + len(units) // SPARSITY :]] = 0
    if path:
        with contextlib.suppress(OSError), atomic.writing(Path(path)) as partial:  # a full disk only costs time
            np.save(partial, array)
    return array


def _stored(quoted_path: str, shape: tuple[int, ...]) -> Any:
    array = np.load(urllib.parse.unquote(quoted_path))
    if array.shape != shape:
        raise ValueError(f"the stored tensor has the shape {array.shape}, and the case says {shape}")
    return array


def _limit(reference: str, inputs: dict[str, Any]) -> int:
    """Read `10`, `depth`, `weight[0]` or `data[axis=-1]` (that argument, -1 if the case leaves it out)."""
    if reference.isdigit():
        return int(reference)
    found = re.fullmatch(r"(\w+)(?:\[(?:(\w+)=)?(-?\d+)\])?", reference)
    if not found or found[1] not in inputs:
        raise ValueError(f"the values rule refers to {reference}, which is not among the inputs")
    if found[3] is None:
        return int(inputs[found[1]])
    axis = inputs.get(found[2])
    return int(inputs[found[1]][int(found[3] if axis is None else axis)])


def _generate(name: str, detail: str, shape: tuple[int, ...], dtype: Any, random: Any) -> Any:
    if name == "cycle":
        return np.resize([float(number) for number in detail.split(",")], shape)
    if name == "binary" or dtype.kind == "b":
        return (random.permutation(int(np.prod(shape))).reshape(shape) + 1) % 2  # half, and never none
    whole = dtype.kind in "iu"
    largest_exact = int(np.iinfo(dtype).max) if whole else 2 ** (np.finfo(dtype).nmant + 1)
    if name in ("below", "lengths"):
        return random.randint(0, min(int(detail), largest_exact), shape) + (name == "lengths")
    if name == "counting":
        return np.arange(np.prod(shape)).reshape(shape) % largest_exact
    if name == "distinct":  # no ties, as far as the type has values, so sorting has one right answer
        count = int(np.prod(shape))
        ranks = random.permutation(count).reshape(shape) % largest_exact
        return ranks if whole else (ranks + 1) / min(count, largest_exact)
    if name in ("definite", "triangular", "spectrum"):
        return _matrix(name, shape, random)
    sizes = random.randint(1, 10, shape) if whole else random.uniform(0.05, 0.95, shape)
    if name == "signed":
        return sizes if dtype.kind == "u" else sizes * (2 * random.randint(0, 2, shape, dtype="int8") - 1)
    if name == "weights":  # keeps a layer's outputs near 1, so recurrent layers don't saturate
        return sizes if whole else (sizes - 0.5) / 8
    if name == "above_one":
        return sizes + 1
    if name == "near_one":  # a product of millions of them stays finite
        return np.ones(shape) if whole else 1 + (sizes - 0.5) / 256
    if name == "rising":
        return np.sort(sizes)
    if name == "shares":
        return sizes / sizes.sum(axis=-1, keepdims=True)
    if name == "positive":
        return sizes
    raise ValueError(f"unknown values rule {name}")


def _matrix(name: str, shape: tuple[int, ...], random: Any) -> Any:
    """Well-conditioned matrices, so that rounding cannot grow into a different answer."""
    rows, columns = shape[-2:]
    noise = random.uniform(-0.25, 0.25, shape) / np.sqrt(columns)
    if name == "triangular":
        return np.eye(rows, columns) + np.tril(noise)
    diagonal = np.diag(np.arange(1.0, rows + 1)) if name == "spectrum" else np.eye(rows)
    return diagonal + (noise + np.swapaxes(noise, -1, -2)) / 2


def _imaginary_part(name: str, shape: tuple[int, ...], random: Any) -> Any:
    """One that keeps what the rule promises. Indices, counts, shares and given numbers have none."""
    if name in ("definite", "triangular", "spectrum"):
        below = np.tril(random.uniform(-0.125, 0.125, shape), -1) / np.sqrt(shape[-1])
        return below if name == "triangular" else below - np.swapaxes(below, -1, -2)  # which makes it Hermitian
    if name in ("positive", "signed", "weights", "above_one", "distinct"):
        return _generate(name, "", shape, np.dtype("float32"), random)
    return random.uniform(-0.002, 0.002, shape) if name == "near_one" else 0


def _with_specials(array: Any, specials: tuple[str, ...], random: Any) -> Any:
    """Integers and truths have no NaN, infinity or denormal value, and stay as they are."""
    for word in specials:
        name, _, number = word.partition(":")
        if name == "ties":
            array = random.choice(array.ravel()[: int(number or TIED_VALUES)], array.shape)
        elif name == "sorted":
            array = np.sort(np.atleast_1d(array)).reshape(array.shape)
        elif name == "descending":
            array = np.sort(np.atleast_1d(array))[..., ::-1].reshape(array.shape).copy()
        elif name == "zeros" or array.dtype.kind in "fc":
            places = random.permutation(array.size)[: _count(name, number, array.size)]
            array.flat[places] = _special_values(name, len(places), array.dtype, random)
    return array


def _count(name: str, spacing: str, size: int) -> int:
    """NaN and infinity spread to all that they touch. So they are few enough to leave most rows of a matrix alone."""
    if not spacing and name in ("nan", "inf"):
        return int(np.ceil(np.sqrt(size) / 4))
    return int(np.ceil(size / int(spacing or USUAL_SPACING)))


def _special_values(name: str, count: int, dtype: Any, random: Any) -> Any:
    """They have both signs, in turn."""
    signs = np.resize([1.0, -1.0], count)
    if name == "denormal":
        return signs * random.uniform(0.1, 0.9, count) * float(np.finfo(dtype).tiny)
    return np.full(count, np.nan) if name == "nan" else signs * (np.inf if name == "inf" else 0.0)
