"""Gives the places of scattered reads a loop of their own, before the loop that reads there.

In one loop each load would wait for its address, and little else would fit in the CPU's window meanwhile. The floats
that come from the same coordinates, such as fractions, are computed ahead too.

Before:
    for i in lanes(8):
      y[i] = x[min(max(cast(index, p[i]), 0), 7), cast(index, q[i]) % 8]

After:
    for i in lanes(8):
      x_places[i] = p[i]
      and x_places_1[i] = q[i]
      and x_places_2[i] = offset(x[p[i], q[i]])
    for i in lanes(8):
      t0 = min(max(cast(index, x_places[i]), 0), 7)
      y[i] = x[t0, cast(index, x_places_1[i]) % 8]
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.places import scattered_reads
from aliquot.arith.statements import Scope, simplify_statement
from aliquot.ir.dtype import INDEX, INT32, INT64, DType
from aliquot.ir.expr import Buffer, Expr, Load, Reduce, Select, Var
from aliquot.ir.names import unused_name
from aliquot.ir.ops import as_index, cast, constant_value
from aliquot.ir.stmt import For, If, PrimFunc, Stmt, Store, sequence
from aliquot.ir.vector import Offset
from aliquot.ir.visit import (
    buffers_written,
    expressions_in,
    loads_in,
    map_expressions,
    rewriter,
    substituter,
    walk,
    walk_statements,
)
from aliquot.lower.loops.limits import trimmed
from aliquot.target import Target

_MOST_UNROLLED_TAPS = 16
_MOST_OFFSETS = 4


def compute_places_ahead(func: PrimFunc, target: Target) -> PrimFunc:
    names, added = {each.name for each in (*func.params, *func.buffers)}, dict[Buffer, bool]()

    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        if not (isinstance(stmt, For) and stmt.kind == "vectorized"):
            return None
        if not (reads := scattered_reads(walk(*expressions_in(stmt)), stmt.var)):
            return stmt
        loop = _with_taps_unrolled(trimmed(stmt, scope.facts), scope.facts)
        facts, length = scope.inside(loop).facts, scope.facts.static_upper(loop.extent)
        if not (parts := _parts(loop, facts, scope.variables | {loop.var})) or length is None:
            return stmt
        stored = {}
        for part in (*parts, *_offsets(loop, facts)):
            names.add(name := unused_name(f"{next(iter(reads)).buffer.name}_places", names))
            stored[part] = Buffer(name, (length,), _stored_type(part, facts), "local")[loop.var]
            added[stored[part].buffer] = any(each.kind == "parallel" for each in scope.loops)
        ahead = Store(tuple(stored.values()), tuple(cast(part, load.dtype) for part, load in stored.items()))
        read_back = _replacing({part: cast(load, part.dtype) for part, load in stored.items()})
        return sequence([replace(loop, body=ahead), replace(loop, body=map_expressions(loop.body, read_back))])

    body = Scope.of(func).rewrite(func.body, rule)
    private = func.private | {buffer for buffer, is_private in added.items() if is_private}
    return replace(func, body=body, buffers=(*func.buffers, *added), private=private)


def _with_taps_unrolled(loop: For, facts: Facts) -> For:
    """Each tap of a small window then has a constant offset from its place."""

    def unroll(node: Expr) -> Expr | None:
        if not isinstance(node, Reduce) or not scattered_reads(walk(node), loop.var):
            return None
        lengths = [constant_value(extent) or 0 for extent in node.extents]
        if not 0 < math.prod(lengths) <= _MOST_UNROLLED_TAPS:
            return None
        state = node.inits
        for tap in itertools.product(*map(range, lengths)):
            values = zip((*node.axes, *node.accumulators), (*map(as_index, tap), *state), strict=True)
            state = tuple(map(substituter(dict(values)), node.updates))
        return state[node.pick]

    if not any(isinstance(node, Reduce) for node in walk(*expressions_in(loop))):
        return loop
    body = map_expressions(loop.body, rewriter(unroll))
    return replace(loop, body=simplify_statement(body, facts.within(loop.var, loop.extent)))


def _parts(loop: For, facts: Facts, known: frozenset[Var]) -> list[Expr]:
    """What to compute ahead. Nothing, unless every iteration does compute it, or safely could."""
    statements = list(walk_statements(loop.body))
    stores = [each for each in statements if isinstance(each, Store)]
    if len(stores) != 1 or any(isinstance(each, If) and loop.var in each.condition.variables for each in statements):
        return []
    values, written = stores[0].values, buffers_written(loop)
    reads = scattered_reads(walk(*values), loop.var)
    places = {place for each in reads.values() for place in each.values()}
    coordinates = {node for node in walk(*places) if node.dtype.is_float and loop.var in node.variables}
    parts: dict[Expr, None] = {}

    def is_part(node: Expr) -> bool:
        if not node.variables <= known or not written.isdisjoint(node.buffers):
            return False
        if node in places:
            return True
        inside = walk(node) if node.dtype.is_float and not isinstance(node, Load) else []
        return not coordinates.isdisjoint(inside) and reads.keys().isdisjoint(inside)

    def descends(node: Expr) -> Sequence[Expr]:
        if loop.var in node.variables and is_part(node):
            parts[node] = None
        return tuple(node.children()) if loop.var in node.variables and node not in parts else ()

    _reached(values, descends)
    always = _reached(values, lambda node: (node.condition,) if isinstance(node, Select) else tuple(node.children()))
    is_tested = any(isinstance(each, If) for each in statements)
    doubtful = (load for load in loads_in(*parts) if is_tested or load not in always)
    return list(parts) if places <= parts.keys() and all(_is_inside(load, facts) for load in doubtful) else []


def _offsets(loop: For, facts: Facts) -> dict[Expr, None]:
    """Where in its array each set of places lies. Inside the array, that spares each lane a product and a sum."""
    found: dict[Expr, None] = {}
    for load, places in scattered_reads(walk(*expressions_in(loop.body)), loop.var).items():
        if all(_stored_type(place, facts) is INT32 for place in places.values()):
            found[Offset(load.buffer, tuple(cast(places.get(dim, 0), INT32) for dim in range(len(load.indices))))] = (
                None
            )
    return found if len(found) <= _MOST_OFFSETS else {}


def _reached(roots: Sequence[Expr], children: Callable[[Expr], Sequence[Expr]]) -> set[Expr]:
    seen, pending = set[Expr](), list(reversed(roots))
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += reversed(children(node))
    return seen


def _is_inside(load: Load, facts: Facts) -> bool:
    return all(facts.proves((i >= 0) & (i < n)) for i, n in zip(load.indices, load.buffer.shape, strict=True))


def _stored_type(part: Expr, facts: Facts) -> DType:
    if part.dtype.is_float:
        return part.dtype
    low, high = facts.range(part)
    if INT32.limits[0] <= low and high <= INT32.limits[1]:
        return INT32
    return INT64 if part.dtype is INDEX else part.dtype


def _replacing(replacements: dict[Expr, Expr]) -> Callable[[Expr], Expr]:
    """From the top down, since one part may hold another."""

    def visit(expr: Expr) -> Expr:
        if expr not in replacements:
            replacements[expr] = expr.map_children(visit)
        return replacements[expr]

    return visit
