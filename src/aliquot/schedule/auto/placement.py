"""Where each stage is computed: on its own, or a few rows at a time inside a loop of its consumer."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from aliquot.arith.access import dimension_of, reads_each_once
from aliquot.ir.expr import Load
from aliquot.ir.ops import constant_value
from aliquot.schedule.auto.stages import Holds, Stage, consumers_of
from aliquot.schedule.auto.vectors import Vectors, choose_vectors
from aliquot.target import Target

_MAX_NESTED_RINGS = 4
"""Each makes the formulas for the regions of its producers longer, and their proofs slower."""


@dataclass(eq=False)
class Plan:
    stage: Stage
    vectors: Vectors
    order: list[int]
    """The axes that are not in the vectors, outermost first."""
    jammed: int | None = None
    """An axis of which `vectors.rows` are computed side by side."""
    host: Plan | None = None
    """The stage in whose loop over `host_axis` this one is computed."""
    host_axis: int = 0
    rolls: bool = False
    guests: list[Plan] = field(default_factory=list)

    @property
    def rings(self) -> int:
        """How many of this stage and its hosts keep a ring of rows."""
        return 0 if self.host is None else self.rolls + self.host.rings


def place(stages: list[Stage], chosen: Mapping[str, Vectors], target: Target, holds: Holds) -> list[Plan]:
    """Consumers before producers. `chosen` has the stages whose vectors are already decided."""
    plans: dict[Stage, Plan] = {}
    producers = {buffer for stage in stages for buffer in stage.block.outputs}
    for stage in reversed(stages):
        vectors = chosen.get(stage.name) or choose_vectors(stage, target)
        main_read = max(stage.data_reads, key=lambda read: (read.buffer in producers, len(read.indices)), default=None)
        plan = plans[stage] = Plan(stage, vectors, _loop_order(stage, vectors, main_read))
        if vectors.rows > 1 and plan.order:
            rows = constant_value(stage.extent(plan.order[-1])) or math.inf
            if stage.name in chosen or rows >= 2 * vectors.rows - 1 or rows % vectors.rows == 0:
                plan.jammed = plan.order[-1]
        if not stage.is_output:
            _attach(plan, [plans[each] for each in consumers_of(stage, stages)], holds)
    return list(plans.values())


def _loop_order(stage: Stage, vectors: Vectors, read: Load | None) -> list[int]:
    """The order of the dimensions that the axes index, so that the source is passed over once."""
    axes = [axis for axis in stage.axes if axis not in vectors.covered]
    if read is None:
        return axes
    dimensions = {axis: dimension_of(stage.var(axis), read) for axis in axes}
    return sorted(axes, key=lambda axis: len(read.indices) if (found := dimensions[axis]) is None else found)


def _attach(plan: Plan, consumers: list[Plan], holds: Holds) -> None:
    if len(consumers) == 1:
        (host,) = consumers
        found = _row_axis(plan, host)
        if found is None and host.host is not None:  # It needs whole what its consumer needs whole.
            plan.host, plan.host_axis, plan.rolls = host.host, host.host_axis, host.rolls
        elif found is not None:
            plan.host, (plan.host_axis, plan.rolls) = host, found
            if (
                plan.rolls
                and plan.jammed is not None
                and plan.vectors.lanes_are == "columns"
                and _skips_rows(plan, host, holds)
            ):
                plan.jammed = None
    elif places := _common_places(consumers):
        plan.host, plan.host_axis = places[0]
        plan.rolls = True
    if plan.rings > _MAX_NESTED_RINGS:
        plan.host, plan.rolls = None, False
    if plan.host:
        plan.host.guests.append(plan)


def _row_axis(plan: Plan, host: Plan) -> tuple[int, bool] | None:
    """The host's innermost axis under which no element is computed twice, and whether that takes a ring of rows."""
    reads, found = host.stage.reads_of(plan.stage), None
    for axis in host.order:
        dimensions = {dimension_of(host.stage.var(axis), read) for read in reads}
        if len(dimensions) > 1 or dimensions.isdisjoint(plan.order):
            break
        if not reads_each_once(host.stage.var(axis), reads):
            return axis, True
        found = axis, False
    return found


def _skips_rows(plan: Plan, host: Plan, holds: Holds) -> bool:
    """Whether the host reads so few of the rows that computing them in groups would be waste."""
    reads = host.stage.reads_of(plan.stage)
    dimension = dimension_of(host.stage.var(plan.host_axis), reads[0])
    if dimension != plan.jammed or dimension is None:
        return False
    taps = len({read.indices[dimension] for read in reads})
    for reduction in host.stage.reductions:
        for axis, extent in zip(reduction.axes, reduction.extents, strict=True):
            if axis in reads[0].indices[dimension].variables:
                return holds(host.stage.extent(plan.host_axis) * extent * 3 < plan.stage.extent(dimension) * 2)
    return holds(host.stage.extent(plan.host_axis) * taps * 3 < plan.stage.extent(dimension) * 2)


def _common_places(consumers: list[Plan]) -> list[tuple[Plan, int]]:
    """The loops that hold all of `consumers`, innermost first."""

    def places(plan: Plan) -> list[tuple[Plan, int]]:
        own = [(plan, axis) for axis in reversed(plan.order) if any(guest.host_axis == axis for guest in plan.guests)]
        while plan.host is not None:
            own.append((plan.host, plan.host_axis))
            plan = plan.host
        return own

    first, *others = map(places, consumers) if consumers else [[]]
    return [each for each in first if all(each in other for other in others)]
