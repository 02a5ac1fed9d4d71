"""Takes several steps of a reduction in each pass over a row of totals that is too long for the registers.

A hand schedule leaves such a row inside its reducing loop. Each total is then loaded and stored once for all those
steps, which keep their order.

Before:
    for k in range(5):
      for i in range(40):
        y[i] = y[i] + x[k, i]

After:
    for k in range(1):
      for i in range(40):
        y[i] = y[i] + x[k * 4, i] + x[k * 4 + 1, i] + x[k * 4 + 2, i] + x[k * 4 + 3, i]
    for k in range(1):
      for i in range(40):
        y[i] = y[i] + x[k + 4, i]
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.statements import Scope
from aliquot.ir.expr import Expr, Var
from aliquot.ir.ops import constant_value, maximum
from aliquot.ir.stmt import For, PrimFunc, Stmt, Store, sequence
from aliquot.ir.visit import map_expressions, rewriter, substituter, walk
from aliquot.lower.loops.updates import is_consecutive, only_updates
from aliquot.target import Target

_STEPS = 4
_LEAST_TOTALS = 33
_MOST_NODES = 48
"""A larger step takes far longer than its total's load and store."""


def jam_updates(func: PrimFunc, target: Target) -> PrimFunc:
    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        match stmt:
            case For(_, steps, For(along, totals, Store() as store) as row, "serial") if row.kind != "unrolled":
                inside = scope.inside(stmt).inside(row).facts
                is_long = inside.range(totals)[1] >= _LEAST_TOTALS and inside.range(steps)[1] >= _STEPS
                is_small = len(walk(*store.values)) <= _MOST_NODES
                if is_long and is_small and only_updates(store, totals, stmt) and is_consecutive(store, along, inside):
                    return _jammed(stmt, row, store, scope.facts.simplify(maximum(steps, 0)))
        return None

    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


def _jammed(loop: For, row: For, store: Store, steps: Expr) -> Stmt:
    rounds = steps // _STEPS
    together = replace(loop, extent=rounds, body=replace(row, body=_composed(store, loop.var)))
    rest = For(loop.var, steps % _STEPS, map_expressions(row, substituter({loop.var: loop.var + rounds * _STEPS})))
    return sequence(each for each in (together, rest) if constant_value(each.extent) != 0)


def _composed(store: Store, step: Var) -> Store:
    """The store of `_STEPS` steps, in each of which a total stands for what the one before would have stored."""
    totals: dict[Expr, Expr] = {}
    for number in range(_STEPS):
        values = map(substituter({step: step * _STEPS + number}), store.values)
        totals = dict(zip(store.targets, map(rewriter(totals.get), values), strict=True))
    return Store(store.targets, tuple(totals.values()))
