"""Arithmetic on whole tensors, broadcast as in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import BOOL, INT32
from aliquot.ir.expr import ONE, ZERO, Expr, ExprLike
from aliquot.ir.ops import cast, operate, unify
from aliquot.te.overriding import overridable
from aliquot.te.sizes import Oracle, oracle
from aliquot.te.tensor import Tensor, compute, require

Operand: TypeAlias = "Tensor | ExprLike"
_Scalar = TypeVar("_Scalar")


@overridable
def add(lhs: Operand, rhs: Operand) -> Tensor:
    return broadcast(lambda a, b: operate("+", a, b), as_operands(lhs=lhs, rhs=rhs), "T_add")


@overridable
def subtract(lhs: Operand, rhs: Operand) -> Tensor:
    return broadcast(lambda a, b: operate("-", a, b), as_operands(lhs=lhs, rhs=rhs), "T_subtract")


@overridable
def multiply(lhs: Operand, rhs: Operand) -> Tensor:
    return broadcast(lambda a, b: operate("*", a, b), as_operands(lhs=lhs, rhs=rhs), "T_multiply")


@overridable
def divide(lhs: Operand, rhs: Operand) -> Tensor:
    """`lhs / rhs`, broadcast. The quotient of integers is truncated, as in C, and is 0 for a divisor of 0."""
    return broadcast(quotient, as_operands(lhs=lhs, rhs=rhs), "T_divide")


def as_operands(**operands: Any) -> list[Operand]:
    for argument, operand in operands.items():
        if not isinstance(operand, Tensor | Expr | int | float | np.generic):
            raise ArgumentTypeError(f"{argument}: got {type(operand).__name__}, expected a tensor or a number")
    return list(operands.values())


def quotient(dividend: ExprLike, divisor: ExprLike) -> Expr:
    a, b = (cast(each, INT32) if each.dtype is BOOL else each for each in unify(dividend, divisor))
    if a.dtype.is_float:
        return a / b
    floored_too_far = (a % b).not_equal(0) & ((a < 0) ^ (b < 0))
    return a // b + cast(floored_too_far, a.dtype)


class Broadcast:
    """Shapes aligned at their last axes, as in NumPy. Symbolic lengths are equal, unless the call at hand has a 1."""

    def __init__(self, name: str, *shapes: Sequence[Expr]) -> None:
        self._name, self._shapes, rank = name, shapes, max(map(len, shapes))
        self._repeated: list[set[Expr]] = [{ONE} for _ in range(rank)]
        self._equal: list[Expr] = []
        alike: list[list[Expr]] = [[ONE] for _ in range(rank)]
        for shape in shapes:
            for dim, length in enumerate(shape, rank - len(shape)):
                alike[dim] = self._merged(alike[dim], length, self._repeated[dim])
        self.shape = [min(each, key=lambda length: (len(length.variables), length.depth)) for each in alike]

    def _merged(self, alike: list[Expr], new: Expr, repeated: set[Expr]) -> list[Expr]:
        """The equal lengths that give an axis its own, once it has met `new`. The others are `repeated`."""
        old = alike[0]
        if new in alike or new in repeated or old is ONE:
            return [new] if old is ONE else alike
        if oracle().suppose(old.equal(new), True):
            self._equal.append(old.equal(new))
            return [*alike, new]
        for ones, others in ((alike, [new]), ([new], alike)):
            if oracle().suppose(ones[0].equal(1), False):
                repeated.update(ones)
                return others
        raise ArgumentValueError(self._mismatch(oracle().show))

    def _mismatch(self, show: Callable[[Sequence[Expr]], str]) -> str:
        shapes = " and ".join(map(show, self._shapes))
        return f"{self._name}: got the shapes {shapes}, which do not broadcast; expected equal lengths or else 1"

    def indices(self, shape: Sequence[Expr], at: Sequence[Expr]) -> list[Expr]:
        """Where the element `at` of the result lies in an operand of this `shape`."""
        skipped = len(at) - len(shape)
        axes = zip(at[skipped:], shape, self._repeated[skipped:], strict=True)
        return [ZERO if length in repeated else index for index, length, repeated in axes]

    def read(self, operand: Tensor | _Scalar, at: Sequence[Expr]) -> Expr | _Scalar:
        """The operand's value at the element `at` of the result."""
        return operand[self.indices(operand.buffer.shape, at)] if isinstance(operand, Tensor) else operand

    def checked(self, result: Tensor) -> Tensor:
        """`result`, a compute that was just made, with the equalities that were supposed as its requirements."""
        for condition in self._equal:
            require(result, condition, self._mismatch(Oracle().show))
        return result


def broadcast(combine: Callable[..., ExprLike], operands: Sequence[Operand], name: str) -> Tensor:
    """The stage whose elements are `combine` of the operands' elements."""
    common = Broadcast(name, *(each.buffer.shape if isinstance(each, Tensor) else () for each in operands))
    return common.checked(
        compute(common.shape, lambda *at: combine(*(common.read(each, at) for each in operands)), name)
    )
