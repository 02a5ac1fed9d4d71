"""Stages that pick between two tensors by a condition on sizes. The compiler keeps the one that a call needs."""

from __future__ import annotations

from collections.abc import Callable

from aliquot.ir.expr import Const, Expr
from aliquot.ir.ops import select
from aliquot.te.tensor import Tensor, compute


def choose(condition: Expr, if_true: Callable[[str], Tensor], if_false: Callable[[str], Tensor], name: str) -> Tensor:
    """One of two chains of stages, by a condition on sizes. Each is built from the name of its last stage."""
    if isinstance(condition, Const):
        return (if_true if condition else if_false)(name)
    return either(condition, if_true(f"{name}_a"), if_false(f"{name}_b"), name)


def either(condition: Expr, if_true: Tensor, if_false: Tensor, name: str) -> Tensor:
    """One of two tensors of the same shape."""
    return compute(if_false.shape, lambda *indices: select(condition, if_true[indices], if_false[indices]), name)
