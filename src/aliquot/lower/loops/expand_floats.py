"""Leaves only the float operations that every target has.

Elementary functions become their polynomials. float16 becomes a way of storing: each operation is done in
float32 and rounded back, which gives the correctly rounded result, and the two conversions are written in
integers where the target lacks them.

Before:
    y[i] = x[i] * x[i]

After:
    y[i] = cast(float16, cast(float32, x[i]) * cast(float32, x[i]))
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.dtype import FLOAT16, FLOAT32, FLOAT64, UINT16, UINT32
from aliquot.ir.elementary import expand_elementary
from aliquot.ir.expr import Binary, Call, Cast, Compare, Expr, Reduce, Unary
from aliquot.ir.ops import cast, const, reinterpret, select
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import map_expressions, rewriter
from aliquot.target import Target

_INSTRUCTIONS = ("fma", "minimum", "maximum")


def expand_floats(func: PrimFunc, target: Target) -> PrimFunc:
    rules = [_expand_call, _compute_in_float32]
    if target.architecture == "x86_64":
        rules.append(_greatest_as_least)
    if not (target.has("f16c") or target.architecture == "aarch64"):
        rules.append(_convert_in_integers)
    for rule in rules:
        rewrite = rewriter(rule)
        checks = tuple(replace(check, condition=rewrite(check.condition)) for check in func.checks)
        func = replace(func, body=map_expressions(func.body, rewrite), checks=checks)
    return func


def _expand_call(expr: Expr) -> Expr | None:
    if isinstance(expr, Call) and expr.function not in _INSTRUCTIONS and not expr.function.startswith("libm."):
        return rewriter(_expand_call)(expand_elementary(expr))
    return None


def _greatest_as_least(expr: Expr) -> Expr | None:
    """On x86 a minimum that minds NaNs and zeros takes three instructions, and a maximum five."""
    match expr:
        case Reduce(_, _, (total,), (init,), (Call("maximum", (a, b)),)) if a is total and total not in b.variables:
            return -expr.replace(inits=(-init,), updates=(Call("minimum", (total, -b)),), combiner=("min",))
    return None


def _compute_in_float32(expr: Expr) -> Expr | None:
    match expr:
        case Binary() | Unary() | Call() | Compare() if next(expr.children()).dtype is FLOAT16:
            return cast(expr.map_children(lambda operand: cast(operand, FLOAT32)), expr.dtype)
        case Cast(dtype, value) if dtype is FLOAT16 and value.dtype is FLOAT64:
            return Cast(FLOAT16, _round_to_odd(value))
        case Cast(dtype, value) if FLOAT16 in (dtype, value.dtype):
            return cast(cast(value, FLOAT32), dtype)
    return None


def _u32(value: int) -> Expr:
    return const(value, UINT32)


def _round_to_odd(value: Expr) -> Expr:
    """A float64 as float32, with the last bit set if anything was lost, so that rounding it again is harmless."""
    nearest = cast(value, FLOAT32)
    back = cast(nearest, FLOAT64)
    toward_zero = reinterpret(nearest, UINT32) - cast(abs(back) > abs(value), UINT32)
    return reinterpret(toward_zero | cast(back.not_equal(value), UINT32), FLOAT32)


def _convert_in_integers(expr: Expr) -> Expr | None:
    if not isinstance(expr, Cast):
        return None
    return _widen(expr.value) if expr.value.dtype is FLOAT16 else _narrow(expr.value) if expr.dtype is FLOAT16 else None


def _widen(half: Expr) -> Expr:
    bits = cast(reinterpret(half, UINT16), UINT32)
    magnitude = bits & _u32(0x7FFF)
    subnormal = reinterpret(cast(magnitude, FLOAT32) * 2.0**-24, UINT32)
    bias = select(magnitude >= _u32(0x7C00), _u32(255 - 31 << 23), _u32(127 - 15 << 23))
    unsigned = select(magnitude < _u32(0x400), subnormal, (magnitude << _u32(13)) + bias)
    return reinterpret(unsigned | (bits ^ magnitude) << _u32(16), FLOAT32)


def _narrow(single: Expr) -> Expr:
    bits = reinterpret(single, UINT32)
    magnitude = bits & _u32(0x7FFFFFFF)
    # Next to 0.5 a float32 has steps of 2^-24, as a subnormal float16 has, so this sum does the rounding.
    subnormal = reinterpret(abs(single) + 0.5, UINT32) - _u32(126 << 23)
    odd = (magnitude >> _u32(13)) & _u32(1)
    normal = (magnitude - _u32(127 - 15 << 23) + _u32(0xFFF) + odd) >> _u32(13)
    special = select(magnitude > _u32(255 << 23), _u32(0x7E00), _u32(0x7C00))
    finite = select(magnitude < _u32(127 - 14 << 23), subnormal, normal)
    unsigned = select(magnitude >= _u32(127 + 16 << 23), special, finite)
    return reinterpret(cast(unsigned | (bits ^ magnitude) >> _u32(16), UINT16), FLOAT16)
