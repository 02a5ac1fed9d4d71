"""Tables that lowering makes: evaluated now when everything in them is known, else filled on each call."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aliquot.ir.dtype import INDEX, INT64
from aliquot.ir.evaluate import Array, evaluate
from aliquot.ir.expr import TRUE, Buffer, Const, Expr, Load, Reduce, Var
from aliquot.ir.ops import cast
from aliquot.ir.stmt import If, Stmt, Store, loop_nest
from aliquot.ir.visit import substituter

MAX_FOLDED_ELEMENTS = 1 << 16
"""A larger table would slow compilation more than filling it slows a call."""

Domain = Sequence[tuple[Var, Expr]]
"""Variables and their extents, outermost first."""


def fold(domain: Domain, value: Expr) -> Array | None:
    """`value` over all of `domain`, if it depends on nothing else."""
    axes = [var for var, _ in domain]
    if not value.variables <= set(axes) or any(buffer.data is None for buffer in value.buffers):
        return None
    shape = [int(extent) for _, extent in domain if isinstance(extent, Const)]
    if len(shape) < len(domain) or math.prod(shape) > MAX_FOLDED_ELEMENTS:
        return None
    grid = dict(zip(axes, np.indices(shape, sparse=True), strict=True))
    return np.broadcast_to(evaluate(value, grid), shape).copy()


def fold_over(combine: Callable[[Expr, Expr], Expr], init: Expr, domain: Domain, value: Expr) -> Expr:
    """A reduction of `value` over `domain`, with variables of its own."""
    own = {var: Var(var.name) for var, _ in domain}
    total, extents = Var("total", init.dtype), tuple(extent for _, extent in domain)
    return Reduce(tuple(own.values()), extents, (total,), (init,), (combine(total, substituter(own)(value)),), 0)


@dataclass(frozen=True, eq=False)
class _Fill:
    domain: Domain
    valid: Expr
    tables: dict[Buffer, Expr]

    def statement(self) -> Stmt:
        place = tuple(var for var, _ in self.domain)
        body = Store(tuple(Load(table, place) for table in self.tables), tuple(self.tables.values()))
        return loop_nest(self.domain, body if self.valid is TRUE else If(self.valid, body))


class Tables:
    """The tables of one loop nest, in the order in which they must be filled. Equal tables are made once."""

    def __init__(self) -> None:
        self._fills: list[_Fill] = []
        self.buffers: list[Buffer] = []
        self._axes: list[Var] = []
        self._made: dict[tuple[Expr, ...], Buffer] = {}

    def lookup(self, name: str, domain: Domain, value: Expr, valid: Expr = TRUE) -> Expr:
        """An expression equal to `value` that reads it from a table over `domain`, filled where `valid` holds."""
        self._axes += [Var(f"p{number}") for number in range(len(self._axes), len(domain))]
        rename = substituter({var: axis for (var, _), axis in zip(domain, self._axes, strict=False)})
        stored = rename(cast(value, INT64) if value.dtype is INDEX else value)
        key = (stored, rename(valid), *(extent for _, extent in domain))
        if key not in self._made:
            self._made[key] = self._make(name, *key)
        return cast(Load(self._made[key], tuple(var for var, _ in domain)), value.dtype)

    def _make(self, name: str, value: Expr, valid: Expr, *shape: Expr) -> Buffer:
        domain = list(zip(self._axes, shape, strict=False))
        buffer = Buffer(name, shape, value.dtype, data=fold(domain, value))
        if buffer.data is None:
            self._fill_for(domain, valid, value).tables[buffer] = value
            self.buffers.append(buffer)
        return buffer

    def _fill_for(self, domain: Domain, valid: Expr, value: Expr) -> _Fill:
        """An earlier loop over the same domain if `value` can be had there, since they may then share work."""
        key = [each.serial for each in (valid, *(extent for _, extent in domain))]
        for fill in reversed(self._fills):
            if not value.buffers.isdisjoint(fill.tables):
                break
            if key == [each.serial for each in (fill.valid, *(extent for _, extent in fill.domain))]:
                return fill
        self._fills.append(_Fill(domain, valid, {}))
        return self._fills[-1]

    @property
    def statements(self) -> list[Stmt]:
        return [fill.statement() for fill in self._fills]
