"""Which box a block's loops run through, each point once. It is found by undoing the splits and fuses that made them.

Each step is a change of variables that pairs the iterations off one to one, so the result is exact. The loops

    for f in range(15):
      for r in range(8):
        block(i=f // 5 * 8 + r, j=f % 5) where f // 5 * 8 + r < 20

become (f // 5, f % 5, r), then (f // 5 * 8 + r, f % 5), and the condition shortens the first: the box is 20 by 5.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import Polynomial, linear_in, polynomial_of
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ONE, ZERO, Binary, Compare, Expr, Var
from aliquot.ir.ops import all_of, ceil_div, conjuncts
from aliquot.ir.stmt import Block, Span
from aliquot.ir.visit import substitute, substituter, walk
from aliquot.schedule.program import Program
from aliquot.schedule.regions import capacity_for, highest, lowest
from aliquot.schedule.tiles import Cut

_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Box:
    """A cut of each axis of a block. The block runs through it where `conditions` hold, and else not at all."""

    cuts: tuple[Cut, ...]
    conditions: tuple[Expr, ...]
    iteration: Mapping[Var, Expr]
    """For each of its loops the value at which a point is visited, as a formula in the block's axes."""

    def contains(self, point: Sequence[Expr]) -> Expr:
        """Whether a point is visited. `point` may leave out the last axes."""
        return all_of([*self.conditions, lies_in(point, self.cuts[: len(point)])])


def lies_in(point: Iterable[Expr], cuts: Iterable[Cut]) -> Expr:
    return all_of((cut.start <= index) & (index < cut.end) for index, cut in zip(point, cuts, strict=True))


def box_of(program: Program, block: Block, depth: int) -> Box | None:
    """What `block` visits in an iteration of its first `depth` loops. None unless it is each point of a box, once."""
    space = _untangled(program, block, depth)
    return None if space is None else space.box([axis.var for axis in block.axes])


def untangled_loops(program: Program, block: Block) -> tuple[dict[Var, Expr], list[Expr], list[Expr]] | None:
    """The loops of `block` with their splits and fuses undone, as ranges, bindings and conditions."""
    if (space := _untangled(program, block, 0)) is None:
        return None
    return space.extents, space.bindings, [*space.conditions, *(limit >= 0 for limit in space.limits)]


def _untangled(program: Program, block: Block, depth: int) -> _Space | None:
    loops = program.around(block)
    inner = {loop.var: loop.extent for loop in loops[depth:]}
    conditions = [each for each in conjuncts(block.predicate) if each.variables.isdisjoint(inner)]
    facts = functools.reduce(Facts.assuming, conditions, program.facts_within(loops[:depth]))
    space = _Space(facts, inner, list(block.bindings), conditions)
    return space if space.start(program.facts_within(loops), block.predicate) and space.untangle() else None


def region_of(facts: Facts, block: Block, box: Box) -> tuple[Span, ...]:
    """`box`, which lies inside the block's domain, as the block's region."""
    facts = facts.assuming(all_of(box.conditions))
    spans = []
    for axis, cut in zip(block.axes, box.cuts, strict=True):
        if not axis.reduces:
            count = facts.simplify(highest(facts, [cut.end - cut.start, ZERO]))
            spans.append(Span(cut.start, count, capacity_for(facts, count, axis.extent)))
    return tuple(spans)


