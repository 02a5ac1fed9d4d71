"""Strips: copies of a source in which the elements of a group of rows, or of columns, lie side by side.

A filter with long steps, or a sum along each row, then takes the rows as its lanes and loads consecutive elements.
A product finds each panel of its second factor in one piece.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from aliquot.arith.access import Kind
from aliquot.ir.expr import Buffer, Expr, Load, Var
from aliquot.ir.ops import as_index, ceil_div, constant_value, flat_position, minimum, product, unflattened
from aliquot.ir.stmt import Axis, Block
from aliquot.ir.visit import substituter
from aliquot.schedule.auto.stages import Graph, Rewrite, Stage
from aliquot.schedule.auto.work import Read, Work
from aliquot.schedule.program import redirecting
from aliquot.target import Target

_LONGEST_FLATTENED = 64
_MOST_REGISTERS = 4
_FEW_ROWS = 12
"""So few would leave most of a strip's lanes idle."""


def strip_rewrites(work: Work, target: Target) -> Iterator[Rewrite]:
    stage, graph = work.stage, work.graph
    for axis, is_turned in _axes(work):
        sources = _sources(work, axis)
        narrowest = min(buffer.dtype.bytes for buffer in sources) if sources else 0
        widest = work.element_bytes((axis,))[1]
        for registers in (1, 2, 4) if sources else ():
            width = registers * target.vector_bytes // min(widest, 4)
            if (
                width * narrowest >= target.vector_bytes // 2 or registers == _MOST_REGISTERS
            ) and width < 2 * work.length((axis,)):
                blocks = _with_strips(graph, stage, axis, sources, width, is_turned)
                yield Rewrite(
                    f"strips of {width}", list(map(graph.stage_of, blocks)), wants=stage.extent(axis) > _FEW_ROWS
                )


def _axes(work: Work) -> Iterator[tuple[int, bool]]:
    """The axes that could be the lanes of a strip, and whether the result would then have to be turned back."""
    stage = work.stage
    if not stage.axes or not (stage.reductions or len(stage.data_reads) > 1):
        return
    last = stage.axes[-1]
    reduced = [read for read in work.reads if read.steps and work.graph.is_data(read.load)]
    if any(_is_dear(work, read, last) for read in reduced):
        yield last, False
        if not stage.is_output:
            yield last, True
    elif any(work.is_reused_along(read, axis, (last,)) for read in reduced for axis in stage.axes):
        yield last, False
    for columns in stage.long_axes[-1:]:
        if any(_is_dear(work, read, columns) for read in work.reads if work.graph.is_data(read.load)):
            yield from ((axis, True) for axis in [each for each in stage.long_axes if each < columns][-1:])


def _is_dear(work: Work, read: Read, axis: int) -> bool:
    """Whether lanes along `axis` would shuffle more than a transposition does."""
    kind, stride = work.fetch(read, (axis,))
    channels = work.length(tuple(each for each in work.stage.axes if each > axis))
    taps = read.count * math.prod(work.graph.sizes(extent) for _, extent in read.steps)
    return (
        stride > channels and taps * channels >= 2 * stride
        if kind is Kind.PATTERN
        else kind not in (Kind.SAME, Kind.CONSECUTIVE)
    )


def _sources(work: Work, axis: int) -> dict[Buffer, int]:
    """The buffers of which every read has `axis` itself as one index and in no other, with that dimension."""
    var, found = work.stage.var(axis), dict[Buffer, set[tuple[int, ...]]]()
    for read in work.stage.data_reads:
        dims = tuple(dim if index is var else -1 for dim, index in enumerate(read.indices) if var in index.variables)
        found.setdefault(read.buffer, set()).add(dims)
    single = {buffer: each.pop() for buffer, each in found.items() if len(each) == 1}
    stepped = {
        read.load.buffer
        for read in work.reads
        if read.steps or not work.stage.reductions or axis != work.stage.axes[-1]
    }
    return {buffer: dims[0] for buffer, dims in single.items() if len(dims) == 1 and dims[0] >= 0 and buffer in stepped}


def _with_strips(
    graph: Graph, stage: Stage, axis: int, sources: dict[Buffer, int], width: int, is_turned: bool
) -> list[Block]:
    var, length = stage.var(axis), stage.extent(axis)
    groups, group, lane = graph.facts.simplify(ceil_div(length, width)), Var("group"), Var("lane")
    steps = {each for fold in stage.reductions for each in fold.axes}
    strips = {}
    for buffer, dim in sources.items():
        reads = (read for read in stage.data_reads if read.buffer is buffer)
        first = min(
            dim,
            *(
                n
                for read in reads
                for n, index in enumerate(read.indices)
                if n == dim or not steps.isdisjoint(index.variables)
            ),
        )
        strips[buffer] = _Strip(graph, buffer, dim, first, length, width)
    place = (group, lane) if is_turned else (var // width, var % width)
    move = redirecting(
        {buffer: lambda indices, strip=strip: strip.element(indices, *place) for buffer, strip in strips.items()}
    )
    blocks, values = [strip.block for strip in strips.values()], list(map(move, stage.values))
    if not is_turned:
        return [*blocks, stage.with_values(values)]
    axes = [Axis(group, groups) if each.var is var else each for each in stage.block.axes] + [
        Axis(lane, as_index(width))
    ]
    position = graph.facts_in(axes).simplify(minimum(group * width + lane, length - 1))
    turned = graph.new_block(
        f"{stage.name}_turned", axes, list(map(substituter({var: position}), values)), stage.block.outputs
    )
    back = substituter({group: var // width, lane: var % width})
    return [*blocks, turned, stage.with_values(map(back, turned.body.targets))]


class _Strip:
    """Its axes are the source's before `first`, the groups, the source's others, and the lanes.

    The last group is filled up with the last row. Short dimensions at the end are one with that before them.
    """

    def __init__(self, graph: Graph, source: Buffer, dim: int, first: int, length: Expr, width: int) -> None:
        self._dim, self._first, self._shape = dim, first, source.shape
        self._flat = len(source.shape) - 1 if dim < len(source.shape) - 1 else len(source.shape)
        while (
            self._flat > dim + 1
            and (constant_value(product(source.shape[self._flat :])) or math.inf) <= _LONGEST_FLATTENED
        ):
            self._flat -= 1
        rows = [Axis(Var(f"v{number}"), n) for number, n in enumerate(source.shape[: self._flat])]
        flat = [Axis(Var("element"), product(source.shape[self._flat :]))][: len(source.shape) - self._flat]
        group, lane = (
            Axis(Var("group"), graph.facts.simplify(ceil_div(length, width))),
            Axis(Var("lane"), as_index(width)),
        )
        indices: list[Expr] = [each.var for each in rows]
        indices += unflattened(flat[0].var, source.shape[self._flat :]) if flat else []
        indices[dim] = minimum(group.var * width + lane.var, minimum(length, source.shape[dim]) - 1)
        axes = [*rows[:first], group, *rows[first:dim], *rows[dim + 1 :], *flat, lane]
        element = graph.facts_in(axes).simplify(source[tuple(indices)])
        self.block = graph.new_block(f"{source.name}_strip", axes, [element], [source])

    def element(self, indices: tuple[Expr, ...], group: Expr, lane: Expr) -> Load:
        dim, first, flat = self._dim, self._first, self._flat
        last = [flat_position(indices[flat:], self._shape[flat:])] if indices[flat:] else []
        return self.block.outputs[0][
            (*indices[:first], group, *indices[first:dim], *indices[dim + 1 : flat], *last, lane)
        ]
