"""Which stages to inline: those that cost no more when their consumers compute them."""

from __future__ import annotations

from aliquot.arith.access import dimension_of, reads_each_once
from aliquot.arith.polynomial import linear_in
from aliquot.ir.expr import ONE, Cast, Expr, Load, Reduce, Reinterpret, Select
from aliquot.schedule.auto.stages import Stage
from aliquot.schedule.auto.vectors import lane_axes

_MAX_INLINED_NODES = 600
"""Beyond this a consumer is left as it is, which bounds the depth of expressions and the time to compile."""
_MAX_CONSUMER_DEPTH = 100
"""Inlining rebuilds every node above the read, so a long chain of pointwise stages is cut into pieces."""


def should_inline(stage: Stage, consumers: list[Stage]) -> bool:
    if stage.is_table or stage.is_output or not consumers:
        return False
    if (source := _copied(stage)) is not None:
        is_view = all(linear_in(index, var) for index in source.indices for var in index.variables)
        if is_view or all(len(each.reads_of(stage)) == 1 and not each.reductions for each in consumers):
            return True
    consumer, *others = consumers
    reads = consumer.reads_of(stage)
    if others or len(stage.nodes) + len(consumer.nodes) > _MAX_INLINED_NODES or not _read_once(reads, consumer):
        return False
    if max(value.depth for value in consumer.block.body.values) > _MAX_CONSUMER_DEPTH:
        return False
    # A filter is cheapest along its own innermost axis, so a transposing consumer gets its finished rows.
    return _is_pointwise(stage) or _keeps_layout(stage, consumer, reads[0])


def _copied(stage: Stage) -> Load | None:
    """The element that it holds, if it only moves or converts the elements of one buffer."""
    value, *others = stage.block.body.values
    while isinstance(value, Cast | Reinterpret):
        value = value.value
    return value if isinstance(value, Load) and not others else None


def _is_pointwise(stage: Stage) -> bool:
    places = {(read.buffer, *(index.serial for index in read.indices)) for read in stage.data_reads}
    return not stage.reductions and len(places) == len({read.buffer for read in stage.data_reads})


def _read_once(reads: list[Load], consumer: Stage) -> bool:
    if len({tuple(index.serial for index in read.indices) for read in reads}) > 1:
        return False
    # Channels that are computed side by side share what they have in common, and select at no cost.
    channel = lane_axes(consumer)[1] if consumer.axes else None
    shared = set() if channel is None else {consumer.var(channel)}
    around = [var for var in map(consumer.var, consumer.axes) if var not in shared or var in reads[0].variables]
    for reduction in consumer.reductions:
        if _is_under(reads[0], reduction):
            around += [axis for axis, n in zip(reduction.axes, reduction.extents, strict=True) if n is not ONE]
    choices = (node for node in consumer.nodes if isinstance(node, Select) and not node.condition.buffers)
    is_optional = any(_is_under(reads[0], node) for node in choices if not node.condition.variables <= shared)
    return not is_optional and all(reads_each_once(var, reads) for var in around)


def _is_under(read: Load, node: Reduce | Select) -> bool:
    inside: tuple[Expr, ...] = node.updates if isinstance(node, Reduce) else (node,)
    return any(read.buffer in each.buffers for each in inside)


def _keeps_layout(stage: Stage, consumer: Stage, read: Load) -> bool:
    if not stage.axes or not consumer.axes:
        return True
    return dimension_of(consumer.var(lane_axes(consumer)[0][-1]), read) == stage.axes[-1]
