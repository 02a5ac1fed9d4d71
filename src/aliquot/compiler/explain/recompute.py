"""Counting, for given sizes, how many elements each block computes and how many of them the outputs need.

Nothing is assumed of a schedule: the regions and the rings' bookkeeping are evaluated for every iteration, on one
thread. No element is computed but those of the tables in which indices are looked up.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from aliquot.ir.evaluate import Array, evaluate, evaluate_all
from aliquot.ir.expr import Buffer, Expr, Load, Number, Var
from aliquot.ir.interpreter import grid, interpret
from aliquot.ir.ops import maximum, minimum, product
from aliquot.ir.sizes import concrete_shape
from aliquot.ir.stmt import Block, For, Stmt, sequence, statements_of
from aliquot.ir.visit import loads_in
from aliquot.lower.loops.lower_blocks.rings import Ring
from aliquot.schedule.program import Program, spatial_axes
from aliquot.schedule.regions import Ranges, accesses

Columns: TypeAlias = dict[Var, Array]
"""Iterations in the order in which they run: each variable's value in each."""


def counts_of(program: Program, sizes: Mapping[Var, Number]) -> tuple[dict[str, int], dict[str, float]]:
    """For each block, the elements computed; and those over the elements needed."""
    tables = _index_tables(program, sizes)
    computed, needed = elements_computed(program, sizes, tables), _needed(program, sizes, tables)
    # Where an index comes from data, all of its axis counts as needed, though a region may be smaller.
    return computed, {name: max(computed[name] / max(needed[name], 1), 1.0) for name in program.blocks}


def elements_computed(program: Program, sizes: Mapping[Var, Number], tables: Mapping[Buffer, Array]) -> dict[str, int]:
    """For each block. A region that is looked up in a buffer which is not among `tables` finds zeros there."""
    return _Computed(program, sizes, tables).counts


def _index_tables(program: Program, sizes: Mapping[Var, Number]) -> dict[Buffer, Array]:
    """The contents of each stage that an index reads, and that depends on no input."""
    loads = loads_in(*(value for block in program.blocks.values() for value in block.values))
    wanted = program.region_tables().union(*(index.buffers for load in loads for index in load.indices))
    behind = program.upstream(block for block in program.blocks.values() if not wanted.isdisjoint(block.outputs))
    blocks: list[Block] = []
    tables: dict[Buffer, None] = {}
    for block in program.blocks.values():
        if block in behind and all(each in tables or each.data is not None for each in block.inputs):
            blocks.append(block)
            tables.update(dict.fromkeys(block.outputs))
    if not blocks:
        return {}
    func = replace(program.func, params=tuple(tables), body=sequence(blocks), buffers=(), checks=(), scheduled=False)
    results = interpret(func, **{var.name: value for var, value in sizes.items()})
    return dict(zip(tables, results if len(tables) > 1 else [results], strict=True))


class _Computed:
    """Runs through the loops around each placed block, all iterations at once."""

    def __init__(self, program: Program, sizes: Mapping[Var, Number], tables: Mapping[Buffer, Array]) -> None:
        self.program, self.sizes = program, sizes
        self.memory = {
            buffer: np.broadcast_to(np.zeros((), buffer.dtype.numpy), concrete_shape(buffer, sizes))
            for buffer in program.region_tables()
        } | dict(tables)
        self.counts = {
            name: int(evaluate(product(axis.extent for axis in spatial_axes(block)), sizes))
            for name, block in program.blocks.items()
        }
        placed = [block for block in program.blocks.values() if block.region is not None]
        self.nests = {program.nest_of(block, len(program.home(block))): block for block in placed}
        self.homes = {loop for block in placed for loop in program.home(block)}
        for nest in statements_of(program.func.body):
            self._visit(nest, {Var("call"): np.zeros(1, np.int64)}, [])

    def _values(self, expr: Expr, columns: Columns) -> Array:
        length = len(next(iter(columns.values())))
        return np.broadcast_to(evaluate(expr, {**self.sizes, **columns}, self.memory), length)

    def _where(self, condition: Expr, columns: Columns) -> Columns:
        kept = self._values(condition, columns)
        return {var: column[kept] for var, column in columns.items()}

    def _visit(self, stmt: Stmt, columns: Columns, guards: list[Expr]) -> None:
        if stmt in self.nests:
            columns, guards = self._count(self.nests[stmt], columns, guards)
        if not isinstance(stmt, For) or stmt not in self.homes:
            return
        extents = np.maximum(self._values(stmt.extent, columns), 0)
        columns = {var: np.repeat(column, extents) for var, column in columns.items()}
        columns[stmt.var] = np.arange(extents.sum()) - np.repeat(np.cumsum(extents) - extents, extents)
        for guard in guards:
            if guard.variables <= {*columns, *self.sizes}:
                columns = self._where(guard, columns)
        for each in statements_of(stmt.body):
            self._visit(each, columns, guards)

    def _count(self, block: Block, columns: Columns, guards: list[Expr]) -> tuple[Columns, list[Expr]]:
        columns = self._where(self.program.region_condition(block), columns)
        spans = [(span.start, span.start + span.count) for span in block.region or ()]
        if block.rolling_axis is not None and block.region:
            ring, group = Ring.of(self.program, block), block.region[block.rolling_axis].group
            previous = {Var("previous"): np.append(0, self._values(each, columns))[:-1] for each in ring.state}
            first, stop = ring.new_rows(tuple(previous))
            columns, guards = columns | previous, [*guards, *ring.guards(first, stop)]
            spans[block.rolling_axis] = first * group, stop * group
        axes = zip(spans, spatial_axes(block), strict=True)
        volume = product(maximum(minimum(end, axis.extent) - start, 0) for (start, end), axis in axes)
        self.counts[block.name] = int(self._values(volume, columns).sum())
        return columns, guards


