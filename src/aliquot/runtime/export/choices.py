"""Which variants an exported object holds.

They are the leaves of the tree of questions that the compiler asks (see `runtime.variants`). That tree can be
large, and no sizes reach some of its leaves. So a crowd of plausible calls walks it: each compilation follows the
majority of the calls that have no variant yet.
"""

from __future__ import annotations

import numpy as np

from aliquot.codegen.exported import Choice, Interface
from aliquot.compiler.driver import Compilation
from aliquot.ir.evaluate import Array, evaluate
from aliquot.ir.expr import FALSE, Expr, Var
from aliquot.ir.ops import all_of, invert

MOST_VARIANTS = 8
_CALLS = 4096
_LEAST_USUAL_SIZE, _MOST_USUAL_SIZE = 32, 4096
_NEGLIGIBLE_SHARE = 0.01


def choose_variants(interface: Interface, compilation: Compilation) -> list[Choice]:
    """The variants to export, likeliest first. One assumes no more than the function does, so every call is served."""
    func, calls = interface.func, _plausible_calls(interface)
    waiting = _passing_checks(interface, calls)
    negligible = _NEGLIGIBLE_SHARE * waiting.sum()
    choices: list[Choice] = []
    while waiting.sum() > negligible and len(choices) < MOST_VARIANTS - 1:
        majority = _Majority(calls, waiting)
        lowered = compilation.lower(majority.holds).lowered
        choices.append(Choice(lowered, all_of([*majority.conditions, *lowered.assumptions])))
        waiting = waiting & ~majority.members
    if all(set(choice.lowered.assumptions) - set(func.assumptions) for choice in choices):
        choices.append(Choice(compilation.lower(None).lowered, FALSE))
    return choices


class _Majority:
    """Answers each question as most of its members do, and drops the others."""

    def __init__(self, calls: dict[Var, Array], members: Array) -> None:
        self._calls, self.members = calls, members
        self.conditions: list[Expr] = []

    def holds(self, condition: Expr) -> bool:
        answers = evaluate(condition, self._calls)
        answer = bool(2 * (self.members & answers).sum() > self.members.sum())
        self.members = self.members & (answers == answer)
        self.conditions.append(condition if answer else invert(condition))
        return answer


def _plausible_calls(interface: Interface) -> dict[Var, Array]:
    """A value of each scalar for each call. They are the same every time, and so is the object."""
    random = np.random.default_rng(0)
    calls = {}
    for var in interface.scalars:
        values = np.exp(random.uniform(np.log(_LEAST_USUAL_SIZE), np.log(_MOST_USUAL_SIZE), _CALLS))
        if var.dtype.is_float:
            values /= np.sqrt(_LEAST_USUAL_SIZE * _MOST_USUAL_SIZE)  # Around 1, like a scale.
        elif var.kind != "size":  # It may be a length, but also an offset or a flag.
            values = np.minimum(values * random.integers(0, 2, _CALLS), var.dtype.limits[1])
        calls[var] = values.astype(var.dtype.numpy)
    return calls | {var: evaluate(formula, calls) for var, formula in interface.derived.items()}


def _passing_checks(interface: Interface, calls: dict[Var, Array]) -> Array:
    """The calls that pass the checks. One that hardly any pass, such as an equality of sizes, is left out."""
    passing = np.ones(_CALLS, bool)
    for check in interface.func.checks:
        if check.condition.is_static:
            fewer = passing & evaluate(check.condition, calls)
            passing = fewer if fewer.mean() > _NEGLIGIBLE_SHARE else passing
    return passing
