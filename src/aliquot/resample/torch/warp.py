"""torch's `grid_sample` and `affine_grid`, which ONNX and TVM copied. A grid runs from -1 to 1 across the image."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
from collections.abc import Sequence

from aliquot.ir.dtype import FLOAT32, FLOAT64, DType
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, fma, minimum, rounded, select
from aliquot.resample.emulation import KEYS_A, cubic_beyond_one, cubic_within_one, double
from aliquot.resample.warp.matrices import inverse
from aliquot.resample.warp.request import Warp, WarpProfile, require_blendable
from aliquot.resample.warp.source import (
    CUBIC_TAPS,
    LINEAR_TAPS,
    Indices,
    Position,
    Source,
    nearest_pixel,
    split,
    tamed,
)
from aliquot.te import Tensor

PADDINGS = {"zeros": "constant", "border": "replicate", "reflection": "reflect"}
"""The border that each `padding_mode` names."""


def working_type(*dtypes: DType) -> DType:
    return FLOAT64 if any(dtype.bits > (32 if dtype.is_float else 16) for dtype in dtypes) else FLOAT32


def sample_grid(
    source: Source, at: Indices, grid: Sequence[Expr], method: str, *, align_corners: bool, fused: bool = False
) -> Expr:
    """The value at a point of a grid. A blend has the type of that point, or of the image if that is wider.

    `fused` rounds a coordinate once, as torch does for two axes. That decides which pixel is the nearest.
    """
    place = [_unnormalised(g, n, align_corners, fused) for g, n in zip(grid, source.lengths, strict=True)]
    dtype = working_type(source.dtype, place[0].dtype)
    if method == "bicubic":  # Each tap is padded, where the others pad the coordinate.
        if source.border == "reflect" and align_corners:
            source = dataclasses.replace(source, border="reflect-101")
        return source.interpolate(at, [_position(p, dtype) for p in place], CUBIC_TAPS, _cubic, dtype)
    if source.border != "constant":
        place = [_padded(p, n, source.border, align_corners) for p, n in zip(place, source.lengths, strict=True)]
        source = dataclasses.replace(source, border="constant", fill=None)
    if method == "nearest":
        return source.read(at, [nearest_pixel(tamed(p)) for p in place])
    pixel, fractions = zip(*(_position(p, dtype) for p in place), strict=True)
    total: Expr | None = None
    for offset in itertools.product(LINEAR_TAPS, repeat=len(place)):
        weight = functools.reduce(operator.mul, (t if k else 1 - t for k, t in zip(offset, fractions, strict=True)))
        value = cast(source.read(at, pixel, offset), dtype)
        total = value * weight if total is None else fma(value, weight, total)
    assert total is not None
    return total


def _unnormalised(g: Expr, n: Expr, align_corners: bool, fused: bool) -> Expr:
    g = cast(g, working_type(g.dtype))
    if align_corners:
        return (g + 1) * (cast(n - 1, g.dtype) * 0.5)
    half = cast(n, g.dtype) * 0.5
    return fma(g + 1, half, -0.5) if fused else (g + 1) * half - 0.5


def _position(coordinate: Expr, dtype: DType) -> Position:
    """A coordinate that is not finite has the fraction NaN, and so the value NaN, as in torch."""
    pixel, fraction = split(coordinate)
    return Position(pixel, cast(fraction, dtype))


def _padded(p: Expr, n: Expr, border: str, align_corners: bool) -> Expr:
    """The coordinate, brought between the centres of the outer pixels. NaN goes to the first."""
    if border == "reflect":
        edge, period = 0.0 if align_corners else -0.5, 2 * cast(n - int(align_corners), p.dtype)
        distance = abs(p - edge)
        distance = fma(-rounded("trunc", distance / period), period, distance)
        p = minimum(distance, period - distance) + edge
    return select(p > 0, minimum(p, cast(n - 1, p.dtype)), 0.0)


def _cubic(values: Sequence[Expr], t: Expr) -> Expr:
    first, last = (cubic_beyond_one(distance, KEYS_A) for distance in (t + 1, 2 - t))
    near, far = (cubic_within_one(distance, KEYS_A) for distance in (t, 1 - t))
    return fma(last, values[3], fma(far, values[2], fma(near, values[1], first * values[0])))


def affine_point(row: Sequence[Expr], place: Sequence[Expr], size: Sequence[Expr], *, align_corners: bool) -> Expr:
    """One coordinate of an affine grid. `row` is a row of theta, which has x first; `place` and `size` have x last."""
    dtype = working_type(row[0].dtype)
    *factors, shift = (cast(each, dtype) for each in row)
    base = (_base_coordinate(i, m, dtype, align_corners) for i, m in zip(place[::-1], size[::-1], strict=True))
    total = functools.reduce(operator.add, (factor * u for factor, u in zip(factors, base, strict=True)))
    return cast(total + shift, row[0].dtype)


def _base_coordinate(i: Expr, m: Expr, dtype: DType, align_corners: bool) -> Expr:
    """`torch.linspace(-1, 1, m)[i]`, which counts from the nearer end; drawn in to the pixels' centres."""
    steps = cast(m - 1, dtype)
    step = 2 / steps
    value = select(i < m // 2, fma(step, cast(i, dtype), -1.0), fma(-step, cast(m - 1 - i, dtype), 1.0))
    return select(m.equal(1), 0.0, value if align_corners else value * steps / cast(m, dtype))


def _warp(warp: Warp) -> Tensor:
    """`grid_sample` without `align_corners`, on a grid that is computed in float64 and rounded once."""
    source = warp.source
    require_blendable(source, warp.method, "like='torch'", (FLOAT32, FLOAT64))
    dtype = FLOAT64 if source.dtype is FLOAT64 else FLOAT32

    def element(at: Indices) -> Expr:
        place = zip(warp.coordinates(at), source.lengths, strict=True)
        grid = [cast((2 * p + 1) / double(n) - 1, dtype) for p, n in place]
        return sample_grid(source, at, grid, warp.method, align_corners=False, fused=True)

    return source.compute(warp.size, element, "warp")


TORCH_WARP = WarpProfile("torch", inverse, _warp, tuple(PADDINGS.values()))
