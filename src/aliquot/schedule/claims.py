"""Deciding a claim about each iteration of some loops: by a proof, by trying each, or by a check in each call."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import polynomial_of
from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.evaluate import Array, evaluate
from aliquot.ir.expr import TRUE, Binary, Compare, Expr, Reduce, Var
from aliquot.ir.ops import all_of, any_of, conjuncts, operate
from aliquot.ir.stmt import For, PrimFunc
from aliquot.ir.visit import substituter
from aliquot.schedule.program import Program

MOST_POINTS_TRIED = 1 << 22
_MOST_POINTS_FOR_A_SAMPLE = 1 << 17
_POINTS_AT_ONCE = 1 << 15
_MOST_NESTED_CASES = 4

Points: TypeAlias = dict[Var, Array]
"""A value of each variable for each of some points."""


class TooManyPointsError(Exception):
    pass


def ranges_of(loops: Iterable[For]) -> dict[Var, Expr]:
    return {loop.var: loop.extent for loop in loops}


def holds(program: Program, claim: Expr, ranges: Mapping[Var, Expr], given: Iterable[Expr] = ()) -> bool:
    """Whether `claim` holds at each point of `ranges` that meets `given`.

    If the program collects `doubts`, a claim that depends on sizes and holds for many samples of them joins these.
    """
    facts = functools.reduce(lambda known, pair: known.within(*pair), ranges.items(), program.facts)
    premise = all_of(given)
    assumed, doubts = facts.assuming(premise), []

    def is_proved(part: Expr) -> bool:
        if assumed.proves(part):
            return True
        spelt_out = functools.reduce(Facts.assuming, map(_by_cases, conjuncts(premise)), assumed)
        return spelt_out.proves(_by_cases(part))

    for part in itertools.filterfalse(is_proved, conjuncts(claim)):
        for trial in _trials(part, ranges, premise):
            condition = trial.condition()
            if condition.buffers or not condition.is_static:
                continue
            if not condition.variables and trial.passes({}, MOST_POINTS_TRIED):
                break
            if condition.variables and program.doubts is not None and trial.passes_samples(program.func):
                doubts.append(condition)
                break
        else:
            return False
    if program.doubts is not None:
        program.doubts += doubts
    return True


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


class _Trial:
    """A claim, with the loops that it needs, and the conditions that are about no others."""

    def __init__(self, claim: Expr, ranges: Mapping[Var, Expr], given: Sequence[Expr]) -> None:
        used = claim.variables.union(*(each.variables for each in given))
        for var, extent in reversed(list(ranges.items())):
            used |= extent.variables if var in used else frozenset()
        self.claim, self.given = claim, given
        self.ranges = {var: extent for var, extent in ranges.items() if var in used}

    def condition(self) -> Expr:
        """The claim for every point, as one formula."""
        test, so_far = self.claim | ~all_of(self.given), Var("holds", BOOL)
        own = {var: Var(var.name) for var in self.ranges}
        renamed = substituter(own)
        extents = tuple(map(renamed, self.ranges.values()))
        return Reduce(tuple(own.values()), extents, (so_far,), (TRUE,), (so_far & renamed(test),), 0) if own else test

    def passes(self, sizes: Mapping[Var, int], most: int) -> bool | None:
        """None if there are more than `most` points."""
        try:
            points = points_of(self.ranges, self.given, sizes, most)
            return all(evaluate(self.claim, {**sizes, **each}).all() for each in points)
        except TooManyPointsError:
            return None

    def passes_samples(self, func: PrimFunc) -> bool:
        verdicts = (self.passes(sizes, _MOST_POINTS_FOR_A_SAMPLE) for sizes in _samples(func))
        decided = (each for each in verdicts if each is not None)
        return next(decided, False) and all(decided)


def _trials(claim: Expr, ranges: Mapping[Var, Expr], premise: Expr) -> Iterator[_Trial]:
    """Over the claim's own loops, which are the fewest points, and then over those of the conditions too."""
    given = [each for each in conjuncts(premise) if not each.buffers]
    own = _Trial(claim, ranges, []).ranges
    near = [each for each in given if each.variables.intersection(ranges) <= own.keys()]
    yield _Trial(claim, ranges, near)
    if len(near) < len(given):
        yield _Trial(claim, ranges, given)


def _samples(func: PrimFunc) -> Iterator[dict[Var, int]]:
    """Values of the sizes that pass the function's checks: mostly small ones, and each large in turn."""
    chance = random.Random(0)
    small = [{var: chance.randint(1, most) for var in func.scalars} for most in (1, 2, 3, 5, 8, 13, 21, 34) * 3]
    large = [small[3] | {var: size} for var in func.scalars for size in (67, 1031, 1 << 24)]
    checks = (check.condition for check in func.checks if check.condition.is_static)
    cheap = all_of([*func.assumptions, *(each for each in checks if not isinstance(each, Reduce))])
    return (sizes for sizes in (*small, *large) if evaluate(cheap, sizes))


def points_of(
    ranges: Mapping[Var, Expr], given: Sequence[Expr], sizes: Mapping[Var, int], most: int = MOST_POINTS_TRIED
) -> Iterator[Points]:
    """The points of nested loops that meet `given`, a batch at a time. No loop may run over `most` times in all."""
    loops, counts = list(ranges.items()), [0] * len(ranges)
    depths = {var: depth + 1 for depth, var in enumerate(ranges)}
    tests: list[Expr] = [TRUE] * (len(loops) + 1)
    for each in given:
        tests[max((depths.get(var, 0) for var in each.variables), default=0)] &= each

    def inside(points: Points, count: int, depth: int) -> Iterator[Points]:
        runs = np.broadcast_to(evaluate(tests[depth], {**sizes, **points}), count)
        if depth == len(loops):
            yield from [{var: values[runs] for var, values in points.items()}] * bool(runs.any())
            return
        var, extent = loops[depth]
        lengths = np.clip(evaluate(extent, {**sizes, **points}), 0, most + 1) * runs
        ends = np.cumsum(lengths)
        counts[depth] += int(ends[-1])
        if counts[depth] > most:
            raise TooManyPointsError
        for first in range(0, ends[-1], _POINTS_AT_ONCE):
            numbers = np.arange(first, min(first + _POINTS_AT_ONCE, ends[-1]))
            owners = np.searchsorted(ends, numbers, side="right")
            batch = {each: values[owners] for each, values in points.items()}
            yield from inside(batch | {var: numbers - (ends - lengths)[owners]}, len(numbers), depth + 1)

    return inside({}, 1, 0)
