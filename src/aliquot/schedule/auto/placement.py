"""Where a stage may be computed: on its own, or a part at a time inside a loop around all its consumers.

Only places are offered at which no element is computed twice. The stage must move along one of its axes with each
loop on the way, and its parts may overlap only along the last of those, where a ring keeps them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from aliquot.arith.access import reads_each_once
from aliquot.ir.expr import Expr, Var
from aliquot.schedule.auto.stages import Stage
from aliquot.schedule.auto.tilings import Tiling

_MAX_NESTED_RINGS = 4
"""Each makes the formulas for the regions of its producers longer, and their proofs slower."""

_BLOCK = 16
"""Short iterations share a ring's bookkeeping. With symbolic sizes even that is dearer than a whole row."""


class Move(NamedTuple):
    """How a stage moves with the loop of `host` over its axis `loop`."""

    host: Plan
    loop: int
    axis: int
    overlaps: bool = False
    """Whether two iterations may need the same positions."""
    group: int = 0
    """If not 0, each iteration needs one aligned group of so many positions."""
    whole: tuple[int, ...] = ()
    """Axes that the loop runs through again and again. They are computed whole, for each position along `axis`."""
    block: int = 1
    """So many iterations of the loop are served at a time."""


@dataclass(eq=False)
class Plan:
    stage: Stage
    tiling: Tiling
    place: tuple[Move, ...]
    """The loops around it, outermost first."""
    cycles: float = 0
    beside: tuple[Move, ...] = ()
    """The loops of another output that are this one's first, too."""
    consumers: list[Plan] = field(default_factory=list)
    guests: list[Plan] = field(default_factory=list)

    def __str__(self) -> str:
        at = f" at {self.place[-1].host.stage.name}" if self.place else ""
        at += f", {self.place[-1].block} at a time" if self.place and self.place[-1].block > 1 else ""
        return f"{self.tiling}{at}"

    @property
    def rolls(self) -> bool:
        """Whether it keeps a ring of rows, along the last axis that it moves along."""
        if not self.place:
            return False
        last, group = self.place[-1], self.tiling.group(self.place[-1].axis)
        return last.overlaps or (group > 1 and (not last.group or last.group % group > 0))

    @property
    def rings(self) -> int:
        """How many rings there are on the way from it to the stage whose loops it is in."""
        return self.rolls + max(each.rings for each in self.consumers) if self.place else 0

    @property
    def moves(self) -> tuple[Move, ...]:
        """How it moves with the loops around it, and with its own."""
        latest = {move.axis: move for move in self.place}
        around = tuple(
            each._replace(overlaps=True, group=0) if self.rolls and each.axis == self.place[-1].axis else each
            for each in self.place
        )
        loops = [
            axis
            for axis in self.tiling.order
            if axis not in latest or latest[axis].group != 1 or self.tiling.group(axis) > 1
        ]
        own = [
            Move(self, axis, axis, group=self.tiling.group(axis))
            for axis in loops
            if (axis,) == self.tiling.lanes or axis not in self.tiling.lanes
        ]
        return (*around, *self.beside, *own[len(self.beside) :])


def places(stage: Stage, consumers: list[Plan]) -> Iterator[tuple[Move, ...]]:
    """From the outermost, which is no loop at all, inwards."""
    yield ()
    path: list[Move] = []
    rolling: int | None = None
    rings = max((each.rings for each in consumers), default=0)
    for moves in zip(*(each.moves for each in consumers), strict=False):
        host, loop = moves[0].host, moves[0].loop
        if any((each.host, each.loop, each.block) != (host, loop, moves[0].block) for each in moves):
            return
        reads = [
            (consumer.stage.var(move.axis), move, consumer.stage.reads_of(stage))
            for consumer, move in zip(consumers, moves, strict=True)
        ]
        dims = {
            tuple(dim for dim, index in enumerate(read.indices) if var in index.variables)
            for var, _, own in reads
            for read in own
        }
        if len(dims) != 1 or not (dim := dims.pop()) or rolling not in (None, dim[0]):
            return
        if not all(
            read.indices[n] is var % stage.extent(n) and not stage.extent(n).variables
            for var, _, own in reads
            for read in own
            for n in dim[1:]
        ):
            return
        groups = {_group(var, move, read.indices[dim[0]]) for var, move, own in reads for read in own}
        group = groups.pop() if len(groups) == 1 else 0
        is_same = all(read.indices[dim[0]] is var for var, _, own in reads for read in own)
        is_apart = bool(group) or is_same or (len(reads) == 1 and reads_each_once(reads[0][0], reads[0][2]))
        if loop in host.tiling.lanes and group != 1:
            return
        rolling = rolling if is_apart else dim[0]
        path.append(
            Move(
                host, loop, dim[0], not is_apart or any(each.overlaps for each in moves), group, dim[1:], moves[0].block
            )
        )
        overlapping = {axis for axis, move in {each.axis: each for each in path}.items() if move.overlaps}
        if overlapping <= {dim[0]} and rings < _MAX_NESTED_RINGS:
            yield tuple(path)
            if (
                not is_apart
                and len(path) > 1
                and not host.stage.is_output
                and not stage.extent(dim[0]).variables
                and host.tiling.group(loop) == moves[0].block == 1
            ):
                yield (*path[:-1], path[-1]._replace(block=_BLOCK))


def _group(var: Var, move: Move, index: Expr) -> int:
    """The aligned group of positions that `index` has while `var` runs through its own, or else 0."""
    return move.group if index is var else int(bool(move.group) and index is var // move.group)
