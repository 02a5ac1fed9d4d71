"""Cuts a long vectorized loop where its clamps and its tests of positions change sides.

The interior of a stencil or of a padded row then loads consecutive elements, and a short border runs in scalars.

Before:

    for i in lanes(40) by 8:
      y[i] = x[max(i - 2, 0)]

After:

    for i in range(2):
      y[i] = x[0]
    for i in lanes(38) by 8:
      y[i + 2] = x[i]
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from aliquot.arith.borders import Border, borders_of, interior, is_digit, settling
from aliquot.arith.statements import Scope, simplify_statement
from aliquot.ir.dtype import INDEX
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import ZERO, Binary, Compare, Expr, Reduce
from aliquot.ir.ops import clamp
from aliquot.ir.stmt import For, PrimFunc, Stmt, sequence
from aliquot.ir.visit import expressions_in, map_expressions, substituter, walk, walk_statements
from aliquot.lower.loops.limits import trimmed
from aliquot.target import MAX_LANES, Target

_LEAST_VECTORIZED = 8
"""A shorter piece runs in scalars, and joins the short ones next to it."""

_MAX_PIECES = 9


def peel_borders(func: PrimFunc, target: Target) -> PrimFunc:
    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        if not (isinstance(stmt, For) and stmt.width):
            return None
        loop = trimmed(stmt, scope.facts)
        has_reduction = any(isinstance(node, Reduce) for node in walk(*expressions_in(loop.body)))
        # Scalars would take a reduction far longer than the few vectors that they spare a mask.
        is_short = has_reduction and scope.facts.range(loop.extent)[1] <= MAX_LANES
        return loop if is_short else _Peeler(loop, scope).peeled()

    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


class _Peeler:
    def __init__(self, loop: For, scope: Scope) -> None:
        self.loop, self.facts, self.known = loop, scope.facts, scope.variables
        nodes = walk(*expressions_in(loop.body))
        ranges = [(each.var, each.extent) for each in walk_statements(loop.body) if isinstance(each, For)]
        ranges += [
            pair for node in nodes if isinstance(node, Reduce) for pair in zip(node.axes, node.extents, strict=True)
        ]
        self.inner = {var: n for var, n in ranges if n.is_static and all(n is m for each, m in ranges if each is var)}
        """The loops inside whose extent is the same throughout."""
        moving = {node: None for node in nodes if loop.var in node.variables}
        borders = (border for node in moving if not is_digit(node, moving) for border in self._borders(node))
        self.places = sorted(dict.fromkeys(place for each in borders for place in self._span(each)), key=_typical)

    def _borders(self, node: Expr) -> list[Border]:
        """Those that `node` has once the clamps in its operands are settled."""
        if not isinstance(node, Binary | Compare) or node.a.dtype is not INDEX or node.op in ("+", "-", "*", "//"):
            return []
        return borders_of(node.map_children(lambda child: interior(child, self.loop.var)), self.loop.var)

    def _span(self, border: Border) -> tuple[Expr, ...]:
        """The first and the last place that `border` has while the loops inside run, or nothing."""
        if not border.place.variables <= self.known | self.inner.keys():
            return ()
        ends = self.facts.interval(
            border.place, {var: self.inner[var] for var in self.inner if var in border.place.variables}
        )
        return (
            ()
            if ends.low is None or ends.high is None
            else (self.facts.simplify(ends.low), self.facts.simplify(ends.high))
        )

    def peeled(self) -> Stmt:
        loop, facts = self.loop, self.facts
        ends: list[Expr] = [ZERO]
        for place in self.places:
            ends.append(facts.simplify(clamp(place, ends[-1], loop.extent)))
        ends.append(loop.extent)
        gaps = (facts.simplify(b - a) for a, b in itertools.pairwise([ZERO, *self.places, loop.extent]))
        is_short = [facts.range(gap)[1] < _LEAST_VECTORIZED for gap in gaps]
        runs = [list(run) for _, run in itertools.groupby(range(len(is_short)), lambda n: -1 if is_short[n] else n)]
        if not self.places or len(runs) > _MAX_PIECES or all(is_short):
            return loop
        return sequence(self._piece(run[0], run[-1] + 1, ends, is_short[run[0]]) for run in runs)

    def _piece(self, first: int, stop: int, ends: list[Expr], is_short: bool) -> Stmt | None:
        """The iterations from `ends[first]` up to `ends[stop]`."""
        var, extent = self.loop.var, self.facts.simplify(ends[stop] - ends[first])
        passed, reached = set(self.places[:first]), [*self.places, self.loop.extent][first:stop]

        def is_passed(border: Border) -> bool | None:
            if not (span := self._span(border)):
                return None
            if span[1] in passed:
                return True
            return False if all(self.facts.proves(place <= span[0]) for place in reached) else None

        if extent is ZERO:
            return None
        settled = map_expressions(self.loop.body, settling(var, is_passed))
        body = map_expressions(settled, substituter({var: var + ends[first]}))
        piece = For(var, extent, body) if is_short else replace(self.loop, extent=extent, body=body)
        return simplify_statement(piece, self.facts)


def _typical(place: Expr) -> int:
    """The value of `place` for large sizes. It orders the places, and a wrong order only leaves borders unsettled."""
    return int(evaluate(place, {var: 1000 if var.kind == "size" else 0 for var in place.variables}))
