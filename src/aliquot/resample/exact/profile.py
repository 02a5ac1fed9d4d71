"""Exact mode: half-pixel centres in integer arithmetic, and results that stay close to the float64 ones."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from aliquot import te
from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import BOOL, FLOAT32, FLOAT64, INT16, INT32, UINT8, DType
from aliquot.ir.expr import TRUE, Expr
from aliquot.ir.ops import all_of, any_of, cast, clamp, const, select
from aliquot.resample.coordinates import Coordinate, align_corners
from aliquot.resample.exact.tables import AxisFilter, build_filter
from aliquot.resample.request import Axis, Profile, Request
from aliquot.resample.resampler import (
    copy_nearest,
    filter_axis,
    fixed_point,
    floating_point,
    from_float,
    separable,
    working_type,
)
from aliquot.te import Tensor
from aliquot.te.variants import choose

FRACTION_BITS = 5
"""The fraction bits of the int16 between two passes over uint8.

With its overshoot and 17-bit weights, a sum still fits int32.
"""

# The longest windows with which each arithmetic keeps its promise. Longer ones take the next wider.
# Rounding T weights to b bits moves a sum of bytes by at most 255*T / 2**(b + 1). Two passes with a gain of up to
# 1.58 (Lanczos) must stay under 1/2 together with the intermediate's rounding, so T <= 154 at 17 bits.
MOST_FIXED_TAPS = 154
MOST_FLOAT32_TAPS = {8: 4096, 16: 48, 32: 24}
"""The longest window that is summed in float32, by the bits of the input."""


def resize(x: Tensor, request: Request) -> Tensor:
    _check(x, request)
    if request.method == "nearest":
        return copy_nearest(x, [(axis, _centres(axis, request).nearest) for axis in request.axes])
    if request.straight_alpha:
        return _filter_premultiplied(x, request)
    if x.dtype.is_integer and x.dtype.bits == 64:  # float64 cannot carry these through unchanged.
        unchanged = all_of(axis.unchanged for axis in request.axes)
        return choose(
            unchanged, lambda name: copy_nearest(x, (), name), lambda name: _filter(x, request, x.dtype, name), "resize"
        )
    return _filter(x, request, x.dtype, "resize")


def _check(x: Tensor, request: Request) -> None:
    method = request.method
    if x.dtype is BOOL and method != "nearest":
        raise ArgumentTypeError(f"x: got bool, which {method} cannot blend; use 'nearest', or convert to a number type")
    if (method, request.antialias) in (("nearest", True), ("area", False)):
        raise ArgumentValueError(f"antialias: got {request.antialias}, but {method} has no such form; leave it out")
    if request.align_corners and (method == "area" or any(axis.box is not None for axis in request.axes)):
        beside = "area" if method == "area" else "a box"
        raise ArgumentValueError(f"align_corners: got True, which has no meaning with {beside}; leave it out")


def _centres(axis: Axis, request: Request) -> Coordinate:
    return align_corners(axis.n, axis.m) if request.align_corners else axis.centres


def _filter(x: Tensor, request: Request, dtype: DType, name: str) -> Tensor:
    """All the passes, ending in a `dtype`, in the cheapest arithmetic that is accurate enough for these sizes."""
    antialias = not request.align_corners if request.antialias is None else request.antialias
    filters = {
        axis: build_filter(axis, _centres(axis, request), request.method, antialias=antialias)
        for axis in request.axes
        if not axis.surely_unchanged
    }
    order = outer_first(request.axes, x.dtype)
    if working_type(x.dtype) is FLOAT64:
        return _float_passes(x, filters, FLOAT64, dtype, order, name)

    def longer_than(most_taps: int) -> Expr:
        limit = most_taps * 2 // max(len(request.axes), 2)  # Three passes share the error that two may make.
        return Facts().simplify(any_of(each.windows.taps > limit for each in filters.values()))

    def floats(order: Expr, name: str) -> Tensor:
        single = functools.partial(_float_passes, x, filters, FLOAT32, dtype, order)
        double = functools.partial(_float_passes, x, filters, FLOAT64, dtype, TRUE)
        return choose(longer_than(MOST_FLOAT32_TAPS[x.dtype.bits]), double, single, name)

    # The fallbacks for long windows have one order of passes, so that each is one variant.
    if x.dtype is dtype is UINT8 and len(request.axes) <= 2:
        fixed = functools.partial(_fixed_passes, x, filters, order)
        return choose(longer_than(MOST_FIXED_TAPS), functools.partial(floats, TRUE), fixed, name)
    return floats(order, name)


def outer_first(axes: Sequence[Axis], dtype: DType) -> Expr:
    """Whether the outermost axis is resized first, and not the innermost.

    Each pass rounds, so the order shows in the pixels. It is part of exact mode's definition (docs/resizing.md), and
    is never tuned. An unchanged axis never goes first: the result is then the same whether it is copied or skipped.
    """

    def shrinks(axis: Axis, times: int = 1) -> Expr:
        return axis.centres.slope > times * axis.centres.denominator

    outer, inner = axes[0], axes[-1]
    far = 12 if dtype is UINT8 else 4
    return Facts().simplify(shrinks(outer, far) | (shrinks(outer) & ~shrinks(inner)) | inner.unchanged)


def _float_passes(
    x: Tensor, filters: dict[Axis, AxisFilter], working: DType, dtype: DType, outer_first: Expr, name: str
) -> Tensor:
    weights = {axis: each.float_weights(working) for axis, each in filters.items()}

    def apply(source: Tensor, axis: Axis, name: str, last: bool) -> Tensor:
        arithmetic = floating_point(working, dtype if last else working, may_be_nan=x.dtype.is_float)
        return filter_axis(source, filters[axis].windows, weights[axis], arithmetic, name)

    return separable(x, list(filters), apply, outer_first=outer_first, name=name)


def _fixed_passes(x: Tensor, filters: dict[Axis, AxisFilter], outer_first: Expr, name: str) -> Tensor:
    weights = {axis: each.fixed_weights() for axis, each in filters.items()}

    def apply(source: Tensor, axis: Axis, name: str, last: bool) -> Tensor:
        shift = filters[axis].shift
        arithmetic = first = fixed_point(shift - FRACTION_BITS, INT16)
        if source is not x:
            bits = shift + FRACTION_BITS
            arithmetic = replace(first, init=const(0, INT32), finish=lambda total: _round_to_byte(total, bits))
        elif last:  # Rounds twice, as it would if a copy of the other axis followed.
            arithmetic = replace(first, finish=lambda total: _round_to_byte(first.finish(total), FRACTION_BITS))
        return filter_axis(source, filters[axis].windows, weights[axis], arithmetic, name)

    return separable(x, list(filters), apply, outer_first=outer_first, name=name)


def _round_to_byte(value: Expr, shift: Expr | int) -> Expr:
    """`value / 2**shift` as a saturated uint8, ties to even.

    Rounding them up would brighten a halved image by an eighth of a level.
    """
    total, bits = cast(value, INT32), cast(shift, INT32)
    below_half = (const(1, INT32) << (bits - 1)) - 1
    return cast(clamp((total + below_half + ((total >> bits) & 1)) >> bits, 0, 255), UINT8)


def _filter_premultiplied(x: Tensor, request: Request) -> Tensor:
    """Filters with the colours multiplied by alpha, then divides by the new alpha. Where that is nothing they are 0."""
    dim, working = request.channel_dim, working_type(x.dtype)
    assert dim is not None
    last = x.shape[dim] - 1

    def alpha_of(tensor: Tensor, indices: tuple[Expr, ...]) -> Expr:
        return cast(tensor[(*indices[:dim], last, *indices[dim + 1 :])], working)

    def premultiply(*indices: Expr) -> Expr:
        return cast(x[indices], working) * select(indices[dim].equal(last), 1, alpha_of(x, indices))

    blended = _filter(te.compute(x.shape, premultiply, "premultiplied"), request, working, "blended")

    def divide(*indices: Expr) -> Expr:
        alpha = alpha_of(blended, indices)
        colour = select(alpha <= (0 if x.dtype.is_float else 0.5), 0, blended[indices] / alpha)
        return from_float(select(indices[dim].equal(last), alpha, colour), x.dtype)

    return te.compute(blended.shape, divide, "resize")


EXACT = Profile(
    "exact mode",
    resize,
    methods=("nearest", "bilinear", "bicubic", "lanczos", "area"),
    options=frozenset({"scale", "box", "antialias", "align_corners", "alpha"}),
)
