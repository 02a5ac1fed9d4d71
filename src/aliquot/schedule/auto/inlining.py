"""Which stages to inline: those that cost no more when their consumers compute them."""

from __future__ import annotations

from aliquot.arith.polynomial import linear_in
from aliquot.ir.expr import ONE, Cast, Expr, Load, Reduce, Reinterpret, Select
from aliquot.schedule.auto.stages import Stage, dimension_of, reads_each_once

_MAX_INLINED_NODES = 600
"""Beyond this a consumer is left as it is, which bounds the depth of expressions and the time to compile."""


def should_inline(stage: Stage, consumers: list[Stage]) -> bool:
    if stage.is_table or stage.is_output or not consumers:
        return False
    if _is_view(stage):
        return True
    consumer, *others = consumers
    reads = consumer.reads_of(stage)
    if others or len(stage.nodes) + len(consumer.nodes) > _MAX_INLINED_NODES or not _read_once(reads, consumer):
        return False
    # A filter is cheapest along its own innermost axis, so a transposing consumer gets its finished rows.
    return _is_pointwise(stage) or _keeps_layout(stage, consumer, reads[0])


def _is_view(stage: Stage) -> bool:
    """A slice, a transposition or a conversion of one buffer."""
    value, *others = stage.block.body.values
    while isinstance(value, Cast | Reinterpret):
        value = value.value
    if others or not isinstance(value, Load):
        return False
    return all(linear_in(index, var) for index in value.indices for var in index.variables)


def _is_pointwise(stage: Stage) -> bool:
    places = {(read.buffer, *(index.serial for index in read.indices)) for read in stage.data_reads}
    return not stage.reductions and len(places) == len({read.buffer for read in stage.data_reads})


def _read_once(reads: list[Load], consumer: Stage) -> bool:
    if len({tuple(index.serial for index in read.indices) for read in reads}) > 1:
        return False
    around = [consumer.var(axis) for axis in consumer.axes]
    for reduction in consumer.reductions:
        if _is_under(reads[0], reduction):
            around += [
                axis for axis, extent in zip(reduction.axes, reduction.extents, strict=True) if extent is not ONE
            ]
    return all(reads_each_once(var, reads) for var in around) and not any(
        _is_under(reads[0], node) for node in consumer.nodes if isinstance(node, Select) and not node.condition.buffers
    )


def _is_under(read: Load, node: Reduce | Select) -> bool:
    inside: tuple[Expr, ...] = node.updates if isinstance(node, Reduce) else (node,)
    return any(read.buffer in each.buffers for each in inside)


def _keeps_layout(stage: Stage, consumer: Stage, read: Load) -> bool:
    if not stage.axes or not consumer.axes:
        return True
    return dimension_of(consumer.var(consumer.axes[-1]), read) == stage.axes[-1]
