"""OpenCV's filters of 2, 4 and 8 taps. The width goes first, and edges repeat."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from aliquot import te
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT16, INT32, INT64, UINT8, UINT16, DType
from aliquot.ir.expr import Expr
from aliquot.ir.ops import call, cast, const, rounded, select
from aliquot.resample.edges import Taps
from aliquot.resample.emulation import (
    KEYS_A,
    cubic_beyond_one,
    cubic_within_one,
    double,
    pick,
    scaled_centres,
    single,
    slack,
)
from aliquot.resample.opencv.image import Image, factor, step
from aliquot.resample.request import Axis
from aliquot.resample.resampler import Arithmetic, Index, filter_axis, fixed_point, from_float, looked_up, row_sums
from aliquot.te import Tensor
from aliquot.te.tensor import constant

_WEIGHT_BITS = 11

Weight: TypeAlias = Callable[[Expr, Expr], Expr]
"""The weight of tap k of output i."""

Terms: TypeAlias = Sequence[tuple[Expr, Expr]]
"""A value and its weight for each tap."""


@dataclass(frozen=True, eq=False)
class _Position:
    """Where the outputs of an axis lie: output i is `fraction(i)` past the input `left(i)`."""

    axis: Axis
    left: Index
    fraction: Callable[[Expr], Expr]

    def at_edges_on_pixel(self) -> _Position:
        """These positions, with the fraction 0 beyond the centres of the first and last pixels."""
        left, last = self.left, self.axis.n - 1
        return _Position(self.axis, left, lambda i: select((left(i) < 0) | (left(i) >= last), 0, self.fraction(i)))


class _Taps(Taps):
    """The two ways in which OpenCV applies a filter."""

    def apply(self, x: Tensor, combine: Callable[[Terms, tuple[Expr, ...]], Expr], name: str) -> Tensor:
        """A pass that keeps its taps apart even at an edge, for arithmetic that rounds each product."""
        shape = (*x.shape[: self.axis.dim], self.axis.m, *x.shape[self.axis.dim + 1 :])
        return te.compute(shape, lambda *indices: combine(self.terms(x, indices), indices), name)

    def apply_exactly(self, x: Tensor, total: DType, finish: Callable[[Expr], Expr], name: str) -> Tensor:
        """A pass that sums in the integer type `total`, so that weights can merge at an edge."""
        windows, merged = self.merged(f"merged_{self.weights.name}")
        arithmetic = Arithmetic(const(0, total), lambda sum, x, w: sum + cast(x, total) * cast(w, total), finish)
        return filter_axis(x, windows, merged, arithmetic, name)


def linear(image: Image, name: str) -> Tensor:
    return _two_taps(image, _centred(image.height, FLOAT32), _centred(image.width, FLOAT32), name)


def enlarging_area(image: Image, name: str) -> Tensor:
    """Area where an axis grows: both axes blend the two inputs around an output's right edge."""

    def position(axis: Axis) -> _Position:
        def left(i: Expr) -> Expr:
            return rounded("floor", double(i) * step(axis))

        def fraction(i: Expr) -> Expr:
            beyond = single(double(i) + 1 - (left(i) + 1) * factor(axis))
            return select(beyond <= 0, 0, beyond - rounded("floor", beyond))

        exact = scaled_centres(axis).leftmost
        return _Position(axis, looked_up(axis, left, exact, slack(axis), f"edge_left_{axis.name}"), fraction)

    return _two_taps(image, position(image.height), position(image.width), name)


def linear_exact(image: Image, name: str) -> Tensor:
    """OpenCV's bit-exact linear filter: weights as wide as the pixels, and one rounding."""
    dtype = image.pixels.dtype
    bits = dtype.bits
    double_width, total = (INT16, INT32) if dtype is UINT8 else (INT32, INT64)

    def taps(axis: Axis) -> _Taps:
        position = _centred(axis, FLOAT64)

        def weight(i: Expr, k: Expr) -> Expr:
            right = rounded("round", position.fraction(i) * 2**bits)
            return cast(pick(k, 2**bits - right, right), double_width)

        return _Taps(axis, position.left, te.compute((axis.m, 2), weight, f"weights_{axis.name}"))

    # Less half its range, an unsigned row fits the signed lanes that dot products take. Its int32 sum may wrap.
    middle = 0 if dtype.is_signed else 1 << 2 * bits - 1
    rows = taps(image.width).apply_exactly(
        image.pixels, INT32, lambda sum: cast(sum - const(middle, INT32), double_width), f"{name}_w"
    )
    offset = const((middle << bits) + (1 << 2 * bits - 1), total)
    return taps(image.height).apply_exactly(rows, total, lambda sum: cast((sum + offset) >> 2 * bits, dtype), name)


def cubic(image: Image, name: str) -> Tensor:
    def taps(axis: Axis) -> _Taps:
        position = _centred(axis, FLOAT32)

        def weight(i: Expr, k: Expr) -> Expr:
            t = position.fraction(i)
            a, b, c = cubic_beyond_one(t + 1, KEYS_A), cubic_within_one(t, KEYS_A), cubic_within_one(1 - t, KEYS_A)
            return pick(k, a, b, c, 1 - a - b - c)

        return _tabulate(position, 4, weight, image.pixels.dtype)

    down, across = taps(image.height), taps(image.width)
    if image.pixels.dtype is not UINT8:
        return _float_passes(image, down, across, name, vectors_add_backwards=True)

    def blend(terms: Terms, indices: tuple[Expr, ...]) -> Expr:
        unit = 2.0 ** (-2 * _WEIGHT_BITS)
        in_floats = _float_sum([(value, single(weight) * unit) for value, weight in reversed(terms)], FLOAT32)
        fixed = fixed_point(2 * _WEIGHT_BITS, UINT8)
        in_integers = fixed.finish(sum((value * cast(weight, INT32) for value, weight in terms), fixed.init))
        return select(image.is_in_whole_vector(indices, 8), from_float(in_floats, UINT8), in_integers)

    return down.apply(across.apply_exactly(image.pixels, INT32, lambda sum: sum, f"{name}_w"), blend, name)


