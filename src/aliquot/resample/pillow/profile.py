"""Pillow's `Image.resize`, byte for byte. Its versions differ only in the order of the two passes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

from aliquot import te
from aliquot.errors import ArgumentTypeError
from aliquot.ir.dtype import FLOAT32, INT32, UINT8, UINT16, DType
from aliquot.ir.expr import FALSE, Expr
from aliquot.ir.ops import all_of, as_index, cast, clamp, rounded, select
from aliquot.resample.emulation import double, require_at_most_two_axes, require_dtype, round_half_away, single, slack
from aliquot.resample.pillow import widened
from aliquot.resample.pillow.alpha import premultiplied, straightened
from aliquot.resample.pillow.widened import WidenedFilter
from aliquot.resample.request import Axis, Profile, Request
from aliquot.resample.resampler import (
    Arithmetic,
    Index,
    Windows,
    copy_nearest,
    filter_axis,
    fixed_point,
    looked_up,
    separable,
)
from aliquot.resample.running_sum import running_sum
from aliquot.te import Tensor
from aliquot.te.variants import choose

PassOrder: TypeAlias = Callable[[Axis, Axis], Expr]
"""Given the height and the width, whether the height is resized first."""

_KERNELS = {
    "box": widened.BOX,
    "bilinear": widened.TRIANGLE,
    "hamming": widened.HAMMING,
    "bicubic": widened.CUBIC,
    "lanczos": widened.LANCZOS,
}
_WEIGHT_BITS = 22
_LARGEST_WEIGHT = 8_300_000
"""The limit on a weight, which three signed bytes hold.

