"""Tensor expressions, with TVM's names: say what each element of a tensor is, and make a function of it."""

import sys

if sys.platform == "win32":  # Here, as `aliquot` imports this module first, and the next ones need POSIX.
    raise ImportError("Aliquot does not support Windows, as it needs POSIX threads; run it under WSL")

from aliquot.te.create import create_prim_func
from aliquot.te.reduction import comm_reducer, max, min, reduce_axis, sum
from aliquot.te.scalar import (
    abs,
    all,
    any,
    ceil,
    const,
    cos,
    erf,
    exp,
    floor,
    floordiv,
    floormod,
    fma,
    if_then_else,
    log,
    max_value,
    min_value,
    power,
    round,
    rsqrt,
    sigmoid,
    sin,
    sqrt,
    tanh,
    var,
)
from aliquot.te.tensor import Tensor, compute, placeholder

__all__ = [
    "Tensor",
    "abs",
    "all",
    "any",
    "ceil",
    "comm_reducer",
    "compute",
    "const",
    "cos",
    "create_prim_func",
    "erf",
    "exp",
    "floor",
    "floordiv",
    "floormod",
    "fma",
    "if_then_else",
    "log",
    "max",
    "max_value",
    "min",
    "min_value",
    "placeholder",
    "power",
    "reduce_axis",
    "round",
    "rsqrt",
    "sigmoid",
    "sin",
    "sqrt",
    "sum",
    "tanh",
    "var",
]
