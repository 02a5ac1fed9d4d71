"""Ordinary programs, written as a user would and never scheduled, beside NumPy, OpenCV and torch.

Each has three shapes. The last is held out: it runs only with --held-out, so that nothing is tuned on it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bench.everyday import cliffs, filters, moves, pointwise, products, reductions
from bench.everyday.program import FLOORS, PLAIN, Program, make_case
from bench.markdown import ratio
from bench.model import Case, Result, Trial, Workload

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


def report_plain(results: Sequence[Result]) -> str:
    """A jitted function should never be slower than the same function run plainly."""
    jitted = (each for each in results if PROGRAMS[each.workload].te is None and each.threads == 1)
    ratios = {f"{each.workload}, {each.description}": value for each in jitted if (value := each.speedup(PLAIN))}
    slower = ", ".join(f"{name} ({ratio(value)})" for name, value in ratios.items() if value < 1)
    return f"Of {len(ratios)} jitted cases, these are slower than the same function run plainly: {slower or 'none'}."
