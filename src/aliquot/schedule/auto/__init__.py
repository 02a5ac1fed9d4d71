"""The automatic scheduler. It lists the ways to compute each stage, and takes the one of the fewest cycles.

First it reshapes the graph of stages: `normal_forms`, `inlining` and `padding`. Then `planning` weighs for each stage
its rewrites (`regrouping`, `strips`), its `tilings` and its `placement`, by the estimates of `work` and `cost`.
`loops` carries the plans out with the checked primitives that a user has.
"""

from __future__ import annotations

from typing import NamedTuple

from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import blocks_in
from aliquot.schedule.auto.choices import Choices
from aliquot.schedule.auto.inlining import inline_stages
from aliquot.schedule.auto.loops import AutoSchedule, arrange_stages, arrange_table
from aliquot.schedule.auto.normal_forms import (
    copy_outputs_that_are_read,
    follow_memory_order,
    merge_equal_stages,
    split_reshaped_axes,
    use_equal_sizes,
)
from aliquot.schedule.auto.padding import pad_clamped_taps
from aliquot.schedule.auto.planning import Planner
from aliquot.schedule.auto.stages import Graph
from aliquot.schedule.program import Program
from aliquot.schedule.reductions import fold_reduction
from aliquot.target import Target


class Scheduled(NamedTuple):
    reshaped: PrimFunc
    """The stages that are left, each still in loops of its own."""
    schedule: AutoSchedule
    """Of `reshaped`."""


def auto_schedule(func: PrimFunc, target: Target, choices: Choices | None = None) -> Scheduled:
    choices, program = choices or Choices(), Program(func)
    for block in blocks_in(func.body):
        if any(axis.reduces for axis in block.axes):
            program = fold_reduction(program, block)
    graph = Graph(program.func)
    use_equal_sizes(graph)
    merge_equal_stages(graph)
    copy_outputs_that_are_read(graph)
    follow_memory_order(graph)
    inline_stages(graph, target, choices)
    pad_clamped_taps(graph)
    split_reshaped_axes(graph)
    plans = Planner(graph, target, choices).plans
    sch = AutoSchedule(reshaped := graph.function())
    for stage in graph.stages:
        if stage.is_table:
            arrange_table(sch, stage, target)
    arrange_stages(sch, list(plans.values()), graph.sizes)
    return Scheduled(reshaped, sch)
