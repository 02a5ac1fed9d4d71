"""What becomes of a filter's taps that lie outside the axis: they are dropped, or they repeat the edge."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from aliquot import te
from aliquot.ir.expr import Expr
from aliquot.ir.ops import clamp, const, select
from aliquot.resample.request import Axis
from aliquot.resample.resampler import Index, Windows, place_windows, row_sums
from aliquot.te import Tensor


def lumped(axis: Axis, first: Index, raw: Tensor, name: str) -> Callable[[Expr, Expr], Expr]:
    """The weight of input j in output i, where an edge also has the sum of the weights beyond it.

    It is `Taps.merged` for filters of any length, and rounds in another order.
    """

    def beyond(side: str, is_beyond: Callable[[Expr], Expr]) -> Tensor:
        counted = te.compute(raw.shape, lambda i, k: select(is_beyond(first(i) + k), raw[i, k], 0), f"{side}_{name}")
        return row_sums(counted, f"sums_{side}_{name}")

    before, after = beyond("before", lambda j: j < 0), beyond("after", lambda j: j >= axis.n)

    def weight(i: Expr, j: Expr) -> Expr:
        own = raw[i, clamp(j - first(i), 0, raw.shape[1] - 1)]
        own = select((j >= first(i)) & (j < first(i) + raw.shape[1]), own, 0)
        return own + (select(j.equal(0), before[i], 0) + select(j.equal(axis.n - 1), after[i], 0))

    return weight


def renormalised(raw: Tensor, name: str) -> Callable[[Expr, Expr], Expr]:
    """Weight k of output i, scaled so that each row of `raw` adds up to 1. That makes up for the dropped taps."""
    sums = row_sums(raw, name)
    return lambda i, k: raw[i, k] / select(sums[i].equal(0), 1.0, sums[i])


@dataclass(frozen=True, eq=False)
class Taps:
    """A filter whose taps repeat the edge. Output i reads an input for each column of `weights`, from `first(i)` on."""

    axis: Axis
    first: Index
    weights: Tensor

    def source(self, i: Expr, k: Expr | int) -> Expr:
        return clamp(self.first(i) + k, 0, self.axis.n - 1)

    def terms(self, x: Tensor, indices: tuple[Expr, ...]) -> list[tuple[Expr, Expr]]:
        """The value and the weight of each tap, for arithmetic that rounds each product."""
        dim, i = self.axis.dim, indices[self.axis.dim]
        taps = range(self.weights.shape[1])
        return [(x[(*indices[:dim], self.source(i, k), *indices[dim + 1 :])], self.weights[i, k]) for k in taps]

    def merged(self, name: str) -> tuple[Windows, Tensor]:
        """Windows inside the axis and their weights, in which an edge has those of all the taps that repeat it."""
        taps, zero = self.weights.shape[1], const(0, self.weights.dtype)

        def weight(i: Expr, j: Expr) -> Expr:
            first, *others = (select(self.source(i, k).equal(j), self.weights[i, k], zero) for k in range(taps))
            return sum(others, first)

        windows = place_windows(self.axis, self.first, taps)
        return windows, windows.table(weight, name)
