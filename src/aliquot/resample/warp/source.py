"""Reading an image at any coordinate, however wild.

A coordinate becomes one int32, and each tap lies a constant away from it. A border is then a function of that sum
which changes nothing inside the image, so the compiler can give the inside code without it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from aliquot import te
from aliquot.ir.dtype import INT32, DType
from aliquot.ir.expr import Expr, ExprLike
from aliquot.ir.ops import all_of, as_index, cast, clamp, const, maximum, minimum, rounded, select
from aliquot.te import Tensor

BORDERS = ("constant", "replicate", "reflect", "reflect-101", "wrap")
LINEAR_TAPS, CUBIC_TAPS = (0, 1), (-1, 0, 1, 2)
"""Their distances from the pixel at or before the coordinate."""

_FAR = 2.0**31

Indices: TypeAlias = Sequence[Expr]
"""Those of one element of the output."""
Blend: TypeAlias = Callable[[Sequence[Expr], Expr], Expr]
"""Combines the taps along one axis, given the coordinate's fraction."""


class Position(NamedTuple):
    """A coordinate, as the pixel at or before it and the way from there to the next."""

    pixel: Expr
    fraction: Expr


def pixel_at(coordinate: Expr) -> Expr:
    """The floor, as an int32. It saturates."""
    return cast(rounded("floor", coordinate), INT32)


def nearest_pixel(coordinate: Expr) -> Expr:
    """Ties go to the even one."""
    return cast(rounded("round", coordinate), INT32)


def split(coordinate: Expr) -> Position:
    return Position(pixel_at(coordinate), coordinate - rounded("floor", coordinate))


def tamed(coordinate: Expr) -> Expr:
    """A finite coordinate. NaN, which would be cast to pixel 0, goes far before the image."""
    return select(coordinate > -_FAR, minimum(coordinate, _FAR), -_FAR)


def to_pixel(value: Expr, dtype: DType) -> Expr:
    """A blend in the image's type. An integer is rounded to even, and saturates."""
    return cast(value if dtype.is_float else rounded("round", value), dtype)


def fold(i: Expr, n: Expr, border: str) -> Expr:
    """The pixel that stands at `i` when an axis of length `n` is continued by a border."""
    if border == "wrap":
        beyond = i % n
    elif border == "reflect":
        beyond = minimum(i % (2 * n), 2 * n - 1 - i % (2 * n))
    elif border == "reflect-101":
        period = maximum(2 * n - 2, 1)
        beyond = minimum(i % period, period - i % period)
    else:
        return clamp(i, 0, n - 1)
    return clamp(select((i >= 0) & (i < n), i, beyond), 0, n - 1)


@dataclass(frozen=True, eq=False)
class Source:
    """A tensor that is continued for ever along `dims`. Coordinates, pixels and sizes are all in the order of those."""

    pixels: Tensor
    dims: tuple[int, ...]
    channel_dim: int | None = None
    border: str = "constant"
    fill: Tensor | None = None
    """The constant border, for each channel. None is zero."""

    @property
    def dtype(self) -> DType:
        return self.pixels.dtype

    @property
    def lengths(self) -> list[Expr]:
        return [self.pixels.buffer.shape[dim] for dim in self.dims]

    def compute(self, size: Sequence[ExprLike], element: Callable[[Indices], Expr], name: str) -> Tensor:
        """The stage that has the other axes of the pixels, and `size` along `dims`."""
        return te.compute(self._along_dims(self.pixels.shape, size), lambda *at: element(at), name)

    def place(self, at: Indices) -> list[Expr]:
        """An output's indices along `dims`."""
        return [at[dim] for dim in self.dims]

    def fill_for(self, at: Indices) -> Expr:
        if self.fill is None:
            return const(0, self.dtype)
        return self.fill[0 if self.channel_dim is None else at[self.channel_dim]]

    def reaches(self, pixel: Sequence[Expr], offsets: Sequence[Sequence[int]]) -> Expr:
        """Whether one of the taps is inside the image. `offsets` has their distances from `pixel` for each axis."""
        return all_of(
            (i >= -max(taps)) & (i <= cast(n - 1 - min(taps), INT32))
            for i, taps, n in zip(pixel, offsets, self.lengths, strict=True)
        )

    def read(self, at: Indices, pixel: Sequence[Expr], offset: Sequence[int] | None = None) -> Expr:
        """The value at `pixel + offset`, in the image and the channel of the output `at`."""
        offset = offset or [0] * len(pixel)
        folded = [fold(as_index(i) + k, n, self.border) for i, k, n in zip(pixel, offset, self.lengths, strict=True)]
        value = self.pixels[self._along_dims(at, folded)]
        if self.border != "constant":
            return value
        return select(self.reaches(pixel, [[k] for k in offset]), value, self.fill_for(at))

    def interpolate(
        self, at: Indices, positions: Sequence[Position], taps: Sequence[int], blend: Blend, dtype: DType
    ) -> Expr:
        """The taps around a place, converted to `dtype` and blended along each axis, the last one first."""

        def blended(offset: tuple[int, ...]) -> Expr:
            if len(offset) == len(positions):
                return cast(self.read(at, [each.pixel for each in positions], offset), dtype)
            return blend([blended((*offset, k)) for k in taps], positions[len(offset)].fraction)

        return blended(())

    def filled_outside(self, at: Indices, positions: Sequence[Position], taps: Sequence[int], value: Expr) -> Expr:
        """`value`, or the fill where all taps are. Where blending the fill gives it back, this only saves the work."""
        if self.border != "constant":
            return value
        return select(
            self.reaches([each.pixel for each in positions], [taps] * len(positions)), value, self.fill_for(at)
        )

    def _along_dims(self, others: Sequence[ExprLike], values: Sequence[ExprLike]) -> list[ExprLike]:
        replaced = dict(zip(self.dims, values, strict=True))
        return [replaced.get(dim, other) for dim, other in enumerate(others)]
