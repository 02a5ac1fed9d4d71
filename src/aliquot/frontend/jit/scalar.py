"""Numbers that are known when a kernel is called, but not when it is compiled: sizes and scalar arguments."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentTypeError
from aliquot.frontend.jit.messages import is_in_message
from aliquot.frontend.jit.tracer import current, example, holds, is_tracing, missing_attribute, pin
from aliquot.ir import ops
from aliquot.ir.dtype import BOOL, FLOAT64, INDEX, INT32, DType, as_dtype
from aliquot.ir.expr import Const, Expr, UnaryOp

Kind: TypeAlias = type[Any]
"""The class of the number that a Scalar stands for: bool, int, float or one of NumPy's."""

_PYTHON_KINDS = (bool, int, float)
_EXACT_IN_INDEX = ("add", "subtract", "multiply", "floor_divide", "remainder")


def _binary(python: Callable[[Any, Any], Any], ufunc: np.ufunc, *, swap: bool = False) -> Callable[[Scalar, Any], Any]:
    def apply(self: Scalar, other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        a, b = (as_scalar(other), self) if swap else (self, as_scalar(other))
        return _combine(python, ufunc, a, b)

    return apply


class Scalar:
    """A formula that behaves as a number. Testing it leaves a guard, and converting it pins its value.

    An integer of any kind is held as an INDEX, so that `(top + 224) - top` is known to be 224.
    """

    def __init__(self, expr: Expr, kind: Kind) -> None:
        self.expr, self.kind = expr, kind

    @property
    def is_weak(self) -> bool:
        """Whether it takes the dtype of the array next to it, as Python's ints and floats do."""
        return self.kind in (int, float)

    @property  # type: ignore[misc]
    def __class__(self) -> Kind:
        """What `isinstance` falls back on, so type tests go as they would for the number."""
        return self.kind

    def __getattr__(self, name: str) -> Any:
        """An attribute of the number. A few stay symbolic, and any other is taken from its value."""
        if name.startswith("_"):
            raise AttributeError(name)
        if not hasattr(self.kind, name):
            raise missing_attribute(self.kind, name)
        if name in ("dtype", "shape", "ndim", "size", "itemsize", "nbytes"):
            return getattr(self.kind(0), name)
        symbolic = {"item": self._item, "astype": self._astype, "is_integer": self._is_integer}
        return symbolic[name] if name in symbolic else getattr(self.pinned(), name)

    def _item(self) -> Scalar:
        kind = type(self.kind(0).item())
        return Scalar(ops.cast(self.expr, FLOAT64) if kind is float else self.expr, kind)

    def _astype(self, *args: Any, **keywords: Any) -> Any:
        return current().overloads.function(np.astype, (self, *args), keywords)

    def _is_integer(self) -> bool:
        value = self.expr
        return not value.dtype.is_float or holds((value - ops.rounded("floor", value)).equal(0))

    def pinned(self) -> Any:
        return self.kind(pin(self.expr))

    def fits(self, dtype: DType) -> bool:
        """Whether an integer type holds this integer."""
        low, high = dtype.limits
        if isinstance(self.expr, Const):
            return low <= self.expr.value <= high
        limits = [limit for limit in (low, high) if abs(limit) < INDEX.limits[1]]  # No INDEX passes the others.
        return holds(ops.all_of(self.expr <= limit if limit > 0 else self.expr >= limit for limit in limits))

    __add__, __radd__ = _binary(operator.add, np.add), _binary(operator.add, np.add, swap=True)
    __sub__, __rsub__ = _binary(operator.sub, np.subtract), _binary(operator.sub, np.subtract, swap=True)
    __mul__, __rmul__ = _binary(operator.mul, np.multiply), _binary(operator.mul, np.multiply, swap=True)
    __truediv__, __rtruediv__ = _binary(operator.truediv, np.divide), _binary(operator.truediv, np.divide, swap=True)
    __floordiv__ = _binary(operator.floordiv, np.floor_divide)
    __rfloordiv__ = _binary(operator.floordiv, np.floor_divide, swap=True)
    __mod__, __rmod__ = _binary(operator.mod, np.remainder), _binary(operator.mod, np.remainder, swap=True)
    __pow__, __rpow__ = _binary(operator.pow, np.power), _binary(operator.pow, np.power, swap=True)
    __and__ = __rand__ = _binary(operator.and_, np.bitwise_and)
    __or__ = __ror__ = _binary(operator.or_, np.bitwise_or)
    __xor__ = __rxor__ = _binary(operator.xor, np.bitwise_xor)
    __lshift__, __rlshift__ = (
        _binary(operator.lshift, np.left_shift),
        _binary(operator.lshift, np.left_shift, swap=True),
    )
    __rshift__ = _binary(operator.rshift, np.right_shift)
    __rrshift__ = _binary(operator.rshift, np.right_shift, swap=True)
    __lt__, __le__ = _binary(operator.lt, np.less), _binary(operator.le, np.less_equal)
    __gt__, __ge__ = _binary(operator.gt, np.greater), _binary(operator.ge, np.greater_equal)
    __eq__, __ne__ = _binary(operator.eq, np.equal), _binary(operator.ne, np.not_equal)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __neg__(self) -> Any:
        return Scalar(-self.expr, self.kind) if self.expr.dtype.is_float else 0 - self

    def __pos__(self) -> Scalar:
        return self

    def __abs__(self) -> Any:
        return Scalar(abs(self.expr), self.kind) if self.kind in (int, float) else np.abs(self)

    def __invert__(self) -> Any:
        return -1 - self if self.kind in (int, bool) else np.invert(self)

    def __round__(self, digits: int | None = None) -> Any:
        return self._to_integer("round", round) if digits is None else round(self.pinned(), digits)

    def __floor__(self) -> Any:
        return self._to_integer("floor", math.floor)

    def __ceil__(self) -> Any:
        return self._to_integer("ceil", math.ceil)

    def __trunc__(self) -> Any:
        return self._to_integer("trunc", math.trunc)

    def _to_integer(self, rounding: UnaryOp, python: Callable[[Any], int]) -> Any:
        if not self.expr.dtype.is_float:
            return Scalar(ops.cast(self.expr, INDEX), int)
        if not holds(abs(ops.cast(self.expr, FLOAT64)) < float(INT32.limits[1])):
            return python(self.pinned())
        return Scalar(ops.as_index(ops.cast(ops.rounded(rounding, self.expr), INT32)), int)

    def __bool__(self) -> bool:
        return holds(ops.cast(self.expr, BOOL))

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __int__(self) -> int:
        return int(pin(self.expr) if not self.expr.dtype.is_float else math.trunc(self))

    def __float__(self) -> float:
        return float(self.pinned())

    def __hash__(self) -> int:
        return hash(self.pinned())

    def _shown(self) -> Any:
        """Its value for a text. Only one that goes into no message can matter to the results."""
        return self.kind(example(self.expr)) if is_in_message() else self.pinned()

    def __format__(self, specification: str) -> str:
        return format(self._shown(), specification)

    def __repr__(self) -> str:
        return repr(self._shown() if is_tracing(self.expr) else self.expr)

    def __str__(self) -> str:
        return str(self._shown() if is_tracing(self.expr) else self.expr)

    def __copy__(self) -> Scalar:
        return self

    def __deepcopy__(self, memo: object) -> Scalar:
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self.pinned(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return current().overloads.ufunc(ufunc, method, inputs, keywords)

    def __array_function__(self, function: Callable[..., Any], types: object, args: Any, keywords: Any) -> Any:
        return current().overloads.function(function, args, keywords)

    def __tensor_function__(self, function: Callable[..., Any], args: Any, keywords: Any) -> Any:
        return current().overloads.operator(function, args, keywords)


def is_number(value: object) -> bool:
    """Whether it is a number or a Scalar. An array's element, which passes for one with `isinstance`, is not."""
    return issubclass(type(value), Scalar | int | float | np.integer | np.floating | np.bool_)


def as_scalar(value: Any) -> Scalar:
    if isinstance(value, Scalar):
        return value
    kind = type(value) if isinstance(value, np.generic) else next(k for k in _PYTHON_KINDS if isinstance(value, k))
    dtype = as_dtype(kind, "the dtype of a number")
    return Scalar(Const(int(value), INDEX) if dtype.is_integer else ops.const(value, dtype), kind)


def of_element(expr: Expr) -> Scalar:
    """The NumPy scalar for a static value of a data type."""
    return Scalar(ops.cast(expr, INDEX) if expr.dtype.is_integer else expr, expr.dtype.numpy.type)


def as_length(length: Expr) -> Any:
    """What stands in a shape: an int if the length is a constant."""
    return int(length) if isinstance(length, Const) else Scalar(length, int)


def as_integer(value: Any, argument: str) -> Expr:
    """An integer that may be symbolic, as an INDEX."""
    if isinstance(value, Scalar) and value.expr.dtype is INDEX:
        return value.expr
    try:
        return Const(operator.index(value), INDEX)
    except TypeError as error:
        if isinstance(error, ArgumentTypeError):
            raise
        raise ArgumentTypeError(f"{argument}: got {value!r}, expected an integer") from None


def _combine(python: Callable[[Any, Any], Any], ufunc: np.ufunc, a: Scalar, b: Scalar) -> Any:
    name = ufunc.__name__
    is_python = a.kind in _PYTHON_KINDS and b.kind in _PYTHON_KINDS
    if is_python and name in ("divide", "floor_divide", "remainder") and not b:
        return python(a.kind(1), b.kind(0))  # Python's own ZeroDivisionError.
    with np.errstate(all="ignore"):
        kind = type(python(a.kind(1), b.kind(1)))
    if np.dtype(kind).kind in "iu" and name in _EXACT_IN_INDEX:
        exact = Scalar(Facts().simplify(python(ops.cast(a.expr, INDEX), ops.cast(b.expr, INDEX))), kind)
        if is_python or exact.fits(as_dtype(kind)):
            return exact if exact.expr.variables else exact.pinned()
    if a.expr.dtype is INDEX and b.expr.dtype is INDEX and kind in (bool, np.bool_):
        return Scalar(python(a.expr, b.expr), kind)
    if is_python and name in ("power", "left_shift", "right_shift"):  # Python's results may outgrow any type.
        squares = name == "power" and isinstance(b.expr, Const) and b.kind is int and b.expr.value == 2
        return a * a if squares else python(a.pinned(), b.pinned())
    result = ufunc(a, b)
    return Scalar(result.expr, kind) if isinstance(result, Scalar) else result
