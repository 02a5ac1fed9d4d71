"""What each scalar expression means, in NumPy. Generated code equals it bit for bit, all NaNs counting as equal.

`elementary` has the polynomials that exp and its like stand for, and `vector_values` adds the vector nodes.
Variables may hold arrays that broadcast against each other, so one call evaluates a whole domain.
"""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aliquot.ir.dtype import BOOL, FLOAT16, FLOAT32, FLOAT64, DType
from aliquot.ir.elementary import expand_elementary
from aliquot.ir.expr import (
    Binary,
    Buffer,
    Call,
    Cast,
    Compare,
    Const,
    Expr,
    Load,
    Reduce,
    Reinterpret,
    Select,
    Unary,
    Var,
)

Array: TypeAlias = NDArray[Any]


def evaluate(expr: Expr, variables: Mapping[Var, Any], memory: Mapping[Buffer, Array] | None = None) -> Array:
    """The value of `expr`, of the broadcast shape of the variables that it uses."""
    return evaluate_all((expr,), variables, memory)[0]


def evaluate_all(
    exprs: tuple[Expr, ...], variables: Mapping[Var, Any], memory: Mapping[Buffer, Array] | None = None
) -> list[Array]:
    return Evaluator.run(exprs, variables, memory or {})


class Evaluator:
    """Called on an expression, it gives its value. A subclass adds nodes, or checks."""

    def __init__(self, known: dict[Expr, Array], memory: Mapping[Buffer, Array]) -> None:
        self.known, self.memory = known, memory

    @classmethod
    def over(cls, variables: Mapping[Var, Any], memory: Mapping[Buffer, Array]) -> Self:
        return cls({var: np.asarray(value, var.dtype.numpy) for var, value in variables.items()}, memory)

    @classmethod
    def run(cls, exprs: Iterable[Expr], variables: Mapping[Var, Any], memory: Mapping[Buffer, Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            return list(map(cls.over(variables, memory), exprs))

    def contents(self, buffer: Buffer) -> Array:
        return self.memory[buffer] if buffer.data is None else buffer.data

    def __call__(self, expr: Expr) -> Array:
        if (value := self.known.get(expr)) is None:
            value = self.known[expr] = np.asarray(self.compute(expr), expr.dtype.numpy)
        return value

    def compute(self, expr: Expr) -> Any:
        match expr:
            case Const(value):
                return value
            case Binary(op, a, b):
                return _BINARY[op](self(a), self(b))
            case Compare(op, a, b):
                return _COMPARE[op](self(a), self(b))
            case Unary(op, a):
                return _UNARY[op](self(a))
            case Call("fma", (a, b, c)):
                return _fma(self(a), self(b), self(c), expr.dtype)
            case Call("minimum" | "maximum" as function, (a, b)):
                x, y = self(a), self(b)
                is_tie = (x == y) & (np.signbit(x) == (function == "minimum"))
                return np.where(is_tie, x, _BINARY[function[:3]](x, y))
            case Call(function, (argument,)) if function.startswith("libm."):
                return _libm(function.removeprefix("libm."), 1, expr.dtype)(self(argument))
            case Call():
                return self(expand_elementary(expr))
            case Cast(dtype, value):
                return _cast(self(value), dtype)
            case Reinterpret(dtype, value):
                return self(value).view(dtype.numpy)
            case Select(condition, if_true, if_false):
                return np.where(self(condition), self(if_true), self(if_false))
            case Load(buffer, indices):
                array = self.contents(buffer)
                # Both arms of a Select are evaluated, and the one not chosen may be out of bounds.
                return array[tuple(np.clip(self(i), 0, n - 1) for i, n in zip(indices, array.shape, strict=True))]
            case Reduce():
                return self._fold(expr)
        raise AssertionError(f"no value for {expr}")

    def _fold(self, expr: Reduce) -> Array:
        inner = {*expr.axes, *expr.accumulators}
        outside = {node: value for node, value in self.known.items() if node.variables.isdisjoint(inner)}

        def run(depth: int, known: dict[Expr, Array], state: list[Array]) -> list[Array]:
            if depth == len(expr.axes):
                step = type(self)(known | dict(zip(expr.accumulators, state, strict=True)), self.memory)
                return list(map(step, expr.updates))
            extent = type(self)(dict(known), self.memory)(expr.extents[depth])
            for position in range(int(extent.max())):
                after = run(depth + 1, known | {expr.axes[depth]: np.asarray(position, np.int64)}, state)
                if extent.ndim:
                    after = [np.where(position < extent, new, old) for new, old in zip(after, state, strict=True)]
                state = after
            return state

        results = run(0, outside, list(map(self, expr.inits)))
        self.known.update((expr.picking(pick), value) for pick, value in enumerate(results))
        return results[expr.pick]


def _round_div(a: Array, b: Array) -> Any:
    quotient, remainder = np.divmod(a, b)
    # Unsigned, as the least integer has no magnitude in its own type.
    below, above = (abs(each).astype(f"u{a.itemsize}") for each in (remainder, b - remainder))
    return quotient + ((remainder != 0) & ((below > above) | ((below == above) & (quotient % 2 == 1))))


def _shift_count(count: Array) -> Any:
    return count & count.dtype.type(8 * count.itemsize - 1)


_BINARY: dict[str, Callable[[Array, Array], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.remainder,
    "rounddiv": _round_div,
    # Of two equal values, such as 0.0 and -0.0, the second is taken.
    "min": lambda a, b: np.where((a < b) | (a != a), a, b),
    "max": lambda a, b: np.where((a > b) | (a != a), a, b),
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": lambda a, b: np.left_shift(a, _shift_count(b)),
    ">>": lambda a, b: np.right_shift(a, _shift_count(b)),
}
_COMPARE: dict[str, Callable[[Array, Array], Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_UNARY: dict[str, Callable[[Array], Any]] = {
    "~": np.invert,
    "neg": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "trunc": np.trunc,
    "sqrt": np.sqrt,
    "next_power_of_two": np.vectorize(lambda n: 1 << max(int(n) - 1, 0).bit_length(), otypes=[np.int64]),
}


def _cast(value: Array, dtype: DType) -> Any:
    if dtype is BOOL:
        return value != 0
    if value.dtype.kind != "f" or dtype.is_float:
        return value.astype(dtype.numpy)
    low, high = dtype.limits
    wide = np.trunc(value.astype(np.float64))
    too_high = wide >= float(high + 1)  # A power of two, so exact.
    inside = np.where(np.isnan(wide) | too_high, 0, np.maximum(wide, float(low)))
    return np.where(too_high, dtype.numpy.type(high), inside.astype(dtype.numpy))


def _fma(a: Array, b: Array, c: Array, dtype: DType) -> Any:
    """a*b + c with one rounding. float16 is computed as float32, then rounded."""
    if dtype is FLOAT64:
        return _libm("fma", 3, dtype)(a, b, c)
    # The product is exact in float64. Rounding the sum to odd there makes the second rounding harmless.
    product, addend = a.astype(np.float64) * b.astype(np.float64), c.astype(np.float64)
    total = np.asarray(product + addend)
    moved = total - product
    error = (product - (total - moved)) + (addend - moved)
    needs_odd = np.isfinite(error) & (error != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(needs_odd, np.nextafter(total, np.copysign(np.inf, error)), total).astype(np.float32)


@functools.cache
def _libm(name: str, arity: int, dtype: DType) -> Callable[..., Any]:
    single = dtype in (FLOAT16, FLOAT32)
    function = ctypes.CDLL(ctypes.util.find_library("m"))[name + "f" * single]
    function.restype = ctypes.c_float if single else ctypes.c_double
    function.argtypes = [function.restype] * arity
    return np.vectorize(lambda *arguments: function(*arguments), otypes=[np.float32 if single else np.float64])
