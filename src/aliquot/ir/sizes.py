"""Finding a function's sizes and scalars from the shapes of the arrays in a call, and from its keywords."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import BOOL, MAX_SIZE
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Buffer, Const, Expr, Number, Var
from aliquot.ir.ops import const
from aliquot.ir.stmt import PrimFunc


def solve_sizes(
    func: PrimFunc, shapes: Mapping[Buffer, tuple[int, ...]], given: Mapping[str, object]
) -> dict[Var, Number]:
    """The value of each of `func.scalars`, such that the parameters in `shapes` have those shapes.

    A size is read off an axis whose length is the size itself, or a sum or product with it once, like `2*H + 1`.
    Every other size, and every scalar, must be `given` by name.
    """
    values = given_values(func, given)
    for buffer, shape in shapes.items():
        if len(shape) != len(buffer.shape) or 0 in shape:
            raise _wrong_shape(buffer, shape, values)
    axes = [(buffer, *axis) for buffer, shape in shapes.items() for axis in zip(buffer.shape, shape, strict=True)]
    axes.sort(key=lambda axis: not isinstance(axis[1], Var))  # A formula then takes the blame for a mismatch.
    solved = -1
    while solved < len(values):
        solved = len(values)
        for buffer, formula, length in axes:
            if (solution := _solve(formula, length, values)) is not None:
                if not 1 <= solution[1] <= MAX_SIZE:
                    raise _wrong_shape(buffer, shapes[buffer], values)
                values[solution[0]] = solution[1]
    if missing := [var.name for var in func.scalars if var not in values]:
        raise ArgumentTypeError(
            f"no array's shape gives the value of {', '.join(missing)}; pass it by keyword, as in {missing[0]}=..."
        )
    for buffer, formula, length in axes:
        if _value(formula, values) != length:
            raise _wrong_shape(buffer, shapes[buffer], values)
    return {var: values[var] for var in func.scalars}


def concrete_shape(buffer: Buffer, values: Mapping[Var, Number]) -> tuple[int, ...]:
    shape = tuple(_value(length, values) for length in buffer.shape)
    if not all(1 <= length <= MAX_SIZE for length in shape):
        raise ArgumentValueError(
            f"{buffer.name}: its shape {list(buffer.shape)} comes to {list(shape)}{_bindings(buffer, values)}, "
            f"expected every length in 1..{MAX_SIZE}"
        )
    return shape


def given_values(func: PrimFunc, given: Mapping[str, object]) -> dict[Var, Number]:
    by_name = {var.name: var for var in func.scalars}
    for name in given:
        if name not in by_name:
            expected = f"one of {', '.join(by_name)}" if by_name else "none: the function has no sizes or scalars"
            raise ArgumentTypeError(f"got the keyword {name!r}, expected {expected}")
    return {by_name[name]: _scalar(by_name[name], value) for name, value in given.items()}


def _scalar(var: Var, value: object) -> Number:
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, (int, float) if var.dtype.is_float else int):
        expected = "a number" if var.dtype.is_float else "a bool" if var.dtype is BOOL else "an integer"
        raise ArgumentTypeError(f"{var.name}: got {type(value).__name__} {value!r}, expected {expected}")
    if not var.dtype.is_float:
        low, high = (1, MAX_SIZE) if var.kind == "size" else var.dtype.limits
        if not low <= number <= high:
            raise ArgumentValueError(f"{var.name}: got {number}, expected a value in {low}..{high}")
        return bool(number) if var.dtype is BOOL else int(number)
    return const(number, var.dtype).value


def _value(formula: Expr, values: Mapping[Var, Number]) -> int:
    if isinstance(formula, Const):
        return int(formula.value)
    return int(values[formula] if isinstance(formula, Var) else evaluate(formula, values))


def _solve(formula: Expr, length: int, values: Mapping[Var, Number]) -> tuple[Var, int] | None:
    """The one unknown size in `formula == length`, found by undoing the operations around it. The caller verifies."""
    match formula:
        case Var(kind="size") if formula not in values:
            return formula, length
        case Binary("+" | "-" | "*" as op, a, b):
            a_known, b_known = (side.variables <= values.keys() for side in (a, b))
            if a_known == b_known:
                return None
            known, unknown = (_value(a, values), b) if a_known else (_value(b, values), a)
            if op == "*":
                return _solve(unknown, length // known, values) if known else None
            if op == "+":
                return _solve(unknown, length - known, values)
            return _solve(unknown, known - length if a_known else length + known, values)
    return None


def _bindings(buffer: Buffer, values: Mapping[Var, Number]) -> str:
    used = [f"{var.name} = {value}" for var, value in values.items() if any(var in n.variables for n in buffer.shape)]
    return f" with {', '.join(used)}" if used else ""


def _wrong_shape(buffer: Buffer, shape: tuple[int, ...], values: Mapping[Var, Number]) -> ArgumentValueError:
    limits = "" if all(1 <= length <= MAX_SIZE for length in shape) else f", and every length in 1..{MAX_SIZE}"
    return ArgumentValueError(
        f"{buffer.name}: got the shape {list(shape)}, expected {list(buffer.shape)}{_bindings(buffer, values)}{limits}"
    )
