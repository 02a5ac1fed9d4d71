"""torch's `interpolate` on a CPU that has FMA. The width goes first."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeAlias

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT16, INT32, UINT8, DType
from aliquot.ir.expr import FALSE, Expr
from aliquot.ir.ops import as_index, cast, clamp, const, fma, maximum, minimum, rounded, select
from aliquot.resample.coordinates import Coordinate, align_corners, half_pixel
from aliquot.resample.edges import Taps
from aliquot.resample.emulation import (
    KEYS_A,
    cubic_beyond_one,
    cubic_within_one,
    double,
    pick,
    require_dtype,
    round_half_away,
    scaled_centres,
    single,
    slack,
)
from aliquot.resample.pillow import widened
from aliquot.resample.pillow.widened import WidenedFilter
from aliquot.resample.request import Axis, Profile, Request
from aliquot.resample.resampler import (
    Index,
    Windows,
    copy_nearest,
    filter_axis,
    fixed_point,
    floating_point,
    fold,
    looked_up,
    separable,
)
from aliquot.resample.torch.area import area
from aliquot.te import Tensor

_Filter: TypeAlias = tuple[Windows, Tensor, Callable[[Expr], Expr]]
"""Windows, their float weights, and what torch takes to be the largest weight of output i."""

_ANTIALIASING = {"bilinear": widened.TRIANGLE, "bicubic": widened.CUBIC, "lanczos": widened.LANCZOS}
_MOST_WEIGHT_BITS = 22


def _resize(x: Tensor, request: Request) -> Tensor:
    antialias = request.method == "lanczos" if request.antialias is None else request.antialias
    _check(request, antialias=antialias)
    if request.method in ("nearest", "nearest-exact"):
        return copy_nearest(x, [(axis, _nearest(x, request, axis)) for axis in request.axes])
    takes_bytes = request.method != "area" and len(request.axes) == 2
    require_dtype(x, request, "torch", (UINT8, FLOAT32, FLOAT64) if takes_bytes else (FLOAT32, FLOAT64))
    if request.method == "area":
        return area(x, request.axes)

    def apply(source: Tensor, axis: Axis, name: str, _: bool) -> Tensor:
        windows, weights, largest = (_antialiased if antialias else _interpolating)(axis, request, x.dtype)
        if x.dtype is UINT8:
            return _filter_bytes(source, windows, weights, largest, name)
        return filter_axis(source, windows, weights, floating_point(x.dtype, x.dtype), name)

    return separable(x, [axis for axis in request.axes if not axis.surely_unchanged or axis.scale is not None], apply)


def _check(request: Request, *, antialias: bool) -> None:
    method, count = request.method, len(request.axes)
    if (antialias and method not in _ANTIALIASING) or (method == "lanczos" and not antialias):
        raise ArgumentValueError(f"antialias: got {antialias}, but like='torch' has no such {method}; leave it out")
    if request.align_corners and method not in ("bilinear", "bicubic"):
        raise ArgumentValueError(f"align_corners: got True, but like='torch' has no such {method}; leave it out")
    if count != 2 and (antialias or method == "bicubic"):
        lacking = method if method != "bilinear" else "antialias"
        raise ArgumentValueError(
            f"layout: got {count} {'axis' if count == 1 else 'axes'} to resize, but like='torch' has {lacking} only "
            "for a height and a width; leave `like` out"
        )


def _step(axis: Axis, dtype: DType, *, corners: bool = False) -> Expr:
    if corners:
        return select(axis.m > 1, cast(axis.n - 1, dtype) / cast(maximum(axis.m - 1, 1), dtype), 0)
    return cast(axis.n, dtype) / cast(axis.m, dtype) if axis.scale is None else cast(1 / axis.scale.factor, dtype)


def _centre(i: Expr, step: Expr) -> Expr:
    return fma(step, cast(i, step.dtype) + 0.5, -0.5)


def _nearest(x: Tensor, request: Request, axis: Axis) -> Index:
    """The input that each output copies.

    torch has two kernels, which round differently. It picks one by the shape and the memory format.
    """
    axes, channel_dim = request.axes, request.channel_dim
    small = axes[0].m + axes[1].m <= 128 if len(axes) == 2 else FALSE
    if len(axes) > 1 and channel_dim is not None and channel_dim > axes[-1].dim:
        small |= as_index(x.shape[channel_dim]) > 3
    step, small_step = _step(axis, FLOAT64 if x.dtype is FLOAT64 else FLOAT32), _step(axis, FLOAT32)
    if request.method == "nearest" and axis.scale is not None:
        small_step = select(axis.unchanged, 1, select(axis.m.equal(2 * axis.n), 0.5, small_step))

    def source(i: Expr) -> Expr:
        if request.method == "nearest":
            return select(small, single(i) * small_step, single(cast(i, step.dtype) * step))
        return select(small, single((double(i) + 0.5) * double(small_step)), single(maximum(_centre(i, step), 0) + 0.5))

    centres = scaled_centres(axis)
    exact = centres.leftmost if request.method == "nearest" else centres.nearest
    return looked_up(axis, source, exact, slack(axis), f"source_{axis.name}")


def _interpolating(axis: Axis, request: Request, pixel_type: DType) -> _Filter:
    """The filter without antialiasing: two or four taps, whatever the step. Edges repeat."""
    dtype, is_cubic = FLOAT64 if pixel_type is UINT8 else pixel_type, request.method == "bicubic"
    step, taps = _step(axis, dtype, corners=request.align_corners), 4 if is_cubic else 2
    if axis.scale is not None and (pixel_type is UINT8 or not is_cubic):
        step = select(axis.unchanged, 1, step)

    def coordinate(i: Expr) -> Expr:
        if request.align_corners:
            return cast(i, dtype) * step
        return _centre(i, step) if is_cubic else maximum(_centre(i, step), 0)

    centres = align_corners(axis.n, axis.m) if request.align_corners else scaled_centres(axis)

    def rounded_down(i: Expr) -> Expr:
        return minimum(cast(rounded("floor", single(coordinate(i))), INT32), cast(axis.n - 1, INT32))

    left = looked_up(axis, rounded_down, centres.floor, slack(axis), f"left_{axis.name}")

    def weight(i: Expr, k: Expr) -> Expr:
        t = clamp(coordinate(i) - cast(rounded_down(i), dtype), 0, 1)
        if not is_cubic:
            return pick(k, 1 - t, t)
        distance = pick(k, t + 1, t, 1 - t, 2 - t)
        return select(k.equal(1) | k.equal(2), cubic_within_one(distance, KEYS_A), cubic_beyond_one(distance, KEYS_A))

    def first(i: Expr) -> Expr:
        return left(i) - (taps // 2 - 1)

    apart = te.compute((axis.m, taps), weight, f"unmerged_{axis.name}")

    def largest(i: Expr) -> Expr:
        """The largest weight of output i. torch looks while it merges the taps at an edge, so a partial sum counts."""
        sums: list[Expr] = [apart[i, 0]]
        for k in range(1, taps):
            joins_previous = (first(i) + k <= 0) | (first(i) + k >= axis.n)
            sums.append(select(joins_previous, sums[-1] + apart[i, k], apart[i, k]))
        return functools.reduce(maximum, sums)

    return *Taps(axis, first, apart).merged(f"weights_{axis.name}"), largest


def _antialiased(axis: Axis, request: Request, pixel_type: DType) -> _Filter:
    """Pillow's filter, in the pixels' float type. `align_corners` changes the step and nothing else."""
    dtype = FLOAT64 if pixel_type is UINT8 else pixel_type
    step = select(axis.unchanged, 1, _step(axis, dtype, corners=request.align_corners))
    centres = _centres_with_corner_step(axis) if request.align_corners else scaled_centres(axis)
    axis_filter = WidenedFilter(_ANTIALIASING[request.method], axis, centres, double(0), step, axis.unchanged)
    windows = axis_filter.exact_windows() if dtype is FLOAT64 and axis.scale is None else axis_filter.own_windows()
    weights = te.compute((axis.m, windows.taps), axis_filter.weights(windows), f"weights_{axis.name}")
    return windows, weights, lambda i: fold(windows.taps, const(0, dtype), lambda most, k: maximum(most, weights[i, k]))


def _centres_with_corner_step(axis: Axis) -> Coordinate:
    return half_pixel(select(axis.m > 1, axis.n - 1, 0), maximum(axis.m - 1, 1))


def _filter_bytes(x: Tensor, windows: Windows, weights: Tensor, largest: Callable[[Expr], Expr], name: str) -> Tensor:
    """A pass over uint8, whose weights get as many bits as leave the largest on the whole axis within an int16."""
    axis = windows.axis
    peaks = te.compute((axis.m,), largest, f"peaks_{axis.name}")

    def most_bits(_: Expr) -> Expr:
        peak = fold(axis.m, double(0), lambda most, i: maximum(most, peaks[i]))
        fitting = (cast(peak * 2.0**bits + 0.5 < 2**15, INT32) for bits in range(14, _MOST_WEIGHT_BITS + 1))
        return sum(fitting, const(13, INT32))  # No weight reaches 4.

    bits = te.compute((1,), most_bits, f"bits_{axis.name}")[0]

    def scaled(i: Expr, k: Expr) -> Expr:
        return cast(round_half_away(weights[i, k] * double(const(1, INT32) << bits)), INT16)

    return filter_axis(
        x, windows, te.compute(weights.shape, scaled, f"fixed_{axis.name}"), fixed_point(bits, UINT8), name
    )


TORCH = Profile(
    "torch",
    _resize,
    methods=("nearest", "nearest-exact", "bilinear", "bicubic", "lanczos", "area"),
    options=frozenset({"scale", "antialias", "align_corners"}),
    scale_rounding="floor",
)
