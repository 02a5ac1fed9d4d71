"""Pillow's antialiasing, which torch took over: a kernel widened by the step, cut to the axis and normalised.

The order of each float operation is the libraries', as another order can tip a rounded weight.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aliquot import te
from aliquot.ir.expr import Expr, ExprLike
from aliquot.ir.ops import call, cast, maximum, rounded, select
from aliquot.resample.coordinates import Coordinate
from aliquot.resample.edges import renormalised
from aliquot.resample.emulation import cubic_beyond_one, cubic_within_one, double, slack
from aliquot.resample.request import Axis
from aliquot.resample.resampler import Windows, looked_up, place_windows


@dataclass(frozen=True)
class Kernel:
    """A weight for each signed distance. It is zero outside `diameter`."""

    diameter: int
    weight: Callable[[Expr], Expr]


def _sinc(x: Expr) -> Expr:
    angle = x * math.pi
    return select(x.equal(0), 1.0, call("libm.sin", angle) / angle)


def _hamming(x: Expr) -> Expr:
    level, swing = (float(np.float32(each)) for each in (0.54, 0.46))
    window = level + swing * call("libm.cos", abs(x) * math.pi)
    return select(x.equal(0), 1.0, select(abs(x) < 1, _sinc(abs(x)) * window, 0.0))


def _cubic(x: Expr) -> Expr:
    distance = abs(x)
    inner, outer = cubic_within_one(distance, -0.5), cubic_beyond_one(distance, -0.5)
    return select(distance < 1, inner, select(distance < 2, outer, 0.0))


BOX = Kernel(1, lambda x: cast((x > -0.5) & (x <= 0.5), x.dtype))
TRIANGLE = Kernel(2, lambda x: maximum(1 - abs(x), 0))
HAMMING = Kernel(2, _hamming)
CUBIC = Kernel(4, _cubic)
LANCZOS = Kernel(6, lambda x: select((x >= -3) & (x < 3), _sinc(x) * _sinc(x / 3), 0.0))


@dataclass(frozen=True, eq=False)
class WidenedFilter:
    """`kernel` along one axis, in the float type of `step`."""

    kernel: Kernel
    axis: Axis
    centres: Coordinate
    """The exact coordinates that `origin` and `step` stand for."""
    origin: Expr
    """Where the left edge of output 0 lies, in float64."""
    step: Expr
    copied: Expr
    """The condition on sizes under which the library skips this pass. The step is then 1."""

    @property
    def _width(self) -> Expr:
        return maximum(self.step, 1)

    def _centre(self, i: Expr) -> Expr:
        return cast(self.origin + (double(i) + 0.5) * double(self.step), self.step.dtype)

    def _support_edge(self, i: Expr, side: int) -> Expr:
        """The library's first input of output i (side -1) or the one after its last (side 1), in float64."""
        return rounded("floor", double(self._centre(i) + self._width * (side * self.kernel.diameter / 2)) + 0.5)

    def covers(self, i: Expr, j: Expr) -> Expr:
        """Whether the library reads input j for output i."""
        inside = (self._support_edge(i, -1) <= double(j)) & (double(j) < self._support_edge(i, 1))
        return select(self.copied, double(j).equal(self.origin + double(i)), inside)

    def _exact_first(self, i: Expr) -> Expr:
        return self.centres.first_tap(i, self.kernel.diameter, antialias=True)

    @property
    def _exact_taps(self) -> Expr:
        return self.centres.most_taps(self.kernel.diameter, antialias=True)

    def own_windows(self) -> Windows:
        """Windows that hold every input that the library reads."""
        axis = self.axis
        first = looked_up(
            axis, lambda i: self._support_edge(i, -1), self._exact_first, slack(axis), f"first_{axis.name}"
        )
        return place_windows(axis, first, self._exact_taps + slack(axis))

    def exact_windows(self, margin: ExprLike = 0) -> Windows:
        """The inputs inside the kernel by exact arithmetic, and `margin` more on each side.

        These windows are shorter, and need no table. A library that works in float64 reads at most one more input,
        on the left rim, where a continuous kernel gives a weight near 1e-16. In fixed point that is zero.
        """
        return place_windows(self.axis, lambda i: self._exact_first(i) - margin, self._exact_taps + margin + margin)

    def weights(self, windows: Windows) -> Callable[[Expr, Expr], Expr]:
        """The normalised weight of tap k of output i. The input before the window still counts in the sum."""
        dtype, axis = self.step.dtype, self.axis

        def raw_weight(i: Expr, k: Expr) -> Expr:
            j = windows.start(i) + k - 1
            distance = cast((double(cast(j, dtype) - self._centre(i)) + 0.5) * double(1 / self._width), dtype)
            return select(self.covers(i, j) & (j >= 0), self.kernel.weight(distance), 0.0)

        raw = te.compute((axis.m, windows.taps + 1), raw_weight, f"raw_{axis.name}")
        weight = renormalised(raw, f"sums_{axis.name}")
        return lambda i, k: weight(i, k + 1)
