"""Makes both arms of every Select safe to evaluate, as vector code must.

An index that may be in bounds only because of a condition around it is clamped. The value that it then reads
is never chosen.

Before:
    y[i] = select(i < 5, x[i], 0i32)

After:
    y[i] = select(i < 5, x[min(i, 4)], 0i32)
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.statements import Scope
from aliquot.ir.expr import ZERO, Expr, Load, Reduce, Select, Var
from aliquot.ir.ops import maximum, minimum
from aliquot.ir.stmt import PrimFunc, Stmt
from aliquot.ir.visit import map_own_expressions, walk
from aliquot.target import Target


def guard_loads(func: PrimFunc, target: Target) -> PrimFunc:
    def visit(stmt: Stmt, scope: Scope) -> Stmt:
        return map_own_expressions(scope.map_children(stmt, visit), lambda expr: _guard(expr, scope.facts))

    # A check cannot lean on the checks: it is what establishes them.
    checks = tuple(replace(check, condition=_guard(check.condition, Facts())) for check in func.checks)
    return replace(func, body=visit(func.body, Scope.of(func)), checks=checks)


def _leaves(expr: Expr) -> frozenset[Expr]:
    """The variables and loads that `expr` is arithmetic on."""
    found: set[Expr] = set()
    pending, seen = [expr], {expr}
    while pending:
        node = pending.pop()
        if isinstance(node, Var | Load):
            found.add(node)
        else:
            fresh = set(node.children()) - seen
            seen |= fresh
            pending += fresh
    return frozenset(found)


def _guard(root: Expr, facts: Facts) -> Expr:
    nodes = walk(root)
    if not any(isinstance(node, Select) and node.buffers for node in nodes):
        return root
    extents = (extent for node in nodes if isinstance(node, Reduce) for extent in node.extents)
    in_extents = frozenset[Expr]().union(*map(_leaves, extents))
    done: dict[tuple[int, frozenset[Expr]], Expr] = {}

    def visit(expr: Expr, tested: frozenset[Expr], facts: Facts) -> Expr:
        """`tested` holds what the conditions around `expr` say something about."""
        if not expr.buffers:
            return expr
        if (key := (expr.serial, tested)) not in done:
            done[key] = rebuild(expr, tested, facts)
        return done[key]

    def rebuild(expr: Expr, tested: frozenset[Expr], facts: Facts) -> Expr:
        match expr:
            case Select(condition, if_true, if_false):
                arms = (visit(arm, tested | _leaves(condition), facts) for arm in (if_true, if_false))
                return Select(visit(condition, tested, facts), *arms)
            case Reduce():
                for axis, extent in zip(expr.axes, expr.extents, strict=True):
                    facts = facts.within(axis, extent)
            case Load(buffer, indices) if tested:
                pairs = zip(indices, buffer.shape, strict=True)
                return Load(buffer, tuple(safe_index(index, extent, tested, facts) for index, extent in pairs))
        return expr.map_children(lambda child: visit(child, tested, facts))

    def safe_index(index: Expr, extent: Expr, tested: frozenset[Expr], facts: Facts) -> Expr:
        guarded = visit(index, tested, facts)
        if guarded is not index:  # It now reads an element that may never have been written.
            return maximum(minimum(guarded, extent - 1), 0)
        # A test of data, such as `weight != 0`, bounds only the indices and the loops that depend on that data.
        if not any(isinstance(leaf, Var) for leaf in tested) and tested.isdisjoint(_leaves(index) | in_extents):
            return index
        guarded = index if facts.proves(index < extent) else minimum(index, extent - 1)
        return guarded if facts.proves(index >= ZERO) else maximum(guarded, 0)

    return visit(root, frozenset(), facts)
