"""The windows and weights of exact mode. Taps outside the image are dropped, and the rest are renormalised."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from aliquot import te
from aliquot.ir.dtype import FLOAT64, INDEX, INT16, INT32, DType
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, ceil_div, clamp, const, maximum, minimum, rounded, select
from aliquot.resample import filters
from aliquot.resample.coordinates import Coordinate
from aliquot.resample.edges import renormalised
from aliquot.resample.request import Axis
from aliquot.resample.resampler import Index, Windows, fold, place_windows
from aliquot.te import Tensor

KERNELS: dict[str, tuple[int, Callable[[Expr], Expr]]] = {
    "bilinear": (2, filters.triangle),
    "bicubic": (4, lambda distance: filters.cubic(distance, -0.5)),
    "lanczos": (6, filters.lanczos3),
}
"""The diameter and the kernel of each method that has one."""

_LARGEST_WEIGHT = 127 * 257
"""The limit on a weight, which two signed bytes hold.

The largest real one, of a filter cut in half by the edge, is about 30,000.
"""


@dataclass(frozen=True, eq=False)
class AxisFilter:
    """A filter's windows and weights along one axis."""

    windows: Windows
    centres: Coordinate
    raw: Tensor
    """The [m, taps] weights before they are normalised, in float64."""
    unit: Expr
    """How far the filter is stretched, over the denominator of `centres`."""

    def float_weights(self, dtype: DType) -> Tensor:
        raw, name = self.raw, self.windows.axis.name
        weight = renormalised(raw, f"sums_{name}")
        return te.compute(raw.shape, lambda i, k: cast(weight(i, k), dtype), f"weights_{name}")

    @property
    def shift(self) -> Expr:
        """The bits of `fixed_weights`, 14 to 17. A filter stretched r times has no weight of 2 / r, so they fit."""
        doublings = [cast(self.unit >= stretch * self.centres.denominator, INDEX) for stretch in (2, 4, 8)]
        return sum(doublings, const(14, INDEX))

    def fixed_weights(self) -> Tensor:
        """int16 weights that add up to exactly 2**shift: the tap under the centre takes what rounding left over."""
        raw, windows, name = self.raw, self.windows, self.windows.axis.name
        one = const(1, INT32) << cast(self.shift, INT32)

        def factor(i: Expr) -> Expr:
            return cast(one, FLOAT64) / fold(windows.taps, const(0, FLOAT64), lambda total, k: total + raw[i, k])

        factors = te.compute((windows.axis.m,), factor, f"factors_{name}")

        def scaled(i: Expr, k: Expr) -> Expr:
            return cast(rounded("round", raw[i, k] * factors[i]), INT32)

        def leftover(i: Expr) -> Expr:
            return one - fold(windows.taps, const(0, INT32), lambda total, k: total + scaled(i, k))

        leftovers = te.compute((windows.axis.m,), leftover, f"leftovers_{name}")

        def weight(i: Expr, k: Expr) -> Expr:
            centre = clamp(self.centres.nearest(i) - windows.start(i), 0, windows.taps - 1)
            total = scaled(i, k) + select(k.equal(centre), leftovers[i], 0)
            return cast(clamp(total, -_LARGEST_WEIGHT, _LARGEST_WEIGHT), INT16)

        return te.compute(raw.shape, weight, f"weights_{name}")


def build_filter(axis: Axis, centres: Coordinate, method: str, *, antialias: bool) -> AxisFilter:
    unit = centres.filter_unit(antialias=antialias)
    if method == "area":
        windows = _windows(axis, centres.leftmost, _most_overlapped(centres))
        raw = _raw_weights(windows, centres, lambda distance: _overlap(distance, centres))
    else:
        diameter, kernel = KERNELS[method]
        most_taps = centres.most_taps(diameter, antialias=antialias)
        windows = _windows(axis, lambda i: centres.first_tap(i, diameter, antialias=antialias), most_taps, diameter)
        raw = _raw_weights(windows, centres, lambda distance: kernel(distance / cast(unit, FLOAT64)))
    return AxisFilter(windows, centres, raw, unit)


def _windows(axis: Axis, first: Index, most_taps: Expr, diameter: int = 2) -> Windows:
    """The windows of a filter. On an unchanged axis each is just the one input, tap number `diameter/2 - 1`."""
    skipped = select(axis.unchanged, diameter // 2 - 1, 0)
    return place_windows(axis, lambda i: first(i) + skipped, select(axis.unchanged, 1, most_taps))


def _raw_weights(windows: Windows, centres: Coordinate, weigh: Callable[[Expr], Expr]) -> Tensor:
    """The [m, taps] table of weights before they are normalised.

    `weigh` gets the numerator of each tap's distance from the centre: a whole number, held exactly in float64.
    """

    def weight(i: Expr, k: Expr) -> Expr:
        first = cast(windows.start(i) * centres.denominator - centres.numerator(i), FLOAT64)
        return weigh(abs(first + cast(cast(k, INT32), FLOAT64) * cast(centres.denominator, FLOAT64)))

    return te.compute((windows.axis.m, windows.taps), weight, f"raw_{windows.axis.name}")


def _overlap(distance: Expr, centres: Coordinate) -> Expr:
    """The share of an input pixel that an output pixel covers."""
    output, pixel = cast(centres.slope, FLOAT64), cast(centres.denominator, FLOAT64)
    return clamp((output + pixel) * 0.5 - distance, 0, minimum(output, pixel)) / pixel


def _most_overlapped(centres: Coordinate) -> Expr:
    """The most inputs that one output covers. Edges fall on multiples of the step's fraction, from the first one."""
    step, pixel = centres.slope, centres.denominator
    first_edge = centres.offset + (pixel - step) // 2
    grain = step % pixel + select((step % pixel).equal(0), pixel, 0)
    on_grid = (pixel % grain).equal(0) & (first_edge % grain).equal(0) & ((pixel - step) % 2).equal(0)
    return maximum(ceil_div(step, pixel), 1) + select(on_grid, 0, 1)
