"""Ordinary programs, written as a user would and never scheduled, beside NumPy, OpenCV and torch.

Each has three shapes. The last is held out: it runs only with --held-out, so that nothing is tuned on it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bench.everyday import cliffs, filters, moves, pointwise, products, reductions
from bench.everyday.program import FLOORS, Program, make_case
from bench.model import Case, Trial, Workload

PROGRAMS: dict[str, Program] = {
    program.name: program
    for module in (reductions, moves, filters, products, pointwise, cliffs)
    for program in module.PROGRAMS
}


def trials(names: Sequence[str] | None, *, held_out: bool) -> list[Trial]:
    """`names` are those of programs or of their kinds."""
    chosen = [each for each in PROGRAMS.values() if names is None or each.name in names or each.kind in names]
    return [
        Trial(Workload(each.name, each.kind, FLOORS[each.kind], partial(_case, each.name), ()), (shape,))
        for each in chosen
        for shape in (each.shapes[2:] if held_out else each.shapes[:2])
    ]


def _case(name: str, shape: tuple[int, ...]) -> Case:
    return make_case(PROGRAMS[name], shape)
