"""Tables and the numbers in them."""

from __future__ import annotations

import math
from collections.abc import Sequence

MISSING = "-"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it reads in a terminal as well as rendered."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def significant(value: float, digits: int = 3) -> str:
    """Never in exponent notation, and with every digit before the point."""
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(value)))}f}" if value else "0"


def milliseconds(seconds: float | None) -> str:
    return MISSING if seconds is None else significant(seconds * 1000)


def ratio(value: float | None) -> str:
    """Rounded down, so that a near miss does not print as its target."""
    if value is None:
        return MISSING
    decimals = 2 if value >= 0.1 else 3
    return f"{math.floor(round(value * 10**decimals, 6)) / 10**decimals:.{decimals}f}x"


def threads_text(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"
