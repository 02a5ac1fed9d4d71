"""Divides a byte or a word by a constant with two multiplications, where that gives the same bits for every value.

The reciprocal is split into two floats, and all values are tried. A division takes as long as six multiplications.

Before:
    y[i] = cast(float32, x[i]) / 255.0f32

After:
    t0 = cast(float32, x[i]) * -2.3191758e-10f32
    y[i] = fma(cast(float32, x[i]), 0.003921569f32, t0)
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from aliquot.ir.dtype import FLOAT32, DType
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Cast, Const, Expr, Var
from aliquot.ir.ops import const, fma
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import map_expressions, rewriter
from aliquot.target import Target


def multiply_by_reciprocals(func: PrimFunc, target: Target) -> PrimFunc:
    def rule(expr: Expr) -> Expr | None:
        match expr:
            case Binary("/", Cast(_, whole) as x, Const(divisor)) if expr.dtype is FLOAT32 and whole.dtype.is_integer:
                if whole.dtype.bits <= 16 and _is_exact(whole.dtype, divisor):
                    return _product(x, divisor)
        return None

    return replace(func, body=map_expressions(func.body, rewriter(rule))) if target.has_fma else func


def _product(x: Expr, divisor: float) -> Expr:
    high = const(1 / divisor, FLOAT32)
    return fma(x, high, x * const(1 / divisor - high.value, FLOAT32))


@functools.lru_cache(maxsize=64)
def _is_exact(dtype: DType, divisor: float) -> bool:
    if not 2**-64 < abs(divisor) < 2**64 or math.frexp(abs(divisor))[0] == 0.5:  # LLVM knows a power of two.
        return False
    x, values = Var("x", FLOAT32), np.arange(dtype.limits[0], dtype.limits[1] + 1, dtype=np.float32)
    return evaluate(_product(x, divisor), {x: values}).tobytes() == (values / np.float32(divisor)).tobytes()
