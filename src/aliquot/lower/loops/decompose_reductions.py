"""Starts the totals of a hand schedule before their reducing loops, where `decompose_reduction` would allow it.

A step then only updates, with no test for being the first, so its loops can be vectorised and its totals kept.

Before:
    for k in range(5):
      for i in range(8):
        block 'y'(i_1=i, k_1=k):
          at first:
            y[i_1] = 0.0f32
          y[i_1] = y[i_1] + x[k_1, i_1]

After:
    for i_init in range(8):
      block 'y_init'(i=i_init):
        y[i] = 0.0f32
    for k in range(5):
      for i in range(8):
        block 'y_update'(i_1=i, k_1=k):
          y[i_1] = y[i_1] + x[k_1, i_1]
"""

from __future__ import annotations

import contextlib

from aliquot.ir.stmt import PrimFunc
from aliquot.schedule.program import Program, RefusalError, is_reduced_over
from aliquot.schedule.reductions import decompose_reduction
from aliquot.target import Target


def decompose_reductions(func: PrimFunc, target: Target) -> PrimFunc:
    program = Program(func)
    for name in [name for name, block in program.blocks.items() if block.init is not None]:
        block = program.blocks[name]
        if first := next((loop for loop in program.around(block) if is_reduced_over(block, loop)), None):
            with contextlib.suppress(RefusalError):
                program, _, _ = decompose_reduction(program, block, first)
    return program.func
