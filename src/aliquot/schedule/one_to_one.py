"""A block that reads each element of a producer at one point of its own: through a transpose, a reshape, or both."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

from aliquot.ir.expr import ONE, ZERO, Expr, Var
from aliquot.ir.ops import flat_position, product, unflattened
from aliquot.ir.stmt import Block
from aliquot.ir.visit import loads_in
from aliquot.schedule.claims import holds
from aliquot.schedule.layout import IndexMap, element_at, laid_out_shape
from aliquot.schedule.program import Program, RefusalError, spatial_axes

Inverse: TypeAlias = Callable[[Sequence[Expr]], Sequence[Expr]]


def point_reading(program: Program, block: Block, producer: Block) -> Inverse | None:
    """The function from an element of `producer` to the one point of `block` that reads it, if there is one."""
    facts, loads = program.facts, [load for load in loads_in(*block.values) if load.buffer in producer.outputs]
    indices, shape = loads[0].indices, loads[0].buffer.shape
    ranges: dict[Var, Expr] = {axis.var: axis.extent for axis in spatial_axes(block)}
    extents = list(ranges.values())
    if any(a is not b for load in loads for a, b in zip(load.indices, indices, strict=False)):
        return None
    if any(index.buffers or not index.variables <= {*ranges, *program.func.scalars} for index in indices):
        return None
    if facts.simplify(product(shape) - product(extents)) is not ZERO:
        return None
    index_map = IndexMap(tuple(ranges), tuple(ZERO if n is ONE else i for i, n in zip(indices, shape, strict=True)))
    with contextlib.suppress(RefusalError):
        lengths = zip(laid_out_shape(facts, index_map, extents), shape, strict=True)
        if all(facts.simplify(a - b) is ZERO for a, b in lengths):
            return lambda element: element_at(facts, index_map, element)
    if holds(program, flat_position(indices, shape).equal(flat_position(list(ranges), extents)), ranges):
        return lambda element: unflattened(flat_position(element, shape), extents)
    return None
