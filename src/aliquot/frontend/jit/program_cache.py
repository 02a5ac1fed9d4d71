"""The programs for calls that differ only in their lengths and numbers, and when to trace another."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from aliquot.compiler.formulas import Values
from aliquot.frontend.jit.patterns import Experience, Patterns, generalised
from aliquot.frontend.jit.program import Program, Run, trace
from aliquot.frontend.jit.tracer import Place
from aliquot.locks import COMPILER_LOCK
from aliquot.runtime.log import Origin


class ProgramCache:
    """Calls with different counts of `channels` have programs of their own, unless warming up has covered them."""

    def __init__(self, name: str, lasting_name: str) -> None:
        self._name, self._experience = name, Experience(lasting_name)
        self._programs: dict[Hashable, list[Program]] = {}
        self._seen: dict[Hashable, Patterns] = {}
        """The lengths that have never varied in this process."""

    def program_for(
        self, run: Run, leaves: Sequence[Any], names: Sequence[str], channels: Hashable
    ) -> tuple[Program, Values]:
        """The oldest program that serves a call, as it knows the most constants, and the call's sizes and scalars.

        No lock is held while tracing, so threads that start together each trace. They then share the first program.
        """
        if found := self.find(leaves, channels):
            return found
        shapes = _shapes(leaves)
        patterns = self._experience.patterns_for(channels, shapes)
        programs, seen = self._family(channels, shapes), generalised(self._seen.get(channels), shapes)
        origin = Origin(f"the jitted {self._name}", _reason(programs, patterns, leaves))
        program = trace(run, leaves, names, patterns, seen, origin)
        self._seen[channels] = seen
        self._experience.learn(channels, program.patterns)
        with COMPILER_LOCK:
            if not _find(programs, leaves):
                programs.append(program)
        found = _find(programs, leaves)
        assert found is not None, "a call passes the guards of its own trace"
        return found

    def find(self, leaves: Sequence[Any], channels: Hashable) -> tuple[Program, Values] | None:
        return _find(self._family(channels, _shapes(leaves)), leaves)

    def _family(self, channels: Hashable, shapes: Patterns) -> list[Program]:
        return self._programs.setdefault((self._experience.warm_patterns(shapes) or channels,), [])

    def _family_of(self, program: Program) -> list[Program]:
        return next(each for each in list(self._programs.values()) if program in each)

    def keep_to(self, program: Program) -> None:
        """Gives the calls that fit the widest patterns of its family those patterns, here and in later processes."""
        family = self._family_of(program)
        patterns = family[-1].patterns
        self._programs.setdefault((patterns,), [each for each in family if each.patterns == patterns])
        self._experience.learn_warm(patterns)

    def varying_pin(self, program: Program, least: int | None = None) -> Place | None:
        """A place that needs a formula as a plain number, if that is known to vary, or has had `least` values."""
        for place, pins in program.pinned.items():
            is_size = any(var.kind == "size" for formula, _ in pins for var in formula.variables)
            family = self._family_of(program)
            numbers = {repr([number for _, number in each.pinned.get(place, pins)]) for each in family}
            if len(numbers) >= (least or (1 if is_size else 2)):
                return place
        return None


def _shapes(leaves: Sequence[Any]) -> Patterns:
    return tuple(leaf.shape if isinstance(leaf, np.ndarray) else () for leaf in leaves)


def _find(programs: Sequence[Program], leaves: Sequence[Any]) -> tuple[Program, Values] | None:
    for program in programs:
        if (values := program.values_for(leaves)) is not None:
            return program, values
    return None


def _reason(programs: Sequence[Program], patterns: Patterns, leaves: Sequence[Any]) -> str:
    if not programs:
        return "this is its first call with these dtypes, ranks, channels and constants"
    if programs[-1].patterns != patterns:
        return "an axis has a new length"
    return f"its last trace is for calls with `{programs[-1].failed_guard(leaves)}`"
