"""Arithmetic on whole tensors, broadcast as in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from aliquot.errors import ArgumentTypeError
from aliquot.ir.dtype import BOOL, INT32
from aliquot.ir.expr import ONE, ZERO, Expr, ExprLike
from aliquot.ir.ops import cast, operate, unify
from aliquot.te.overriding import overridable
from aliquot.te.tensor import Tensor, compute, require

Operand: TypeAlias = "Tensor | ExprLike"


@overridable
def add(lhs: Operand, rhs: Operand) -> Tensor:
    return broadcast(lambda a, b: operate("+", a, b), lhs, rhs, "T_add")


@overridable
def subtract(lhs: Operand, rhs: Operand) -> Tensor:
    return broadcast(lambda a, b: operate("-", a, b), lhs, rhs, "T_subtract")


@overridable
def multiply(lhs: Operand, rhs: Operand) -> Tensor:
    return broadcast(lambda a, b: operate("*", a, b), lhs, rhs, "T_multiply")


@overridable
def divide(lhs: Operand, rhs: Operand) -> Tensor:
    """The quotient of integers is truncated, as in C, and is 0 for a divisor of 0."""
    return broadcast(quotient, lhs, rhs, "T_divide")


def quotient(dividend: ExprLike, divisor: ExprLike) -> Expr:
    a, b = (cast(each, INT32) if each.dtype is BOOL else each for each in unify(dividend, divisor))
    if a.dtype.is_float:
        return a / b
    floored_too_far = (a % b).not_equal(0) & ((a < 0) ^ (b < 0))
    return a // b + cast(floored_too_far, a.dtype)


def broadcast(combine: Callable[[Any, Any], Expr], lhs: Operand, rhs: Operand, name: str) -> Tensor:
    """An axis is repeated only if its length is the constant 1. Two symbolic lengths must be equal in each call."""
    for argument, operand in (("lhs", lhs), ("rhs", rhs)):
        if not isinstance(operand, Tensor | Expr | int | float | np.generic):
            raise ArgumentTypeError(f"{argument}: got {type(operand).__name__}, expected a tensor or a number")
    shapes = [operand.buffer.shape if isinstance(operand, Tensor) else () for operand in (lhs, rhs)]
    rank = max(map(len, shapes))
    pairs = list(zip(*((ONE,) * (rank - len(shape)) + shape for shape in shapes), strict=True))

    def element(operand: Operand, indices: Sequence[Expr]) -> ExprLike:
        if not isinstance(operand, Tensor):
            return operand
        own = zip(indices[rank - operand.ndim :], operand.buffer.shape, strict=True)
        return operand[tuple(ZERO if length is ONE else index for index, length in own)]

    shape = [b if a is ONE else a if b is ONE else _simpler(a, b) for a, b in pairs]
    result = compute(shape, lambda *at: combine(element(lhs, at), element(rhs, at)), name)
    mismatch = f"{name}: got the shapes {list(shapes[0])} and {list(shapes[1])}, expected equal lengths or else 1"
    for a, b in pairs:
        if a is not ONE and b is not ONE:
            require(result, a.equal(b), mismatch)
    return result


def _simpler(a: Expr, b: Expr) -> Expr:
    """Of two lengths that must be equal, a constant if there is one."""
    return a if b.variables else b
