"""Undoing a script's layouts, so that each block stores at its own axes, as the analyses expect.

A block that stores `y[i // 8, j, i % 8]` is taken to store `y[i, j]` of a buffer that has a layout, which is applied
again at the end. One that stores `y[j, 0, i]` merely has its axes put in that order.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ONE, ZERO, Buffer, Const, Expr, Load, Var
from aliquot.ir.ops import product
from aliquot.ir.stmt import Axis, Block
from aliquot.ir.visit import substitute, substituter
from aliquot.schedule.claims import holds
from aliquot.schedule.layout import IndexMap, element_at, laid_out_shape, padding_block
from aliquot.schedule.program import Program, RefusalError, map_values, redirecting, spatial_axes

_STORE_AT_AXES = "store at the block's spatial axes, which may be permuted, split with // and %, or joined"


@dataclass(frozen=True, eq=False)
class Stored:
    """Element `i` of `plain` is what the script keeps at `index_map(i)`."""

    plain: Buffer
    index_map: IndexMap


def layout_of(facts: Facts, block: Block, target: Load) -> Stored | None:
    """None if the block stores at its axes, in some order."""
    axes, buffer = spatial_axes(block), target.buffer
    index_map = IndexMap(tuple(axis.var for axis in axes), tuple(map(facts.simplify, target.indices)))
    if len(target.buffers) > 1 or any(axis.reduces and axis.var in target.variables for axis in block.axes):
        raise RefusalError(f"where `{target}` is stored depends on data or on a reducing axis", _STORE_AT_AXES)
    is_shared = all(a is b for each in block.body.targets for a, b in zip(each.indices, target.indices, strict=False))
    if is_shared and all(_order(facts, block, each) is not None for each in block.body.targets):
        return None
    extents = tuple(axis.extent for axis in axes)
    try:
        shape = laid_out_shape(facts, index_map, extents)
    except RefusalError as refusal:
        raise RefusalError(f"in `{target}`, {refusal.cause}", _STORE_AT_AXES) from None
    inside = _facts_in(facts, block)
    for index, needed, length in zip(index_map.indices, shape, buffer.shape, strict=True):
        if not facts.proves(needed <= length) and not inside.proves(index < length):
            raise RefusalError(
                f"`{target}` may be outside the shape {list(buffer.shape)}", "correct the axes or the shape"
            )
    return Stored(Buffer(buffer.name, extents, buffer.dtype), index_map)


def with_plain_buffers(facts: Facts, block: Block, layouts: Mapping[Buffer, Stored]) -> Block:
    """`block`, using plain buffers only, and with its spatial axes first and in the order of what it stores."""

    def element(buffer: Buffer, place: tuple[Expr, ...]) -> Expr:
        layout = layouts[buffer]
        indices = tuple(map(inside.simplify, element_at(facts, layout.index_map, place)))
        if not _same(inside, layout.index_map(indices), place):
            raise RefusalError(f"`{buffer[place]}` may be a place that nothing stores", "index it as its producer does")
        return layout.plain[indices]

    inside = _facts_in(facts, block)
    block = map_values(block, redirecting({buffer: functools.partial(element, buffer) for buffer in layouts}))
    first = block.body.targets[0]
    for target in (*block.body.targets, *(block.init.targets if block.init else ())):
        if _order(facts, block, target) is None or not _same(inside, target.indices, first.indices):
            raise RefusalError(f"`{target}` is not one element for each point of the block", _STORE_AT_AXES)
    order = _order(facts, block, first) or []
    bindings = dict(zip(block.axes, block.bindings, strict=True))
    axes = (*order, *(axis for axis in block.axes if axis.reduces))
    place = tuple(axis.var for axis in order)
    without_dropped = substituter({axis.var: ZERO for axis in block.axes if axis not in axes})
    own = {target.buffer: target.indices for target in block.body.targets}

    def at_axes(buffer: Buffer, indices: tuple[Expr, ...]) -> Expr:
        return buffer[place if _same(inside, indices, own[buffer]) else indices]

    plainly = redirecting({buffer: functools.partial(at_axes, buffer) for buffer in own})
    block = map_values(block, lambda expr: without_dropped(plainly(expr)))
    return replace(block, axes=axes, bindings=tuple(bindings.get(axis, ZERO) for axis in axes))


def padding_of(program: Program, block: Block, layout: Stored) -> Expr:
    """The value with which `block` fills just those places of a buffer at which no element lies."""
    loops, (target,), (fill,) = program.around(block), block.body.targets[:1], block.body.values[:1]
    ranges = {loop.var: loop.extent for loop in loops}
    bind = substituter({axis.var: binding for axis, binding in zip(block.axes, block.bindings, strict=True)})
    place = [bind(index) for index in target.indices]
    pairs = zip(place, target.buffer.shape, strict=True)
    is_whole = all(ranges.get(var) is n if isinstance(var, Var) else var is ZERO and n is ONE for var, n in pairs)
    moving = [var for var in place if var is not ZERO]
    if is_whole and len(set(moving)) == len(moving) and isinstance(fill, Const) and len(block.outputs) == 1:
        wanted = padding_block(program.facts, target.buffer, layout.index_map, layout.plain.shape, fill)
        is_padding = substitute(wanted.predicate, {axis.var: at for axis, at in zip(wanted.axes, place, strict=True)})
        if holds(program, is_padding, ranges, [block.predicate]) and holds(
            program, block.predicate, ranges, [is_padding]
        ):
            return fill
    raise RefusalError(f"'{block.name}' writes {target.buffer.name} a second time", "write the result to a new buffer")


def fills(facts: Facts, plain: Buffer, buffer: Buffer) -> bool:
    """Whether an element lies at each place of `buffer`."""
    return facts.simplify(product(plain.shape) - product(buffer.shape)) is ZERO


def _same(facts: Facts, these: Sequence[Expr], those: Sequence[Expr]) -> bool:
    pairs = zip(these, those, strict=False)
    return len(these) == len(those) and all(a is b or facts.proves(facts.simplify(a - b).equal(0)) for a, b in pairs)


def _facts_in(facts: Facts, block: Block) -> Facts:
    return functools.reduce(lambda known, axis: known.within(axis.var, axis.extent), block.axes, facts)


def _order(facts: Facts, block: Block, target: Load) -> list[Axis] | None:
    """The axis for each index of `target`, if each is one. An axis of one value may be added, or left out."""
    unused, order = {axis.var: axis for axis in spatial_axes(block)}, []
    indices = list(map(facts.simplify, target.indices))
    for index, length in zip(indices, target.buffer.shape, strict=True):
        if isinstance(index, Var) and index in unused and facts.simplify(unused[index].extent - length) is ZERO:
            order.append(unused.pop(index))
        elif length is ONE and _facts_in(facts, block).proves(index.equal(0)):
            spare = [var for var, axis in unused.items() if axis.extent is ONE and not any(var is i for i in indices)]
            order.append(unused.pop(spare[0]) if spare else Axis(Var("v"), ONE))
        else:
            return None
    return order if all(axis.extent is ONE for axis in unused.values()) else None
