"""Questions about a store that may read what it writes, as a step of a reduction does."""

from __future__ import annotations

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import linear_in
from aliquot.ir.expr import ONE, Expr, Load, Var
from aliquot.ir.ops import flat_position
from aliquot.ir.stmt import For, Store
from aliquot.ir.visit import buffers_written, loads_in


def rereads(store: Store) -> set[Load]:
    """Its loads of the buffers that it writes."""
    written, indices = buffers_written(store), (index for each in store.targets for index in each.indices)
    return {load for load in loads_in(*store.values, *indices) if load.buffer in written}


def only_updates(store: Store, count: Expr, loop: For) -> bool:
    """Whether each iteration of `loop` stores the same `count` elements, and reads no others of their buffers."""
    written = buffers_written(loop)
    fixed = (count, loop.extent, *(index for each in store.targets for index in each.indices))
    is_fixed = all(loop.var not in each.variables and written.isdisjoint(each.buffers) for each in fixed)
    return is_fixed and bool(totals := rereads(store)) and totals <= set(store.targets)


def is_consecutive(store: Store, var: Var, facts: Facts) -> bool:
    lines = (linear_in(facts.simplify(flat_position(each.indices, each.buffer.shape)), var) for each in store.targets)
    return all(line is not None and line[0] is ONE for line in lines)
