"""Turns a loop that updates the same elements again and again into one reduction, whose totals stay in registers.

A hand schedule leaves such loops around its register tile. The unrolled loops inside them are jammed, so that each of
their elements has a total of its own. The steps keep their order.

Before:
    for k in range(5):
      for i in lanes(8):
        y[i] = y[i] + x[k, i]

After:
    for i in lanes(8):
      total = y[i]
      for k in range(5):
        total = total + x[k, i]
      y[i] = total
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.statements import Scope
from aliquot.ir.expr import ONE, Const, Load, Reduce, Var
from aliquot.ir.ops import as_index, constant_value
from aliquot.ir.stmt import For, PrimFunc, Stmt, Store
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import rewriter, substituter
from aliquot.lower.loops.limits import guarded
from aliquot.lower.loops.updates import only_updates, rereads
from aliquot.lower.vector.form_vectors import share_loops, side_by_side
from aliquot.target import Target

_NO_LANE = Var("lane")


def keep_totals_in_registers(func: PrimFunc, target: Target) -> PrimFunc:
    def visit(stmt: Stmt, scope: Scope) -> Stmt:
        if VectorLoop.of(stmt):
            return stmt
        stmt = scope.map_children(stmt, visit)
        if not isinstance(stmt, For) or stmt.kind not in ("serial", "unrolled"):
            return stmt
        if (tile := _as_tile(stmt.body, target)) is None or not only_updates(tile.store, tile.count, stmt):
            return stmt
        store = _folded(tile.store, stmt)
        folded = store if tile.lane is _NO_LANE else replace(tile, store=store).statement()
        return guarded([stmt.extent > 0], folded, scope.facts)

    return replace(func, body=visit(func.body, Scope.of(func)))


def _as_tile(stmt: Stmt, target: Target) -> VectorLoop | None:
    """A store or a vector loop, or unrolled loops around one, as one assignment that fits the registers."""
    if isinstance(stmt, Store):
        return VectorLoop(_NO_LANE, 1, ONE, stmt)
    if not (isinstance(stmt, For) and stmt.kind == "unrolled" and isinstance(stmt.extent, Const)):
        return VectorLoop.of(stmt)
    if (tile := _as_tile(stmt.body, target)) is None or stmt.var in tile.count.variables:
        return None
    registers = sum(target.registers(tile.width, each.dtype.bytes) for each in tile.store.targets) * int(stmt.extent)
    if registers > target.vector_registers:
        return None
    store = side_by_side(tile.store, stmt.var, list(map(as_index, range(int(stmt.extent)))))
    if not all(_are_apart(a, b, tile) for a, b in itertools.combinations(store.targets, 2)):
        return None
    is_own = rereads(tile.store) <= set(tile.store.targets)
    return replace(tile, store=Store(store.targets, share_loops(store.values))) if is_own else None


def _are_apart(a: Load, b: Load, tile: VectorLoop) -> bool:
    """Whether no lane of the one is any lane of the other."""
    if a.buffer is not b.buffer:
        return True
    for i, j in zip(a.indices, b.indices, strict=True):
        distance = abs(constant_value(Facts().simplify(i - j)) or 0)
        step = constant_value(Facts().simplify(substituter({tile.lane: tile.lane + 1})(i) - i))
        if step is not None and distance > abs(step) * (tile.width - 1):
            return True
    return False


def _folded(store: Store, loop: For) -> Store:
    totals = {target: Var("total", target.dtype) for target in store.targets}
    updates = tuple(map(rewriter(lambda node: totals.get(node) if isinstance(node, Load) else None), store.values))
    fold = Reduce((loop.var,), (loop.extent,), tuple(totals.values()), store.targets, updates, 0)
    return Store(store.targets, tuple(map(fold.picking, range(len(totals)))))
