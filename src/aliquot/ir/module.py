"""A module: functions by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NoReturn

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.text import Scripted


class NoFunctionError(ArgumentValueError, KeyError):
    """A name that none of a module's functions has."""

    __str__ = ArgumentValueError.__str__  # A KeyError would quote it.


class IRModule(dict[str, PrimFunc], Scripted):
    """A dict from names to functions, which can be scheduled, compiled and printed together."""

    def __init__(self, functions: Mapping[str, PrimFunc] | None = None) -> None:
        if not isinstance(functions, Mapping | None):
            raise ArgumentTypeError(
                f"functions: got {type(functions).__name__}, expected a dict such as {{'main': func}}"
            )
        for name, func in (functions or {}).items():
            if not isinstance(name, str) or not isinstance(func, PrimFunc):
                raise ArgumentTypeError(
                    f"functions: got {name!r} for a {type(func).__name__}, expected names for PrimFuncs"
                )
        super().__init__(functions or {})

    @staticmethod
    def from_expr(expr: PrimFunc) -> IRModule:
        """The module of one function, under that function's name."""
        return IRModule({expr.name if isinstance(expr, PrimFunc) else "main": expr})

    def __missing__(self, name: str) -> NoReturn:
        raise NoFunctionError(f"the module has no function {name!r}; it has {', '.join(map(repr, self)) or 'none'}")
