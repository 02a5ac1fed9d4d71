"""TVM's names for functions, schedules and scalar expressions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from aliquot import te
from aliquot.errors import ArgumentTypeError, ArgumentValueError, ScheduleError
from aliquot.ir import expr
from aliquot.ir.module import IRModule
from aliquot.ir.stmt import PrimFunc
from aliquot.schedule.equality import first_difference
from aliquot.schedule.schedule import LooseRegionWarning, Schedule
from aliquot.te.reduction import max, min
from aliquot.te.scalar import all, any, as_element, element_type, floordiv, floormod, if_then_else, indexdiv, indexmod

__all__ = [
    "IntImm",
    "LooseRegionWarning",
    "PrimFunc",
    "Schedule",
    "ScheduleError",
    "Select",
    "Var",
    "all",
    "any",
    "assert_structural_equal",
    "const",
    "floordiv",
    "floormod",
    "if_then_else",
    "indexdiv",
    "indexmod",
    "max",
    "min",
    "structural_equal",
]


def Var(name: str, dtype: Any = "int32") -> expr.Var:
    """`te.var`."""
    return te.var(name, dtype)


def const(value: expr.Number | np.generic, dtype: Any = None) -> expr.Const:
    """A constant. Without `dtype` a Python number is a bool, an int32 if it fits, or a float32."""
    return te.const(value, as_element(value).dtype if dtype is None else dtype)


def IntImm(dtype: Any, value: int) -> expr.Const:
    if element_type(dtype).is_float or not isinstance(value, int | np.integer):
        raise ArgumentTypeError(f"IntImm: got {dtype!r} and {value!r}, expected an integer type and an integer")
    return te.const(value, dtype)


def Select(condition: expr.ExprLike, true_value: expr.ExprLike, false_value: expr.ExprLike) -> expr.Expr:
    """`if_then_else`. Unlike TVM's Select, it too guards the reads in its arms."""
    return if_then_else(condition, true_value, false_value)


def structural_equal(lhs: object, rhs: object) -> bool:
    """Whether two functions, or two modules, have the same loops and blocks. Or whether two expressions are the same.

    The names of variables, buffers and blocks do not count, nor do attributes, nor what is inferred from the rest.
    A function's formulas are compared after simplifying, so `i * 4 + j` equals `j + 4 * i`.
    """
    for each in (lhs, rhs):
        if not isinstance(each, PrimFunc | Mapping | expr.Expr | int | float):
            raise ArgumentTypeError(f"got {type(each).__name__}, expected a PrimFunc, an IRModule or an expression")
    match lhs, rhs:
        case PrimFunc() as a, PrimFunc() as b:
            return first_difference(a, b) is None
        case Mapping() as these, Mapping() as those:
            ours, theirs = IRModule(these), IRModule(those)
            return ours.keys() == theirs.keys() and False not in (structural_equal(ours[k], theirs[k]) for k in ours)
        case expr.Expr() | int() | float(), expr.Expr() | int() | float():
            return as_element(lhs) is as_element(rhs)
    return False


def assert_structural_equal(lhs: object, rhs: object) -> None:
    """Raises an error that names the first difference, unless `structural_equal` holds."""
    if structural_equal(lhs, rhs):
        return
    if isinstance(lhs, Mapping) and isinstance(rhs, Mapping) and lhs.keys() == rhs.keys():
        for name in lhs:
            assert_structural_equal(lhs[name], rhs[name])
    if isinstance(lhs, PrimFunc) and isinstance(rhs, PrimFunc):
        raise ArgumentValueError(f"the functions differ: {first_difference(lhs, rhs)}")
    this, that = (f"a module of {list(each)}" if isinstance(each, Mapping) else each for each in (lhs, rhs))
    raise ArgumentValueError(f"{this} is not {that}")