It stands for 1.98, and Lanczos at the edge of two pixels, the largest, is 1.29.
"""


def _resize(height_first: PassOrder, x: Tensor, request: Request) -> Tensor:
    require_at_most_two_axes(request, "pillow")
    axes = [axis for axis in request.axes if not axis.surely_unchanged]
    if request.method == "nearest":
        return copy_nearest(x, [(axis, _nearest(axis, x.dtype)) for axis in axes])
    require_dtype(x, request, "pillow", (UINT8, UINT16, INT32, FLOAT32))
    order = height_first(*axes) if len(axes) == 2 else FALSE
    is_crop = all_of(map(_is_cropped, request.axes))

    def tables(axis: Axis) -> tuple[Windows, Tensor, Arithmetic]:
        # In fixed point, filtering an axis that Pillow skips is a copy anyway.
        copied = FALSE if x.dtype is UINT8 else _is_cropped(axis) & (is_crop | axis.n.equal(axis.m))
        axis_filter = WidenedFilter(_KERNELS[request.method], axis, axis.centres, _origin(axis), _step(axis), copied)
        return _fixed_point_tables(axis_filter) if x.dtype is UINT8 else _float_tables(axis_filter, x.dtype)

    along = {axis: tables(axis) for axis in axes}  # Both orders of the passes read the same tables.

    def passes(image: Tensor, name: str) -> Tensor:
        return separable(
            image, axes, lambda x, axis, name, _: filter_axis(x, *along[axis], name), outer_first=order, name=name
        )

    if not request.straight_alpha:
        return passes(x, "resize")
    return choose(
        all_of(axis.unchanged for axis in request.axes),
        lambda name: copy_nearest(x, [(axis, lambda i: i) for axis in axes], name),
        lambda name: _filter_premultiplied(x, request, passes, name),
        "resize",
    )


def _origin(axis: Axis) -> Expr:
    return double(0 if axis.box is None else single(axis.box.start))


def _covered(axis: Axis) -> Expr:
    """The length of the box. Pillow keeps its edges in float32, and subtracts them there."""
    return double(single(axis.n) if axis.box is None else single(axis.box.stop) - single(axis.box.start))


def _step(axis: Axis) -> Expr:
    return _covered(axis) / double(axis.m)


def _is_cropped(axis: Axis) -> Expr:
    if axis.box is None:
        return axis.unchanged
    return _origin(axis).equal(rounded("floor", _origin(axis))) & _covered(axis).equal(double(axis.m))


def _nearest(axis: Axis, dtype: DType) -> Index:
    origin, step, name = _origin(axis), _step(axis), f"source_{axis.name}"

    def product(i: Expr) -> Expr:
        return (double(i) + 0.5) * step + origin

    # I;16 takes Pillow's general affine transform, which multiplies where the other modes add.
    position = product if dtype is UINT16 else running_sum(origin + step * 0.5, step, axis.m, name)
    return looked_up(axis, position, axis.centres.nearest, slack(axis), name)


def _fixed_point_tables(axis_filter: WidenedFilter) -> tuple[Windows, Tensor, Arithmetic]:
    axis = axis_filter.axis
    if axis.box is None and axis_filter.kernel is not widened.BOX:
        windows = axis_filter.exact_windows(margin=axis.n // 2**24)  # The margin is the error of n as a float32.
    else:
        windows = axis_filter.own_windows()
    weight = axis_filter.weights(windows)

    def scaled(i: Expr, k: Expr) -> Expr:
        return clamp(cast(round_half_away(weight(i, k) * 2**_WEIGHT_BITS), INT32), -_LARGEST_WEIGHT, _LARGEST_WEIGHT)

    return windows, te.compute((axis.m, windows.taps), scaled, f"weights_{axis.name}"), fixed_point(_WEIGHT_BITS, UINT8)


def _float_tables(axis_filter: WidenedFilter, dtype: DType) -> tuple[Windows, Tensor, Arithmetic]:
    """The windows, weights and arithmetic of a pass in float64.

    Pillow spreads a NaN even through a weight of zero. So the taps that it does not read are marked, by NaN.
    """
    windows = axis_filter.own_windows()
    weight = axis_filter.weights(windows)

    def marked(i: Expr, k: Expr) -> Expr:
        return select(axis_filter.covers(i, windows.start(i) + k), weight(i, k), math.nan)

    arithmetic = Arithmetic(
        double(0),
        lambda total, value, weight: select(weight.equal(weight), total + double(value) * weight, total),
        lambda total: cast(total if dtype.is_float else round_half_away(total), dtype),
    )
    axis = axis_filter.axis
    return windows, te.compute((axis.m, windows.taps), marked, f"weights_{axis.name}"), arithmetic


def _filter_premultiplied(x: Tensor, request: Request, passes: Callable[[Tensor, str], Tensor], name: str) -> Tensor:
    """Pillow's RGBA."""
    if x.dtype is not UINT8:
        raise ArgumentTypeError(
            f"alpha: like='pillow' has straight alpha only for uint8, and x is {x.dtype}; leave `alpha` or `like` out"
        )
    dim = request.channel_dim
    assert dim is not None
    return straightened(passes(premultiplied(x, dim), "blended"), dim, name)


_ORDERS: dict[str, PassOrder] = {
    "pillow-13": lambda h, w: (h.m < h.n) & (h.n - h.m > 2 * (w.n - w.m)),
    "pillow-12.2": lambda h, w: (h.m < h.n) & (h.n > 100 * w.n),
    "pillow-12.1": lambda h, w: FALSE,
}


def is_width_first(like: str, old: tuple[int, int], new: tuple[int, int]) -> bool:
    """For sizes as (width, height)."""
    width, height = (Axis(0, "", as_index(n), as_index(m)) for n, m in zip(old, new, strict=True))
    return _ORDERS[like](height, width) is FALSE


def _profile(name: str, like: str) -> Profile:
    resize = functools.partial(_resize, _ORDERS[like])
    return Profile(name, resize, ("nearest", *_KERNELS), frozenset({"box", "alpha"}))


PILLOW_13 = _profile("pillow", "pillow-13")
PILLOW_12_2 = _profile("pillow-12.2", "pillow-12.2")
PILLOW_12_1 = _profile("pillow-12.1", "pillow-12.1")
