"""The passes that take a scheduled function to one that codegen can emit, in order. The driver runs them."""

from __future__ import annotations

from collections.abc import Callable

from aliquot.ir.stmt import PrimFunc
from aliquot.lower.loops.compute_places_ahead import compute_places_ahead
from aliquot.lower.loops.decompose_reductions import decompose_reductions
from aliquot.lower.loops.expand_floats import expand_floats
from aliquot.lower.loops.fold_constants import fold_constants
from aliquot.lower.loops.fuse_multiply_adds import fuse_multiply_adds
from aliquot.lower.loops.guard_loads import guard_loads
from aliquot.lower.loops.jam_updates import jam_updates
from aliquot.lower.loops.lower_blocks import lower_blocks
from aliquot.lower.loops.multiply_by_reciprocals import multiply_by_reciprocals
from aliquot.lower.loops.peel_borders import peel_borders
from aliquot.lower.loops.simplify import simplify
from aliquot.lower.loops.split_selects import split_selects
from aliquot.lower.loops.strip_mine import strip_mine
from aliquot.lower.loops.unswitch_loops import unswitch_loops
from aliquot.lower.loops.vectorize_plain_loops import vectorize_plain_loops
from aliquot.lower.vector.add_fast_paths import add_fast_paths
from aliquot.lower.vector.add_inside_paths import add_inside_paths
from aliquot.lower.vector.form_dot_products import form_dot_products
from aliquot.lower.vector.form_saturating_casts import form_saturating_casts
from aliquot.lower.vector.form_vectors import form_vectors
from aliquot.lower.vector.insert_prefetches import insert_prefetches
from aliquot.lower.vector.keep_totals_in_registers import keep_totals_in_registers
from aliquot.lower.vector.narrow_integers import narrow_integers
from aliquot.lower.vector.select_loads import select_loads
from aliquot.lower.vector.tabulate_columns import tabulate_columns
from aliquot.target import Target

PASSES: tuple[Callable[[PrimFunc, Target], PrimFunc], ...] = (
    fold_constants,
    decompose_reductions,
    lower_blocks,
    simplify,
    fuse_multiply_adds,  # Before the polynomials appear, whose roundings are part of their design.
    jam_updates,
    vectorize_plain_loops,
    expand_floats,
    multiply_by_reciprocals,
    compute_places_ahead,
    peel_borders,
    strip_mine,
    split_selects,
    guard_loads,  # The simplifier would drop its clamps again, so none follows.
    form_vectors,
    keep_totals_in_registers,
    add_inside_paths,
    form_saturating_casts,
    form_dot_products,
    select_loads,  # After every pass that adds loads.
    narrow_integers,
    tabulate_columns,
    insert_prefetches,
    add_fast_paths,
    unswitch_loops,
)

FOR_HAND_SCHEDULES = frozenset([decompose_reductions, jam_updates, vectorize_plain_loops, keep_totals_in_registers])
"""The automatic scheduler has weighed its scalar loops, and has folded its reductions already."""
