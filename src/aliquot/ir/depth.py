"""Room for deep expressions. Passes recurse over them, and Python's usual limit stops a sum of 200 terms."""

import sys

from aliquot.errors import ArgumentValueError

MAX_DEPTH = 1500
"""Walking an expression this deep takes under half of a stack of 8 MB, which is a thread's usual size."""
USUAL_DEPTH = 50
_FRAMES_PER_LEVEL = 10


def raise_recursion_limit(depth: int) -> None:
    """Raises Python's recursion limit, if need be, for an expression that is deeper than usual."""
    if depth > MAX_DEPTH:
        raise ArgumentValueError(
            f"got an expression more than {MAX_DEPTH} operations deep; "
            "write a long sum with te.sum, or split the formula among several computes"
        )
    if sys.getrecursionlimit() < (needed := 1000 + _FRAMES_PER_LEVEL * depth):
        sys.setrecursionlimit(needed)
