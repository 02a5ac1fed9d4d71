"""Calls that run nothing, but tell `warm_up` which kernels they would need, and at which sizes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from aliquot.compiler.formulas import Values
from aliquot.runtime.variants import Variants

_current: ContextVar[Rehearsal | None] = ContextVar("rehearsal", default=None)
rehearsal = _current.get


class Rehearsal:
    def __init__(self) -> None:
        self.calls: dict[Variants, list[Values]] = {}
        self.output_shapes: list[tuple[int, ...]] = []
        self.afterwards: dict[object, Callable[[], None]] = {}
        """What those who were called want done once they have seen all the sizes."""

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """A kernel that this thread calls meanwhile compiles nothing, and fills its outputs with zeros."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
        for finish in self.afterwards.values():
            finish()
