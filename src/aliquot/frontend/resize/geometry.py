"""The arguments of `resize` that place the outputs: `size`, `scale` and `box`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.resize.options import Options
from aliquot.ir.dtype import FLOAT64, INT32, MAX_SIZE
from aliquot.ir.expr import Expr
from aliquot.ir.ops import as_index, cast, round_half_even, rounded
from aliquot.resample.arguments import (
    as_fraction,
    as_items,
    as_scale,
    checked_scaled_length,
    is_sequence,
    scaled_length,
)
from aliquot.te.tensor import as_shape

# The numerators of a coordinate must leave room in 64 bits for two lengths.
_FINEST_BOX = 2**24
_FINEST_SCALE = 2**32

_BOX_FORMS = "((left, right),)", "((top, bottom), (left, right))", "((front, back), (top, bottom), (left, right))"


class Factor(NamedTuple):
    """A scale as the caller gave it, and as a fraction."""

    value: float
    numerator: int
    denominator: int


class Span(NamedTuple):
    """A box along one axis as the caller gave it, and as whole numbers of `parts` of a pixel."""

    start: float
    stop: float
    first: int
    length: int
    parts: int


def output_lengths(options: Options, shape: Sequence[Any], size: object, scale: object) -> Sequence[Any]:
    """The new length of each resized axis."""
    if (size is None) == (scale is None):
        got = "neither" if size is None else f"both, {size!r} and {scale!r}"
        raise ArgumentValueError(f"size, scale: got {got}, expected exactly one of them")
    if scale is None:
        return _read_size(size, len(options.dims))
    scales = _one_scale_each(scale, len(options.dims))
    rounding = options.profile.scale_rounding
    return [_scaled(shape[dim], each, rounding) for dim, each in zip(options.dims, scales, strict=True)]


def _read_size(size: object, count: int) -> Sequence[Any]:
    if type(size) is tuple and len(size) == count:  # The usual call, which is to be quick.
        for length in size:
            if type(length) is not int or not 0 < length <= MAX_SIZE:
                break
        else:
            return size
    if count == 1 and isinstance(size, int | np.integer | Expr):
        size = (size,)
    names = ", ".join(("depth", "height", "width")[-count:])
    lengths = as_items(size, count, "size", f"a length for each axis that the layout resizes: ({names})")
    if not all(isinstance(each, int | np.integer | Expr) and not isinstance(each, bool) for each in lengths):
        raise ArgumentTypeError(f"size: got {size!r}, expected integers; for a factor, use `scale`")
    if not all(isinstance(each, Expr) or 0 < each <= MAX_SIZE for each in lengths):
        raise ArgumentValueError(f"size: got {size!r}, expected every length in 1..{MAX_SIZE}")
    return [as_shape(each, "size")[0] if isinstance(each, Expr) else int(each) for each in lengths]


def _one_scale_each(scale: object, count: int) -> tuple[Any, ...]:
    if not is_sequence(scale):
        return (scale,) * count
    return as_items(scale, count, "scale", f"one factor, or {count}: one for each axis that the layout resizes")


def _scaled(n: int | Expr, scale: Any, rounding: str) -> Any:
    fraction = as_scale(scale, "scale")
    if rounding == "exact":
        return scaled_length(n, fraction, "scale")
    if isinstance(n, Expr):
        product = cast(n, FLOAT64) * float(scale)
        return as_index(cast(rounded("floor" if rounding == "floor" else "round", product), INT32))
    m = math.floor(n * float(scale)) if rounding == "floor" else round(n * float(scale))
    return checked_scaled_length(m, n, float(scale), "scale")


def read_factors(options: Options, scale: object) -> list[Factor]:
    factors = []
    for each in _one_scale_each(scale, len(options.dims)):
        fraction = as_scale(each, "scale").limit_denominator(_FINEST_SCALE)
        factors.append(Factor(float(each), fraction.numerator, fraction.denominator))
    return factors


def read_spans(options: Options, shape: Sequence[Any], box: object) -> list[Span]:
    count = len(options.dims)
    expected = _BOX_FORMS[count - 1]
    edges = [as_items(pair, 2, "box", expected) for pair in as_items(box, count, "box", expected)]
    return [_span(start, stop, shape[dim]) for dim, (start, stop) in zip(options.dims, edges, strict=True)]


def _span(start: Any, stop: Any, n: int | Expr) -> Span:
    low, high = as_fraction(start, "box"), as_fraction(stop, "box")
    if not 0 <= start < stop <= (n if isinstance(n, int) else MAX_SIZE):
        raise ArgumentValueError(
            f"box: got ({start}, {stop}) for an axis of length {n}, expected 0 <= start < stop <= {n}"
        )
    parts = min(math.lcm(low.denominator, high.denominator), _FINEST_BOX)
    last = max(round_half_even(high.numerator * parts, high.denominator), 1)
    first = min(round_half_even(low.numerator * parts, low.denominator), last - 1)
    return Span(float(start), float(stop), first, last - first, parts)
