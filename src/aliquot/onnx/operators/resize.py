"""Resize and Upsample. Their arguments become a Sampling of each axis, from which topi writes the stages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import BOOL, FLOAT32, MAX_SIZE
from aliquot.ir.expr import ONE, TRUE, Const, Expr
from aliquot.ir.ops import as_expr, as_index, select
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import counted
from aliquot.onnx.operators.table import Items, ItemsOrReads, operator
from aliquot.resample.arguments import as_flag, as_fraction, one_of
from aliquot.resample.coordinates import Ratio
from aliquot.resample.request import Axis
from aliquot.te import Tensor
from aliquot.topi.arguments import as_axes
from aliquot.topi.image.antialias import antialiased
from aliquot.topi.image.interpolation import Filter, interpolate, pick_nearest
from aliquot.topi.image.modes import COORDINATES, CROP_MODE, MODES, Sampling, sample_crop
from aliquot.topi.image.resize import fill_value

_ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


@operator("Upsample")
def upsample(context: NodeContext, x: Tensor, scales: Items, *, mode: str = "nearest") -> Tensor:
    """Upsample, and Resize of opset 10, with asymmetric coordinates. Nearest rounds them up where an axis shrinks."""
    is_nearest = one_of(mode, ("nearest", "linear", "bilinear"), "mode") == "nearest"
    samplings = []
    for axis, scale in _by_scales(context, x, range(x.ndim), [as_expr(each, FLOAT32) for each in scales]):
        coordinate = COORDINATES["asymmetric"](axis, *scale)
        if is_nearest:
            to_ceiling = select(scale.numerator < scale.denominator, coordinate.denominator - 1, 0)
            coordinate = replace(coordinate, offset=to_ceiling)
        samplings.append(Sampling(axis, coordinate, _specialised(context, scale.numerator.equal(scale.denominator))))
    fill = fill_value(0.0, x.dtype)
    if is_nearest:
        return pick_nearest(x, samplings, "floor", x.dtype, fill)
    return interpolate(_blendable(x, mode), samplings, Filter(), x.dtype, fill)


@operator("Resize")
def resize(
    context: NodeContext,
    x: Tensor,
    roi: ItemsOrReads = (),
    scales: Items = (),
    sizes: Items = (),
    *,
    antialias: int = 0,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    if context.version == 10:  # Its second input is the scales.
        if not all(scale.is_static for scale in roi):
            raise ArgumentValueError("scales: depend on the elements of a large input, expected constants or shapes")
        return upsample(context, x, roi, mode=mode)
    one_of(mode, ("nearest", "linear", "cubic"), "mode")
    one_of(nearest_mode, _ROUNDINGS, "nearest_mode")
    placing = one_of(coordinate_transformation_mode, MODES, "coordinate_transformation_mode")
    policy = one_of(keep_aspect_ratio_policy, ("stretch", "not_larger", "not_smaller"), "keep_aspect_ratio_policy")
    widens, excludes = as_flag(antialias, "antialias"), as_flag(exclude_outside, "exclude_outside")
    if bool(scales) == bool(sizes):
        raise ArgumentValueError(f"scales and sizes: got {'both' if sizes else 'neither'}, expected one of them")
    if widens and mode == "nearest":
        raise ArgumentValueError("antialias: got 1, but the mode 'nearest' has no such form")

    dims = as_axes(axes or range(x.ndim), x, "axes")
    resized = _by_scales(context, x, dims, scales) if scales else _by_sizes(context, x, dims, sizes, policy)
    if placing == CROP_MODE:
        starts, stops = counted(roi, 2 * len(dims), "roi")[: len(dims)], roi[len(dims) :]
        samplings = [_crop(context, axis, *ends) for (axis, _), *ends in zip(resized, starts, stops, strict=True)]
    else:
        samplings = [_whole(placing, axis, scale) for axis, scale in resized]
    samplings.sort(key=lambda each: each.axis.dim)

    fill = fill_value(extrapolation_value, x.dtype)
    if mode == "nearest":
        return pick_nearest(x, samplings, nearest_mode, x.dtype, fill)
    alpha = float(as_fraction(cubic_coeff_a, "cubic_coeff_a")) if mode == "cubic" else None
    if widens and any(each.copied is not TRUE for each in samplings):
        return antialiased(_blendable(x, mode), samplings, dict(resized), Filter(alpha, excludes), fill)
    # Of two linear taps at most one is outside, so dropping it is the same as repeating the edge.
    return interpolate(_blendable(x, mode), samplings, Filter(alpha, excludes and mode == "cubic"), x.dtype, fill)


def _blendable(x: Tensor, mode: str) -> Tensor:
    if x.dtype is BOOL:
        raise ArgumentTypeError(f"x: got bool, which the mode {mode!r} cannot blend; use 'nearest'")
    return x


def _by_scales(context: NodeContext, x: Tensor, dims: Sequence[int], scales: Items) -> list[tuple[Axis, Ratio]]:
    resized = []
    for dim, given in zip(dims, counted(scales, len(dims), "scales"), strict=True):
        scale = context.sizes.ratio(given, f"scale_{dim}")
        if _specialised(context, scale.numerator.equal(scale.denominator)) is TRUE:
            scale = Ratio(ONE, ONE)
        resized.append((_axis(context, x, dim, x.shape[dim] * scale.numerator // scale.denominator, "scales"), scale))
    return resized


def _by_sizes(
    context: NodeContext, x: Tensor, dims: Sequence[int], sizes: Items, policy: str
) -> list[tuple[Axis, Ratio]]:
    axes = [_axis(context, x, dim, m, "sizes") for dim, m in zip(dims, counted(sizes, len(dims), "sizes"), strict=True)]
    if policy == "stretch":
        axes = [replace(axis, m=axis.n) if _specialised(context, axis.unchanged) is TRUE else axis for axis in axes]
        return [(axis, Ratio(axis.m, axis.n)) for axis in axes]
    p, q = axes[0].m, axes[0].n
    for axis in axes[1:]:
        wins = axis.m * q < p * axis.n if policy == "not_larger" else axis.m * q > p * axis.n
        p, q = select(wins, axis.m, p), select(wins, axis.n, q)
    return [(_axis(context, x, axis.dim, (2 * axis.n * p + q) // (2 * q), "sizes"), Ratio(p, q)) for axis in axes]


def _axis(context: NodeContext, x: Tensor, dim: int, length: Expr, argument: str) -> Axis:
    n, m = x.buffer.shape[dim], Facts().simplify(as_index(length))
    context.sizes.require(
        (m >= 1) & (m <= MAX_SIZE), f"{argument}: the length {n} of axis {dim} becomes {m}, expected 1 to {MAX_SIZE}"
    )
    return Axis(dim, {1: "w", 2: "h"}.get(x.ndim - dim, str(dim)), n, m)


def _specialised(context: NodeContext, unchanged: Expr) -> Expr:
    """The condition `unchanged`, or TRUE under a guard if run-time scales or sizes make it hold in this call.

    Those cover every axis, though most are left alone. Asking which saves a pass for each.
    """
    unchanged = Facts().simplify(unchanged)
    if unchanged.buffers or unchanged.variables.isdisjoint(context.sizes.given):
        return unchanged
    return TRUE if context.sizes.holds(unchanged) else unchanged


def _whole(mode: str, axis: Axis, scale: Ratio) -> Sampling:
    is_one = TRUE if scale.numerator is scale.denominator else scale.numerator.equal(scale.denominator)
    coordinate = COORDINATES[mode](axis, *scale)
    if mode == "tf_half_pixel_for_nn":  # Its shift is not meant for the batch and the channels, which have the scale 1.
        coordinate = replace(coordinate, offset=select(is_one, 0, coordinate.offset))
    return Sampling(axis, coordinate, Facts().simplify(is_one))


def _crop(context: NodeContext, axis: Axis, start: Expr, stop: Expr) -> Sampling:
    def share(end: Expr) -> Fraction | Expr:
        return as_fraction(end, "roi") if isinstance(end, Const) else end

    if start.is_static and stop.is_static and _specialised(context, start.equal(0) & stop.equal(1)) is TRUE:
        return sample_crop(axis, Fraction(0), Fraction(1))
    return sample_crop(axis, share(start), share(stop))
