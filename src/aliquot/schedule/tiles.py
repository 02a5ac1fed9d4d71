"""Exactly which box of its domain a block finishes in one iteration of a loop, and in what order the boxes come.

`regions` may overestimate, which suits a producer. A consumer that follows its producer needs the exact box.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from aliquot.arith.polynomial import linear_in, polynomial_of, split_terms
from aliquot.ir.expr import ONE, ZERO, Binary, Compare, Expr, Var
from aliquot.ir.ops import conjuncts
from aliquot.ir.stmt import Block
from aliquot.ir.visit import substitute
from aliquot.schedule.program import RefusalError, is_reduced_over, spatial_axes, spatial_bindings
from aliquot.schedule.regions import LoopLevel, lowest


@dataclass(frozen=True, eq=False)
class Cut:
    """The positions from `start` up to `end`. There are none where the end is not past the start."""

    start: Expr
    end: Expr


def tile_of(level: LoopLevel, block: Block) -> dict[int, Cut]:
    """The axes of which `block` finishes only a part at `level`. The tiles of all iterations partition its domain."""
    refusal = RefusalError(
        f"what one iteration computes of '{block.name}' is not known to be a box",
        "choose a loop further out, or call reverse_compute_at before fusing or unevenly splitting the loops inside it",
    )
    for loop in level.loops:
        if loop.extent is not ONE and is_reduced_over(block, loop):
            raise RefusalError(
                f"'{block.name}' reduces over loop '{loop.var.name}', so its totals are not finished there",
                "choose a loop outside that",
            )
    loops = level.program.around(block)
    units = {loop.var: ZERO for loop in loops if loop.extent is ONE}
    inner = {var: extent for var, extent in level.inner_loops(block).items() if var not in units}
    outer = {loop.var for loop in level.loops}
    facts = level.program.facts_within(loops)

    offsets: dict[int, Expr] = {}
    starts: dict[int, Expr] = {}
    counts: dict[int, list[Expr]] = {}
    uncut: set[Var] = set()
    for dim, binding in enumerate(spatial_bindings(block)):
        position = facts.simplify(substitute(binding, units))
        own = [var for var in inner if var in position.variables]
        if outer.isdisjoint(position.variables.union(*(inner[var].variables for var in own))):
            uncut.update(own)
            continue
        offsets[dim], starts[dim] = split_terms(position, own)
        if (count := _dense_count(level, offsets[dim], {var: inner[var] for var in own})) is None:
            raise refusal
        counts[dim] = [count, spatial_axes(block)[dim].extent - starts[dim]]
    cutting = {var for offset in offsets.values() for var in offset.variables if var in inner}
    if cutting & uncut:
        raise refusal

    for condition in conjuncts(block.predicate):
        reduced = substitute(condition, units)
        if condition in set(level.conditions) or reduced.variables.isdisjoint(outer | cutting):
            continue
        if not (isinstance(reduced, Compare) and reduced.op == "<"):
            raise refusal
        offset, rest = split_terms(facts.simplify(reduced.a - reduced.b), inner)
        limited = [dim for dim in offsets if offsets[dim] is offset]
        if not limited:
            raise refusal
        counts[limited[0]].append(-rest)
    ends = {dim: level.facts.simplify(starts[dim] + lowest(level.facts, counts[dim])) for dim in starts}
    return {dim: Cut(starts[dim], ends[dim]) for dim in starts}


def _dense_count(level: LoopLevel, offset: Expr, extents: Mapping[Var, Expr]) -> Expr | None:
    """n, if `offset` takes each value from 0 up to n as its variables run."""
    lines = {var: linear_in(offset, var) for var in extents}
    count: Expr = ONE
    while lines:
        fitting = [var for var, line in lines.items() if line and level.facts.simplify(line[0] - count) is ZERO]
        if not fitting or not level.knows(extents[fitting[0]]):
            return None
        count = count * extents[fitting[0]]
        del lines[fitting[0]]
    return count


def comes_in_order(level: LoopLevel, start: Expr) -> bool:
    """Whether, of two tiles that differ along this axis only, the one with the smaller `start` is computed first.

    That is so if `start` is a number whose leading digits belong to the outer loops. A digit is a loop's variable,
    or a quotient or remainder of another such number, as `fuse` makes them.
    """
    depths = {loop.var: depth for depth, loop in enumerate(level.loops)}
    value = polynomial_of(start)

    def depths_in(digit: Expr) -> list[int]:
        return sorted(depths[var] for var in digit.variables if var in depths)

    above: tuple[int, Expr] | None = None
    for digit in sorted(filter(depths_in, value.atoms), key=depths_in):
        weight = value.factor_out(digit)[0].expr
        match digit:
            case Binary("//" | "%", number, base) if base.is_static and comes_in_order(level, number):
                pass
            case _ if not isinstance(digit, Var):
                return False
        if not weight.is_static or not level.facts.proves(weight >= 1):
            return False
        if above is not None and not (above[0] < depths_in(digit)[0] and level.facts.proves(weight < above[1])):
            return False
        above = depths_in(digit)[-1], weight
    return True
