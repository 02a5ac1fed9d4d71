"""Simplifies each expression by what its loops and conditions say, which drops idle clamps, divisions and tests.

Before:
    for i_0 in range(4):
      for i_1 in range(2):
        y[i_0 * 2 + i_1] = x[(i_0 * 2 + i_1) // 2]

After:
    for i_0 in range(4):
      for i_1 in range(2):
        y[i_0 * 2 + i_1] = x[i_0]
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.statements import simplify_statement
from aliquot.ir.stmt import PrimFunc
from aliquot.target import Target


def simplify(func: PrimFunc, target: Target) -> PrimFunc:
    return replace(func, body=simplify_statement(func.body, Facts.of(func)))
