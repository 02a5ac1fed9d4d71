"""The report on a scheduled function: what each stage costs, stores and recomputes, and how it is vectorized."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from aliquot.compiler.driver import Forms
from aliquot.compiler.explain.costs import cycles_per_store, scratch_by_stage
from aliquot.compiler.explain.loads import describe_loads
from aliquot.compiler.explain.recompute import counts_of
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Expr, Number, Var
from aliquot.ir.stmt import Block, Store
from aliquot.ir.visit import blocks_in, buffers_read, buffers_written
from aliquot.lower.loops.lower_blocks.storage import is_threaded, plan_storage
from aliquot.schedule.program import Program
from aliquot.target import Target


@dataclass(frozen=True)
class StageReport:
    buffer_shape: tuple[int | Expr, ...]
    """What is allocated. A length is a formula where it depends on a size that was not given."""
    recompute: float
    """Elements computed over elements that the outputs need, on one thread."""
    vectorized: bool
    placement: str
    notes: tuple[str, ...]
    """How each load is vectorized, and why a region is loose."""
    cycles: int
    """An estimate of what its instructions take in one call, without waiting for memory."""
    scratch_bytes: int
    """Its buffer, unless that is a parameter, and the tables that lowering made for it."""


@dataclass(frozen=True, repr=False)
class Report:
    stages: dict[str, StageReport]
    inlined: tuple[str, ...]
    """The stages that the automatic scheduler merged into others."""
    scratch_bytes: int
    """What one thread uses beside the parameters: its own buffers, and those that all threads share."""
    example_sizes: dict[str, Number]
    """The sizes that were not given, and the values with which the figures were counted."""

    def __repr__(self) -> str:
        rows = [("stage", "computed", "buffer", "recompute", "vectorized", "cycles", "scratch")]
        total = sum(stage.cycles for stage in self.stages.values())
        for name, stage in self.stages.items():
            figures = str(list(stage.buffer_shape)), f"{stage.recompute:.2f}", "yes" if stage.vectorized else "no"
            rows.append(
                (name, stage.placement, *figures, f"{stage.cycles / max(total, 1):.0%}", f"{stage.scratch_bytes:,}")
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        lines += [f"{name}: {note}" for name, stage in self.stages.items() for note in stage.notes]
        if self.inlined:
            lines.append(f"inlined: {', '.join(self.inlined)}")
        lines.append(f"cycles: about {float(f'{total:.2g}'):,.0f}, apart from waiting for memory")
        lines.append(f"scratch: {self.scratch_bytes:,} bytes per thread")
        if self.example_sizes:
            lines.append(f"counted with {', '.join(f'{name}={value}' for name, value in self.example_sizes.items())}")
        return "\n".join(lines)


def report_on(forms: Forms, given: Mapping[Var, Number], examples: Mapping[Var, Number], target: Target) -> Report:
    """The report on one variant. Each of its sizes is either `given` or in `examples`."""
    original, func, lowered, _ = forms
    program, sizes = Program(func), {**given, **examples}
    storage, (computed, factors) = plan_storage(program), counts_of(program, sizes)
    read = {buffer.name for buffer in buffers_read(func.body)}

    @functools.cache
    def figures_of(counts: Callable[[Store], bool]) -> tuple[dict[str, list[str]], dict[str, float]]:
        return describe_loads(lowered, read, target, counts), cycles_per_store(lowered, sizes, target, counts)

    owned = scratch_by_stage(
        lowered, {buffer.name: name for name, block in program.blocks.items() for buffer in block.outputs}, sizes
    )
    scratch = {buffer.name for buffer in (*lowered.params, *lowered.buffers)}
    stages = {}
    for name, block in program.blocks.items():
        buffer = storage[block.outputs[0]].buffer if block.outputs[0] in storage else block.outputs[0]
        shape = tuple(int(evaluate(n, given)) if n.variables <= given.keys() else n for n in buffer.shape)
        loads, rates = figures_of(_stores_of(program, block))
        notes = [f"reads {', '.join(loads[buffer.name])}"] if loads.get(buffer.name) else []
        notes += [
            f"loose along axis {dim}: the index there has no bound that moves with the loop, so all of it is computed"
            for dim, span in enumerate(block.region or ())
            if span.loose
        ]
        placement = _placement(program, block) if buffer.name in scratch else "when compiled"
        steps = math.prod(int(evaluate(axis.extent, sizes)) for axis in block.axes if axis.reduces)
        cycles = round(computed[name] * steps * rates.get(buffer.name, 0))
        stages[name] = StageReport(
            shape, factors[name], buffer.name in loads, placement, tuple(notes), cycles, owned[name]
        )
    inlined = tuple(block.name for block in blocks_in(original.body) if block.name not in stages)
    return Report(stages, inlined, owned.total(), {var.name: value for var, value in examples.items()})


def _stores_of(program: Program, block: Block) -> Callable[[Store], bool]:
    """Which stores to its buffer are the block's. A decomposed reduction shares the buffer with its init."""
    writers = program.writers(block.outputs[0])
    if len(writers) == 1 or not any(axis.reduces for axis in writers[1].axes):
        return bool
    return _is_update if block is writers[1] else _is_start


def _is_update(store: Store) -> bool:
    return not buffers_read(store).isdisjoint(buffers_written(store))


def _is_start(store: Store) -> bool:
    return not _is_update(store)


def _placement(program: Program, block: Block) -> str:
    if home := program.home(block):
        return f"at {home[-1].var.name}" + ("" if block.rolling_axis is None else ", rolling")
    for producer in reversed(program.producers(block)):
        if producer.region is None and (shared := program.common_loops([producer, block])):
            return f"after {producer.name}, at {shared[-1].var.name}"
    return "once, in parallel" if is_threaded(program.around(block)) else "once"
