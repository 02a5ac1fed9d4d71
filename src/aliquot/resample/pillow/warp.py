"""Pillow's `Image.transform`, affine and perspective, byte for byte. The centre of its first pixel is at (0.5, 0.5)."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from aliquot import te
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT32, UINT8, UINT16
from aliquot.ir.expr import TRUE, Expr, Reduce, Var
from aliquot.ir.ops import all_of, cast, ceil_div, select
from aliquot.resample.emulation import double
from aliquot.resample.warp.matrices import Rows, inverse, quotient
from aliquot.resample.warp.request import Warp, WarpProfile, project, require_blendable
from aliquot.resample.warp.source import CUBIC_TAPS, LINEAR_TAPS, Indices, pixel_at, split
from aliquot.te import Tensor

_FRACTION_BITS = 16
_FIXED_POINT_LIMIT = 32768.0
_MARK_STRIDES = (1024, 32)


def _invert(matrix: Rows) -> Rows:
    """The inverse, with half a pixel taken off before it and added after it, and with a 1 in its last corner."""
    x, y, *divisor = ((a, b, c - (a + b) * 0.5) for a, b, c in inverse(matrix))
    if not divisor:
        return [(a, b, c + 0.5) for a, b, c in (x, y)]
    (w,) = divisor
    moved = ([own + 0.5 * other for own, other in zip(row, w, strict=True)] for row in (x, y))
    return [[quotient(each, w[2]) for each in row] for row in (*moved, w)]


def _case(coefficients: Rows, size: Sequence[int], method: str) -> str | None:
    """How an affine transform finds the nearest pixel."""
    if method != "nearest" or len(coefficients) == 3:
        return None
    return "scaled" if _is_scaling(coefficients) else "fixed" if _fits_fixed_point(coefficients, size) else "summed"


def _is_scaling(rows: Rows) -> Any:
    return abs(rows[0][1]) + abs(rows[1][0]) <= 0


def _fits_fixed_point(rows: Rows, size: Sequence[Any]) -> Any:
    corners = itertools.product(rows, (0, size[0]), (0, size[1]))
    return functools.reduce(operator.and_, [abs(a * x + b * y + c) < _FIXED_POINT_LIMIT for (a, b, c), y, x in corners])


def _warp(warp: Warp) -> Tensor:
    source = warp.source
    require_blendable(source, warp.method, "like='pillow'", (UINT8, INT32, FLOAT32))
    if warp.method == "nearest" and not warp.is_perspective and source.dtype is not UINT16:  # I;16 has no shortcut.
        pixel = _nearest_affine(warp)
        return source.compute(warp.size, lambda at: source.read(at, pixel(*source.place(at))), "warp")

    def element(at: Indices) -> Expr:
        y, x = (double(i) + 0.5 for i in source.place(at))
        place = project([a * x + b * y + c for a, b, c in warp.rows()])
        if warp.method == "nearest":
            return source.read(at, list(map(pixel_at, place)))
        taps, blend = (CUBIC_TAPS, _cubic) if warp.method == "bicubic" else (LINEAR_TAPS, _linear)
        value = dataclasses.replace(source, border="replicate").interpolate(
            at, [split(each - 0.5) for each in place], taps, blend, FLOAT32 if source.dtype.is_float else INT32
        )
        is_inside = all_of((p >= 0) & (p < double(n)) for p, n in zip(place, source.lengths, strict=True))
        return select(is_inside, cast(value, source.dtype), source.fill_for(at))  # The cast truncates.

    return source.compute(warp.size, element, "warp")


def _linear(values: Sequence[Expr], t: Expr) -> Expr:
    """Taps are added and subtracted in their own type, which is float64 only in the second step. So too in `_cubic`."""
    a, b = values
    return double(a) + double(b - a) * t


def _cubic(values: Sequence[Expr], t: Expr) -> Expr:
    """Keys's kernel with a = -1, where `resize` has -0.5."""
    a, b, c, d = values
    return double(b) + t * (double(c - a) + t * (double(2 * (a - b) + c - d) + t * double(b - a - c + d)))


