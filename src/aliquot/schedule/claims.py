"""Deciding a claim about each iteration of some loops."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import MAX_RANK
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Expr, Var
from aliquot.ir.interpreter import grid
from aliquot.ir.ops import all_of, conjuncts, constant_value
from aliquot.schedule.program import Program

MOST_POINTS_TRIED = 1 << 22


def holds(program: Program, claim: Expr, ranges: Mapping[Var, Expr], given: Iterable[Expr] = ()) -> bool:
    """Whether `claim` holds at each point of `ranges` that meets `given`: by a proof, or by trying them all."""
    facts = functools.reduce(lambda known, pair: known.within(*pair), ranges.items(), program.facts)
    premise = all_of(given)
    assumed = facts.assuming(premise)
    return all(assumed.proves(part) or _holds_at_each_point(facts, part, ranges, premise) for part in conjuncts(claim))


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
