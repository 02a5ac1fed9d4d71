"""aq.tune: times the scheduler's next best candidates, and keeps the fastest."""

from __future__ import annotations

import functools
import math
import numbers
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.jit.jitted import Jitted
from aliquot.runtime.arrays import as_array
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.variants import Variant
from aliquot.schedule.auto.choices import Choices

_LEAST_GAIN = 1.05
"""A smaller one may be noise."""

_MOST_ESTIMATED_LOSS = 3.0
_ROUNDS, _TURN_SECONDS = 4, 0.01


class Trial(NamedTuple):
    decision: str
    candidate: str
    speedup: float
    """Over the fastest before it."""
    is_kept: bool


@dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` found. The times are those of one call, in seconds."""

    untuned: float
    tuned: float
    trials: tuple[Trial, ...]

    @property
    def speedup(self) -> float:
        return self.untuned / self.tuned

    def __repr__(self) -> str:
        lines = [f"{each.decision}: {each.candidate} ({each.speedup:.2f}x)" for each in self.trials if each.is_kept]
        times = f"{self.untuned * 1e3:.3g} ms untuned, {self.tuned * 1e3:.3g} ms tuned"
        return "\n".join([*lines, f"{len(self.trials)} candidates timed: {times}"])


def tune(function: Kernel | Jitted, /, *args: Any, seconds: float = 10, **keywords: Any) -> Tuning:
    """Times other schedules of `function` on these arguments for about so many `seconds`. No result changes.

    The fastest then serves calls of the same sizes, here and through the disk cache in later processes.
    """
    if not isinstance(seconds, numbers.Real) or not 0 <= seconds < math.inf:
        raise ArgumentValueError(f"seconds: got {seconds!r}, expected a number that is not negative")
    search, start = _Search(*_kernel_call(function, args, keywords)), time.perf_counter()
    with tqdm(total=seconds, desc="tuning", bar_format="{l_bar}{bar}| {elapsed}", disable=None, leave=False) as bar:
        try:
            for decision, rank, candidate in search.candidates():
                if (elapsed := time.perf_counter() - start) >= seconds:
                    break
                bar.update(elapsed - bar.n)
                search.attempt(decision, rank, candidate)
            return search.finish()
        finally:
            search.use(search.best)


def _kernel_call(
    function: object, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Kernel, list[Any], Mapping[str, object]]:
    if not isinstance(function, Kernel | Jitted):
        raise ArgumentTypeError(f"function: got {type(function).__name__}, expected a Kernel or a function made by jit")
    function(*args, **keywords)  # This refuses bad arguments in the usual words.
    kernel, arrays, scalars = (
        (function, args, keywords) if isinstance(function, Kernel) else function._kernel_call(args, keywords)
    )
    if kernel._func.scheduled:
        raise ArgumentValueError(
            "function: got a kernel built from a Schedule, which leaves nothing to choose; build it without"
        )
    return kernel._for_layouts([as_array(each, "args") for each in arrays], scalars)


class _Search:
    """Changes one decision at a time, the closest calls first, and keeps each change that pays."""

    def __init__(self, kernel: Kernel, arrays: list[Any], keywords: Mapping[str, object]) -> None:
        binding = kernel._signature.bind(arrays, keywords)
        for position, shape, dtype in binding.missing:
            arrays.insert(position, np.empty(shape, dtype))
        self._kernel, self._values, self._run = kernel, binding.values, functools.partial(kernel, *arrays, **keywords)
        self.best, self._choices = self._untuned, _ = self._compile({})
        self._trials: list[Trial] = []

    def _compile(self, ranks: Mapping[str, int]) -> tuple[Variant, Choices]:
        compiled, choices = self._kernel._variants.compile(self._values, ranks)
        return Variant(compiled, self._values), choices

    def candidates(self) -> Iterator[tuple[str, int, str]]:
        tried: set[tuple[str, str]] = set()
        while True:
            offered = self._choices.offered
            total = sum(each[0][0] for each in offered.values())
            # The rank counts too, since the estimates of near relatives say little.
            waiting = [
                (rank * cycles / ranked[0][0] * total / ranked[0][0], decision, rank, candidate)
                for decision, ranked in offered.items()
                for rank, (cycles, candidate) in enumerate(ranked)
                if rank and (decision, candidate) not in tried and 0 < cycles <= _MOST_ESTIMATED_LOSS * ranked[0][0]
            ]
            if not waiting:
                return
            _, decision, rank, candidate = min(waiting)
            tried.add((decision, candidate))
            yield decision, rank, candidate

    def attempt(self, decision: str, rank: int, candidate: str) -> None:
        variant, choices = self._compile({**self.best.compiled.ranks, decision: rank})
        old, new = self._compare(self.best, variant)
        if old > _LEAST_GAIN * new:  # A gain must show twice.
            old, new = min((old, new), self._compare(self.best, variant), key=lambda times: times[0] / times[1])
        self._trials.append(Trial(decision, candidate, old / new, is_kept=old > _LEAST_GAIN * new))
        if self._trials[-1].is_kept:
            self.best, self._choices = variant, choices

    def finish(self) -> Tuning:
        untuned, tuned = self._compare(self._untuned, self.best)
        if self.best is self._untuned or tuned >= untuned:
            self.best, tuned = self._untuned, untuned
        self._kernel._variants.prefer(self.best, lasting=True)
        return Tuning(untuned, tuned, tuple(self._trials))

    def use(self, variant: Variant) -> None:
        self._kernel._variants.prefer(variant)
        self._kernel._forget_plans()

    def _compare(self, first: Variant, second: Variant) -> tuple[float, float]:
        """They take turns, so that a slow spell of the machine falls on both."""
        rounds = [[self._time(each) for each in (first, second)] for _ in range(_ROUNDS)]
        return min(each[0] for each in rounds), min(each[1] for each in rounds)

    def _time(self, variant: Variant) -> float:
        self.use(variant)
        return _least_seconds(self._run)


def _least_seconds(run: Callable[[], object]) -> float:
    """The third call is the first that finds its tables kept."""
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < _TURN_SECONDS:
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return min(samples)
