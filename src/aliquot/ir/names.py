"""Making names unique."""

from __future__ import annotations

import itertools
from collections.abc import Container


def unused_name(wanted: str, taken: Container[str]) -> str:
    """`wanted`, or the first of `wanted_1`, `wanted_2`... that is free."""
    if wanted not in taken:
        return wanted
    return next(name for number in itertools.count(1) if (name := f"{wanted}_{number}") not in taken)


def claim_name(wanted: str, taken: set[str]) -> str:
    """An unused name, which is added to `taken`."""
    name = unused_name(wanted, taken)
    taken.add(name)
    return name