def _nearest_affine(warp: Warp) -> Callable[[Expr, Expr], Sequence[Expr]]:
    """The pixel (y, x) for a row and a column. Pillow steps from one to the next: in 16.16 bits if those suffice."""
    if warp.case is not None:
        return {"scaled": _scaled, "fixed": _fixed, "summed": _summed}[warp.case](warp)
    is_scaling, fits = _is_scaling(warp.rows()), _fits_fixed_point(warp.rows(), list(map(double, warp.size)))
    cases = _scaled(warp, is_scaling), _fixed(warp), _summed(warp, ~is_scaling & ~fits)
    return lambda row, column: [
        select(is_scaling, scaled, select(fits, fixed, summed))
        for scaled, fixed, summed in zip(*(case(row, column) for case in cases), strict=True)
    ]


def _fixed(warp: Warp) -> Callable[[Expr, Expr], Sequence[Expr]]:
    def entry(row: Expr, column: Expr) -> Expr:
        a, b, c = (warp.coefficients[row, each] for each in range(3))
        value = select(column < 2, warp.coefficients[row, column], c + a * 0.5 + b * 0.5)
        return pixel_at(value * float(1 << _FRACTION_BITS) + 0.5)

    steps = te.compute((2, 3), entry, "steps")
    return lambda y, x: [
        (steps[row, 0] * cast(x, INT32) + (steps[row, 1] * cast(y, INT32) + steps[row, 2])) >> _FRACTION_BITS
        for row in (1, 0)
    ]


def _scaled(warp: Warp, is_needed: Expr = TRUE) -> Callable[[Expr, Expr], Sequence[Expr]]:
    def table(step: Expr, offset: Expr, count: Expr, name: str) -> Tensor:
        coordinate = _running_sums(lambda: offset + step * 0.5, step, (count,), is_needed, name)
        return te.compute((count,), lambda i: pixel_at(coordinate(i)), name)

    (a, _, c), (_, e, f) = warp.rows()
    rows, columns = table(e, f, warp.size[0], "source_h"), table(a, c, warp.size[1], "source_w")
    return lambda y, x: [rows[y], columns[x]]


def _summed(warp: Warp, is_needed: Expr = TRUE) -> Callable[[Expr, Expr], Sequence[Expr]]:
    def axis(a: Expr, b: Expr, c: Expr, name: str) -> Callable[..., Expr]:
        first = _running_sums(lambda: c + b * 0.5 + a * 0.5, b, warp.size[:1], is_needed, f"first_{name}")
        return _running_sums(first, a, warp.size, is_needed, name)

    across, down = (axis(a, b, c, name) for (a, b, c), name in zip(warp.rows(), "xy", strict=True))
    return lambda y, x: [pixel_at(down(y, x)), pixel_at(across(y, x))]


def _running_sums(
    start: Callable[..., Expr], step: Expr, shape: Sequence[Expr], is_needed: Expr, name: str
) -> Callable[..., Expr]:
    """The values of `x += step` along the last axis of `shape`, from the `start` for the other indices.

    `resample.running_sum` needs positive values. This repeats the additions, from the nearest of some kept marks.
    """

    def after(value: Expr, additions: Expr) -> Expr:
        total = Var("total", FLOAT64)
        return Reduce((Var("k"),), (select(is_needed, additions, 0),), (total,), (value,), (total + step,), 0)

    def with_marks(value_at: Callable[..., Expr], stride: int) -> Callable[..., Expr]:
        fewer = (*shape[:-1], ceil_div(shape[-1], stride))
        marks = te.compute(fewer, lambda *at: value_at(*at[:-1], at[-1] * stride), f"{name}_every_{stride}")
        return lambda *at: after(marks[(*at[:-1], at[-1] // stride)], at[-1] % stride)

    return functools.reduce(with_marks, _MARK_STRIDES, lambda *at: after(start(*at[:-1]), at[-1]))


PILLOW_WARP = WarpProfile("pillow", _invert, _warp, ("constant",), _case)
