"""Visiting each vector loop together with what surrounds it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from aliquot.arith.facts import Facts
from aliquot.arith.statements import facts_inside
from aliquot.ir.expr import Buffer, Expr
from aliquot.ir.stmt import For, If, PrimFunc, Stmt, sequence, statements_of
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import buffers_written, map_statements, outputs_of
from aliquot.lower.vector.tables import Tables


@dataclass(frozen=True)
class Scope:
    facts: Facts
    tables: Tables
    """The tables that are filled just before the current loop nest."""
    unfinished: frozenset[Buffer]
    """What the current nest writes. Every other buffer is complete when it starts."""
    outputs: frozenset[Buffer]
    """Nothing may be read past the end of these, as they have neither padding nor a copy."""
    loops: tuple[For, ...] = ()
    conditions: tuple[Expr, ...] = ()

    def inside(self, loop: VectorLoop) -> Facts:
        """The facts for all lanes of `loop`, those past its count included."""
        return self.facts.within(loop.lane, loop.statement().extent)


def rewrite_vector_loops(func: PrimFunc, rewrite: Callable[[VectorLoop, Scope], Stmt]) -> PrimFunc:
    def visit(stmt: Stmt, scope: Scope) -> Stmt:
        if loop := VectorLoop.of(stmt):
            return rewrite(loop, scope)
        inner = replace(scope, facts=facts_inside(stmt, scope.facts))
        match stmt:
            case If(condition, body, otherwise):
                body = visit(body, replace(inner, conditions=(*scope.conditions, condition)))
                if otherwise is not None:
                    otherwise = visit(otherwise, replace(scope, conditions=(*scope.conditions, ~condition)))
                return If(condition, body, otherwise)
            case For():
                inner = replace(inner, loops=(*scope.loops, stmt))
        return map_statements(stmt, lambda child: visit(child, inner))

    facts, nests, buffers = Facts.of(func), [], func.buffers
    outputs = frozenset(outputs_of(func))
    for nest in statements_of(func.body):
        tables = Tables()
        rewritten = visit(nest, Scope(facts, tables, frozenset(buffers_written(nest)), outputs))
        nests += [*tables.statements, rewritten]
        buffers += tuple(tables.buffers)
    return replace(func, body=sequence(nests), buffers=buffers)
