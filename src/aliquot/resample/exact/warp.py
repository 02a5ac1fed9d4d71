"""Exact mode's warp. Its pixels never change between releases, so neither may one rounding in this file."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from aliquot.ir.dtype import FLOAT16, FLOAT32, FLOAT64, INT8, INT16, INT32, UINT8, UINT16, UINT32, DType
from aliquot.ir.expr import Expr
from aliquot.ir.ops import all_of, cast, fma, rounded, select
from aliquot.resample.warp.matrices import inverse
from aliquot.resample.warp.request import Warp, WarpProfile, require_blendable
from aliquot.resample.warp.source import CUBIC_TAPS, LINEAR_TAPS, Blend, Indices, Position, pixel_at, to_pixel
from aliquot.te import Tensor

_SNAP = 2.0**-24
"""A coordinate this near to a pixel is on it. That forgives the rounding of cos(pi / 2), and of an inverse."""

_WORKING_TYPES = {
    **dict.fromkeys((UINT8, INT8, UINT16, INT16, FLOAT16, FLOAT32), FLOAT32),
    **dict.fromkeys((UINT32, INT32, FLOAT64), FLOAT64),
}


def _warp(warp: Warp) -> Tensor:
    source = warp.source
    require_blendable(source, warp.method, "exact mode", tuple(_WORKING_TYPES))

    def element(at: Indices) -> Expr:
        coordinates = warp.coordinates(at)
        if warp.method == "nearest":
            return source.read(at, [pixel_at(each + (0.5 + _SNAP)) for each in coordinates])
        working = _WORKING_TYPES[source.dtype]
        taps, blend = _filter(warp.method, source.dtype)
        positions = [_snapped(each, working) for each in coordinates]
        value = to_pixel(source.interpolate(at, positions, taps, blend, working), source.dtype)
        return value if source.dtype.is_float else source.filled_outside(at, positions, taps, value)

    return source.compute(warp.size, element, "warp")


def _snapped(coordinate: Expr, dtype: DType) -> Position:
    fraction = cast(coordinate - rounded("floor", coordinate + _SNAP), dtype)
    return Position(pixel_at(coordinate + _SNAP), select(fraction < _SNAP, 0.0, fraction))


def _filter(method: str, dtype: DType) -> tuple[Sequence[int], Blend]:
    taps, blend = (CUBIC_TAPS, _cubic) if method == "bicubic" else (LINEAR_TAPS, _mix if dtype.is_float else _step)
    return taps, functools.partial(_copying, blend, taps.index(0)) if dtype.is_float else blend


def _step(values: Sequence[Expr], t: Expr) -> Expr:
    """The difference of two integers is exact."""
    return fma(t, values[1] - values[0], values[0])


def _mix(values: Sequence[Expr], t: Expr) -> Expr:
    """The difference of two floats may overflow, and would turn an infinity into NaN."""
    return fma(t, values[1], (1 - t) * values[0])


def _cubic(values: Sequence[Expr], t: Expr) -> Expr:
    """Keys's kernel with a = -0.5, as in `resize`."""
    s = 1 - t
    outer = -0.5 * (t * s)
    near, far = (fma(d * d, fma(1.5, d, -2.5), 1.0) for d in (t, s))
    return fma(outer * t, values[3], fma(far, values[2], fma(near, values[1], outer * s * values[0])))


def _copying(blend: Blend, own: int, values: Sequence[Expr], t: Expr) -> Expr:
    """A coordinate on a pixel copies it, whatever its neighbours hold. So do equal taps, such as those of the fill."""
    is_flat = all_of(value.equal(values[own]) for k, value in enumerate(values) if k != own)
    return select(t.equal(0) | is_flat, values[own], blend(values, t))


EXACT_WARP = WarpProfile("exact", inverse, _warp)
