"""Conditions that only cut a loop short, as those do which `split` and `compute_at` leave."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import linear_in
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ZERO, Compare, Expr, Var
from aliquot.ir.ops import all_of, ceil_div, conjuncts, constant_value, minimum
from aliquot.ir.stmt import For, If, Stmt


def split_condition(condition: Expr, var: Var, facts: Facts) -> tuple[list[Expr], list[Expr]]:
    """`condition` as conjuncts of any other form, and limits that `var` must stay below."""
    others, limits = [], []
    for conjunct in conjuncts(condition):
        if isinstance(conjunct, Compare) and conjunct.op in ("<", "<=") and conjunct.a.dtype is INDEX:
            line = linear_in(conjunct.a - conjunct.b - int(conjunct.op == "<="), var)
            if line and (constant_value(line[0]) or 0) > 0:
                limits.append(facts.simplify(ceil_div(ZERO - line[1], line[0])))
                continue
        others.append(conjunct)
    return others, limits


def least(limits: list[Expr], extent: Expr, facts: Facts) -> Expr:
    """The least of `limits`, or `extent` if they do not cut it."""
    first, *others = [limit for limit in limits if not facts.proves(extent <= limit)] or [extent]
    for limit in others:
        first = minimum(first, limit)
    return facts.simplify(first)


def guarded(conditions: Iterable[Expr], body: Stmt, facts: Facts) -> Stmt:
    open_conditions = [condition for condition in conditions if not facts.proves(condition)]
    return If(all_of(open_conditions), body) if open_conditions else body


def trimmed(loop: For, facts: Facts) -> For:
    """`loop` with the limits of the condition directly inside it as part of its extent."""
    if not isinstance(loop.body, If) or loop.body.otherwise is not None:
        return loop
    others, limits = split_condition(loop.body.condition, loop.var, facts)
    extent = facts.simplify(minimum(least(limits, loop.extent, facts), loop.extent))
    return replace(loop, extent=extent, body=guarded(others, loop.body.body, facts))
