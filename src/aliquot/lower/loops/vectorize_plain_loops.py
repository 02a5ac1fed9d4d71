"""Vectorises an innermost loop that a hand schedule left serial or parallel, as LLVM does for TVM.

It must store consecutive elements, and read no other element of what it stores. So no value changes.

Before:
    for i in range(40):
      y[i] = x[i] + 1i32

After:
    for i in lanes(40) by 16:
      y[i] = x[i] + 1i32
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import linear_in
from aliquot.arith.statements import Scope
from aliquot.ir.expr import ONE, Expr, Var
from aliquot.ir.ops import as_index, ceil_div, flat_position, minimum
from aliquot.ir.stmt import For, If, PrimFunc, Stmt, Store
from aliquot.ir.visit import buffers_written, loads_in, map_expressions, substituter
from aliquot.lower.loops.limits import trimmed
from aliquot.target import MAX_LANES, Target

_LEAST_ITERATIONS = 16
_SHARE = 4096
"""The iterations of a parallel loop that a thread takes at a time."""


def vectorize_plain_loops(func: PrimFunc, target: Target) -> PrimFunc:
    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        if not isinstance(stmt, For) or stmt.kind == "vectorized":
            return stmt if isinstance(stmt, For) else None
        if stmt.kind == "unrolled" or not isinstance(stmt.body, Store | If):
            return None
        loop = trimmed(stmt, scope.facts)
        if not isinstance(store := loop.body, Store) or scope.facts.range(loop.extent)[1] < _LEAST_ITERATIONS:
            return None
        rereads = {
            load for load in loads_in(*store.values, *store.targets[0].indices) if load.buffer in buffers_written(store)
        }
        if not rereads <= set(store.targets) or not _is_consecutive(store, loop.var, scope.inside(loop).facts):
            return None
        width = min(2 * target.vector_bytes // min(each.dtype.bytes for each in store.targets), MAX_LANES)
        return _in_vectors(loop, width, may_overlap=not rereads)

    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


def _is_consecutive(store: Store, var: Var, facts: Facts) -> bool:
    lines = (linear_in(facts.simplify(flat_position(each.indices, each.buffer.shape)), var) for each in store.targets)
    return all(line is not None and line[0] is ONE for line in lines)


def _in_vectors(loop: For, width: int, *, may_overlap: bool) -> For:
    if may_overlap and loop.kind == "serial":
        return replace(loop, kind="vectorized", width=width)
    step, outer, lane = _SHARE if may_overlap else width, Var(f"{loop.var.name}_outer"), loop.var
    body = map_expressions(loop.body, substituter({lane: outer * step + lane}))
    left: Expr = loop.extent - outer * step
    if may_overlap:
        inner = For(lane, minimum(left, step), body, "vectorized", width=width)
    else:
        inner = For(lane, as_index(width), If(lane < left, body), "vectorized")
    return For(outer, ceil_div(loop.extent, step), inner, loop.kind)
