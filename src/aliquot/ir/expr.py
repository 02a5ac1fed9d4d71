"""Expressions: immutable and interned, so two of the same structure are one object and `is` compares them.

The classes build exactly the node asked for. Python's operators, and the functions of `ir.ops`, also convert
their operands by TVM's rules and fold integer constants. `ir.evaluate` defines what each node means.
"""

from __future__ import annotations

import functools
import itertools
import operator
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self, TypeAlias, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from aliquot.errors import ArgumentTypeError
from aliquot.ir.depth import USUAL_DEPTH, raise_recursion_limit
from aliquot.ir.dtype import BOOL, INDEX, INT32, DType
from aliquot.ir.text import to_text
from aliquot.locks import INNERMOST_LOCK

Number: TypeAlias = bool | int | float
ExprLike: TypeAlias = "Expr | Number | np.generic"

BinaryOp: TypeAlias = Literal["+", "-", "*", "/", "//", "%", "rounddiv", "min", "max", "&", "|", "^", "<<", ">>"]
CompareOp: TypeAlias = Literal["<", "<=", "==", "!="]
UnaryOp: TypeAlias = Literal["~", "neg", "abs", "floor", "ceil", "round", "trunc", "sqrt", "next_power_of_two"]
Combiner: TypeAlias = tuple[str, ...]
"""An operation for each accumulator of a reduction."""

_serials = itertools.count()
_interned: weakref.WeakValueDictionary[tuple[Any, ...], Expr] = weakref.WeakValueDictionary()
_NOTHING: frozenset[Any] = frozenset()


def _expressions_among(values: tuple[Any, ...]) -> Iterator[Expr]:
    for value in values:
        if isinstance(value, Expr):
            yield value
        elif isinstance(value, tuple):
            yield from _expressions_among(value)


@dataclass_transform(eq_default=False, frozen_default=True)
class _Interning(type):
    """Makes a class's annotations its positional fields, and returns the existing node for equal fields."""

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        cls.__match_args__ = tuple(namespace.get("__annotations__", ()))  # type: ignore[misc]

    def __call__(cls, *fields: Any) -> Any:
        if len(fields) < len(cls.__match_args__):
            fields += tuple(getattr(cls, name) for name in cls.__match_args__[len(fields) :])
        # A float's text keeps -0.0 apart from 0.0, and NaN equal to NaN.
        key = (cls, fields[0].hex(), *fields[1:]) if isinstance(fields[0], float) else (cls, *fields)
        node = _interned.get(key)
        if node is None:
            new: Any = object.__new__(cls)  # type: ignore[arg-type]
            vars(new).update(zip(cls.__match_args__, fields, strict=True), fields=fields)
            new._derive()
            with INNERMOST_LOCK:  # A weak dictionary's `setdefault` is not atomic.
                node = _interned.setdefault(key, new)
        return node


class _Operations(Protocol):
    def operate(self, op: Any, left: ExprLike, right: ExprLike) -> Expr: ...
    def invert(self, value: Expr) -> Expr: ...
    def cast(self, value: ExprLike, dtype: Any) -> Expr: ...


@functools.cache
def _operations() -> _Operations:
    """The module `ops`, which has an expression's operators. It is built on this one: the package's one seam."""
    import aliquot.ir.ops

    return aliquot.ir.ops


def _operator(op: str, *, swap: bool = False) -> Callable[[Expr, ExprLike], Expr]:
    def apply(self: Expr, other: ExprLike) -> Expr:
        return _operations().operate(op, other, self) if swap else _operations().operate(op, self, other)

    return apply


