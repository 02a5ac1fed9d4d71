"""torch's `grid_sample` and `affine_grid`, which ONNX and TVM copied. A grid runs from -1 to 1 across the image."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
from collections.abc import Sequence

from aliquot import te
from aliquot.errors import ArgumentTypeError
from aliquot.ir.dtype import BOOL, FLOAT32, FLOAT64, DType
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, fma, minimum, rounded, select
from aliquot.resample.emulation import KEYS_A, cubic_beyond_one, cubic_within_one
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


def grid_sample(
    source: Source, grid: Tensor, pair_dim: int, method: str, *, align_corners: bool, fused: bool = False
) -> Tensor:
    """The batch is the first axis of both. The grid has each point's coordinates, x first, along `pair_dim`."""
    if method != "nearest" and source.dtype is BOOL:
        raise ArgumentTypeError(f"got an image of bools, which {method} sampling cannot blend; use 'nearest'")
    pair_dim %= grid.ndim
    size = [length for dim, length in enumerate(grid.shape) if dim not in (0, pair_dim)]

    def element(at: Indices) -> Expr:
        others = [at[0], *source.place(at)]
        point = [grid[(*others[:pair_dim], axis, *others[pair_dim:])] for axis in reversed(range(len(size)))]
        return cast(sample_at(source, at, point, method, align_corners=align_corners, fused=fused), source.dtype)

    return source.compute(size, element, "grid_sample")


def sample_at(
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


def affine_grid(theta: Tensor, size: Sequence[Expr], pair_dim: int, *, align_corners: bool) -> Tensor:
    """The grid for a batch of matrices, with each point's coordinates along `pair_dim`."""
    dtype, axes = working_type(theta.dtype), len(size)
    pair_dim %= axes + 2

    def base(m: Expr, name: str) -> Tensor:
        return te.compute((m,), lambda i: _base_coordinate(i, m, dtype, align_corners), f"base_{name}")

    bases = list(map(base, reversed(size), "whd"))

    def element(*at: Expr) -> Expr:
        image, *place = (*at[:pair_dim], *at[pair_dim + 1 :])
        *factors, shift = (cast(theta[image, at[pair_dim], column], dtype) for column in range(axes + 1))
        terms = (factor * each[i] for factor, each, i in zip(factors, bases, reversed(place), strict=True))
        return cast(functools.reduce(operator.add, terms) + shift, theta.dtype)

    shape = [theta.shape[0], *size]
    return te.compute((*shape[:pair_dim], axes, *shape[pair_dim:]), element, "affine_grid")


def _base_coordinate(i: Expr, m: Expr, dtype: DType, align_corners: bool) -> Expr:
    """`torch.linspace(-1, 1, m)[i]`, which counts from the nearer end; drawn in to the pixels' centres."""
    steps = cast(m - 1, dtype)
    step = 2 / steps
    value = select(i < m // 2, fma(step, cast(i, dtype), -1.0), fma(-step, cast(m - 1 - i, dtype), 1.0))
    return select(m.equal(1), 0.0, value if align_corners else value * steps / cast(m, dtype))
