"""The state of one run of a user's function over stand-ins: its guards, and the lines that pinned a value."""

from __future__ import annotations

import inspect
import itertools
import linecache
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple

from aliquot.compiler.guards import Guards
from aliquot.errors import TraceError
from aliquot.ir.expr import Const, Expr, Number, Var

_current: ContextVar[Tracer | None] = ContextVar("trace", default=None)


class Overloads(NamedTuple):
    """What NumPy's ufuncs and functions, and Aliquot's operators, do with traced values.

    It is the seam of this package: they are written in terms of Scalars, and a Scalar must answer them too.
    """

    ufunc: Callable[..., Any]
    function: Callable[..., Any]
    operator: Callable[..., Any]


class Place(NamedTuple):
    """In the user's source."""

    line: str
    expression: str
    """The part of the line that is being evaluated. It is empty where Python does not have the source."""


class Tracer:
    def __init__(self, overloads: Overloads, *, converts: bool = False) -> None:
        self.overloads = overloads
        self.converts, self.has_converted = converts, False
        """Whether `int` and `float` keep a formula symbolic, and whether they have done so."""
        self.values: dict[Var, Number] = {}
        self.guards = Guards(self.values)
        self.pinned: dict[Place, list[tuple[Expr, Number]]] = {}
        """The formulas that each place needed as plain numbers, with those numbers."""
        self.overwritten: list[tuple[weakref.ref[Any], str]] = []
        """The real arrays that NumPy would have changed, and the lines that would have."""

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with self.guards.answering():
                yield
        finally:
            _current.reset(token)


def is_tracing(expr: Expr) -> bool:
    """Whether the trace that `expr` belongs to is running in this thread."""
    return (tracer := _current.get()) is not None and expr.variables <= tracer.values.keys()


def current() -> Tracer:
    if (trace := _current.get()) is None:
        raise escaped()
    return trace


def _guards_for(expr: Expr) -> Guards:
    if not expr.variables:
        return Guards({})
    if not expr.variables <= current().values.keys():
        raise escaped()
    return current().guards


def example(expr: Expr) -> Any:
    """The value of a static expression in the call at hand. Nothing but a message may depend on it."""
    return expr.value if isinstance(expr, Const) else _guards_for(expr).value(expr)


def example_shape(shape: tuple[Expr, ...]) -> tuple[int, ...]:
    return tuple(map(example, shape))


def holds(condition: Expr) -> bool:
    return bool(condition.value) if isinstance(condition, Const) else _guards_for(condition).holds(condition)


def pin(expr: Expr) -> Any:
    """The value of a static expression as a Python number. The trace then serves that value alone."""
    value = _guards_for(expr).pin(expr)
    if expr.variables:
        current().pinned.setdefault(users_place(), []).append((expr, value))
    return value


def _is_ours(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("aliquot", "numpy")


def users_place() -> Place:
    """The innermost place on the stack that is neither Aliquot's nor NumPy's."""
    frame = inspect.currentframe()
    while frame is not None and _is_ours(frame):
        frame = frame.f_back
    if frame is None:
        return Place("an unknown line", "")
    file, number = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(file, number)
    _, last, start, stop = next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    expression = text.encode()[start : stop if last == number else None].decode(errors="replace").strip()
    return Place(line_at(file, number), expression)


def line_at(file: str, number: int) -> str:
    text = linecache.getline(file, number).strip()
    return (f"{file}:{number}" if file else "an unknown line") + (f" (`{text}`)" if text else "")


def users_line() -> str:
    return users_place().line


def unsupported(operation: str, remedy: str = "do that outside the function") -> TraceError:
    return TraceError(f"{operation} is not supported in a jitted function, at {users_line()}; {remedy}")


class _MissingAttributeError(TraceError, AttributeError):
    """It is an AttributeError too, so `hasattr` answers as it would of the real thing."""


def missing_attribute(kind: type, name: str) -> AttributeError:
    return _MissingAttributeError(
        f"`.{name}` is no attribute of {kind.__name__}, at {users_line()}; a jitted function is NumPy code, even "
        "if it is given torch tensors, so write .transpose() for .permute() and .astype('float32') for .float()"
    )


def caution(problem: str, remedy: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the user's line, however deep in Aliquot this is."""
    depth, frame = 1, inspect.currentframe()
    while frame is not None and _is_ours(frame):
        depth, frame = depth + 1, frame.f_back
    warnings.warn(f"{problem}; {remedy}", category, stacklevel=depth)


def escaped() -> TraceError:
    return TraceError(
        f"a traced value is used after the call that traced it, or in another thread, at {users_line()}; "
        "return it from the jitted function instead of storing it, and work on it in that function's own thread"
    )
