"""How large a program may be. Near either limit, compiling takes from several seconds to minutes."""

from __future__ import annotations

from collections.abc import Sequence

from aliquot.errors import ArgumentValueError
from aliquot.ir.expr import Expr
from aliquot.ir.visit import walk

MAX_STAGES = 2000
MAX_STAGE_OPERATIONS = 20_000


def require_few_stages(count: int) -> None:
    if count > MAX_STAGES:
        raise ArgumentValueError(
            f"got a program of {count} stages or more, expected at most {MAX_STAGES}; "
            "split it among several kernels, and keep long loops outside them"
        )


def require_few_operations(name: str, values: Sequence[Expr]) -> None:
    if (count := len(walk(*values))) > MAX_STAGE_OPERATIONS:
        raise ArgumentValueError(
            f"{name}: got a formula of {count} operations, expected at most {MAX_STAGE_OPERATIONS}; "
            "write a long sum with te.sum, and keep its weights in a tensor"
        )
