"""Calls that are made up, by `warm_up` or by an `explain`, and what they tell of the kernels that they need."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Literal

from aliquot.compiler.formulas import Values
from aliquot.runtime.variants import Variant, Variants

_current: ContextVar[Rehearsal | None] = ContextVar("rehearsal", default=None)
rehearsal = _current.get


class Rehearsal:
    """What a kernel does meanwhile depends on `wants`.

    "nothing": It compiles nothing, and fills its outputs with zeros.
    "best": It runs the variant for the call's sizes.
    "any": It runs any variant that is right for them, so that odd sizes compile little.
    """

    def __init__(self, wants: Literal["nothing", "best", "any"] = "nothing") -> None:
        self.wants = wants
        self.calls: dict[Variants, list[Values]] = {}
        self.output_shapes: list[tuple[int, ...]] = []
        self.afterwards: dict[object, Callable[[], None]] = {}
        """What those who were called want done once they have seen all the sizes."""
        self.obstacle: str | None = None
        """Why no number of calls would do."""

    def variant_for(self, variants: Variants, values: Values) -> Variant:
        self.calls.setdefault(variants, []).append(values)
        return variants.warmed_for(values, is_usual=self.wants == "best")

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with _setting(self):
            yield
        for finish in self.afterwards.values() if self.wants != "nothing" else ():
            finish()


def in_earnest() -> contextlib.AbstractContextManager[None]:
    """For work whose results outlast the rehearsal."""
    return _setting(None)


@contextlib.contextmanager
def _setting(current: Rehearsal | None) -> Iterator[None]:
    token = _current.set(current)
    try:
        yield
    finally:
        _current.reset(token)