def _needed(program: Program, sizes: Mapping[Var, Number], tables: Mapping[Buffer, Array]) -> dict[str, int]:
    """From the outputs backwards, the positions along each axis that are read. Their product is what is needed.

    Gaps count as needed along an axis that is computed in one run: a row is needed whole if any of it is.
    """
    positions: dict[Block, dict[Var, Array]] = {}
    for block in reversed(program.blocks.values()):
        is_output = any(buffer in program.func.params for buffer in block.outputs)
        lengths = {axis.var: int(evaluate(axis.extent, sizes)) for axis in block.axes}
        read = {axis.var: np.full(lengths[axis.var], is_output or axis.reduces) for axis in block.axes}
        targets = {target.buffer: target for target in block.body.targets}
        for consumer in program.consumers(block):
            for load, reducing in accesses(consumer.values, targets):
                reader = _Reader(positions[consumer], reducing, sizes, tables)
                for axis in spatial_axes(block):
                    read[axis.var] |= reader.reached(load, targets[load.buffer], axis.var, lengths)
        positions[block] = {var: np.flatnonzero(mask) for var, mask in read.items()}
        for number, axis in enumerate(spatial_axes(block)):
            found = positions[block][axis.var]
            if found.size and (block.region is None or block.region[number].start.is_static):
                positions[block][axis.var] = np.arange(found[0], found[-1] + 1)
    return {
        block.name: math.prod(len(found[axis.var]) for axis in spatial_axes(block))
        for block, found in positions.items()
    }


class _Reader:
    """A consumer at all the points that are needed of it."""

    def __init__(
        self, points: dict[Var, Array], reducing: Ranges, sizes: Mapping[Var, Number], tables: Mapping[Buffer, Array]
    ) -> None:
        self.points, self.sizes, self.tables = dict(points), sizes, tables
        for var, extent in reducing.items():
            if (lengths := self._evaluate((extent,))) is not None:
                self.points[var] = np.arange(lengths[0].max(initial=0))

    def _evaluate(self, exprs: tuple[Expr, ...]) -> list[Array] | None:
        """None where that takes data."""
        used = {var: values for var, values in self.points.items() if any(var in each.variables for each in exprs)}
        for expr in exprs:
            if expr.variables - {*used, *self.sizes} or any(b.data is None for b in expr.buffers - self.tables.keys()):
                return None
        return evaluate_all(exprs, {**self.sizes, **dict(zip(used, np.ix_(*used.values()), strict=True))}, self.tables)

    def reached(self, load: Load, target: Load, axis: Var, lengths: Mapping[Var, int]) -> Array:
        """For each position along a producer's `axis`, whether `load` reads what `target` stores there."""
        dims = [dim for dim, index in enumerate(target.indices) if axis in index.variables]
        read = self._evaluate(tuple(load.indices[dim] for dim in dims))
        if read is None or not dims:
            return np.ones(lengths[axis], bool)
        stored = tuple(target.indices[dim] for dim in dims)
        mixed = {var: length for var, length in lengths.items() if any(var in each.variables for each in stored)}
        # A border of one element all round takes the reads outside, which a Select keeps from happening.
        shape = [int(evaluate(load.buffer.shape[dim], self.sizes)) for dim in dims]
        touched = np.zeros([length + 2 for length in shape], bool)
        touched[tuple(np.clip(index, -1, length) + 1 for index, length in zip(read, shape, strict=True))] = True
        places = evaluate_all(stored, {**self.sizes, **grid({axis: lengths[axis]} | mixed)})
        found: Array = touched[tuple(place + 1 for place in places)].reshape(lengths[axis], -1).any(axis=1)
        return found
