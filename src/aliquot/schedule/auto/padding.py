"""A filter that clamps or tests each of its taps reads a padded copy instead, which does so once for each element."""

from __future__ import annotations

from aliquot.arith.borders import borders_of, interior, is_digit
from aliquot.arith.polynomial import linear_in
from aliquot.ir.expr import Cast, Const, Expr, Load, Select, Var
from aliquot.ir.ops import constant_value
from aliquot.ir.stmt import Axis, Block
from aliquot.ir.visit import rewriter, substitute, walk
from aliquot.schedule.auto.stages import Graph, Stage
from aliquot.schedule.regions import Ranges, accesses


def has_borders(expr: Expr, var: Var) -> bool:
    """Whether `expr` clamps or tests a position that moves with `var`."""
    moving = {node for node in walk(expr) if var in node.variables}
    return any(borders_of(node, var) and not is_digit(node, moving) for node in moving)


def pad_clamped_taps(graph: Graph) -> None:
    for stage in [each for each in graph.stages if each.reductions and each.axes]:
        pads: list[Block] = []
        reads: dict[Expr, Expr] = {}
        for load, steps in accesses(stage.values, {read.buffer for read in stage.data_reads}):
            tap = next((node for node in stage.nodes if _is_padding_of(load, node)), load)
            is_clamped = steps and any(has_borders(tap, stage.var(axis)) for axis in stage.long_axes[-1:])
            name = f"{load.buffer.name}_padded{len(pads) or ''}"
            if is_clamped and (found := _padded(graph, stage, load, tap, steps, name)):
                pads.append(found[0])
                reads[tap] = found[1]
        if pads:
            graph.replace(stage, [*pads, stage.with_values(map(rewriter(reads.get), stage.values))])


def _is_padding_of(load: Load, node: Expr) -> bool:
    """Whether `node` is `load` at some positions and a constant at the others."""
    if not isinstance(node, Select) or node.condition.buffers:
        return False
    value, filler = sorted((node.if_true, node.if_false), key=lambda arm: isinstance(arm, Const))
    while isinstance(value, Cast):
        value = value.value
    return value is load and isinstance(filler, Const)


def _padded(graph: Graph, stage: Stage, load: Load, tap: Expr, steps: Ranges, name: str) -> tuple[Block, Expr] | None:
    """A stage with all the values of `tap`, and the read of it that replaces `tap`."""
    ranges = {axis.var: axis.extent for axis in stage.block.axes} | dict(steps)
    if not all(extent.is_static for extent in steps.values()) or any(index.buffers for index in load.indices):
        return None
    axes, own, places, solved = list[Axis](), list[Expr](), list[Expr](), dict[Var, Expr]()
    for index, length in zip(load.indices, load.buffer.shape, strict=True):
        position, var = index, Var("i")
        for each in index.variables & ranges.keys():
            position = interior(position, each)
        lines = {each: linear_in(position, each) for each in ranges if each in position.variables}
        slopes = {each: constant_value(line[0]) if line else None for each, line in lines.items()}
        unit = next((each for each, slope in slopes.items() if slope in (1, -1) and each not in solved), None)
        if unit is None or None in slopes.values() or slopes.keys().isdisjoint(steps) or len(slopes) < 2:
            axes.append(Axis(var, length))
            own.append(var)
            places.append(index)
            continue
        ends = graph.facts.interval(position, {each: ranges[each] for each in slopes})
        assert ends.low is not None and ends.high is not None
        axes.append(Axis(var, graph.facts.simplify(ends.high - ends.low + 1)))
        own.append(index)
        places.append(graph.facts.simplify(position - ends.low))
        solved[unit] = unit + (var - places[-1]) * (slopes[unit] or 1)
    element = rewriter(lambda node: Load(load.buffer, tuple(own)) if node is load else None)(tap)
    element = graph.facts.simplify(substitute(element, solved))
    if not solved or not element.variables.isdisjoint(ranges) or not _is_inside(graph, axes, element):
        return None
    block = graph.new_block(name, axes, [element])
    return block, block.outputs[0][tuple(places)]


def _is_inside(graph: Graph, axes: list[Axis], element: Expr) -> bool:
    """Whether the copy stays inside the source. A test further out may have been what kept the taps inside."""
    facts = graph.facts_in(axes)
    if isinstance(element, Select):
        facts = facts.assuming(~element.condition if isinstance(element.if_true, Const) else element.condition)
    reads = (node for node in walk(element) if isinstance(node, Load))
    return all(
        facts.proves((i >= 0) & (i < n)) for read in reads for i, n in zip(read.indices, read.buffer.shape, strict=True)
    )
