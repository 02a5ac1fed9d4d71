"""Specialising for one call, in such a way that the result serves others.

Sizes and scalars are variables, but the call at hand gives each a value. Whenever a tracer or the compiler depends on
such a value, the question is answered for that call and the answer is kept as a *guard*. What comes out is then right
for every call that passes the guards.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from aliquot.arith.facts import Facts
from aliquot.compiler.formulas import Formula, Values, compile_formula
from aliquot.ir.expr import Expr
from aliquot.ir.ops import const, invert
from aliquot.te.sizes import Oracle


class Guards(Oracle):
    """The answers that were given from an `example` call. With no example, a question gets its usual answer."""

    def __init__(self, example: Values | None, conditions: Iterable[Expr] = ()) -> None:
        self.example = example
        self.conditions = list(conditions)
        """In the order of the questions. Each may lean on those before it."""
        self._tests: list[Formula] = list(map(compile_formula, self.conditions))
        self._facts = Facts()

    def value(self, expr: Expr) -> Any:
        """The value of a static expression in the example. It leaves no guard, so only a message may depend on it."""
        return compile_formula(expr)(self.example or {})

    def holds(self, condition: Expr, usual: bool = False) -> bool:
        """Whether `condition` is true of the example, and so of every call that passes."""
        answer = bool(self.value(condition)) if self._knows(condition) else usual
        self._keep(condition if answer else invert(condition))
        return answer

    def decide(self, condition: Expr) -> bool | None:
        return self.holds(condition) if self._knows(condition) else super().decide(condition)

    def suppose(self, condition: Expr, usual: bool) -> bool:
        return self.holds(condition, usual) if self.example is None else super().suppose(condition, usual)

    def show(self, shape: Sequence[Expr]) -> str:
        return str(tuple(map(self.value, shape))) if all(map(self._knows, shape)) else super().show(shape)

    def _knows(self, expr: Expr) -> bool:
        return expr.variables <= (self.example or {}).keys()

    def pin(self, expr: Expr) -> Any:
        """The value of `expr` in the example, which every call that passes then has."""
        value = self.value(expr)
        self._keep(expr.not_equal(expr) if value != value else expr.equal(const(value, expr.dtype)))
        return value

    def first_failed(self, values: Values) -> int | None:
        """The number of the first guard that a call does not pass."""
        return next((number for number, test in enumerate(self._tests) if not test(values)), None)

    def admit(self, values: Values) -> bool:
        return self.first_failed(values) is None

    def _keep(self, guard: Expr) -> None:
        if guard.variables and not self._facts.proves(guard):
            self.conditions.append(guard)
            self._tests.append(compile_formula(guard))
            self._facts = self._facts.assuming(guard)
