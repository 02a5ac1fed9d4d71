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

from collections.abc import Sequence
from dataclasses import replace

from aliquot.arith.access import dimension_of
from aliquot.arith.facts import Facts
from aliquot.arith.statements import Scope, facts_inside
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ONE, Const, Expr, Load, Reduce, Var
from aliquot.ir.ops import all_of, as_index, ceil_div, constant_value, minimum
from aliquot.ir.stmt import For, If, LoopKind, PrimFunc, Seq, Stmt, Store, sequence
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import (
    buffers_read,
    buffers_written,
    expressions_in,
    loads_in,
    map_expressions,
    map_store,
    substituter,
    walk,
)
from aliquot.lower.loops.limits import guarded, least, split_condition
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
            uniform, more = split_condition(condition, lane, facts)
            if not any(lane in each.variables for each in uniform):
                return guarded(uniform, _sink(loop, inner, limits + more, facts), facts)
        case For(kind="unrolled") if jammed := _jam(loop, body, limits, facts):
            return jammed
        case For() if lane not in body.extent.variables:
            kind: LoopKind = "unrolled" if body.kind == "unrolled" else "serial"
            return replace(body, kind=kind, body=_sink(loop, body.body, limits, facts_inside(body, facts)))
    return For(lane, loop.extent, guarded([lane < limit for limit in limits], body, Facts()))


def _has_ragged_loop(store: Store, lane: Var) -> bool:
    extents = (extent for node in walk(*expressions_in(store)) if isinstance(node, Reduce) for extent in node.extents)
    return any(lane in extent.variables for extent in extents)


def _vector_store(loop: For, store: Store, limits: list[Expr], facts: Facts) -> Stmt:
    count = least(limits, loop.extent, facts)
    return guarded([count >= ONE], VectorLoop(loop.var, int(loop.extent), count, store).statement(), facts)


def _jam(loop: For, unrolled: For, limits: list[Expr], facts: Facts) -> Stmt | None:
    body, conditions = unrolled.body, list[Expr]()
    while isinstance(body, If) and body.otherwise is None:
        conditions.append(body.condition)
        body = body.body
    store = _as_one_store(body)
    if store is None or buffers_read(store) & buffers_written(store) or _has_ragged_loop(store, loop.var):
        return None
    rest, lane_limits = split_condition(all_of(conditions), loop.var, facts)
    uniform, copy_limits = split_condition(all_of(rest), unrolled.var, facts)
    if any(not each.variables.isdisjoint((loop.var, unrolled.var)) for each in uniform + lane_limits + copy_limits):
        return None
    limits, copies = limits + lane_limits, least(copy_limits, unrolled.extent, facts)

    def jammed(positions: list[Expr]) -> Stmt:
        whole = side_by_side(store, unrolled.var, positions)
        return _vector_store(loop, Store(whole.targets, share_loops(whole.values)), limits, facts)

    numbers = list(map(as_index, range(int(unrolled.extent))))
    if copies is unrolled.extent:
        result = jammed(numbers)
    elif any(_is_within_row(each, unrolled.var, loop.var) for each in loads_in(*store.targets, *store.values)):
        # Neighbouring elements are loaded or stored together, which only a whole group can do.
        one_by_one = For(unrolled.var, minimum(copies, unrolled.extent), _sink(loop, body, limits, facts))
        result = If(unrolled.extent <= copies, jammed(numbers), one_by_one)
    else:  # A short group repeats its last copy: storing the same values twice does no harm.
        result = guarded([copies >= ONE], jammed([numbers[0], *(minimum(n, copies - 1) for n in numbers[1:])]), facts)
    return guarded(uniform, result, facts)


def _as_one_store(stmt: Stmt) -> Store | None:
    """A store, or a nest of unrolled loops around one, as a parallel assignment."""
    if isinstance(stmt, For) and stmt.kind == "unrolled" and (inner := _as_one_store(stmt.body)):
        return side_by_side(inner, stmt.var, list(map(as_index, range(int(stmt.extent)))))
    return stmt if isinstance(stmt, Store) else None


def side_by_side(store: Store, var: Var, positions: list[Expr]) -> Store:
    copies = [map_store(store, substituter({var: position})) for position in positions]
    targets = tuple(target for each in copies for target in each.targets)
    return Store(targets, tuple(value for each in copies for value in each.values))


def _is_within_row(load: Load, copy: Var, lane: Var) -> bool:
    """Whether the copies take elements that lie closer together than those of two lanes."""
    along_copies, along_lanes = dimension_of(copy, load), dimension_of(lane, load)
    return along_copies is not None and along_lanes is not None and along_copies >= along_lanes


def share_loops(values: Sequence[Expr]) -> tuple[Expr, ...]:
    """Merges the reductions that run over the same axes into one with all their totals, from the outermost in."""
    folds = [node for node in walk(*values) if isinstance(node, Reduce)]
    nested = {inner.picking(0) for outer in folds for inner in walk(*outer.children()) if isinstance(inner, Reduce)}
    groups: dict[tuple[int, ...], dict[Reduce, None]] = {}
    for node in folds:
        if node.picking(0) not in nested:
            groups.setdefault(tuple(each.serial for each in node.axes + node.extents), {})[node.picking(0)] = None
    merged: dict[Expr, Expr] = {}
    for members in map(list, groups.values()):
        accumulators: list[Var] = []
        updates: list[Expr] = []
        for member in members:
            own = {each: Var(each.name, each.dtype) for each in member.accumulators}
            accumulators += own.values()
            updates += map(substituter(own), member.updates)
        inits = share_loops([init for member in members for init in member.inits])
        whole = Reduce(members[0].axes, members[0].extents, tuple(accumulators), inits, share_loops(updates), 0)
        picks = [member.picking(pick) for member in members for pick in range(len(member.accumulators))]
        merged.update((old, whole.picking(pick)) for pick, old in enumerate(picks))

    def visit(expr: Expr) -> Expr:
        if expr not in merged:
            merged[expr] = expr.map_children(visit)
        return merged[expr]

    return tuple(map(visit, values)) if folds else tuple(values)
