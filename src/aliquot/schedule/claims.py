"""Deciding a claim about each iteration of some loops."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import polynomial_of
from aliquot.ir.dtype import INDEX, MAX_RANK
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Compare, Expr, Var
from aliquot.ir.interpreter import grid
from aliquot.ir.ops import all_of, any_of, conjuncts, constant_value, operate
from aliquot.schedule.program import Program

MOST_POINTS_TRIED = 1 << 22
_MOST_NESTED_CASES = 4


def holds(program: Program, claim: Expr, ranges: Mapping[Var, Expr], given: Iterable[Expr] = ()) -> bool:
    """Whether `claim` holds at each point of `ranges` that meets `given`: by a proof, or by trying them all."""
    facts = functools.reduce(lambda known, pair: known.within(*pair), ranges.items(), program.facts)
    premise = all_of(given)
    assumed = facts.assuming(premise)

    def is_proved(part: Expr) -> bool:
        if assumed.proves(part):
            return True
        spelt_out = functools.reduce(Facts.assuming, map(_by_cases, conjuncts(premise)), assumed)
        return spelt_out.proves(_by_cases(part))

    return all(is_proved(part) or _holds_at_each_point(facts, part, ranges, premise) for part in conjuncts(claim))


def _by_cases(bound: Expr, depth: int = _MOST_NESTED_CASES) -> Expr:
    """i < min(a, b) as (i < a) & (i < b), and so on. A tile ends at a minimum, and a condition names one operand."""
    if depth and isinstance(bound, Compare) and bound.op in ("<", "<=") and bound.a.dtype is INDEX:
        excess = polynomial_of(bound.b - bound.a)
        for atom in excess.atoms:
            if isinstance(atom, Binary) and atom.op in ("min", "max") and (sign := excess.factor_out(atom)[0].value):
                cases = (
                    operate(bound.op, 0, excess.replacing(atom, polynomial_of(side)).expr) for side in (atom.a, atom.b)
                )
                join = all_of if (atom.op == "min") == (sign > 0) else any_of
                return join(_by_cases(case, depth - 1) for case in cases)
    return bound


def _holds_at_each_point(facts: Facts, claim: Expr, ranges: Mapping[Var, Expr], premise: Expr) -> bool:
    used, lengths = claim.variables, {}
    for var, extent in reversed(list(ranges.items())):
        if var in used:
            most = facts.static_upper(extent)
            if most is None or (length := constant_value(most)) is None:
                return False
            used, premise, lengths[var] = used | extent.variables, premise & (var < extent), max(length, 1)
    test = claim | ~all_of(each for each in conjuncts(premise) if each.variables <= lengths.keys() and not each.buffers)
    if test.buffers or not test.variables <= lengths.keys() or math.prod(lengths.values()) > MOST_POINTS_TRIED:
        return False
    return len(lengths) <= MAX_RANK and bool(evaluate(test, grid(lengths)).all())
