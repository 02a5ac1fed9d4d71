"""The state of all that a function reads besides its arguments.

A trace makes constants of it, so the program is right only while it stays as it was. And what the function changes in
it, such as a generator of random numbers, changes in the trace alone.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import pickle
import types
import weakref
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aliquot.frontend.jit.operands import Traced
from aliquot.frontend.jit.reachable import Line, Path, Reached, Search, is_generator, is_plain
from aliquot.frontend.jit.scalar import Scalar
from aliquot.frontend.jit.tracer import line_at
from aliquot.runtime.arrays import is_torch_tensor

# Every call tests so many names, and the elements of an array of this size. All are compared before a new trace.
_MOST_WATCHED = 64
_MOST_BYTES_WATCHED = 1024
_MOST_BYTES_COMPARED = 1 << 24
_COLLECTIONS = list, tuple, dict, collections.deque

Problem: TypeAlias = tuple[str, str]
"""What may differ from the plain function, and the remedy."""


class Surroundings:
    """A snapshot of what `function` leads to: see `Search.complete`. It does not keep `objects` alive."""

    def __init__(self, function: Callable[..., Any], objects: Mapping[str, Any], arrays: Collection[str]) -> None:
        search = Search.complete(function, objects, arrays)
        values = {path: each for path, each in search.reached.items() if each.keys_read is None}
        watches = ((path, _watch(each)) for path, each in values.items())
        # One fails at once where the user's class makes a new object for each read.
        self._watches = dict(itertools.islice(((path, w) for path, w in watches if w and _pass([w])), _MOST_WATCHED))
        self._states = {path: _state_of(each.value) for path, each in values.items()}
        self._sources = {path: (each.name, each.line) for path, each in values.items()}
        self._evident = list(_evident_problems(search))
        self._logs: set[Path] = set()
        """The lists and dicts that the function itself adds to."""

    def look_unchanged(self) -> bool:
        """The quick test, which every call makes."""
        return not self._watches or _pass(self._watches.values())

    def first_change_since(self, earlier: Surroundings) -> str | None:
        """The name of a value that differs, if any. Draws of random numbers do not count."""
        for path, new in self._states.items():
            old = earlier._states.get(path)
            is_in_log = any(path[:depth] in earlier._logs for depth in range(len(path) + 1))
            if old != new and new.kind != "generator" and not (is_in_log and (old is None or path in earlier._logs)):
                return self._sources[path][0]
        return None

    def problems_of_trace(self, before: Surroundings, earlier: Surroundings) -> list[Problem]:
        """For the snapshot after a trace: what it did once that the plain function does in every call.

        `earlier` is the snapshot that this one replaces.
        """
        problems, self._logs = list(self._evident), set(earlier._logs)
        for path, new in self._states.items():
            (name, line), old = self._sources[path], before._states.get(path, new)
            if old == new:
                continue
            if old.kind == new.kind == "collection":
                self._logs.add(path)
            elif old.kind == new.kind == "generator":
                problems.append(_same_draws(f"`{name}`", line))
            elif old.kind == new.kind == "number" or new.kind == "traced":
                problem = f"`{name}`, which is read at {line_at(*line)}, is updated only when the function is traced"
                problems.append((problem, "pass it in, and return its new value"))
        self._watches = {path: watch for path, watch in self._watches.items() if path not in self._logs}
        return problems


def _evident_problems(search: Search) -> Iterator[Problem]:
    """Those that the code alone shows."""
    for name, file, reads in search.functions:
        yield from (_same_draws("a generator with no seed", (file, line)) for line in reads.unseeded_lines)
        for line in reads.type_test_lines if "." in name else ():  # `conversions` does not reach through a dot.
            yield f"type() of a traced value, at {line_at(file, line)}, gives its stand-in's class", "use isinstance"


def _same_draws(source: str, line: Line) -> Problem:
    return (
        f"random numbers are drawn from {source}, at {line_at(*line)}, only when the function is traced, "
        "so later calls repeat them",
        "draw them outside, and pass them in",
    )


def _pass(watches: Iterable[Callable[[], bool]]) -> bool:
    try:
        for is_unchanged in watches:
            if not is_unchanged():
                return False
    except (AttributeError, LookupError, ReferenceError, TypeError, ValueError):  # A part of a name is gone.
        return False
    return True


def _watch(reached: Reached) -> Callable[[], bool] | None:
    """A quick test that a name stands for what it did, if there is one."""
    getter, value, kind = reached.getter, reached.value, type(reached.value)
    if getter is None or kind is types.ModuleType:
        return None
    if is_plain(value):
        return lambda: getter() is value
    if kind is np.ndarray and value.nbytes <= _MOST_BYTES_WATCHED:
        elements = value.tobytes()
        return lambda: getter() is value and value.tobytes() == elements
    if issubclass(kind, _COLLECTIONS):  # It cannot be held weakly. Its items have tests of their own.
        address, length = id(value), len(value)
        return lambda: id(now := getter()) == address and len(now) == length
    held = _held(value)
    if is_torch_tensor(value) and not value.is_inference():
        version = value._version
        return lambda: (now := getter()) is held() is not None and now._version == version
    if kind is set and len(value) <= _MOST_WATCHED:
        members = frozenset(value)
        return lambda: getter() == members
    return lambda: getter() is held() is not None


def _held(value: Any) -> Callable[[], Any]:
    """Gives `value`, if possible without keeping it alive."""
    return weakref.ref(value) if type(value).__weakrefoffset__ else itertools.repeat(value).__next__


class _Identity:
    """Equals another of the same object. An id would not do, as a later object may have it too."""

    def __init__(self, value: object) -> None:
        self._value = _held(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self._value() is other._value() is not None


class _State(NamedTuple):
    kind: str
    summary: object


def _state_of(value: Any) -> _State:
    """Enough of a value to tell that it has changed. Its attributes and items have states of their own."""
    kind: Any = type(value)
    if issubclass(kind, Traced | Scalar):
        return _State("traced", _Identity(value))
    if is_plain(value):
        is_number = issubclass(kind, int | float | np.number) and kind is not bool
        has_floats = issubclass(kind, float | np.floating | tuple)  # Text tells 0.0 from -0.0, and NaN equals NaN.
        return _State("number" if is_number else "plain", (kind, repr(value) if has_floats else value))
    if issubclass(kind, np.ndarray) and value.nbytes <= _MOST_BYTES_COMPARED:
        return _State("array", (value.dtype, value.shape, zlib.crc32(np.asarray(value).tobytes())))
    if is_torch_tensor(value):
        return _State("array", (_Identity(value), 0 if value.is_inference() else value._version))
    if is_generator(value):
        state = value.get_state().numpy() if kind.__module__.startswith("torch") else value
        return _State("generator", zlib.crc32(pickle.dumps(state)))
    if issubclass(kind, _COLLECTIONS):
        return _State("collection", len(value))
    if issubclass(kind, set | frozenset):
        return _State("collection", hash(frozenset(value)))
    if kind.__eq__ is not object.__eq__:
        with contextlib.suppress(TypeError):
            return _State("object", hash(value))
    return _State("object", _Identity(value))
