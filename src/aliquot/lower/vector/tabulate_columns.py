"""Tabulates the divisions that a row repeats for each of its columns, where the columns are not the lanes.

Before:
    run(y[r, j, 0]) = run(x[r, j * 20 // m, 0])

After:
    for p0 in range(m):
      columns[p0] = cast(int64, p0 * 20 // m)
    ...
    run(y[r, j, 0]) = run(x[r, cast(index, columns[j]), 0])
"""

from __future__ import annotations

from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import Binary, Const, Expr
from aliquot.ir.ops import all_of, conjuncts
from aliquot.ir.stmt import PrimFunc, Stmt
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import walk
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.target import Target


def tabulate_columns(func: PrimFunc, target: Target) -> PrimFunc:
    return rewrite_vector_loops(func, _tabulate)


def _tabulate(loop: VectorLoop, scope: VectorScope) -> Stmt:
    used = {var for value in loop.store.values for node in _divisions(value) for var in node.variables}
    columns = next((each for each in reversed(scope.around.loops[1:]) if each.var in used), None)
    if columns is None or not columns.extent.is_static:
        return loop.statement()

    def is_by_column(expr: Expr) -> bool:
        only_column = all(var is columns.var or var.kind != "local" for var in expr.variables)
        return only_column and expr.buffers.isdisjoint(scope.unfinished)

    conditions = [part for each in scope.around.conditions for part in conjuncts(each)]
    conditions = [each for each in conditions if each.is_static or columns.var in each.variables]
    if not all(map(is_by_column, conditions)):
        return loop.statement()
    done: dict[Expr, Expr] = {}

    def visit(expr: Expr) -> Expr:
        if columns.var not in expr.variables:
            return expr
        if expr not in done:
            if expr.dtype is INDEX and is_by_column(expr) and _divisions(expr):
                done[expr] = scope.tables.lookup("columns", [(columns.var, columns.extent)], expr, all_of(conditions))
            else:
                done[expr] = expr.map_children(visit)
        return done[expr]

    return loop.map_values(visit).statement()


def _divisions(expr: Expr) -> list[Binary]:
    """Those that take a divide instruction, and that a loop repeats."""
    divisions = (node for node in walk(expr) if isinstance(node, Binary) and node.op in ("//", "%", "rounddiv"))
    return [node for node in divisions if not node.is_static and not isinstance(node.b, Const)]
