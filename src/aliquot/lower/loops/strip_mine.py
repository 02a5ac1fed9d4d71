"""Cuts a long vectorized loop into vectors. The last one overlaps the one before it, and so needs no mask.

A width that is no power of two is a few vectors side by side. With three channels, three vectors hold whole pixels,
and each then has a constant pattern.

Before:

    for i in lanes(20) by 8:
      y[i] = x[i] + 1i32

After:

    for i_vector in unrolled(3):
      for i in lanes(8):
        y[min(i_vector * 8, 12) + i] = x[min(i_vector * 8, 12) + i] + 1i32
"""

from __future__ import annotations

import math
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.statements import Scope, simplify_statement
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ZERO, Binary, Expr, Reduce, Var
from aliquot.ir.ops import as_index, ceil_div, constant_value, maximum, minimum
from aliquot.ir.stmt import For, If, PrimFunc, Stmt, Store
from aliquot.ir.visit import expressions_in, map_expressions, map_statements, substituter, walk
from aliquot.target import Target

_MAX_UNROLLED_NODES = 128
"""A short row of a simple stage is unrolled, as its loop would cost more than its work."""

_LEAST_WIDTH, _LEAST_ROW = 4, 8


def strip_mine(func: PrimFunc, target: Target) -> PrimFunc:
    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        return _strips(stmt, scope.facts) if isinstance(stmt, For) and stmt.width else None

    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


def _strips(loop: For, facts: Facts, *, is_long: bool = False) -> Stmt:
    lane, extent, step = loop.var, loop.extent, loop.width
    nodes, length = walk(*expressions_in(loop.body)), constant_value(extent)
    while length and step > length and step > _LEAST_WIDTH:
        step = step // 2 if step % (2 * _LEAST_WIDTH) == 0 else step & -step if step.bit_count() > 1 else _LEAST_WIDTH
    if length is not None and length <= step & -step:
        return replace(loop, width=0)
    divisors = {divisor for node in nodes if (divisor := _divisor(node, lane)) and step % divisor == 0}
    period, row = math.lcm(*divisors), min(divisors, default=1)
    is_in_ring = any(isinstance(node, Binary) and node.op == "&" and _moves(node, lane) for node in nodes)
    # Two rows of a ring need not follow each other, so a vector stays in one.
    width = row if is_in_ring and row >= _LEAST_ROW and row.bit_count() == 1 else step & -step
    if step > width and not is_long and not facts.proves(extent >= step):  # Only whole pieces have patterns.
        scalars = replace(loop, kind="serial", width=0)
        return If(extent >= step, _strips(loop, facts.assuming(extent >= step), is_long=True), scalars)
    vector, piece = Var(f"{lane.name}_vector"), Var(f"{lane.name}_piece")
    vectors = facts.simplify(ceil_div(extent, step))
    start, count = vector * step, extent - vector * step
    inside = facts.within(vector, vectors)
    if facts.simplify(extent % period) is ZERO and not facts.proves((extent % step).equal(0)):
        last = maximum(facts.simplify(extent // period) - step // period, 0)
        start, count = inside.simplify(minimum(vector * (step // period), last)) * period, extent
    place = lane if step == width else piece * width + lane
    body = map_expressions(loop.body, substituter({lane: start + place}))
    is_whole = inside.proves(count >= step)
    if is_whole and step > width:
        body = _around_store(body, piece, step // width)
    body = For(lane, as_index(width), body if is_whole else If(place < count, body), "vectorized")
    if not is_whole and step > width:
        body = For(piece, as_index(step // width), body, "unrolled")
    is_small = 0 < (constant_value(vectors) or 0) * len(nodes) * (step // width) <= _MAX_UNROLLED_NODES
    is_unrolled = is_small and not any(isinstance(node, Reduce) for node in nodes)
    strips = For(vector, vectors, body, "unrolled" if is_unrolled else "serial")
    return simplify_statement(strips, facts) if period > 1 else strips


def _moves(node: Expr, lane: Var) -> bool:
    return node.dtype is INDEX and lane in node.variables


def _divisor(node: Expr, lane: Var) -> int | None:
    return (
        constant_value(node.b) if isinstance(node, Binary) and node.op in ("//", "%") and _moves(node, lane) else None
    )


def _around_store(stmt: Stmt, piece: Var, pieces: int) -> Stmt:
    """`stmt` with the loop over the pieces as far inside as it can go, where it is jammed."""
    if isinstance(stmt, Store) or (isinstance(stmt, If) and piece in stmt.condition.variables):
        return For(piece, as_index(pieces), stmt, "unrolled")
    return map_statements(stmt, lambda child: _around_store(child, piece, pieces))
