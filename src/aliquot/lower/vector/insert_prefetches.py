"""Asks for memory ahead of time where a CPU's own prefetcher follows badly.

A reduction down the rows asks for each row a little further on, or for a row below if they are many. Jammed rows ask
for the next group of rows, and the rows of a transposed tile take turns. A stage that takes turns with others asks for
its output, which then arrives while they run. Scattered reads ask for what lies a few rows below their first lane. A
reduction over transposed rows asks for those that will be transposed next, since it has time to spare for memory.

Before:
    total = total + run(x[k, 0])

After:
    total = total + prefetching(run(x[k, 0]), x[k, 64], bytes=32)
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from aliquot.ir.expr import ZERO, Binary, Buffer, Expr, Reduce, Var
from aliquot.ir.ops import constant_value, flat_position, product
from aliquot.ir.stmt import PrimFunc, Stmt, Store
from aliquot.ir.vector import Column, Permute, Prefetching, Run, Splice, VectorLoop, Words
from aliquot.ir.visit import rewriter, substituter, walk
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.target import CHUNK_BYTES, LINE_BYTES, Target

_INPUT_BYTES_AHEAD = 256
_ROWS_AHEAD, _MOST_ROWS = 8, 64
_SCATTERED_ROWS_AHEAD = 4
_OUTPUT_BYTES_AHEAD = 8192


def insert_prefetches(func: PrimFunc, target: Target) -> PrimFunc:
    next_rows: dict[Buffer, tuple[Buffer, tuple[Expr, ...]]] = {}
    """For each transposed copy of an input's rows, where the rows after them start."""

    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        inputs, nodes = set(func.params) - scope.outputs, walk(*loop.store.values)
        steps = _steps(loop)

        def further_on(node: Expr) -> Expr | None:
            if isinstance(node, Run) and node.buffer in next_rows and _uses(node.indices, steps):
                source, row = next_rows[node.buffer]
                is_known = all(index.variables <= scope.around.variables for index in row)
                return Prefetching(node, source, (*row, _offset(node)), 1) if is_known else None
            if not (isinstance(node, Run) and node.buffer in inputs and _uses(node.indices[:-1], steps)):
                return None
            rows = [axis for axis in steps if axis in node.indices[-2].variables]
            if _is_tall([steps[axis] for axis in rows]) and not _uses(node.indices[-1:], steps):
                below = (*node.indices[:-2], node.indices[-2] + _ROWS_AHEAD, node.indices[-1])
                return Prefetching(node, node.buffer, below, loop.width * node.dtype.bytes)
            return None if _uses(node.indices[-1:], steps) else _ahead(node, node, loop, _INPUT_BYTES_AHEAD)

        first, *others = map(rewriter(further_on), loop.store.values)
        windows = _windows(nodes, inputs, steps) if others else {}
        if len(windows) > 1:  # Its rows are jammed.
            for (buffer, row), (start, size) in windows.items():
                first = Prefetching(first, buffer, (*row[:-1], row[-1] + len(windows), start), size)
        for tile in dict.fromkeys(each.replace(place=0) for each in nodes if isinstance(each, Column)):
            if (
                not isinstance(tile, Words)
                and tile.buffer in inputs
                and _uses(tile.indices[-1:], [each.var for each in scope.around.loops[-2:]])
            ):
                first = _one_row_ahead(first, tile, loop)
                if len(tile.indices) > 1 and loop.lane in tile.indices[-2].variables:
                    *plane, down, _ = map(substituter({loop.lane: ZERO}), tile.indices)
                    next_rows[loop.store.targets[0].buffer] = tile.buffer, (*plane, down + loop.width)
        for tile in _one_for_each_plane(nodes, loop.lane):
            *plane, down, across = map(substituter({loop.lane: ZERO}), tile.indices)
            first = Prefetching(first, tile.buffer, (*plane, down + _SCATTERED_ROWS_AHEAD, across), 1)
        if scope.unfinished - scope.outputs:  # It takes turns with other stages.
            for each in loop.store.targets:
                if isinstance(each, Run) and each.buffer in scope.outputs:
                    first = _ahead(first, each, loop, _OUTPUT_BYTES_AHEAD)
        return replace(loop, store=Store(loop.store.targets, (first, *others))).statement()

    return rewrite_vector_loops(func, rewrite)


def _one_for_each_plane(nodes: list[Expr], lane: Var) -> Iterable[Words]:
    tiles = (node for node in nodes if isinstance(node, Words) and len(node.indices) > 1 and _is_plain(node))
    return {
        (tile.buffer, *(each.serial for each in tile.indices[:-2] if lane not in each.variables)): tile
        for tile in tiles
    }.values()


def _is_plain(tile: Words) -> bool:
    """Whether its indices are not clamped, which they are only at the border."""
    return not any(isinstance(node, Binary) and node.op in ("min", "max", "%") and node.buffers for node in walk(tile))


def _one_row_ahead(value: Expr, tile: Column, loop: VectorLoop) -> Expr:
    """The rows of a tile take turns, and each then asks for what it will need until its next turn."""
    *row, offset = tile.indices
    if loop.lane in offset.variables or tile.count == 1 or not offset.variables.isdisjoint(_steps(loop)):
        return value
    turn, size = substituter({loop.lane: offset // tile.count % loop.width}), tile.dtype.bytes

    return Prefetching(
        value,
        tile.buffer,
        (*map(turn, row), offset + _INPUT_BYTES_AHEAD // size),
        loop.width * tile.count * size,
    )


def _offset(run: Run) -> Expr:
    """From the start of its buffer, were that no ring."""
    *row, offset = (each.a if isinstance(each, Binary) and each.op == "&" else each for each in run.indices)
    return flat_position(row, run.buffer.shape[: len(row)]) * product(run.buffer.shape[len(row) :]) + offset


def _steps(loop: VectorLoop) -> dict[Var, Expr]:
    folds = (node for node in walk(*loop.store.values) if isinstance(node, Reduce))
    return {axis: extent for fold in folds for axis, extent in zip(fold.axes, fold.extents, strict=True)}


def _is_tall(extents: list[Expr]) -> bool:
    """Whether there are too many rows to keep a piece of each in the cache. A formula is mostly a filter's taps."""
    return len(extents) > 1 or any(
        isinstance(each, Var) or (constant_value(each) or 0) > _MOST_ROWS for each in extents
    )


def _ahead(value: Expr, run: Run, loop: VectorLoop, distance: int) -> Expr:
    *row, offset = run.indices
    size = loop.width * run.dtype.bytes
    if size < LINE_BYTES // 2:
        return value
    return Prefetching(value, run.buffer, (*row, offset + distance // run.dtype.bytes), size)


def _uses(indices: tuple[Expr, ...], variables: Iterable[Var]) -> bool:
    return any(not index.variables.isdisjoint(variables) for index in indices)


def _windows(
    nodes: list[Expr], inputs: set[Buffer], steps: Collection[Var]
) -> dict[tuple[Buffer, tuple[Expr, ...]], tuple[Expr, int]]:
    """For each row of an input that is picked from: where the first window starts, and how far the next can be."""
    at_first_step, found = substituter(dict.fromkeys(steps, ZERO)), {}
    for node in reversed(nodes):
        if isinstance(node, Permute | Splice) and node.buffer in inputs and node.row and not _uses(node.row, steps):
            size = len(node.starts) * (node.windows * node.unit.bytes if isinstance(node, Permute) else 2 * CHUNK_BYTES)
            found[node.buffer, node.row] = at_first_step(node.starts[0]), size
    return found
