"""Gives a call whose reductions are all short a variant in which their length is a constant, so that they unroll.

One question covers all the stages, which keeps the variants few: every enlargement with one filter shares one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from aliquot.ir.dtype import INDEX
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Const, Expr, Reduce, Var
from aliquot.ir.ops import all_of
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import map_expressions, rewriter
from aliquot.schedule.auto.stages import Graph

_MAX_SHORT_LENGTH = 8


def fix_short_reductions(func: PrimFunc, holds: Callable[[Expr], bool]) -> PrimFunc:
    extents: dict[Expr, None] = {}
    for stage in Graph(func).stages:
        if not stage.is_table:
            extents.update((axis.extent, None) for axis in stage.block.axes if axis.reduces)
            extents.update((extent, None) for reduction in stage.reductions for extent in reduction.extents)
    # A bare size, such as a count of channels, would make a variant for each of its values.
    formulas = [extent for extent in extents if extent.is_static and extent.variables and not isinstance(extent, Var)]
    length = max(map(_typical_minimum, formulas), default=0)
    if 2 <= length <= _MAX_SHORT_LENGTH and holds(condition := all_of(extent.equal(length) for extent in formulas)):
        return replace(_with_length(func, set(formulas), length), assumptions=(*func.assumptions, condition))
    return func


def _typical_minimum(extent: Expr) -> int:
    """The least value that `extent` takes for some unremarkable sizes. For a filter's taps that is its diameter."""
    variables = sorted(extent.variables, key=lambda var: var.serial)
    samples = 100 + (np.arange(16 * len(variables)).reshape(-1, 16) + 7) ** 3 % 9973
    return int(evaluate(extent, dict(zip(variables, samples, strict=True))).min())


def _with_length(func: PrimFunc, extents: set[Expr], length: int) -> PrimFunc:
    def fixed(extent: Expr) -> Expr:
        return Const(length, INDEX) if extent in extents else extent

    def fix(node: Expr) -> Expr | None:
        return node.replace(extents=tuple(map(fixed, node.extents))) if isinstance(node, Reduce) else None

    rewrite = rewriter(fix)
    return replace(func, body=map_expressions(func.body, lambda expr: rewrite(fixed(expr))))
