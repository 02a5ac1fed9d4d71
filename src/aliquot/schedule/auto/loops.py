"""Carries out the plans with schedule primitives."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from typing import TypeAlias

from aliquot.arith.polynomial import linear_in
from aliquot.errors import ScheduleError
from aliquot.ir.expr import Call, Const
from aliquot.ir.ops import constant_value, product
from aliquot.schedule import loops as primitives
from aliquot.schedule.auto.placement import Move, Plan
from aliquot.schedule.auto.sizes import Sizes
from aliquot.schedule.auto.stages import Stage
from aliquot.schedule.schedule import Schedule
from aliquot.schedule.views import LoopHandle
from aliquot.target import Target

Loop: TypeAlias = tuple[int, int]
"""An axis, and how many of the iterations along it one of this loop takes."""

_TILE_ROWS, _TILE_COLUMNS = 16, 256
_ROWS_FOR_ALL_THREADS = 64
_CYCLES_OF_A_SHARE = 4000
"""Threads share a single row in pieces of about this much work."""


class AutoSchedule(Schedule):
    """Has two primitives more than a user's, and refuses a compute_at of which a user would be warned."""

    def _report_loose(self, message: str) -> None:
        raise ScheduleError("cannot keep the region tight", message, "leave the stage where it is")

    def vectorize_by(self, loop: LoopHandle, width: int) -> None:
        """Runs a loop of any extent as vectors. Its block must not read what it writes, since vectors may overlap."""
        found = self._loop(loop)
        self._program = self._program.replacing(found, replace(found, kind="vectorized", width=width))
        self._record("vectorize_by", loop, width, result=None)

    def merge(self, loop: LoopHandle, other: LoopHandle) -> None:
        """Runs the body of `other` in `loop`. They have one extent, and neither reads what the other writes."""
        self._program = primitives.merge(self._program, self._loop(loop), self._loop(other))
        self._record("merge", loop, other, result=None)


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


def arrange_stages(sch: AutoSchedule, plans: list[Plan], sizes: Sizes) -> None:
    """`plans` has consumers before producers."""
    loops: dict[Plan, dict[Loop, LoopHandle]] = {}
    roots, root_of = [], dict[Plan, Plan]()
    for plan in plans:
        host = (plan.place or plan.beside)[-1].host if plan.place or plan.beside else plan
        # A consumer that the primitives kept out of the host's nest keeps its producers out too.
        is_hosted = bool(plan.place) and all(root_of[each] is root_of[host] for each in plan.consumers)
        is_hosted = is_hosted and _move(sch, plan, loops[plan.place[-1].host][_loop_of(plan.place[-1])])
        if plan.tiling.in_strips and not is_hosted and _is_free_to_tile(plan, plans):
            loops[plan] = _arrange_in_tiles(sch, plan)
        else:
            loops[plan] = _with_blocks(sch, plan, _arrange(sch, plan, 0 if is_hosted else _share(plan, sizes)))
        for move in plan.beside:
            sch.merge(loops[move.host][move.loop, 1], loops[plan].pop((move.axis, 1)))
        root_of[plan] = root_of[host] if is_hosted or plan.beside else plan
        if root_of[plan] is plan:
            roots.append(plan)
    for plan in roots:
        levels = [_loop_of(guest.place[-1]) for guest in plan.guests] + [
            _loop_of(each.beside[-1]) for each in plans if each.beside and each.beside[0].host is plan
        ]
        axes = list(loops[plan])
        levels += [each for each in axes if each[1] == _TILE_COLUMNS]
        levels += [each for each in axes if _ends_shared_loops(plan.stage, each[0], sizes)]
        if shared := axes[: min(map(axes.index, levels), default=len(axes)) + 1]:
            sch.parallel(_fuse(sch, [loops[plan][axis] for axis in shared]))


def _ends_shared_loops(stage: Stage, axis: int, sizes: Sizes) -> bool:
    """Whether it has rows enough for all threads, and indices that a longer fused loop would keep computing."""
    var = stage.var(axis)
    indices = (index for read in stage.data_reads for index in read.indices if var in index.variables)
    return sizes(stage.extent(axis)) >= _ROWS_FOR_ALL_THREADS and not all(linear_in(index, var) for index in indices)


def _loop_of(move: Move) -> Loop:
    return move.loop, move.block


def _with_blocks(sch: Schedule, plan: Plan, loops: dict[int, LoopHandle]) -> dict[Loop, LoopHandle]:
    """Splits the loops whose iterations a guest serves a block at a time."""
    blocks = {move.loop: move.block for guest in plan.guests for move in guest.place[-1:] if move.block > 1}
    found: dict[Loop, LoopHandle] = {}
    for axis, loop in loops.items():
        if axis in blocks:
            found[axis, blocks[axis]], loop = sch.split(loop, [None, blocks[axis]])
        found[axis, 1] = loop
    return found


