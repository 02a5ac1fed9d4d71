"""Where each `coordinate_transformation_mode` puts the outputs of an axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import FLOAT64, INT32, DType
from aliquot.ir.expr import FALSE, Expr
from aliquot.ir.ops import any_of, as_index, cast, clamp, const, maximum, minimum, rounded, select
from aliquot.resample.coordinates import Coordinate, align_corners, asymmetric, half_pixel, in_lowest_terms
from aliquot.resample.request import Axis

COORDINATES: dict[str, Callable[[Axis, Expr, Expr], Coordinate]] = {
    "asymmetric": lambda axis, p, q: asymmetric(q, p),
    "half_pixel": lambda axis, p, q: half_pixel(q, p),
    "pytorch_half_pixel": lambda axis, p, q: in_lowest_terms(2 * q, select(axis.m > 1, q - p, 0), 2 * p),
    "align_corners": lambda axis, p, q: align_corners(axis.n, axis.m),
    "tf_half_pixel_for_nn": lambda axis, p, q: in_lowest_terms(2 * q, q, 2 * p),
    # What the outputs leave uncovered is shared between the two ends.
    "half_pixel_symmetric": lambda axis, p, q: in_lowest_terms(
        2 * q, Facts().simplify(q - p + axis.n * p - axis.m * q), 2 * p
    ),
}
"""Each mode's coordinates. A scale p / q places the outputs as p of them over q inputs lie, however many there are."""
CROP_MODE = "tf_crop_and_resize"
MODES = (*COORDINATES, CROP_MODE)

_LARGEST_ROI_TERM = 2**24
"""The largest term in the fractions of an exact roi. One that needs more stays a float.

Times two lengths, its numerators could overflow.
"""

_FLOAT_ROUNDINGS: dict[str, Callable[[Expr], Expr]] = {
    "floor": lambda position: rounded("floor", position),
    "ceil": lambda position: rounded("ceil", position),
    "round": lambda position: rounded("round", position),
    "round_prefer_floor": lambda position: rounded("ceil", position - 0.5),
    "round_prefer_ceil": lambda position: rounded("floor", position + 0.5),
}


@dataclass(frozen=True, eq=False)
class FloatCrop:
    """The coordinates of a crop from `start` to `stop`, float64 shares of an axis. It reads as a Coordinate does."""

    axis: Axis
    start: Expr
    stop: Expr

    def position(self, i: Expr) -> Expr:
        last, steps = cast(self.axis.n - 1, FLOAT64), cast(maximum(self.axis.m - 1, 1), FLOAT64)
        first, final = self.start * last, self.stop * last
        first = select(self.axis.m > 1, first, (first + final) * 0.5)
        # Dividing last keeps whole positions whole, and the clamp keeps a rounding error from leaving the crop.
        position = (first * steps + (final - first) * cast(i, FLOAT64)) / steps
        return clamp(position, minimum(first, final), maximum(first, final))

    def _inside(self, i: Expr) -> Expr:
        return clamp(self.position(i), 0, cast(self.axis.n - 1, FLOAT64))

    def rounded(self, i: Expr, rounding: str) -> Expr:
        return as_index(cast(_FLOAT_ROUNDINGS[rounding](self._inside(i)), INT32))

    def floor(self, i: Expr) -> Expr:
        return self.rounded(i, "floor")

    def fraction(self, i: Expr, dtype: DType) -> Expr:
        return cast(self._inside(i) - rounded("floor", self._inside(i)), dtype)


@dataclass(frozen=True, eq=False)
class Sampling:
    """Where the outputs of an axis lie among its inputs."""

    axis: Axis
    coordinate: Coordinate | FloatCrop
    copied: Expr
    """A condition on sizes under which each output lies on the input of its own number."""
    may_extrapolate: bool = False

    def is_outside(self, i: Expr) -> Expr:
        """Whether output i of a crop lies beyond the first or the last input."""
        coordinate, last = self.coordinate, self.axis.n - 1
        if not self.may_extrapolate:
            return FALSE
        if isinstance(coordinate, FloatCrop):  # Its own negation, so that NaN is outside.
            return ~((coordinate.position(i) >= 0) & (coordinate.position(i) <= cast(last, FLOAT64)))
        return (coordinate.numerator(i) < 0) | (coordinate.numerator(i) > last * coordinate.denominator)


def sample_whole(axis: Axis, mode: str) -> Sampling:
    is_shifted = mode == "tf_half_pixel_for_nn"
    return Sampling(axis, COORDINATES[mode](axis, axis.m, axis.n), FALSE if is_shifted else axis.unchanged)


def sample_crop(axis: Axis, start: Fraction | Expr, stop: Fraction | Expr) -> Sampling:
    """The sampling of a crop: from start*(n - 1) to stop*(n - 1), or half way for a single output."""
    if isinstance(start, Expr) or isinstance(stop, Expr):
        return Sampling(axis, FloatCrop(axis, _as_float(start), _as_float(stop)), FALSE, may_extrapolate=True)
    may_extrapolate = not (0 <= start <= 1 and 0 <= stop <= 1)
    parts = math.lcm(start.denominator, stop.denominator)
    first, final = int(start * parts), int(stop * parts)
    if max(parts, abs(first), abs(final)) > _LARGEST_ROI_TERM:
        return Sampling(axis, FloatCrop(axis, _as_float(start), _as_float(stop)), FALSE, may_extrapolate)
    last, steps = axis.n - 1, maximum(axis.m - 1, 1)
    offset = select(axis.m > 1, 2 * first * last * steps, (first + final) * last)
    coordinate = in_lowest_terms(2 * (final - first) * last, offset, 2 * parts * steps)
    return Sampling(axis, coordinate, axis.unchanged if start == 0 and stop == 1 else FALSE, may_extrapolate)


def _as_float(share: Fraction | Expr) -> Expr:
    return cast(share, FLOAT64) if isinstance(share, Expr) else const(float(share), FLOAT64)


def any_outside(samplings: Sequence[Sampling], indices: Sequence[Expr]) -> Expr:
    """Whether the output at `indices` lies beyond the input along some axis."""
    return any_of(each.is_outside(indices[each.axis.dim]) for each in samplings)
