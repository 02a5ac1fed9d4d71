"""The tables behind a Permute: where each window starts, what each lane picks from it, and how long it must be.

The offsets are tabulated and measured, not reasoned about. So this works for any index, however it was made, and
the window is as short as the sizes at hand allow.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aliquot.ir.dtype import INDEX, DType, integer_type
from aliquot.ir.expr import ZERO, Const, Expr, Var
from aliquot.ir.ops import cast, ceil_div, const, maximum, minimum, select
from aliquot.ir.visit import substitute
from aliquot.lower.vector.select_loads.hoisting import Hoister
from aliquot.lower.vector.tables import fold_over
from aliquot.target import PermuteUnit


@dataclass(frozen=True)
class Windows:
    starts: tuple[Expr, ...]
    """For each piece of the vector, the least offset that its lanes read."""
    control: Expr
    needed: Expr
    """How many permute units the longest window spans. It is the same throughout a call."""


def tabulate_windows(
    offset: Expr, picks: Sequence[int | None], element: DType, unit: PermuteUnit, hoister: Hoister, name: str
) -> Windows:
    """For lanes that each read the elements at `offset` plus `picks`, which are not negative. None is a zero."""
    distances = [pick or 0 for pick in picks]
    loop, tables, domain = hoister.loop, hoister.scope.tables, hoister.domain(offset)
    lane_bytes = len(distances) * element.bytes
    piece_lanes = min(loop.width, unit.bytes // lane_bytes)
    piece, member = Var("piece"), Var("member")
    pieces = (piece, Const(-(-loop.width // piece_lanes), INDEX))

    offsets = hoister.hoist(f"{name}_offsets", offset)
    last_lane = minimum(loop.count, loop.width) - 1

    def offset_of(lane: Expr) -> Expr:
        return substitute(offsets, {loop.lane: minimum(lane, last_lane)})

    def over_piece(combine: Callable[[Expr, Expr], Expr]) -> Expr:
        members = [(member, Const(piece_lanes, INDEX))]
        return fold_over(combine, offset_of(piece * piece_lanes), members, offset_of(piece * piece_lanes + member))

    start = tables.lookup(f"{name}_starts", (*domain, pieces), over_piece(minimum), hoister.reached)
    span = tables.lookup(f"{name}_spans", (*domain, pieces), over_piece(maximum) - start, hoister.reached)
    longest = fold_over(maximum, ZERO, (*domain, pieces), select(hoister.reached, span, 0))
    needed = ceil_div((longest + max(distances) + 1) * element.bytes, unit.bytes)

    control = picks_from(offsets - substitute(start, {piece: loop.lane // piece_lanes}), picks, element, unit)
    return Windows(
        tuple(substitute(start, {piece: Const(number, INDEX)}) for number in range(int(pieces[1]))),
        hoister.hoist(f"{name}_picks", control),
        tables.lookup(f"{name}_windows", (), needed),
    )


def picks_from(offset: Expr, picks: Sequence[int | None], element: DType, unit: PermuteUnit) -> Expr:
    """The control of a Permute whose lanes take the elements at `offset` plus `picks` in their windows."""
    granules = element.bytes // unit.granule
    fields = [(pick or 0) * granules + granule for pick in picks for granule in range(granules)]
    if unit.clears:
        fields = [0x80 if picks[number // granules] is None else field for number, field in enumerate(fields)]
    places = [1 << 8 * unit.granule * number for number in range(len(fields))]
    dtype = integer_type(8 * len(picks) * element.bytes, signed=False)
    first = cast(offset * granules, dtype)
    return first * const(sum(places), dtype) + const(sum(map(int.__mul__, fields, places)), dtype)
