"""Gives a vector loop a second version for when all its tests of a table hold, such as that no weight is zero.

Those tests are the same in every lane and seldom fail, but each would keep a mask register busy.

Before:
    run(y[r, i_0 * 8]) = select(w[r] != 0.0f32, run(x[r, i_0 * 8]) * w[r], 0.0f32)

After:
    if w[r] != 0.0f32:
      run(y[r, i_0 * 8]) = run(x[r, i_0 * 8]) * w[r]
    else:
      run(y[r, i_0 * 8]) = select(w[r] != 0.0f32, run(x[r, i_0 * 8]) * w[r], 0.0f32)
"""

from __future__ import annotations

import itertools

from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import Compare, Const, Expr, Reduce, Select
from aliquot.ir.ops import all_of, constant_value
from aliquot.ir.stmt import If, PrimFunc, Stmt
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import rewriter, substitute, walk
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.target import Target

_MAX_STEPS = 4
"""A longer window mostly ends in zeros."""


def add_fast_paths(func: PrimFunc, target: Target) -> PrimFunc:
    return rewrite_vector_loops(func, _with_fast_path)


def _with_fast_path(loop: VectorLoop, scope: VectorScope) -> Stmt:
    if not scope.around.loops:
        return loop.statement()
    nodes = walk(*loop.store.values)
    reductions = [node for node in nodes if isinstance(node, Reduce)]
    lengths = {
        axis: constant_value(n) or 0 for each in reductions for axis, n in zip(each.axes, each.extents, strict=True)
    }
    moving = {loop.lane, scope.around.loops[-1].var, *(total for each in reductions for total in each.accumulators)}
    moving.update(axis for axis, length in lengths.items() if not 0 < length <= _MAX_STEPS)

    def is_guard(node: Expr) -> bool:
        if not (isinstance(node, Select) and isinstance(test := node.condition, Compare) and test.op == "!="):
            return False
        is_of_a_table = bool(test.buffers) and test.buffers.isdisjoint(scope.unfinished)
        return is_of_a_table and loop.lane in node.variables and moving.isdisjoint(test.variables)

    def at_every_step(test: Expr) -> list[Expr]:
        axes = [axis for axis in lengths if axis in test.variables]
        steps = itertools.product(*([Const(step, INDEX) for step in range(lengths[axis])] for axis in axes))
        return [substitute(test, dict(zip(axes, step, strict=True))) for step in steps]

    tests = dict.fromkeys(node.condition for node in nodes if isinstance(node, Select) and is_guard(node))
    if not tests:
        return loop.statement()
    unguarded = rewriter(lambda node: node.if_true if isinstance(node, Select) and node.condition in tests else None)
    all_hold = all_of(each for test in tests for each in at_every_step(test))
    return If(all_hold, loop.map_values(unguarded).statement(), loop.statement())