class Expr:
    """A scalar value. `==` builds a comparison, as in TVM; compiler code compares nodes with `is`."""

    dtype: DType
    variables: frozenset[Var]
    """The free variables."""
    buffers: frozenset[Buffer]
    """The buffers that it reads."""
    depth: int = 0
    """The most operations on a path down to a leaf."""
    serial: int
    """Creation order, which sorts nodes the same way in every run."""
    fields: tuple[Any, ...] = ()
    _children: tuple[Expr, ...] = ()
    __match_args__: tuple[str, ...] = ()
    __array_ufunc__ = None  # NumPy scalars then defer to the reflected operators.
    __hash__ = object.__hash__  # It differs between runs, so whatever walks a set sorts it by `serial`.

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("expressions are immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.fields

    def children(self) -> Iterator[Expr]:
        return iter(self._children)

    def map_children(self, change: Callable[[Expr], Expr]) -> Expr:
        """This node with `change` applied to each child."""
        changed = [change(child) for child in self._children]
        if all(map(operator.is_, changed, self._children)):
            return self
        replacements = iter(changed)

        def replace(value: Any) -> Any:
            if isinstance(value, Expr):
                return next(replacements)
            return tuple(map(replace, value)) if isinstance(value, tuple) else value

        node: Expr = type(self)(*map(replace, self.fields))
        return node

    def _derive(self) -> None:
        children = tuple(_expressions_among(self.fields))
        variables = buffers = _NOTHING
        depth = 0
        for child in children:
            depth = max(depth, child.depth + 1)
            variables = variables | child.variables if variables else child.variables
            buffers = buffers | child.buffers if buffers else child.buffers
        if isinstance(buffer := vars(self).get("buffer"), Buffer):
            buffers = buffers | {buffer}
        if bound := self._bound_variables():
            variables = variables.difference(bound)
        if depth > USUAL_DEPTH:
            raise_recursion_limit(depth)
        vars(self).update(_children=children, variables=variables, buffers=buffers, depth=depth)
        vars(self).update(dtype=self._result_type(), serial=next(_serials))

    def _result_type(self) -> DType:
        raise NotImplementedError

    def _bound_variables(self) -> tuple[Var, ...]:
        return ()

    @property
    def is_static(self) -> bool:
        """Whether it is known before a kernel reads any tensor: made of constants and arguments alone."""
        return not self.buffers and all(var.kind != "local" for var in self.variables)

    __add__, __radd__ = _operator("+"), _operator("+", swap=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swap=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swap=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", swap=True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", swap=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", swap=True)
    __and__, __rand__ = _operator("&"), _operator("&", swap=True)
    __or__, __ror__ = _operator("|"), _operator("|", swap=True)
    __xor__, __rxor__ = _operator("^"), _operator("^", swap=True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", swap=True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", swap=True)
    __lt__, __gt__ = _operator("<"), _operator("<", swap=True)
    __le__, __ge__ = _operator("<="), _operator("<=", swap=True)
    equal, not_equal = _operator("=="), _operator("!=")

    def __eq__(self, other: object) -> Any:
        return self.equal(other) if isinstance(other, Expr | int | float | np.generic) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self.not_equal(other) if isinstance(other, Expr | int | float | np.generic) else NotImplemented

    def __neg__(self) -> Expr:
        return Unary("neg", self) if self.dtype.is_float else Const(self.dtype.numpy.type(0).item(), self.dtype) - self

    def __invert__(self) -> Expr:
        return _operations().invert(self)

    def __abs__(self) -> Expr:
        return Unary("abs", self) if self.dtype.is_float or self.dtype.is_signed else self

    def astype(self, dtype: Any) -> Expr:
        return _operations().cast(self, dtype)

    def __bool__(self) -> bool:
        raise ArgumentTypeError(
            f"`{self}` is known only when the kernel runs, so Python's if, and, or, not, min and max cannot test "
            "it; use te.if_then_else, te.all, te.any, te.min or te.max"
        )

    def __int__(self) -> int:
        raise ArgumentTypeError(f"`{self}` is not a constant; use .astype('int32') to convert it in the kernel")

    def __float__(self) -> float:
        raise ArgumentTypeError(f"`{self}` is not a constant; use .astype('float32') to convert it in the kernel")

    def __repr__(self) -> str:
        return to_text(self)


class Var(Expr):
    """A variable, equal only to itself.

    A "size" is an argument between 1 and MAX_SIZE, a "scalar" is any other argument, and a "local" is bound
    by a loop, a block, a let or a reduction.
    """

    name: str
    kind: Literal["local", "size", "scalar"]
    declared: DType = INT32
    """The type that an INDEX variable has in TVM, which decides how it combines with data."""

    def __init__(self, name: str, dtype: DType = INDEX, kind: Literal["local", "size", "scalar"] = "local") -> None:
        vars(self).update(name=name, dtype=dtype, kind=kind, buffers=_NOTHING, serial=next(_serials))
        vars(self).update(variables=frozenset([self]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Var, (self.name, self.dtype, self.kind)


@dataclass(frozen=True, eq=False, repr=False)
class Buffer:
    """A dense array in row-major order, equal only to itself."""

    name: str
    shape: tuple[Expr, ...]
    dtype: DType
    scope: str = "global"
    value_range: tuple[Number, Number] | None = None
    """Bounds on every element, both included, where they are tighter than the type's. It rules out NaN."""
    data: NDArray[Any] | None = field(default=None, kw_only=True)
    """The contents of a constant. No statement writes or allocates such a buffer."""

    def __getitem__(self, indices: Expr | tuple[Expr, ...]) -> Load:
        return Load(self, indices if isinstance(indices, tuple) else (indices,))

    def __repr__(self) -> str:
        return f"Buffer({self.name}, {self.dtype}, {list(self.shape)})"


class Node(Expr, metaclass=_Interning):
    """An expression that its fields determine. A subclass's annotations are its fields."""

    def replace(self, **changes: Any) -> Self:
        """This node with other values for the named fields."""
        return type(self)(*{**dict(zip(self.__match_args__, self.fields, strict=True)), **changes}.values())


class Const(Node):
    """A value that `type` holds exactly: a bool, an int or a float. `ops.const` makes one from any number."""

    value: Number
    type: DType

    def _result_type(self) -> DType:
        assert isinstance(self.value, float) == self.type.is_float, f"{self.value!r} is no {self.type}"
        return self.type

    def __bool__(self) -> bool:
        return bool(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __index__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)


class Binary(Node):
    """Arithmetic on two values of one type.

    `//` and `%` floor, and give 0 for an integer divisor of 0. `rounddiv` is the quotient rounded to the nearest
    integer, ties to even. `/` is for floats. `min` and `max` spread NaN. A shift's count is taken modulo the width.
    """

    op: BinaryOp
    a: Expr
    b: Expr

    def _result_type(self) -> DType:
        assert self.a.dtype is self.b.dtype, f"{self.a.dtype} {self.op} {self.b.dtype}"
        return self.a.dtype


class Compare(Node):
    op: CompareOp
    a: Expr
    b: Expr

    def _result_type(self) -> DType:
        assert self.a.dtype is self.b.dtype, f"{self.a.dtype} {self.op} {self.b.dtype}"
        return BOOL

    def __bool__(self) -> bool:
        # `shape == other` asks whether two sizes are the same formula. `if i == 0` is a mistake.
        against_number = isinstance(self.a, Const) or isinstance(self.b, Const)
        if self.op in ("==", "!=") and (self.is_static or not against_number):
            return (self.a is self.b) == (self.op == "==")
        return super().__bool__()


class Unary(Node):
    """An operation on one value. `round` takes ties to even. `~` is logical not for a bool, bitwise for an integer."""

    op: UnaryOp
    a: Expr

    def _result_type(self) -> DType:
        return self.a.dtype


class Call(Node):
    """A function of floats of one type.

    "fma" is a*b + c with one rounding. "minimum" and "maximum" spread NaN and put -0.0 below 0.0, so the order of
    their operands does not matter. "exp", "log", "pow" and their like stand for the polynomials of
    `ir.elementary`. "libm.sin" and "libm.cos" are the C library's, for tables that must equal another library's.
    """

    function: str
    arguments: tuple[Expr, ...]

    def _result_type(self) -> DType:
        return self.arguments[0].dtype


class Cast(Node):
    """A conversion. Integers wrap; a float is truncated and saturates, NaN giving 0; a bool is `value != 0`."""

    type: DType
    value: Expr

    def _result_type(self) -> DType:
        return self.type


class Reinterpret(Node):
    """The same bits as another type of the same width."""

    type: DType
    value: Expr

    def _result_type(self) -> DType:
        assert self.type.bits == self.value.dtype.bits
        return self.type


class Select(Node):
    """One of two values. A load in an arm needs to be in bounds only when that arm is chosen."""

    condition: Expr
    if_true: Expr
    if_false: Expr

    def _result_type(self) -> DType:
        assert self.condition.dtype is BOOL and self.if_true.dtype is self.if_false.dtype
        return self.if_true.dtype


class Load(Node):
    buffer: Buffer
    indices: tuple[Expr, ...]

    def _result_type(self) -> DType:
        assert all(index.dtype is INDEX for index in self.indices), "indices have the type INDEX"
        return self.buffer.dtype


class Reduce(Node):
    """A fold, in order, over `axes` (the first outermost), each running from 0 up to its extent.

    The `accumulators` start as `inits`, and each step replaces them all at once by `updates`. The value is
    the last state of accumulator number `pick`. Nodes that differ only in `pick` share one loop.

    The `combiner` says how to merge the results of two parts of the domain (see `ir.combiners`), which is what lets
    the steps be regrouped. It is empty where that is not known.
    """

    axes: tuple[Var, ...]
    extents: tuple[Expr, ...]
    accumulators: tuple[Var, ...]
    inits: tuple[Expr, ...]
    updates: tuple[Expr, ...]
    pick: int
    combiner: Combiner = ()

    def _result_type(self) -> DType:
        return self.accumulators[self.pick].dtype

    def _bound_variables(self) -> tuple[Var, ...]:
        return self.axes + self.accumulators

    def picking(self, pick: int) -> Reduce:
        return Reduce(self.axes, self.extents, self.accumulators, self.inits, self.updates, pick, self.combiner)


TRUE, FALSE = Const(True, BOOL), Const(False, BOOL)
ZERO, ONE = Const(0, INDEX), Const(1, INDEX)
