"""The programs for calls that differ only in their lengths and numbers, and when to trace another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aliquot.compiler.formulas import Values
from aliquot.frontend.jit.program import Pattern, Program
from aliquot.ir.expr import Expr


class ProgramCache:
    def __init__(self) -> None:
        self._programs: list[Program] = []
        self._patterns: list[Pattern] = []
        """The lengths of each argument that have never varied."""

    def find(self, leaves: Sequence[Any]) -> tuple[Program, Values] | None:
        """The oldest program that serves a call, as it knows the most constants, and the call's sizes and scalars."""
        for program in self._programs:
            if (values := program.values_for(leaves)) is not None:
                return program, values
        return None

    def trace(
        self, run: Callable[[list[Any]], Any], leaves: Sequence[Any], names: Sequence[str]
    ) -> tuple[Program, Values]:
        shapes = [leaf.shape if isinstance(leaf, np.ndarray) else () for leaf in leaves]
        patterns = list(map(_generalised, self._patterns or shapes, shapes))
        program = Program(run, leaves, names, patterns)
        values = program.values_for(leaves)
        assert values is not None, "a call passes the guards of its own trace"
        self._patterns = patterns
        self._programs.append(program)
        return program, values

    def varying_pin(self, program: Program) -> tuple[str, Expr] | None:
        """A line that needs a formula as a plain number, if that number is known to vary."""
        for line, pins in program.pinned.items():
            is_size = any(var.kind == "size" for formula, _ in pins for var in formula.variables)
            numbers = {repr([number for _, number in each.pinned.get(line, pins)]) for each in self._programs}
            if is_size or len(numbers) > 1:
                return line, pins[0][0]
        return None


def _generalised(pattern: Pattern, shape: tuple[int, ...]) -> Pattern:
    return tuple(length if length == fixed else None for fixed, length in zip(pattern, shape, strict=True))