def _share(plan: Plan, sizes: Sizes) -> int:
    """For a stage that is one long row, how many positions of it a thread takes at a time; else 0."""
    tiling = plan.tiling
    if tiling.rows or not tiling.lanes:
        return 0
    length = product(map(plan.stage.extent, tiling.lanes))
    vectors = -(-sizes(length) // tiling.width)
    share = math.ceil(_CYCLES_OF_A_SHARE * vectors / max(plan.cycles, 1))
    return share * tiling.width if share < vectors or length.variables else 0


def _move(sch: Schedule, plan: Plan, loop: LoopHandle) -> bool:
    """Whether the primitives allowed it. If not, the stage stays on its own."""
    axis = plan.place[-1].axis
    align = {each: int(plan.stage.extent(each)) for move in plan.place for each in move.whole}
    align |= {axis: group} if (group := plan.tiling.group(axis)) > 1 else {}
    try:
        sch.compute_at(plan.stage.name, loop, preserve_unit_loops=True, align=align)
    except ScheduleError:
        return False
    if plan.rolls:
        sch.rolling_buffer(plan.stage.name, 0, axis=axis)
    return True


def _arrange(sch: AutoSchedule, plan: Plan, share: int) -> dict[int, LoopHandle]:
    """Orders the stage's loops as its tiling says. Gives the serial ones by their axes, outermost first."""
    stage, tiling = plan.stage, plan.tiling
    if not stage.axes:
        return {}
    own = sch.get_loops(stage.name)[-len(stage.block.axes) :]
    units = [loop for axis, loop in enumerate(own) if axis not in stage.axes]
    inner = [*tiling.lanes, *(axis for axis, _ in tiling.jams if axis not in tiling.order)]
    sch.reorder(*units, *(own[axis] for axis in tiling.order if axis not in inner), *(own[axis] for axis in inner))
    loops, jammed = {axis: own[axis] for axis in tiling.order}, []
    for axis, count in tiling.jams:
        if axis in loops:
            loops[axis], own[axis] = sch.split(own[axis], [None, count])
        jammed.append(own[axis])
    if not tiling.lanes:
        return loops
    along, lanes = tiling.lanes[0], _fuse(sch, [own[axis] for axis in tiling.lanes])
    is_split = tiling.order[-1] != along or any(guest.place[-1].loop == along for guest in plan.guests)
    if is_split or share:
        loops[along], lanes = sch.split(lanes, [None, tiling.width if is_split else share])
    else:
        del loops[along]
    sch.reorder(*loops.values(), lanes, *jammed)
    for loop in jammed:
        with contextlib.suppress(ScheduleError):  # Under a host, its extent may have come to vary.
            sch.unroll(loop)
    if tiling.jams and constant_value(sch.get(lanes).extent) == tiling.width and not is_split:
        sch.vectorize(lanes)  # One vector has no interior to peel its borders from.
    else:
        sch.vectorize_by(lanes, tiling.width)
    return loops


def _is_free_to_tile(plan: Plan, plans: list[Plan]) -> bool:
    """A ring, or another output in its loops, counts on whole rows in order."""
    guests = [each for each in plans if any(move.host is plan for move in each.place)]
    is_shared = plan.beside or any(move.host is plan for each in plans for move in each.beside)
    return not is_shared and not any(each.rolls or any(move.block > 1 for move in each.place) for each in guests)


def _arrange_in_tiles(sch: AutoSchedule, plan: Plan) -> dict[Loop, LoopHandle]:
    tiling, (*outer, down, along) = plan.tiling, plan.tiling.order
    own = sch.get_loops(plan.stage.name)
    units = [loop for axis, loop in enumerate(own) if axis not in plan.stage.axes]
    loops, jammed = {(axis, 1): own[axis] for axis in outer}, []
    for axis, count in tiling.jams:
        if axis in outer:
            loops[axis, 1], own[axis] = sch.split(own[axis], [None, count])
        jammed.append(own[axis])
    loops[down, _TILE_ROWS], rows = sch.split(own[down], [None, _TILE_ROWS])
    loops[along, _TILE_COLUMNS], lanes = sch.split(own[along], [None, _TILE_COLUMNS])
    loops[down, 1] = rows
    sch.reorder(*units, *loops.values(), lanes, *jammed)
    for loop in jammed:
        sch.unroll(loop)
    sch.vectorize_by(lanes, tiling.width)
    return loops


def _fuse(sch: Schedule, loops: list[LoopHandle]) -> LoopHandle:
    return sch.fuse(*loops) if len(loops) > 1 else loops[0]
