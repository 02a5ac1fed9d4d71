"""The automatic scheduler: a few rules, carried out with the same checked primitives that a user has.

`inlining` removes the stages that need no buffer, `vectors` and `long_steps` pick each remaining stage's lanes,
`placement` puts producers inside their consumers' loops, and `loops` rewrites the loops to match.
"""

from __future__ import annotations

import contextlib

from aliquot.errors import ScheduleError
from aliquot.ir.expr import TRUE, Expr
from aliquot.ir.stmt import Block, PrimFunc
from aliquot.ir.visit import blocks_in
from aliquot.schedule.auto.inlining import should_inline
from aliquot.schedule.auto.long_steps import LongSteps
from aliquot.schedule.auto.loops import arrange_stages, arrange_table
from aliquot.schedule.auto.placement import place
from aliquot.schedule.auto.stages import Holds, Stage, consumers_of, stages_of
from aliquot.schedule.schedule import Schedule
from aliquot.target import Target


class _TightSchedule(Schedule):
    """Refuses a compute_at of which a user would be warned."""

    def _report_loose(self, message: str) -> None:
        raise ScheduleError("cannot keep the region tight", message, "leave the stage where it is")

    def block_named(self, name: str) -> Block:
        return self._block(name)


def auto_schedule(func: PrimFunc, target: Target, holds: Holds | None = None) -> Schedule:
    sch = _TightSchedule(func)
    for block in blocks_in(func.body):
        if any(axis.reduces for axis in block.axes):
            sch.fold_reduction(block.name)
    _inline(sch)
    holds = holds or _assume_nothing
    long_steps = LongSteps(sch, target, holds)
    for stage in stages_of(sch.mod["main"]):
        long_steps.consider(stage)
    stages = stages_of(sch.mod["main"])
    for stage in stages:
        if stage.is_table:
            arrange_table(sch, stage, target)
    arrange_stages(sch, place([stage for stage in stages if not stage.is_table], long_steps.vectors, target, holds))
    long_steps.lay_out_strips()
    return sch


def _assume_nothing(condition: Expr) -> bool:
    return condition is TRUE


def _inline(sch: _TightSchedule) -> None:
    """From the outputs backwards, so that each stage is judged by how it is read in the end."""
    later: dict[str, Stage] = {}
    for stage in reversed(stages_of(sch.mod["main"])):
        consumers = consumers_of(stage, list(reversed(later.values())))
        if should_inline(stage, consumers):
            with contextlib.suppress(ScheduleError):
                sch.compute_inline(stage.name)
                later |= {each.name: each.having_absorbed(stage, sch.block_named(each.name)) for each in consumers}
                continue
        later[stage.name] = stage
