"""Specialising for one call, in such a way that the result serves others.

Sizes and scalars are variables, but the call at hand gives each a value. Whenever a tracer or the compiler depends on
such a value, the question is answered for that call and the answer is kept as a *guard*. What comes out is then right
for every call that passes the guards.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from aliquot.arith.facts import Facts
from aliquot.compiler.formulas import Formula, Values, compile_formula
from aliquot.ir.expr import Expr
from aliquot.ir.ops import const, invert


class Guards:
    """The answers that were given from an `example` call. With no example, every open question is answered no."""

    def __init__(self, example: Values | None, conditions: Iterable[Expr] = ()) -> None:
        self.example = example
        self.conditions = list(conditions)
        """In the order of the questions. Each may lean on those before it."""
        self._tests: list[Formula] = list(map(compile_formula, self.conditions))
        self._facts = Facts()

    def value(self, expr: Expr) -> Any:
        """The value of a static expression in the example. It leaves no guard, so only a message may depend on it."""
        return compile_formula(expr)(self.example or {})

    def holds(self, condition: Expr) -> bool:
        """Whether `condition` is true of the example, and so of every call that passes."""
        answer = (self.example is not None or not condition.variables) and bool(self.value(condition))
        self._keep(condition if answer else invert(condition))
        return answer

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
