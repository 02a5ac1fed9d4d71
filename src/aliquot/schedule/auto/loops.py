"""Carries out the plans with schedule primitives."""

from __future__ import annotations

import contextlib

from aliquot.arith.access import dimension_of
from aliquot.errors import ScheduleError
from aliquot.ir.expr import Call, Const
from aliquot.ir.ops import constant_value
from aliquot.schedule.auto.placement import Plan
from aliquot.schedule.auto.stages import Stage
from aliquot.schedule.schedule import Schedule
from aliquot.schedule.views import LoopHandle
from aliquot.target import Target

_COLUMNS_SIDE_BY_SIDE = 4
_MAX_UNROLLED_NODES = 128
"""A short row of a simple stage is unrolled, as its loop would cost more than its work."""


def arrange_table(sch: Schedule, table: Stage, target: Target) -> None:
    """A table of constant shape is left alone, as lowering evaluates it."""
    if all(isinstance(axis.extent, Const) for axis in table.block.axes):
        return
    loops = sch.get_loops(table.name)
    if any(isinstance(node, Call) and node.function.startswith("libm.") for node in table.nodes):
        sch.parallel(loops[0])
    elif len(loops) > 1:
        lanes = min(target.vector_bytes // 8, constant_value(table.extent(-1)) or target.vector_bytes)
        sch.vectorize(sch.split(loops[-1], [None, lanes])[1])


def arrange_stages(sch: Schedule, plans: list[Plan]) -> None:
    loops: dict[Plan, dict[int, LoopHandle]] = {}
    for plan in plans:
        hosted = plan.host is not None and _move(sch, plan, plan.host, loops[plan.host][plan.host_axis])
        loops[plan] = _arrange(sch, plan, is_root=not hosted)


def _move(sch: Schedule, plan: Plan, host: Plan, loop: LoopHandle) -> bool:
    """Whether the primitives allowed it. If not, the stage stays on its own."""
    rows = {dimension_of(host.stage.var(plan.host_axis), read) for read in host.stage.reads_of(plan.stage)}
    in_groups = plan.jammed is not None and plan.jammed in rows
    align = {plan.jammed: plan.vectors.rows} if plan.jammed is not None and in_groups else {}
    try:
        sch.compute_at(plan.stage.name, loop, preserve_unit_loops=True, align=align)
    except ScheduleError:
        return False
    if plan.rolls or (in_groups and (host.jammed != plan.host_axis or host.vectors.rows < plan.vectors.rows)):
        with contextlib.suppress(ScheduleError):
            sch.rolling_buffer(plan.stage.name, 0)
    return True


def _arrange(sch: Schedule, plan: Plan, *, is_root: bool) -> dict[int, LoopHandle]:
    """Orders the stage's loops as rows, vectors, lanes, and what is side by side. Gives the loop of each row axis."""
    stage, vectors = plan.stage, plan.vectors
    if not vectors.axes:
        return {}
    own = sch.get_loops(stage.name)[-len(stage.block.axes) :]
    rows = {axis: own[axis] for axis in plan.order}
    units = [loop for axis, loop in enumerate(own) if axis not in stage.axes]
    sch.reorder(*units, *rows.values(), *(own[axis] for axis in vectors.covered))

    side_by_side = [] if vectors.channel is None else [own[vectors.channel]]
    if plan.jammed is not None:
        rows[plan.jammed], member = sch.split(rows[plan.jammed], [None, vectors.rows])
        side_by_side.append(member)
    along, *short = (own[axis] for axis in vectors.axes)
    if vectors.lanes_are == "channels":
        lanes = _fuse(sch, short)
    elif vectors.lanes_are == "rows":
        lanes = side_by_side.pop()
        along, together = (along, _fuse(sch, short)) if short else sch.split(along, [None, _COLUMNS_SIDE_BY_SIDE])
        side_by_side.append(together)
    else:
        along, lanes = sch.split(_fuse(sch, [along, *short]), [None, vectors.lanes])
    sch.reorder(along, lanes, *side_by_side)
    for loop in side_by_side:
        with contextlib.suppress(ScheduleError):  # Under a host, its extent may have come to vary.
            sch.unroll(loop)
    sch.vectorize(lanes)
    count = constant_value(sch.get(along).extent) or 0
    if rows and not stage.reductions and 0 < count * len(stage.nodes) <= _MAX_UNROLLED_NODES:
        sch.unroll(along)

    if is_root and not rows:
        sch.parallel(along)
    elif is_root:
        hosting = [plan.order.index(guest.host_axis) for guest in plan.guests]
        shared = plan.order[: min(hosting, default=len(plan.order)) + 1]
        rows[shared[-1]] = _fuse(sch, [rows[axis] for axis in shared])
        sch.parallel(rows[shared[-1]])
    return rows


def _fuse(sch: Schedule, loops: list[LoopHandle]) -> LoopHandle:
    return sch.fuse(*loops) if len(loops) > 1 else loops[0]