def lanczos(image: Image, name: str) -> Tensor:
    dtype = image.pixels.dtype
    down, across = (_lanczos_taps(axis, dtype) for axis in image.axes)
    if dtype is not UINT8:
        return _float_passes(image, down, across, name, vectors_add_backwards=dtype is not UINT16)
    rows = across.apply_exactly(image.pixels, INT32, lambda sum: sum, f"{name}_w")
    fixed = fixed_point(2 * _WEIGHT_BITS, UINT8)
    return down.apply_exactly(rows, INT32, lambda sum: fixed.finish(sum + fixed.init), name)


def _centred(axis: Axis, dtype: DType) -> _Position:
    def coordinate(i: Expr) -> Expr:
        return cast((double(i) + 0.5) * step(axis) - 0.5, dtype)

    def left(i: Expr) -> Expr:
        return rounded("floor", coordinate(i))

    index = looked_up(axis, left, scaled_centres(axis).floor, slack(axis), f"left_{axis.name}")
    return _Position(axis, index, lambda i: coordinate(i) - left(i))


def _tabulate(position: _Position, count: int, weight: Weight, pixel_type: DType) -> _Taps:
    """A filter of `count` taps with its weights in a table: float32, or for bytes int16, each rounded on its own."""

    def stored(i: Expr, k: Expr) -> Expr:
        return from_float(weight(i, k) * 2**_WEIGHT_BITS, INT16) if pixel_type is UINT8 else weight(i, k)

    axis = position.axis
    weights = te.compute((axis.m, count), stored, f"weights_{axis.name}")
    return _Taps(axis, lambda i: position.left(i) - (count // 2 - 1), weights)


def _two_taps(image: Image, vertical: _Position, horizontal: _Position, name: str) -> Tensor:
    def taps(position: _Position) -> _Taps:
        fraction = position.fraction
        return _tabulate(position, 2, lambda i, k: pick(k, 1 - fraction(i), fraction(i)), image.pixels.dtype)

    down, across = taps(vertical), taps(horizontal.at_edges_on_pixel())
    if image.pixels.dtype is not UINT8:
        return _float_passes(image, down, across, name, vectors_add_backwards=False)

    def blend(terms: Terms, _: tuple[Expr, ...]) -> Expr:
        """The weighted sum of two rows. Each product keeps only its high half, so this pass stays in 16-bit lanes."""
        upper, lower = (cast((cast(value, INT32) * cast(weight, INT32)) >> 16, INT16) for value, weight in terms)
        two = const(2, INT16)
        return cast((upper + lower + two) >> two, UINT8)

    rows = across.apply_exactly(image.pixels, INT32, lambda sum: cast(sum >> 4, INT16), f"{name}_w")
    return down.apply(rows, blend, name)


def _lanczos_taps(axis: Axis, pixel_type: DType) -> _Taps:
    """The eight taps of Lanczos.

    They are an eighth of a turn apart, so one sine and one cosine give the product of sines for all eight.
    """
    position, root = _centred(axis, FLOAT32), math.sqrt(0.5)
    turns = [(1, 0), (-root, -root), (0, 1), (root, -root), (-1, 0), (root, root), (0, -1), (-root, root)]
    mix = constant(np.array(turns), f"turns_{axis.name}")

    def angle(distance: Expr) -> Expr:
        return double(-distance) * math.pi * 0.25

    def of_first_tap(function: str) -> Tensor:
        name = f"{function}_{axis.name}"
        return te.compute((axis.m,), lambda i: call(f"libm.{function}", angle(position.fraction(i) + 3)), name)

    sine, cosine = of_first_tap("sin"), of_first_tap("cos")

    def raw_weight(i: Expr, k: Expr) -> Expr:
        distance = position.fraction(i) + 3 - single(k)
        value = (mix[k, 0] * sine[i] + mix[k, 1] * cosine[i]) / (angle(distance) * angle(distance))
        return select(abs(distance) >= 1e-6, single(value), 1e30)  # A tap under the centre outweighs the rest.

    raw = te.compute((axis.m, 8), raw_weight, f"raw_{axis.name}")
    sums = row_sums(raw, f"sums_{axis.name}")
    return _tabulate(position, 8, lambda i, k: raw[i, k] * (1 / sums[i]), pixel_type)


def _float_sum(terms: Terms, working: DType) -> Expr:
    return functools.reduce(operator.add, (cast(value, working) * cast(weight, working) for value, weight in terms))


def _float_passes(image: Image, down: _Taps, across: _Taps, name: str, *, vectors_add_backwards: bool) -> Tensor:
    """Both passes in floats, with no product fused.

    The order of a sum can tip an integer, so for those it follows OpenCV's two loops.
    """
    dtype = image.pixels.dtype
    working = FLOAT64 if dtype is FLOAT64 else FLOAT32

    def blend(terms: Terms, indices: tuple[Expr, ...]) -> Expr:
        total = _float_sum(terms, working)
        if vectors_add_backwards and dtype.is_integer:
            total = select(image.is_in_whole_vector(indices, 8), _float_sum(terms[::-1], working), total)
        return from_float(total, dtype)

    return down.apply(across.apply(image.pixels, lambda terms, _: _float_sum(terms, working), f"{name}_w"), blend, name)
