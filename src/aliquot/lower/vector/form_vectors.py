"""Brings each vectorized loop into the normal form of `VectorLoop`, or makes it serial.

The loop sinks through whatever it holds until it meets a store, which is legal since its iterations are
independent. An unrolled loop on the way is *jammed*: its copies of the store become one parallel assignment, and
their reductions one loop, so that whatever they have in common (a filter's weights) is fetched once.

Before:
    for i in lanes(6):
      for r in unrolled(2):
        y[r, i] = x[r, i] + 1i32

After:
    for i in lanes(8) below 6:
      y[0, i] = x[0, i] + 1i32
      and y[1, i] = x[1, i] + 1i32
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.access import Access, distances_from_first
from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import linear_in
from aliquot.arith.statements import Scope, facts_inside
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ONE, ZERO, Compare, Const, Expr, Reduce, Var
from aliquot.ir.ops import all_of, ceil_div, conjuncts, constant_value, minimum
from aliquot.ir.stmt import For, If, LoopKind, PrimFunc, Seq, Stmt, Store, sequence
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import (
    buffers_read,
    buffers_written,
    expressions_in,
    map_expressions,
    map_store,
    substituter,
    walk,
)
from aliquot.target import MAX_LANES, Target


def form_vectors(func: PrimFunc, target: Target) -> PrimFunc:
    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        return _fit(stmt, scope.facts) if isinstance(stmt, For) and stmt.kind == "vectorized" else None

    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


def _fit(loop: For, facts: Facts) -> Stmt:
    """Makes the number of lanes a power of two, and cuts a very long loop into several vectors."""
    extent = constant_value(loop.extent)
    if extent is None or extent < 2:
        return replace(loop, kind="serial")
    width = min(1 << (extent - 1).bit_length(), MAX_LANES)
    fitted = replace(loop, extent=Const(width, INDEX))
    if extent <= width:
        return _sink(fitted, loop.body, [loop.extent], facts)
    part, parts = Var(f"{loop.var.name}_part"), ceil_div(loop.extent, width)
    body = map_expressions(loop.body, substituter({loop.var: part * width + loop.var}))
    return For(part, parts, _sink(fitted, body, [loop.extent - part * width], facts.within(part, parts)))


def _sink(loop: For, body: Stmt, limits: list[Expr], facts: Facts) -> Stmt:
    """`body`, run for the lanes of `loop` that are below all of `limits`."""
    lane = loop.var
    match body:
        case Store() if not _has_ragged_loop(body, lane):
            return _vector_store(loop, body, limits, facts)
        case Seq(statements):
            return sequence(_sink(loop, each, limits, facts) for each in statements)
        case If(condition, inner, None):
            uniform, more = _split_condition(condition, lane, facts)
            if not any(lane in each.variables for each in uniform):
                return _guarded(uniform, _sink(loop, inner, limits + more, facts), facts)
        case For(kind="unrolled") if jammed := _jam(loop, body, limits, facts):
            return jammed
        case For() if lane not in body.extent.variables:
            kind: LoopKind = "unrolled" if body.kind == "unrolled" else "serial"
            return replace(body, kind=kind, body=_sink(loop, body.body, limits, facts_inside(body, facts)))
    return For(lane, loop.extent, _guarded([lane < limit for limit in limits], body, Facts()))


def _has_ragged_loop(store: Store, lane: Var) -> bool:
    extents = (extent for node in walk(*expressions_in(store)) if isinstance(node, Reduce) for extent in node.extents)
    return any(lane in extent.variables for extent in extents)


def _split_condition(condition: Expr, var: Var, facts: Facts) -> tuple[list[Expr], list[Expr]]:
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


def _least(limits: list[Expr], extent: Expr, facts: Facts) -> Expr:
    """The least of `limits`, or `extent` if they do not cut it."""
    cutting = [limit for limit in limits if not facts.proves(extent <= limit)] or [extent]
    least = cutting[0]
    for limit in cutting[1:]:
        least = minimum(least, limit)
    return facts.simplify(least)


def _guarded(conditions: list[Expr], body: Stmt, facts: Facts) -> Stmt:
    open_conditions = [condition for condition in conditions if not facts.proves(condition)]
    return If(all_of(open_conditions), body) if open_conditions else body


def _vector_store(loop: For, store: Store, limits: list[Expr], facts: Facts) -> Stmt:
    count = _least(limits, loop.extent, facts)
    return _guarded([count >= ONE], VectorLoop(loop.var, int(loop.extent), count, store).statement(), facts)


def _jam(loop: For, unrolled: For, limits: list[Expr], facts: Facts) -> Stmt | None:
    body, conditions = unrolled.body, list[Expr]()
    while isinstance(body, If) and body.otherwise is None:
        conditions.append(body.condition)
        body = body.body
    if not isinstance(body, Store) or buffers_read(body) & buffers_written(body) or _has_ragged_loop(body, loop.var):
        return None
    rest, lane_limits = _split_condition(all_of(conditions), loop.var, facts)
    uniform, copy_limits = _split_condition(all_of(rest), unrolled.var, facts)
    if any(not each.variables.isdisjoint((loop.var, unrolled.var)) for each in uniform + lane_limits + copy_limits):
        return None
    limits, copies = limits + lane_limits, _least(copy_limits, unrolled.extent, facts)
    lanes = facts.within(loop.var, loop.extent)

    def jammed(positions: list[Expr]) -> Store:
        assert isinstance(body, Store)
        stores = [map_store(body, substituter({unrolled.var: position})) for position in positions]
        targets = tuple(target for each in stores for target in each.targets)
        return Store(targets, _share_loops([value for each in stores for value in each.values]))

    numbers: list[Expr] = [Const(number, INDEX) for number in range(int(unrolled.extent))]
    whole = jammed(numbers)
    result = _vector_store(loop, whole, limits, facts)
    if copies is not unrolled.extent:
        if distances_from_first(
            [Access.of(target, loop.var, int(loop.extent), lanes) for target in whole.targets], lanes
        ):
            # Neighbouring elements are stored together, which only a whole group can do.
            one_by_one = For(unrolled.var, minimum(copies, unrolled.extent), _sink(loop, body, limits, facts))
            result = If(unrolled.extent <= copies, result, one_by_one)
        else:
            # A short group repeats its last copy: storing the same values twice does no harm.
            repeating = jammed([minimum(number, copies - 1) if int(number) else number for number in numbers])
            result = _guarded([copies >= ONE], _vector_store(loop, repeating, limits, facts), facts)
    return _guarded(uniform, result, facts)


def _share_loops(values: list[Expr]) -> tuple[Expr, ...]:
    """Merges the outermost reductions that run over the same axes into one with all their accumulators."""
    nested = {
        inner.picking(0)
        for outer in walk(*values)
        if isinstance(outer, Reduce)
        for inner in walk(*outer.children())
        if isinstance(inner, Reduce)
    }
    groups: dict[tuple[int, ...], dict[Reduce, None]] = {}
    for node in walk(*values):
        if isinstance(node, Reduce) and node.picking(0) not in nested:
            groups.setdefault(tuple(each.serial for each in node.axes + node.extents), {})[node.picking(0)] = None

    merged: dict[Expr, Expr] = {}
    for members in map(list, groups.values()):
        accumulators: list[Var] = []
        updates: list[Expr] = []
        for member in members:
            own = {each: Var(each.name, each.dtype) for each in member.accumulators}
            accumulators += own.values()
            updates += map(substituter(own), member.updates)
        inits = tuple(init for member in members for init in member.inits)
        whole = Reduce(members[0].axes, members[0].extents, tuple(accumulators), inits, tuple(updates), 0)
        picks = [member.picking(pick) for member in members for pick in range(len(member.accumulators))]
        merged.update((old, whole.picking(pick)) for pick, old in enumerate(picks))

    def visit(expr: Expr) -> Expr:
        if expr not in merged:
            merged[expr] = expr.map_children(visit)
        return merged[expr]

    return tuple(map(visit, values))
