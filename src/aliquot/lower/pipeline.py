"""From a scheduled function to one that codegen can emit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.statements import simplify_statement
from aliquot.ir.stmt import PrimFunc
from aliquot.lower.blocks import lower_blocks
from aliquot.lower.column_tables import column_tables
from aliquot.lower.dot_products import dot_products
from aliquot.lower.expand_floats import expand_floats
from aliquot.lower.fold_constants import fold_constants
from aliquot.lower.form_vectors import form_vectors
from aliquot.lower.guard_loads import guard_loads
from aliquot.lower.prefetches import prefetches
from aliquot.lower.saturations import saturations
from aliquot.lower.split_selects import split_selects
from aliquot.lower.unswitch import unswitch
from aliquot.lower.usual_guards import usual_guards
from aliquot.lower.vector_loads import vector_loads
from aliquot.target import Target


def simplify(func: PrimFunc, target: Target) -> PrimFunc:
    return replace(func, body=simplify_statement(func.body, Facts.of(func)))


PASSES: tuple[Callable[[PrimFunc, Target], PrimFunc], ...] = (
    fold_constants,
    lower_blocks,
    simplify,
    expand_floats,
    split_selects,
    guard_loads,  # The simplifier would drop its clamps again, so none follows.
    form_vectors,
    saturations,
    dot_products,
    vector_loads,  # After every pass that adds loads.
    column_tables,
    prefetches,
    usual_guards,
    unswitch,
)


def lower(func: PrimFunc, target: Target) -> PrimFunc:
    for run_pass in PASSES:
        func = run_pass(func, target)
    return func
