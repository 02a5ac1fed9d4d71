"""The ways in which a target sums products of integers, several in one instruction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from aliquot.target import Target


@dataclass(frozen=True)
class DotForm:
    """One instruction sums `terms` products in 32 bits. A weight is split into `digits` that are each summed so."""

    terms: int
    digits: int
    has_top_byte: bool = False
    """Whether a further digit, of one byte, is summed in 16 bits. That takes half the registers and instructions."""

    @property
    def bits(self) -> int:
        return 32 // self.terms

    @property
    def totals(self) -> float:
        """How many registers its totals take, for each that a plain sum would."""
        return self.digits + self.has_top_byte / 2

    def holds(self, low: float, high: float) -> bool:
        return self.bits * self.digits == 32 or (
            low + self.bias >= 0 and high + self.bias < 1 << self.bits * self.digits + 8 * self.has_top_byte
        )

    @property
    def bias(self) -> int:
        """Half of each digit's range. Adding it makes the digits plain bit fields, less that half."""
        top = self.has_top_byte << self.bits * self.digits + 7
        return top + sum(1 << self.bits * (digit + 1) - 1 for digit in range(self.digits))

    def instructions(self, taps: int) -> float:
        """A group also needs two to arrange its data, and a further digit two to be added in."""
        return -(-taps // self.terms) * (self.totals + 2) + 2 * (self.totals - 1)


def dot_form(
    target: Target, ranges: Sequence[tuple[float, float]], taps: int, *, are_bytes: bool, are_picked: bool
) -> DotForm | None:
    """The cheapest for weights in these ranges, and data of unsigned bytes or else of signed words.

    `are_picked` says that each lane has weights of its own, and so gets its data from a permute.
    """
    forms = [DotForm(4, digits) for digits in (1, 2, 3, 4) if are_bytes and target.has_byte_dot]
    if target.has_word_dot:
        forms += [
            DotForm(2, 1),
            *[DotForm(2, 1, True)] * (are_bytes and not are_picked and target.has("ssse3")),
            DotForm(2, 2),
        ]
    elif are_picked:  # The permute then widens the data too. Whole rows are left to the plain multiply-adds.
        forms += [DotForm(2, 1), *[DotForm(1, 1)] * are_bytes]
    possible = (form for form in forms if all(form.holds(*each) for each in ranges))
    return min(possible, key=lambda form: form.instructions(taps), default=None)
