"""OpenCV 5's `warpAffine`, `warpPerspective` and `remap`, as its AVX2 code computes them with IPP off.

The usual types and counts of channels have float32 kernels, which are here. The others go to `fixed_point_warp`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from aliquot.errors import ArgumentTypeError
from aliquot.ir.dtype import FLOAT32, UINT8, UINT16
from aliquot.ir.expr import Expr
from aliquot.ir.ops import all_of, clamp, fma, maximum, minimum, select
from aliquot.resample.emulation import KEYS_A, double, single
from aliquot.resample.opencv import fixed_point_warp
from aliquot.resample.warp.matrices import Rows, adjugate, quotient
from aliquot.resample.warp.request import Warp, WarpProfile, project
from aliquot.resample.warp.source import (
    CUBIC_TAPS,
    LINEAR_TAPS,
    Indices,
    Position,
    Source,
    nearest_pixel,
    split,
    tamed,
    to_pixel,
)
from aliquot.te import Tensor

Map: TypeAlias = Callable[[Expr, Expr], Sequence[Expr]]
"""The (y, x) in the input, in float32, for a row and a column of the output."""

_COLUMNS = 16
"""Those that one iteration of the vector loop computes. The scalar loop for the rest adds in another order."""
_CUBIC_LANES, _CUBIC_BLOCK = 8, 128


def _invert(matrix: Rows) -> Rows:
    """A singular matrix gives zeros."""
    rows, determinant = adjugate(matrix)
    scale = quotient(1.0, determinant, 0.0)
    if len(matrix) == 3:
        return [(a * scale, b * scale, c * scale) for a, b, c in rows]
    (_, _, right), (_, _, down) = matrix
    return [(a * scale, b * scale, -(a * scale) * right - b * scale * down) for a, b, _ in rows]


def _warp(warp: Warp) -> Tensor:
    if not _has_float_kernel(warp.source):
        return fixed_point_warp.warp(warp)
    rows = warp.rows(FLOAT32)

    def linear(row: Expr, column: Expr) -> list[Expr]:
        y, x, is_vector = single(row), single(column), column < warp.size[1] // _COLUMNS * _COLUMNS
        return project([select(is_vector, fma(a, x, b * y + c), fma(a, x, b * y) + c) for a, b, c in rows])

    def cubic(row: Expr, column: Expr) -> list[Expr]:
        y, x = single(row), single(column)
        if not warp.is_perspective:
            return project([a * x + (b * y + c) for a, b, c in rows])
        u, v, w = (double(a) * double(x) + double(b * y + c) for a, b, c in rows)
        return [tamed(single(each * (1 / w))) for each in (v, u)]

    return _sample(warp.source, warp.size, cubic if warp.method == "bicubic" else linear, warp.method, "warp")


def remap(source: Source, size: Sequence[Expr], coordinates: Map, method: str, *, is_relative: bool) -> Tensor:
    """Relative coordinates count from the output's own place."""

    def absolute(*place: Expr) -> list[Expr]:
        pairs = zip(coordinates(*place), place, strict=True)
        return [tamed(p + single(i) if is_relative else p) for p, i in pairs]

    def in_parts(*place: Expr) -> list[Expr]:
        parts = 1 if method == "nearest" else fixed_point_warp.PARTS
        return [nearest_pixel(tamed(p * parts)) for p in coordinates(*place)]

    if _has_float_kernel(source):
        return _sample(source, size, absolute, method, "remap")
    return fixed_point_warp.sample(source, size, in_parts, method, "remap", is_relative=is_relative)


def _has_float_kernel(source: Source) -> bool:
    channels = 1 if source.channel_dim is None else source.pixels.shape[source.channel_dim]
    if not isinstance(channels, int):
        raise ArgumentTypeError(
            f"x: got `{channels}` channels, but like='opencv' picks its arithmetic by their number; make it a constant"
        )
    return source.dtype in (UINT8, UINT16, FLOAT32) and channels in (1, 3, 4)


def _sample(source: Source, size: Sequence[Expr], coordinates: Map, method: str, name: str) -> Tensor:
    def positions(row: Expr, column: Expr) -> list[Position]:
        place = coordinates(row, column)
        if method == "bicubic":  # Even where the border reflects or wraps.
            reach = (single(maximum(n, 16)) for n in source.lengths)
            place = [clamp(p, -n, 2 * n) for p, n in zip(place, reach, strict=True)]
        return list(map(split, place))

    taps, blend = (CUBIC_TAPS, _cubic) if method == "bicubic" else (LINEAR_TAPS, _linear)

    def is_outside(row: Expr, column: Expr) -> Expr:
        pixel = [each.pixel for each in positions(row, column)]
        return ~source.reaches(pixel, [(-1, 3)] * 2)

    def element(at: Indices) -> Expr:
        row, column = source.place(at)
        if method == "nearest":
            return source.read(at, list(map(nearest_pixel, coordinates(row, column))))
        value = to_pixel(source.interpolate(at, positions(row, column), taps, blend, FLOAT32), source.dtype)
        if method == "bilinear" or source.border != "constant" or not source.dtype.is_float:
            return source.filled_outside(at, positions(row, column), taps, value)
        first, is_whole = _cubic_vector(column, size[1])
        is_filled = is_whole & all_of(is_outside(row, minimum(first + k, size[1] - 1)) for k in range(_CUBIC_LANES))
        return select(is_filled, source.fill_for(at), value)

    return source.compute(size, element, name)


def _cubic_vector(column: Expr, width: Expr) -> tuple[Expr, Expr]:
    """The first column of the vector that has this one, and whether there is one. In each block the last steps back.

    The cubic kernel copies the fill only where a whole vector is outside. Elsewhere it blends it, which rounds.
    """
    left = column // _CUBIC_BLOCK * _CUBIC_BLOCK
    last = minimum(left + _CUBIC_BLOCK, width) - _CUBIC_LANES
    return maximum(select(column >= last, last, column // _CUBIC_LANES * _CUBIC_LANES), 0), last >= left


def _linear(values: Sequence[Expr], t: Expr) -> Expr:
    return fma(t, values[1] - values[0], values[0])


def _cubic(values: Sequence[Expr], t: Expr) -> Expr:
    s = 1 - t
    first, last = KEYS_A * (t * (s * s)), KEYS_A * (t * t * s)
    near = fma(t * t, fma(KEYS_A + 2, t, -(KEYS_A + 3)), 1.0)
    far = 1 - first - near - last
    return fma(values[3], last, fma(values[2], far, fma(values[1], near, values[0] * first)))


OPENCV_WARP = WarpProfile("opencv", _invert, _warp)
