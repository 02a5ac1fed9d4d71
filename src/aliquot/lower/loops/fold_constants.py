"""Computes, at compile time, the stages that depend on no argument: the starts and weights of constant sizes.

Before:
    scratch ramp: int32[4]
    for i in range(4):
      block 'ramp'(i_1=i):
        ramp[i_1] = cast(int32, i_1 * i_1)
    ...

After:
    constant ramp: int32[4]
    ...
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.expr import Buffer, Expr, Load
from aliquot.ir.stmt import Block, PrimFunc, sequence, statements_of
from aliquot.ir.visit import blocks_in, map_expressions, rewriter
from aliquot.lower.vector.tables import fold
from aliquot.target import Target


def fold_constants(func: PrimFunc, target: Target) -> PrimFunc:
    constants: dict[Buffer, Buffer] = {}

    def read_constant(expr: Expr) -> Expr | None:
        if isinstance(expr, Load) and expr.buffer in constants:
            return Load(constants[expr.buffer], expr.indices)
        return None

    kept = []
    writers = [buffer for block in blocks_in(func.body) for buffer in block.outputs]
    for nest in statements_of(func.body):
        nest = map_expressions(nest, rewriter(read_constant)) if constants else nest
        block, *others = blocks_in(nest)
        alone = not others and all(buffer in func.buffers and writers.count(buffer) == 1 for buffer in block.outputs)
        if alone and (folded := _fold_block(block)):
            constants.update(folded)
        else:
            kept.append(nest)
    return replace(func, body=sequence(kept), buffers=tuple(each for each in func.buffers if each not in constants))


def _fold_block(block: Block) -> dict[Buffer, Buffer] | None:
    if block.init is not None or any(axis.reduces for axis in block.axes):
        return None
    domain = [(axis.var, axis.extent) for axis in block.axes]
    folded = {}
    for target, value in zip(block.body.targets, block.body.values, strict=True):
        in_order = len(target.indices) == len(domain) and all(
            index is var and extent is size
            for index, (var, extent), size in zip(target.indices, domain, target.buffer.shape, strict=True)
        )
        if not in_order or (data := fold(domain, value)) is None:
            return None
        folded[target.buffer] = replace(target.buffer, data=data)
    return folded
