"""The state of one run of a user's function over stand-ins.

Sizes and scalars are variables, but the call that is being traced gives each a value. Whenever the run depends on
such a value, the question is answered for that call and kept as a *guard*. The result then serves every call that
passes the guards.
"""

from __future__ import annotations

import inspect
import linecache
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from aliquot.arith.facts import Facts
from aliquot.compiler.formulas import compile_formula
from aliquot.errors import TraceError
from aliquot.ir.expr import Const, Expr, Number, Var
from aliquot.ir.ops import const

_current: ContextVar[Tracer | None] = ContextVar("trace", default=None)


class Overloads(NamedTuple):
    """What NumPy's ufuncs and functions, and Aliquot's operators, do with traced values.

    It is the seam of this package: they are written in terms of Scalars, and a Scalar must answer them too.
    """

    ufunc: Callable[..., Any]
    function: Callable[..., Any]
    operator: Callable[..., Any]


class Tracer:
    def __init__(self, overloads: Overloads) -> None:
        self.overloads = overloads
        self.values: dict[Var, Number] = {}
        self.guards: list[Expr] = []
        """Each may lean on those before it."""
        self.pinned: dict[str, list[tuple[Expr, Number]]] = {}
        """The formulas that each of the user's lines needed as plain numbers, with those numbers."""
        self._facts = Facts()

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def guard(self, condition: Expr) -> None:
        if not self._facts.proves(condition):
            self.guards.append(condition)
            self._facts = self._facts.assuming(condition)


def current() -> Tracer:
    if (trace := _current.get()) is None:
        raise escaped()
    return trace


def example(expr: Expr) -> Any:
    """The value of a static expression in the call at hand. Nothing but a message may depend on it."""
    if isinstance(expr, Const):
        return expr.value
    values = current().values
    if not expr.variables <= values.keys():
        raise escaped()
    return compile_formula(expr)(values)


def example_shape(shape: tuple[Expr, ...]) -> tuple[int, ...]:
    return tuple(map(example, shape))


def holds(condition: Expr) -> bool:
    answer = bool(example(condition))
    if condition.variables:
        current().guard(condition if answer else ~condition)
    return answer


def pin(expr: Expr) -> Any:
    """The value of a static expression as a Python number. The trace then serves that value alone."""
    value = example(expr)
    if expr.variables:
        current().guard(expr.not_equal(expr) if value != value else expr.equal(const(value, expr.dtype)))
        current().pinned.setdefault(users_line(), []).append((expr, value))
    return value


def users_line() -> str:
    """The innermost line on the stack that is neither Aliquot's nor NumPy's."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in ("aliquot", "numpy"):
        frame = frame.f_back
    if frame is None:
        return "an unknown line"
    file, number = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(file, number).strip()
    return f"{file}:{number}" + (f" (`{text}`)" if text else "")


def unsupported(operation: str, remedy: str = "do that outside the function") -> TraceError:
    return TraceError(f"{operation} is not supported in a jitted function, at {users_line()}; {remedy}")


def escaped() -> TraceError:
    return TraceError(
        f"a traced value is used after the call that traced it, at {users_line()}; "
        "return it from the jitted function instead of storing it"
    )
