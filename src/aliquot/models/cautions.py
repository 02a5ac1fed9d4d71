"""Warnings about an image. They point at the caller's line, though the image may have been read on another thread."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from aliquot.frontend.batch import across_threads
from aliquot.frontend.jit.tracer import caution

_Result = TypeVar("_Result")
_held: ContextVar[list[tuple[str, str]] | None] = ContextVar("held", default=None)


def warn(problem: str, remedy: str) -> None:
    if (held := _held.get()) is None:
        caution(problem, remedy)
    else:
        held.append((problem, remedy))


def across_images(work: Callable[[int], None], count: int) -> None:
    """`across_threads`, after which the calling thread gives the warnings, in the order of the images."""
    held: list[list[tuple[str, str]]] = [[] for _ in range(count)]

    def holding(number: int) -> None:
        token = _held.set(held[number])
        try:
            work(number)
        finally:
            _held.reset(token)

    across_threads(holding, range(count))
    for of_one_image in held:
        for problem, remedy in of_one_image:
            warn(problem, remedy)


def read_across_images(read: Callable[[int], _Result], count: int) -> list[_Result]:
    results: dict[int, _Result] = {}
    across_images(lambda number: results.update({number: read(number)}), count)
    return [results[number] for number in range(count)]