class _Space:
    """The points with 0 <= var < extent for each of `extents`, at which none of `limits` is negative."""

    def __init__(self, facts: Facts, extents: dict[Var, Expr], bindings: list[Expr], conditions: list[Expr]) -> None:
        self.outside, self.extents, self.bindings, self.conditions = facts, extents, bindings, conditions
        self.limits: list[Expr] = []
        self.loops: dict[Var, Expr] = {var: var for var in extents}
        """The first variables, in terms of the present ones."""

    def start(self, inside: Facts, predicate: Expr) -> bool:
        """Turns the predicate, and the extents that depend on one another, into limits."""
        for var, extent in self.extents.items():
            if self._moves(extent):
                if (most := inside.static_upper(extent)) is None:
                    return False
                self.extents[var] = most
                self.limits.append(extent - 1 - var)
        for condition in filter(self._moves, conjuncts(predicate)):
            if not isinstance(condition, Compare) or condition.a.dtype is not INDEX or condition.op == "!=":
                return False
            excess = condition.b - condition.a
            self.limits += {"<": [excess - 1], "<=": [excess], "==": [excess, -excess]}[condition.op]
        return True

    def untangle(self) -> bool:
        steps = (self._drop_units, self._pin, self._shorten, self._join, self._take_apart, self._drop_implied)
        for _ in range(_MOST_STEPS):
            self._tidy()
            if not any(step() for step in steps):
                return True
        return False

    def box(self, axes: Sequence[Var]) -> Box | None:
        """The box, if each binding has a variable of its own, or none."""
        unused, cuts, values = dict(self.extents), [], {}
        starts: dict[Var, list[Expr]] = {var: [ZERO] for var in unused}
        for limit in self.limits:
            if (line := self._line(limit)) is None or line[1] is not ONE:
                return None
            starts[line[0]].append(self.outside.simplify(-line[2]))
        for axis, binding in zip(axes, self.bindings, strict=True):
            if not self._moves(binding):
                cuts.append(Cut(binding, self.outside.simplify(binding + 1)))
                continue
            if (line := self._line(binding)) is None or line[1] is not ONE or line[0] not in unused:
                return None
            var, _, offset = line
            values[var] = axis - offset
            ends = (offset + highest(self.outside, starts[var]), offset + unused.pop(var))
            cuts.append(Cut(*map(self.outside.simplify, ends)))
        iteration = {var: substitute(value, values) for var, value in self.loops.items()}
        return None if unused else Box(tuple(cuts), tuple(self.conditions), iteration)

    def _moves(self, expr: Expr) -> bool:
        return not expr.variables.isdisjoint(self.extents)

    def _line(self, expr: Expr) -> tuple[Var, Expr, Expr] | None:
        """(var, slope, rest), if `expr` is slope * var + rest and has no other variable of the space."""
        used = [var for var in self.extents if var in expr.variables]
        line = linear_in(expr, used[0]) if len(used) == 1 else None
        return line and (used[0], *line)

    def _change(self, values: Mapping[Var, Expr], extents: Mapping[Var, Expr]) -> None:
        change = substituter(values)
        self.extents = {var: extent for var, extent in self.extents.items() if var not in values} | dict(extents)
        self.bindings, self.limits = list(map(change, self.bindings)), list(map(change, self.limits))
        self.loops = {var: change(value) for var, value in self.loops.items()}

    def _tidy(self) -> None:
        facts = functools.reduce(lambda known, pair: known.within(*pair), self.extents.items(), self.outside)
        self.bindings = list(map(facts.simplify, self.bindings))
        parts = (part for limit in self.limits for part in self._parts(facts, facts.polynomial(limit)))
        limits = [limit for limit in dict.fromkeys(parts) if not facts.proves(limit >= 0)]
        self.conditions += [limit >= 0 for limit in limits if not self._moves(limit)]
        self.limits = list(filter(self._moves, limits))

    def _parts(self, facts: Facts, limit: Polynomial) -> Iterator[Expr]:
        """Limits without minima, maxima or an outer division, that together say the same."""
        for atom in limit.atoms:
            coefficient, rest = limit.factor_out(atom)
            if not isinstance(atom, Binary) or coefficient.value is None or not self._moves(limit.expr):
                continue
            if atom.op == "//" and coefficient.value == -1 and not self._moves(rest.expr):
                is_taken_apart = atom.a in self.extents and atom in set(walk(*self.bindings))
                if not is_taken_apart and facts.proves(atom.b >= 1) and not self._moves(atom.b):
                    yield from self._parts(facts, facts.polynomial((rest.expr + 1) * atom.b - 1 - atom.a))
                    return
            elif atom.op in ("min", "max") and (self._moves(atom) or len(limit.variables & self.extents.keys()) > 1):
                cases = [coefficient * polynomial_of(side) + rest for side in (atom.a, atom.b)]
                needs_both = (atom.op == "min") == (coefficient.value > 0)
                possible = [case for case in cases if needs_both or not facts.is_nonnegative(-case - 1)]
                if needs_both or len(possible) == 1:
                    yield from (part for case in possible for part in self._parts(facts, case))
                    return
        # 5 - 2*i - j >= 0 says that i <= 2, if j is 0 or 1.
        for unit in sorted({abs(c) for monomial, c in limit.terms.items() if monomial} - {1}):
            rounded = facts.simplify(limit.expr // unit)
            if rounded.variables < limit.variables:
                yield from self._parts(facts, polynomial_of(rounded))
                return
        yield limit.expr

    def _drop_units(self) -> bool:
        units: dict[Var, Expr] = {var: ZERO for var, extent in self.extents.items() if extent is ONE}
        self._change(units, {})
        return bool(units)

    def _pin(self) -> bool:
        """Drops a variable of which a limit leaves only the last value."""
        for var, slope, rest in filter(None, map(self._line, self.limits)):
            last = self.extents[var] - 1
            if slope is ONE and self.outside.simplify(last + rest) is ZERO and self.outside.proves(last >= 0):
                self._change({var: last}, {})
                return True
        return False

    def _shorten(self) -> bool:
        """Makes a limit such as `19 - i` part of the extent of i."""
        for position, limit in enumerate(self.limits):
            if (line := self._line(limit)) and self.outside.proves(line[1] < 0):
                var, slope, rest = line
                end = self.outside.simplify(rest // -slope + 1)
                self.extents[var] = self.outside.simplify(lowest(self.outside, [self.extents[var], end]))
                del self.limits[position]
                return True
        return False

    def _join(self) -> bool:
        """Undoes a split: where two variables appear only as `outer * n + inner`, that sum becomes the variable."""
        exprs = [*self.bindings, *self.limits]
        for outer, inner in itertools.permutations(self.extents, 2):
            using = [expr for expr in exprs if outer in expr.variables or inner in expr.variables]
            if not using or not all(expr.variables >= {outer, inner} for expr in using):
                continue
            whole, step = Var(outer.name), self.extents[inner]
            joined = (self.outside.simplify(substitute(expr, {inner: whole - outer * step})) for expr in using)
            if not any(outer in expr.variables for expr in joined) and self.outside.proves(step >= 0):
                extent = self.outside.simplify(self.extents[outer] * step)
                parts = substituter({outer: whole // step, inner: whole % step})
                self.loops = {var: parts(value) for var, value in self.loops.items()}
                self._change({outer: ZERO, inner: whole}, {whole: extent})
                return True
        return False

    def _take_apart(self) -> bool:
        """Undoes a fuse: the quotient and the remainder of a variable become variables."""
        for node in walk(*self.bindings, *self.limits):
            match node:
                case Binary("//" | "%", Var() as var, base) if var in self.extents and not self._moves(base):
                    if self._require_positive(base, self.extents[var]):
                        high, low, extent = Var(var.name), Var(var.name), self.extents[var]
                        self.limits += [] if self.outside.simplify(extent % base) is ZERO else [extent - 1 - var]
                        count = self.outside.simplify(ceil_div(extent, base))
                        self._change({var: high * base + low}, {high: count, low: base})
                        return True
        return False

    def _drop_implied(self) -> bool:
        """Drops a limit that follows from the others, as that of an inner split may from an outer one's."""
        facts = functools.reduce(lambda known, pair: known.within(*pair), self.extents.items(), self.outside)
        for limit in self.limits if len(self.limits) > 1 else ():
            others = [each for each in self.limits if each is not limit]
            if facts.assuming(all_of(each >= 0 for each in others)).proves(limit >= 0):
                self.limits = others
                return True
        return False

    def _require_positive(self, base: Expr, extent: Expr) -> bool:
        """Whether `base` is at least 1. If there are no points otherwise, that becomes a condition."""
        if self.outside.proves(base >= 1):
            return True
        if not self.outside.proves(base >= 0) or not self.outside.assuming(base <= 0).proves(extent <= 0):
            return False
        self.outside = self.outside.assuming(base >= 1)
        self.conditions.append(base >= 1)
        return True
