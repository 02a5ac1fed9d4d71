"""Asks for memory ahead of time where a CPU's own prefetcher follows badly.

A reduction down the rows asks for each row a little further on. Jammed rows ask for the next group of rows. A
stage that takes turns with others asks for its output, which then arrives while they run.

Before:
    total = total + run(x[k, 0])

After:
    total = total + prefetching(run(x[k, 0]), x[k, 128], bytes=32)
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.expr import ZERO, Buffer, Expr, Reduce, Var
from aliquot.ir.stmt import PrimFunc, Stmt, Store
from aliquot.ir.vector import Permute, Prefetching, Run, VectorLoop
from aliquot.ir.visit import rewriter, substituter, walk
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.target import LINE_BYTES, Target

_INPUT_BYTES_AHEAD = 512
_OUTPUT_BYTES_AHEAD = 8192


def insert_prefetches(func: PrimFunc, target: Target) -> PrimFunc:
    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        inputs, nodes = set(func.params) - scope.outputs, walk(*loop.store.values)
        steps = {axis for node in nodes if isinstance(node, Reduce) for axis in node.axes}

        def further_on(node: Expr) -> Expr | None:
            if not (isinstance(node, Run) and node.buffer in inputs and _uses(node.indices[:-1], steps)):
                return None
            return _ahead(node, node, loop, _INPUT_BYTES_AHEAD)

        first, *others = map(rewriter(further_on), loop.store.values)
        if others:  # Its rows are jammed.
            for (buffer, row), (start, size) in _windows(nodes, inputs, steps).items():
                first = Prefetching(first, buffer, (*row[:-1], row[-1] + len(loop.store.targets), start), size)
        if scope.unfinished - scope.outputs:  # It takes turns with other stages.
            for each in loop.store.targets:
                if isinstance(each, Run) and each.buffer in scope.outputs:
                    first = _ahead(first, each, loop, _OUTPUT_BYTES_AHEAD)
        return replace(loop, store=Store(loop.store.targets, (first, *others))).statement()

    return rewrite_vector_loops(func, rewrite)


def _ahead(value: Expr, run: Run, loop: VectorLoop, distance: int) -> Expr:
    *row, offset = run.indices
    size = loop.width * run.dtype.bytes
    if size < LINE_BYTES // 2:
        return value
    return Prefetching(value, run.buffer, (*row, offset + distance // run.dtype.bytes), size)


def _uses(indices: tuple[Expr, ...], variables: set[Var]) -> bool:
    return any(not variables.isdisjoint(index.variables) for index in indices)


def _windows(
    nodes: list[Expr], inputs: set[Buffer], steps: set[Var]
) -> dict[tuple[Buffer, tuple[Expr, ...]], tuple[Expr, int]]:
    """For each row of an input that is permuted: where the first window starts, and how far the next one can be."""
    at_first_step, found = substituter(dict.fromkeys(steps, ZERO)), {}
    for node in reversed(nodes):
        if isinstance(node, Permute) and node.buffer in inputs and node.row and not _uses(node.row, steps):
            size = node.windows * len(node.starts) * node.unit.bytes
            found[node.buffer, node.row] = at_first_step(node.starts[0]), size
    return found
