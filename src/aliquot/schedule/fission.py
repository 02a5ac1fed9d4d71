"""Giving each block in a loop its own copy of the loop, as lanes can run only one block.

Before:
    for j in range(8):
      block 'doubled'(j)
      block 'y'(j)

After:
    for j in range(8):
      block 'doubled'(j)
    for j in range(8):
      block 'y'(j)
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from aliquot.ir.expr import Expr, Var
from aliquot.ir.ops import all_of
from aliquot.ir.stmt import Block, For, Stmt, sequence, statements_of
from aliquot.ir.visit import blocks_in, map_own_expressions, substituter
from aliquot.schedule.boxes import box_of, region_of
from aliquot.schedule.claims import holds
from aliquot.schedule.program import Program, RefusalError


def distribute(program: Program, loop: For) -> tuple[Program, list[Var]]:
    """The program with a copy of `loop` for each stage in it, and their variables. The last keeps the old one."""
    blocks = program.blocks_under(loop)
    stages = list(dict.fromkeys(block.outputs for block in reversed(blocks)))[::-1]
    if len(stages) == 1:
        return program, [loop.var]
    widened = {block.name: _widened(program, block, loop) for block in blocks}
    copies = []
    for position, outputs in enumerate(stages):
        own = {name: block for name, block in widened.items() if block.outputs == outputs}
        later = [block for block in blocks if block.outputs in stages[position + 1 :]]
        copies.append(with_only(loop, own, {each.var for block in later for each in program.around(block)}, {}))
    return program.replacing(loop, sequence(copies)), [copy.var for copy in copies if isinstance(copy, For)]


def _widened(program: Program, block: Block, loop: For) -> Block:
    """A block that computed a region in each iteration then computes them all before any is read."""
    if loop not in program.home(block):
        return block
    outside = program.around(loop)
    box = None if block.rolling_axis is not None else box_of(program, block, len(outside))
    if box is not None and outside:
        return replace(block, region=region_of(program.facts_within(outside), block, box))
    if box is not None:
        ends = ((cut.start <= 0) & (axis.extent <= cut.end) for axis, cut in zip(block.axes, box.cuts, strict=True))
        if holds(program, all_of([*box.conditions, *ends]), {}):
            return replace(block, region=None)
    raise RefusalError(
        f"it holds '{block.name}' and its consumer, and the lanes would not each compute their own part of it",
        f"compute '{block.name}' at a loop further out, and vectorize a loop of each",
    )


def with_only(stmt: Stmt, blocks: dict[str, Block], shared: Collection[Var], renamed: dict[Var, Expr]) -> Stmt | None:
    """`stmt` with no block but `blocks`, and with new variables for the `shared` loops."""
    match stmt:
        case _ if not any(block.name in blocks for block in blocks_in(stmt)):
            return None
        case Block(name):
            return map_own_expressions(blocks[name], substituter(renamed))
        case For(var, extent, body):
            new = Var(var.name) if var in shared else var
            inner = sequence([with_only(body, blocks, shared, renamed | {var: new})])
            return replace(stmt, var=new, extent=substituter(renamed)(extent), body=inner)
    return sequence(with_only(each, blocks, shared, renamed) for each in statements_of(stmt))
