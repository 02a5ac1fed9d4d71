"""Moves a choice between versions of a loop's body out of the loop, so that LLVM can hoist from each version.

Before:
    for i_0 in range(2):
      if w[r] != 0.0f32:
        ...
      else:
        ...

After:
    if w[r] != 0.0f32:
      for i_0 in range(2):
        ...
    else:
      for i_0 in range(2):
        ...
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.stmt import For, If, PrimFunc, Stmt
from aliquot.ir.visit import buffers_written, map_statements
from aliquot.target import Target


def unswitch_loops(func: PrimFunc, target: Target) -> PrimFunc:
    def visit(stmt: Stmt) -> Stmt:
        stmt = map_statements(stmt, visit)
        return _unswitched(stmt) if isinstance(stmt, For) and stmt.kind in ("serial", "unrolled") else stmt

    return replace(func, body=visit(func.body))


def _unswitched(loop: For) -> Stmt:
    match loop.body:
        case If(condition, body, Stmt() as otherwise) if loop.var not in condition.variables:
            if condition.buffers.isdisjoint(buffers_written(loop)):
                return If(condition, *(_unswitched(replace(loop, body=arm)) for arm in (body, otherwise)))
    return loop
