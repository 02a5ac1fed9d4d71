"""The C calling convention, which serves the JIT, the disk cache and exported objects alike.

    i32 @name(a pointer for each parameter...,
              for each parameter, an i64 stride in elements for each dimension but its last...,
              each size and scalar...,
              ptr keeper,
              ptr runner)

The last dimension is contiguous, and pointers are aligned to the element. The result is one of the codes below;
no output is touched unless it is OK.

`runner` is null, or points to `{ ptr run, i32 threads, i32 least_nanoseconds }`. `run(runner, task, closure, slots)`
calls `task(closure, slot)` once for each slot, on any threads, and returns when all are done. A loop gets one
slot for each `least_nanoseconds` of its expected work, so a short one stays on the caller's thread.

`keeper` is null, as an exported function passes it, or memory in which calls of the same sizes keep their tables. Its
first word is a state below, and a call writes into the second how many bytes the tables need. They follow from the
next cache line on, and then OVERREAD bytes. A keeper that has no room for them is busy for ever.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from aliquot.ir.dtype import DType
from aliquot.ir.expr import Buffer
from aliquot.ir.stmt import PrimFunc

OK = 0
OUT_OF_MEMORY = 1
OTHER_VARIANT = 2
"""One of the function's assumptions is false."""
BAD_SIZE = 3
"""A size is outside 1..MAX_SIZE."""
NULL_POINTER = 4
"""Only an exported function looks for one."""
BAD_STRIDES = 1000
"""Plus a parameter's position: the code cannot walk that array, so the caller copies it and calls again."""
FAILED_CHECK = 2000
"""Plus a position in the function's checks."""

KEEPER_EMPTY, KEEPER_BUSY, KEEPER_FILLED = range(3)

MAX_PARAMS = FAILED_CHECK - BAD_STRIDES


def scalar_type(dtype: DType) -> str:
    """The LLVM type in which a scalar is passed. A bool is a byte, and a float16 is its bits."""
    return {DType.FLOAT32: "float", DType.FLOAT64: "double"}.get(dtype, f"i{dtype.bits}")


def stride_count(params: Sequence[Buffer]) -> int:
    """An array has a stride for each axis but its last."""
    return sum(len(param.shape[:-1]) for param in params)


def argument_types(func: PrimFunc) -> list[str]:
    """The LLVM type of each argument, the keeper and the runner included."""
    strides = stride_count(func.params)
    return (
        ["ptr"] * len(func.params) + ["i64"] * strides + [scalar_type(var.dtype) for var in func.scalars] + ["ptr"] * 2
    )


def read_ll(name: str) -> str:
    """The text of one of the LLVM files in this package."""
    return Path(__file__).with_name(f"{name}.ll").read_text(encoding="utf-8")
