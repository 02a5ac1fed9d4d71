"""Visiting each vector loop together with what surrounds it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from aliquot.arith.facts import Facts
from aliquot.arith.statements import Scope
from aliquot.ir.expr import Buffer
from aliquot.ir.stmt import PrimFunc, Stmt, sequence, statements_of
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import buffers_written, outputs_of
from aliquot.lower.vector.tables import Tables


@dataclass(frozen=True)
class VectorScope:
    """Where a vector loop stands."""

    around: Scope
    tables: Tables
    """The tables that are filled just before the current loop nest."""
    unfinished: frozenset[Buffer]
    """What the current nest writes. Every other buffer is complete when it starts."""
    params: frozenset[Buffer]
    outputs: frozenset[Buffer]
    """Nothing may be read past the end of these, as they have neither padding nor a copy."""

    def inside(self, loop: VectorLoop) -> Facts:
        """The facts for all lanes of `loop`, those past its count included."""
        return self.around.facts.within(loop.lane, loop.statement().extent)


def rewrite_vector_loops(func: PrimFunc, rewrite: Callable[[VectorLoop, VectorScope], Stmt]) -> PrimFunc:
    """`func` with each vector loop rewritten, and the tables that this makes filled before their loop nests."""

    def rule(tables: Tables, unfinished: frozenset[Buffer], stmt: Stmt, scope: Scope) -> Stmt | None:
        loop = VectorLoop.of(stmt)
        return (
            None
            if loop is None
            else rewrite(loop, VectorScope(scope, tables, unfinished, frozenset(func.params), outputs))
        )

    nests, buffers, outputs = [], func.buffers, frozenset(outputs_of(func))
    for nest in statements_of(func.body):
        tables = Tables()
        rewritten = Scope.of(func).rewrite(nest, functools.partial(rule, tables, frozenset(buffers_written(nest))))
        nests += [*tables.statements, rewritten]
        buffers += tuple(tables.buffers)
    return replace(func, body=sequence(nests), buffers=buffers)
