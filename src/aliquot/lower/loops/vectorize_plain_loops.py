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

from aliquot.arith.statements import Scope
from aliquot.ir.expr import Expr, Var
from aliquot.ir.ops import as_index, ceil_div, constant_value, maximum, minimum
from aliquot.ir.stmt import For, If, PrimFunc, Stmt, Store, sequence
from aliquot.ir.visit import map_expressions, substituter
from aliquot.lower.loops.limits import trimmed
from aliquot.lower.loops.updates import is_consecutive, rereads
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
        if not rereads(store) <= set(store.targets) or not is_consecutive(store, loop.var, scope.inside(loop).facts):
            return None
        width = min(2 * target.vector_bytes // min(each.dtype.bytes for each in store.targets), MAX_LANES)
        return _in_vectors(
            replace(loop, extent=scope.facts.simplify(maximum(loop.extent, 0))), width, may_overlap=not rereads(store)
        )

    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


def _in_vectors(loop: For, width: int, *, may_overlap: bool) -> Stmt:
    if may_overlap and loop.kind == "serial":
        return replace(loop, kind="vectorized", width=width)
    if may_overlap:
        share = Var(f"{loop.var.name}_share")
        length = minimum(loop.extent - share * _SHARE, _SHARE)
        inner = For(loop.var, length, _from(loop, share * _SHARE), "vectorized", width=width)
        return For(share, ceil_div(loop.extent, _SHARE), inner, "parallel")
    # A masked store would stall the next load of it. So the end takes half a vector, and then scalars.
    pieces, done = list[For](), as_index(0)
    for lanes in (width, width // 2):
        vector, count = Var(f"{loop.var.name}_vector"), (loop.extent - done) // lanes
        inner = For(loop.var, as_index(lanes), _from(loop, done + vector * lanes), "vectorized")
        pieces.append(For(vector, count, inner, "serial" if pieces else loop.kind))
        done += count * lanes
    pieces.append(For(loop.var, loop.extent - done, _from(loop, done)))
    return sequence(each for each in pieces if constant_value(each.extent) != 0)


def _from(loop: For, start: Expr) -> Stmt:
    return map_expressions(loop.body, substituter({loop.var: start + loop.var}))
