"""compute_inline and reverse_compute_inline: two blocks become one, and the buffer between them goes."""

from __future__ import annotations

import functools
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import Expr, Reduce, Var
from aliquot.ir.stmt import Block
from aliquot.ir.visit import rewriter, substitute
from aliquot.schedule.checks import (
    require_intermediate,
    require_movable,
    require_plain_layout,
    require_relocatable,
)
from aliquot.schedule.one_to_one import Inverse, point_reading
from aliquot.schedule.program import Program, RefusalError, map_values, redirecting


def compute_inline(program: Program, block: Block) -> Program:
    require_intermediate(program, block)
    _require_no_reducing_axis(block)
    require_relocatable(program, block)
    consumers = program.consumers(block)
    for producer in program.producers(block):
        home = program.home(producer)
        if home and not all(home[-1] in program.around(consumer) for consumer in consumers):
            raise RefusalError(
                f"'{producer.name}' is computed inside its loops", f"inline '{block.name}' before placing its producers"
            )
    program = program.replacing(block, None)
    for consumer in consumers:
        program = program.replacing(consumer, inlined(block, consumer, program.facts))
    kept = [buffer for buffer in program.func.buffers if buffer not in block.outputs]
    return program.with_body(program.func.body, kept)


def reverse_compute_inline(program: Program, block: Block) -> Program:
    _require_no_reducing_axis(block)
    require_movable(program, block)
    producer, inverse = _one_to_one_producer(program, block)
    require_intermediate(program, producer)
    _require_no_reducing_axis(producer)
    require_plain_layout(producer)
    if not program.region_tables().isdisjoint(producer.outputs):
        require_relocatable(program, producer)
    for other in program.producers(block):
        if other is not producer and program.common_loops([other, producer]):
            raise RefusalError(
                f"it also reads '{other.name}', which shares loops with '{producer.name}'",
                "inline before calling reverse_compute_at",
            )
    merged = replace(
        inlined(producer, block, program.facts),
        name=producer.name,
        alias=producer.alias,
        bindings=tuple(inverse(producer.bindings)),
        predicate=producer.predicate,
        region=None,
        rolling_axis=None,
    )
    program = program.replacing(block, None)
    program = program.replacing(producer, merged)
    kept = [buffer for buffer in program.func.buffers if buffer not in producer.outputs]
    return program.with_body(program.func.body, kept).sorted()


def _require_no_reducing_axis(block: Block) -> None:
    if any(axis.reduces for axis in block.axes):
        raise RefusalError(
            f"'{block.name}' is a reduction",
            f"use compute_at or reverse_compute_at, or fold_reduction('{block.name}') first",
        )


def _one_to_one_producer(program: Program, block: Block) -> tuple[Block, Inverse]:
    """The last producer that only `block` reads, each element once, and the point that reads each."""
    for producer in reversed(program.producers(block)):
        if program.consumers(producer) == [block] and (inverse := point_reading(program, block, producer)):
            return producer, inverse
    raise RefusalError(
        f"'{block.name}' has no producer that feeds it alone, element for element",
        "call compute_inline on the producer, or reverse_compute_at on this block",
    )


def inlined(producer: Block, consumer: Block, facts: Facts) -> Block:
    """`consumer` with the producer's formula in the place of each read of its buffers."""
    variables = [axis.var for axis in producer.axes]
    free = {axis.var for axis in consumer.axes}

    def expand(formula: Expr, indices: tuple[Expr, ...]) -> Expr:
        if any(var.kind == "local" and var not in free for index in indices for var in index.variables):
            formula = _alpha_renamed(formula)
        return substitute(formula, dict(zip(variables, indices, strict=True)))

    formulas = zip(producer.outputs, producer.body.values, strict=True)
    inline = redirecting({buffer: functools.partial(expand, formula) for buffer, formula in formulas})
    for axis in consumer.axes:
        facts = facts.within(axis.var, axis.extent)
    return map_values(consumer, lambda expr: expr if inline(expr) is expr else facts.simplify(inline(expr)))


def _alpha_renamed(formula: Expr) -> Expr:
    """`formula` with fresh variables for its reductions.

    An index may use the variable of a reduction around it, which the same reduction in `formula` would capture.
    """
    renamed: dict[Var, Var] = {}

    def rename(expr: Expr) -> Expr | None:
        if not isinstance(expr, Reduce):
            return None
        bound = expr.axes + expr.accumulators
        new = {var: renamed.setdefault(var, Var(var.name, var.dtype)) for var in bound}
        return expr.map_children(lambda child: substitute(child, new))

    return rewriter(rename)(formula)
