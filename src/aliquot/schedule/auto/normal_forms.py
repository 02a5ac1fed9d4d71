"""Rewrites that bring the spellings of one program together, so that speed does not hang on them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from aliquot.arith.access import dimension_of
from aliquot.ir.dtype import DType
from aliquot.ir.expr import ZERO, Binary, Buffer, Compare, Const, Expr, Var
from aliquot.ir.ops import as_index, conjuncts, constant_value
from aliquot.ir.stmt import Axis, Store
from aliquot.ir.visit import map_store, rewriter, substituter, walk
from aliquot.schedule.auto.stages import Graph, Stage
from aliquot.schedule.program import map_values, redirecting


def merge_equal_stages(graph: Graph) -> None:
    """A stage that computes what an earlier one does, as the mean inside a variance may, gives way to that one."""
    names: dict[tuple[int, DType], Var] = {}
    earlier: dict[tuple[Expr, ...], Stage] = {}
    for stage in _as_they_become(graph):
        bound = [axis.var for axis in stage.block.axes]
        bound += [var for fold in stage.reductions for var in fold.axes + fold.accumulators]
        renamed = {
            var: names.setdefault((n, var.dtype), Var("v", var.dtype)) for n, var in enumerate(dict.fromkeys(bound))
        }
        key = (*map(rewriter(renamed.get), stage.values), *(axis.extent for axis in stage.block.axes))  # type: ignore[arg-type]
        if (same := earlier.setdefault(key, stage)) is not stage and not stage.is_output:
            _redirect(graph, stage, same.block.outputs)
            graph.replace(stage, [])


def use_equal_sizes(graph: Graph) -> None:
    """A size that this variant knows to be a formula in others becomes it, and clamps that this makes idle go."""
    equations = (each for known in graph.assumptions for each in conjuncts(known) if isinstance(each, Compare))
    sizes = {each.a: each.b for each in equations if each.op == "==" and isinstance(each.a, Var)}
    for stage in _as_they_become(graph) if sizes else ():
        values = map(substituter(sizes), stage.values)
        graph.replace(stage, [stage.with_values(map(graph.facts_in(stage.block.axes).simplify, values))])


def _as_they_become(graph: Graph) -> Iterator[Stage]:
    """Each stage, as the rewrites of those before it have left it."""
    for left in range(len(graph.stages), 0, -1):
        yield graph.stages[-left]


def _redirect(graph: Graph, stage: Stage, buffers: Sequence[Buffer]) -> None:
    move = redirecting({old: new.__getitem__ for old, new in zip(stage.block.outputs, buffers, strict=True)})
    for consumer in graph.consumers(stage):
        graph.replace(consumer, [map_values(consumer.block, move)])


def follow_memory_order(graph: Graph) -> None:
    """Gives each intermediate stage its axes in the order of its source's, as long as a filter is still to come.

    What feeds a product keeps the layout that it was given, since a product reads it many times. So does what feeds
    a reduction of varying length, which leaves few axes that can be its lanes.
    """
    kept: set[Buffer] = set()
    filtered: set[Buffer] = set()
    for stage in reversed(graph.stages):
        is_ragged = not all(extent.is_static for fold in stage.reductions for extent in fold.extents)
        if _is_product(stage) or is_ragged or not kept.isdisjoint(stage.block.outputs):
            kept |= stage.block.inputs
        if (
            stage.reductions
            or len(stage.data_reads) > len(stage.block.inputs)
            or not filtered.isdisjoint(stage.block.outputs)
        ):
            filtered |= {*stage.block.inputs, *stage.block.outputs}
    for stage in _as_they_become(graph):
        if stage.is_output or not stage.data_reads or not (filtered - kept).issuperset(stage.block.outputs):
            continue
        read = max(stage.data_reads, key=lambda each: sum(stage.var(axis) in each.variables for axis in stage.axes))
        dims = {axis: dim for axis in stage.axes if (dim := dimension_of(stage.var(axis), read)) is not None}
        moves = dict(zip(dims, sorted(dims, key=dims.__getitem__), strict=True))
        if any(slot != axis for slot, axis in moves.items()):
            _permute(graph, stage, [moves.get(slot, slot) for slot in range(len(stage.block.axes))])


def _is_product(stage: Stage) -> bool:
    """Whether it reduces over a dimension of a read that several of its elements share."""
    steps = {axis for fold in stage.reductions for axis in fold.axes}
    reduced = (read for read in stage.data_reads if not steps.isdisjoint(read.indices))
    return any(stage.var(axis) not in read.variables for read in reduced for axis in stage.axes)


def _permute(graph: Graph, stage: Stage, order: list[int]) -> None:
    def mover(buffer: Buffer) -> Callable[[tuple[Expr, ...]], Expr]:
        moved = replace(buffer, shape=tuple(buffer.shape[dim] for dim in order))
        return lambda indices: moved[tuple(indices[dim] for dim in order)]

    move, consumers = redirecting({buffer: mover(buffer) for buffer in stage.block.outputs}), graph.consumers(stage)
    graph.replace(stage, [replace(map_values(stage.block, move), axes=tuple(stage.block.axes[dim] for dim in order))])
    for consumer in consumers:
        graph.replace(consumer, [map_values(consumer.block, move)])


def copy_outputs_that_are_read(graph: Graph) -> None:
    """The readers of an output get a stage of their own, which can be kept as a few rows and be read past its end."""
    for stage in _as_they_become(graph):
        if stage.is_output and graph.consumers(stage):
            own = graph.new_block(f"{stage.name}_local", stage.block.axes, stage.values, stage.block.outputs)
            _, copy = graph.replace(stage, [own, stage.with_values(own.body.targets)])
            _redirect(graph, copy, own.outputs)


def split_reshaped_axes(graph: Graph) -> None:
    """An output's axis that is taken apart by `//` and `%`, as a reshape's is, becomes an axis for each digit."""
    for stage in [each for each in graph.stages if each.is_output]:
        axes: list[Axis] = []
        places: dict[Var, Expr] = {}
        for axis in stage.block.axes:
            units = [axis.extent, *map(as_index, _units(graph, stage, axis))]
            digits = [Axis(Var(axis.var.name), graph.facts.simplify(a // b)) for a, b in itertools.pairwise(units)]
            axes += digits if len(digits) > 1 else [axis]
            if len(digits) > 1:
                places[axis.var] = sum(
                    (each.var * unit for each, unit in zip(digits, units[1:], strict=True)), ZERO + 0
                )
        if places:
            body = map_store(stage.block.body, substituter(places))
            values = tuple(map(graph.facts_in(axes).simplify, body.values))
            graph.replace(stage, [replace(stage.block, axes=tuple(axes), body=Store(body.targets, values))])


def _units(graph: Graph, stage: Stage, axis: Axis) -> list[int]:
    """The values of the digits that the reads take of `axis`, from the greatest down to 1."""

    @functools.cache
    def unit_of(node: Expr) -> int | None:
        """That of the last digit of `node`, if it is `axis` with digits cut off its ends."""
        match node:
            case Binary("//", a, Const(number)) if (unit := unit_of(a)) is not None:
                return unit * int(number)
            case Binary("%", a, Const()):
                return unit_of(a)
        return 1 if node is axis.var else None

    units = {1}
    for node in walk(*(index for read in stage.data_reads for index in read.indices)):
        if isinstance(node, Binary) and node.op in ("//", "%") and (unit := unit_of(node.a)) is not None:
            units.add(unit * (constant_value(node.b) or 1))
    ordered = sorted((unit for unit in units if unit > 0 and not graph.facts.proves(axis.extent <= unit)), reverse=True)
    pairs = itertools.pairwise([axis.extent, *map(as_index, ordered)])
    return ordered if ordered and all(graph.facts.simplify(a % b) is ZERO for a, b in pairs) else [1]
