"""Numbers for the scheduler's estimates, where sizes may be symbolic."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Const, Expr, Number, Var
from aliquot.ir.ops import as_index
from aliquot.ir.visit import rewriter

Holds: TypeAlias = Callable[[Expr], bool]
"""Whether a condition on sizes is true of the call at hand. The answer picks a strategy, never a value."""

_TYPICAL_SIZE = 1024
_TYPICAL_STEPS = 8
"""The extent of a loop that data decides."""


class Sizes:
    """Called on an extent, it gives a typical value. No call's sizes enter, since a variant serves many calls."""

    def __init__(self, supposed: Mapping[Expr, int] | None = None) -> None:
        self._supposed = dict(supposed or {})
        self._known: dict[Expr, int] = {}
        self._products: dict[tuple[Expr, ...], int] = {}

    def __call__(self, extent: Expr) -> int:
        if (value := self._known.get(extent)) is None:
            value = self._known[extent] = int(extent) if isinstance(extent, Const) else self._value(extent)
        return value

    def product(self, extents: tuple[Expr, ...]) -> int:
        if (value := self._products.get(extents)) is None:
            value = self._products[extents] = math.prod(map(self, extents))
        return value

    def _value(self, extent: Expr) -> int:
        if extent.buffers:
            return _TYPICAL_STEPS
        values = {var: self._typical(var) for var in extent.variables}
        if self._supposed:
            extent = rewriter(lambda node: as_index(self._supposed[node]) if node in self._supposed else None)(extent)
        value = int(evaluate(extent, values))
        return value if value > 0 else _TYPICAL_SIZE

    def _typical(self, var: Var) -> Number:
        return _TYPICAL_SIZE if var.kind == "size" else 0 if var.kind == "local" else 1

    def with_ratio(self, n: Expr, m: Expr, ratio: float) -> Sizes:
        """These sizes, but with `n` that many times `m`."""
        if n.variables and m.variables:  # The longer of the two is about as long as a photo's row.
            longer = _TYPICAL_SIZE * 2
            lengths = {n: round(longer * min(ratio, 1)), m: round(longer / max(ratio, 1))}
            return Sizes({**self._supposed, **lengths})
        if n.variables:
            return Sizes({**self._supposed, n: max(round(self(m) * ratio), 1)})
        return Sizes({**self._supposed, m: max(round(self(n) / ratio), 1)})
