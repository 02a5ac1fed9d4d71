"""Facts and simplification for whole statements."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.intervals import interval_without_loads
from aliquot.arith.ranges import range_of
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import Const, Expr, Load, Var
from aliquot.ir.ops import all_of, conjuncts, invert
from aliquot.ir.stmt import Block, For, If, Let, PrimFunc, Seq, Stmt, Store, sequence
from aliquot.ir.visit import buffers_written, map_statements
from aliquot.locks import cached_property


class Scope:
    """What surrounds a statement. Passes walk a function with `map_children`, which keeps this up to date."""

    def __init__(
        self,
        facts: Callable[[], Facts],
        variables: frozenset[Var],
        loops: tuple[For, ...],
        conditions: tuple[Expr, ...],
    ) -> None:
        self._facts = facts
        self.variables = variables
        """All the variables that are defined here."""
        self.loops, self.conditions = loops, conditions

    @staticmethod
    def of(func: PrimFunc) -> Scope:
        return Scope(lambda: Facts.of(func), frozenset(func.scalars), (), ())

    @cached_property
    def facts(self) -> Facts:
        """What holds here. It is worked out on first use, as most places are asked nothing."""
        return self._facts()

    def inside(self, stmt: Stmt) -> Scope:
        """The scope of the body of `stmt`, or of the true branch of an If."""
        return Scope(
            lambda: facts_inside(stmt, self.facts),
            self.variables | {stmt.var} if isinstance(stmt, For | Let) else self.variables,
            (*self.loops, stmt) if isinstance(stmt, For) else self.loops,
            (*self.conditions, stmt.condition) if isinstance(stmt, If) else self.conditions,
        )

    def map_children(self, stmt: Stmt, change: Callable[[Stmt, Scope], Stmt]) -> Stmt:
        """`stmt` with `change` applied to each statement directly under it, and to that one's scope."""
        inner = self.inside(stmt)
        if isinstance(stmt, If) and stmt.otherwise is not None:
            other = self.inside(If(invert(stmt.condition), stmt.otherwise))
            return If(stmt.condition, change(stmt.body, inner), change(stmt.otherwise, other))
        return map_statements(stmt, lambda child: change(child, inner))

    def rewrite(self, stmt: Stmt, rule: Callable[[Stmt, Scope], Stmt | None]) -> Stmt:
        """Applies `rule` from the top down. It returns None to look inside a statement, and else what replaces it."""
        return rule(stmt, self) or self.map_children(stmt, lambda child, inner: inner.rewrite(child, rule))


def facts_inside(stmt: Stmt, facts: Facts) -> Facts:
    """What holds in the body of `stmt`, or in the true branch of an If, given the `facts` around it.

    Nothing is kept about a load from a buffer that the body writes, since its value may change on the way.
    """
    match stmt:
        case For(var, extent, body):
            if not _is_clobbered(extent, body):
                return facts.within(var, extent)
            most = interval_without_loads(facts, extent, buffers_written(body)).high
            return facts.forgetting(var).assuming(var >= 0) if most is None else facts.within(var, most)
        case If(condition, body):
            return _given(condition, body, facts)
        case Let(var, value, body):
            return _defining(var, value, body, facts)
        case Block():
            facts = facts.assuming(stmt.predicate)
            for axis, binding in zip(stmt.axes, stmt.bindings, strict=True):
                facts = facts.within(axis.var, axis.extent) if binding is not axis.var else facts
    return facts


def simplify_statement(stmt: Stmt, facts: Facts) -> Stmt:
    """`stmt` with its expressions simplified, and without the branches that are never taken."""
    match stmt:
        case Store(targets, values):
            places = tuple(target.map_children(facts.simplify) for target in targets)
            return Store(tuple(each for each in places if isinstance(each, Load)), tuple(map(facts.simplify, values)))
        case Seq(body):
            return sequence(simplify_statement(each, facts) for each in body)
        case If():
            return _simplify_branch(stmt, facts)
        case Let(var, value, body):
            return Let(var, facts.simplify(value), simplify_statement(body, facts_inside(stmt, facts)))
        case For(_, extent, body):
            body = simplify_statement(body, facts_inside(stmt, facts))
            return replace(stmt, extent=facts.simplify(extent), body=body)
        case Block():
            inside = facts_inside(stmt, facts)
            stores = [None if each is None else simplify_statement(each, inside) for each in (stmt.body, stmt.init)]
            assert isinstance(stores[0], Store) and isinstance(stores[1], Store | None)
            bindings, predicate = tuple(map(facts.simplify, stmt.bindings)), facts.simplify(stmt.predicate)
            return replace(stmt, bindings=bindings, predicate=predicate, body=stores[0], init=stores[1])
    return stmt


def _simplify_branch(stmt: If, facts: Facts) -> Stmt:
    condition = facts.simplify(stmt.condition)
    if isinstance(condition, Const):
        taken = stmt.body if condition.value else stmt.otherwise
        return Seq(()) if taken is None else simplify_statement(taken, facts)
    body, otherwise = simplify_statement(stmt.body, _given(condition, stmt.body, facts)), stmt.otherwise
    if otherwise is not None:
        otherwise = simplify_statement(otherwise, _given(invert(condition), otherwise, facts))
    return If(condition, body, otherwise)


def _is_clobbered(expr: Expr, body: Stmt) -> bool:
    return bool(expr.buffers) and not expr.buffers.isdisjoint(buffers_written(body))


def _given(condition: Expr, body: Stmt, facts: Facts) -> Facts:
    return facts.assuming(all_of(each for each in conjuncts(condition) if not _is_clobbered(each, body)))


def _defining(var: Var, value: Expr, body: Stmt, facts: Facts) -> Facts:
    if not _is_clobbered(value, body):
        return facts.defining(var, value)
    inside = facts.forgetting(var).limiting(var, range_of(facts, value))
    if var.dtype is not INDEX:
        return inside
    ends = interval_without_loads(facts, value, buffers_written(body))
    bounds = [ends.low <= var] if ends.low is not None else []
    return inside.assuming(all_of(bounds + ([var <= ends.high] if ends.high is not None else [])))
