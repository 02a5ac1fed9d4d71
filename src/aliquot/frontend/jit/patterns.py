"""Which axes of a function's arguments vary. It is kept on disk, so that the next process starts symbolic."""

from __future__ import annotations

import contextlib
import functools
import pickle
import types
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeAlias

from aliquot.codegen.llvm_targets import resolve_target
from aliquot.runtime import cache

Pattern: TypeAlias = tuple[int | None, ...]
"""A shape with None for each symbolic length."""
Patterns: TypeAlias = tuple[Pattern, ...]
"""One for each argument."""


class Experience:
    """What is known of the calls that differ only in their lengths. It picks a kernel, and never changes a result.

    So `name` need not tell every two functions apart.
    """

    def __init__(self, name: str) -> None:
        self._key = cache.key_for(resolve_target(), "patterns", name)
        self._learnt: dict[Hashable, Patterns] = {}
        """The lengths that have never varied, for each count of channels."""
        self._warm: set[Patterns] = set()
        self._read()

    def _read(self) -> set[Patterns]:
        """Takes in what the disk has, and gives the warm patterns among that."""
        payload = cache.load(self._key)
        learnt, warm = pickle.loads(payload) if payload else ({}, set())
        self._warm = self._warm | warm
        for channels, patterns in learnt.items():
            self._learnt[channels] = generalised(self._learnt.get(channels), patterns)
        return set(warm)

    @contextlib.contextmanager
    def _updating(self) -> Iterator[None]:
        with cache.claiming(self._key):
            self._read()
            yield
            cache.store(self._key, pickle.dumps((dict(self._learnt), self._warm)))

    def warm_patterns(self, shapes: Patterns) -> Patterns | None:
        """The narrowest patterns that were warmed up and that these shapes fit."""
        fitting = [patterns for patterns in self._warm if generalised(patterns, shapes) == patterns]
        return min(
            fitting, key=lambda patterns: (sum(each.count(None) for each in patterns), str(patterns)), default=None
        )

    def patterns_for(self, channels: Hashable, shapes: Patterns) -> Patterns:
        self._read()
        return self.warm_patterns(shapes) or generalised(self._learnt.get(channels), shapes)

    def learn(self, channels: Hashable, patterns: Patterns) -> None:
        if patterns != self._learnt.get(channels) and patterns not in self._warm:
            with self._updating():
                self._learnt[channels] = generalised(self._learnt.get(channels), patterns)

    def learn_warm(self, patterns: Patterns) -> None:
        if patterns not in self._read():
            with self._updating():
                self._warm = self._warm | {patterns}


def generalised(patterns: Patterns | None, shapes: Patterns) -> Patterns:
    return tuple(
        tuple(length if length == fixed else None for fixed, length in zip(pattern, shape, strict=True))
        for pattern, shape in zip(patterns or shapes, shapes, strict=True)
    )


def lasting_name(thing: object, within: Sequence[object] = ()) -> str:
    """A text for a function or a constant that another process would write too: it has no address in it."""
    parts: Sequence[object]
    match thing:
        case _ if any(thing is each for each in within):
            return ""
        case str() | bytes() | int() | float() | None:
            return repr(thing)
        case tuple():
            parts = thing
        case types.CodeType():
            parts = thing.co_qualname, thing.co_code, thing.co_names, thing.co_consts
        case types.FunctionType():
            parts = thing.__module__, thing.__code__, *filter(callable, closure_of(thing).values())
        case types.MethodType():
            parts = thing.__func__, type(thing.__self__)
        case functools.partial():
            parts = thing.func, thing.args, tuple(thing.keywords.items())
        case type():
            parts = thing.__module__, thing.__qualname__
        case _:
            parts = (type(thing),)
    return f"({', '.join(lasting_name(part, (*within, thing)) for part in parts)})"


def closure_of(function: types.FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    return found
