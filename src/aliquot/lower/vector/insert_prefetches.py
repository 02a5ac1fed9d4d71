"""Asks for memory ahead of time where a CPU's own prefetcher follows badly.

A reduction down the rows asks for each row a little further on. Jammed rows ask for the next group of rows. A
stage that takes turns with others asks for its output, which then arrives while they run.
"""

from __future__ import annotations

from aliquot.ir.expr import ZERO, Buffer, Expr, Reduce, Var
from aliquot.ir.stmt import PrimFunc, Stmt, Store
from aliquot.ir.vector import Permute, Prefetching, Run, VectorLoop
from aliquot.ir.visit import rewriter, substituter, walk
from aliquot.lower.vector.scope import Scope, rewrite_vector_loops
from aliquot.target import LINE_BYTES, Target

_INPUT_BYTES_AHEAD = 512
_OUTPUT_BYTES_AHEAD = 8192


def insert_prefetches(func: PrimFunc, target: Target) -> PrimFunc:
    def rewrite(loop: VectorLoop, scope: Scope) -> Stmt:
        inputs, nodes = set(func.params) - scope.outputs, walk(*loop.store.values)
        steps = {axis for node in nodes if isinstance(node, Reduce) for axis in node.axes}

        def further_on(node: Expr) -> Expr | None:
            if not (isinstance(node, Run) and node.buffer in inputs and _uses(node.indices[:-1], steps)):
                return None
            return _ahead(node, node, loop, _INPUT_BYTES_AHEAD)

        first, *others = map(rewriter(further_on), loop.store.values)
        for (buffer, row), (start, size) in _windows(nodes, inputs, steps, target).items() if others else ():
            first = Prefetching(first, buffer, (*row[:-1], row[-1] + len(loop.store.targets), start), size)
        for each in loop.store.targets if scope.unfinished - scope.outputs else ():
            if isinstance(each, Run) and each.buffer in scope.outputs:
                first = _ahead(first, each, loop, _OUTPUT_BYTES_AHEAD)
        return VectorLoop(loop.lane, loop.width, loop.count, Store(loop.store.targets, (first, *others))).statement()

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
    nodes: list[Expr], inputs: set[Buffer], steps: set[Var], target: Target
) -> dict[tuple[Buffer, tuple[Expr, ...]], tuple[Expr, int]]:
    """For each row of an input that is permuted: where the first window starts, and how far the next one can be."""
    at_first_step, found = substituter(dict.fromkeys(steps, ZERO)), {}
    for node in reversed(nodes):
        if isinstance(node, Permute) and node.buffer in inputs and node.row and not _uses(node.row, steps):
            unit = target.permute_unit(node.buffer.dtype.bytes)
            size = node.windows * len(node.starts) * (unit.bytes if unit else LINE_BYTES)
            found[node.buffer, node.row] = at_first_step(node.starts[0]), size
    return found
