"""Where a lowered function's cycles go, and whose each of its scratch bytes is."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping

from aliquot.codegen.workload import store_cycles
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Buffer, Number, Var
from aliquot.ir.stmt import PrimFunc, Stmt, Store
from aliquot.ir.vector import VectorLoop, stored_parts
from aliquot.ir.visit import buffers_read, child_statements, own_expressions, walk_statements
from aliquot.target import Target


def cycles_per_store(
    lowered: PrimFunc, sizes: Mapping[Var, Number], target: Target, counts: Callable[[Store], bool]
) -> dict[str, float]:
    """For each buffer, by name, what one element costs in the version of its loop that stores the most at a time."""
    found: dict[str, tuple[tuple[bool, int], float]] = {}

    def visit(stmt: Stmt) -> None:
        loop = VectorLoop.of(stmt)
        if not isinstance(store := loop.store if loop else stmt, Store):
            for child in child_statements(stmt):
                visit(child)
            return
        if not counts(store):
            return
        cycles = store_cycles(store, target, loop.lane, loop.width) if loop else store_cycles(store, target)
        for name in {each.buffer.name for each in store.targets}:
            values = (
                value for place, value in zip(store.targets, store.values, strict=True) if place.buffer.name == name
            )
            count = sum(len(stored_parts(value)) for value in values) * (loop.width if loop else 1)
            rank = bool(buffers_read(store)), count  # An init reads nothing.
            if name not in found or rank > found[name][0]:
                found[name] = rank, float(evaluate(cycles, sizes)) / count

    visit(lowered.body)
    return {name: cycles for name, (_, cycles) in found.items()}


def scratch_by_stage(lowered: PrimFunc, stages: Mapping[str, str], sizes: Mapping[Var, Number]) -> Counter[str]:
    """`stages` names the stage of each buffer that has one. A table that lowering made is that of its first reader."""
    readers: dict[Buffer, Buffer] = {}
    for stmt in walk_statements(lowered.body):
        for buffer in (each for expr in own_expressions(stmt) for each in expr.buffers if each not in readers):
            written = (
                place.buffer for each in walk_statements(stmt) if isinstance(each, Store) for place in each.targets
            )
            if reader := next((each for each in written if each is not buffer), None):
                readers[buffer] = reader
    owned: Counter[str] = Counter()
    for buffer in lowered.buffers:
        owner, seen = buffer, set()
        while owner.name not in stages and owner in readers and owner not in seen:
            seen.add(owner)
            owner = readers[owner]
        owned[stages.get(owner.name, next(reversed(list(stages.values()))))] += (
            math.prod(int(evaluate(n, sizes)) for n in buffer.shape) * buffer.dtype.bytes
        )
    return owned
