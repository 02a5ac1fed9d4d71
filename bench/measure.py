"""Checks the contenders of one case, then times those that passed."""

from __future__ import annotations

import gc
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bench.data import full_scale
from bench.model import Array, Case, Contender, Result, Runner, thread_count

PEER_TOLERANCE = 0.01
"""A peer's mean difference, as a share of full scale. Its own rounding and filter constants stay well below this."""


@dataclass(frozen=True)
class Effort:
    rounds: int
    turn_seconds: float
    """How long one contender is timed in one round. It gets at least one call."""
    most_seconds: float = math.inf
    """A contender whose single calls add up to this sits out the remaining rounds."""


class WrongResult(Exception):
    pass


def measure(case: Case, contenders: Sequence[Contender], effort: Effort, result: Result) -> None:
    """Fills in `result`. Contenders take turns in each round, so a slow spell of the machine falls on all of them."""
    passed = _check_all(case, contenders, result)
    turns: list[list[float]] = [[] for _ in passed]
    gc.disable()
    try:
        for _ in range(effort.rounds):
            for (_, runner), medians in zip(passed, turns, strict=True):
                if sum(medians) < effort.most_seconds:
                    _wait_until_idle()
                    medians.append(median_seconds(runner.run, effort.turn_seconds))
    finally:
        gc.enable()
    for (name, _), medians in zip(passed, turns, strict=True):
        result.seconds[name] = min(statistics.median(medians), result.seconds.get(name, math.inf))


def median_seconds(run: Callable[[], object], duration: float) -> float:
    samples: list[float] = []
    deadline = time.perf_counter() + duration
    while (start := time.perf_counter()) < deadline or not samples:
        run()
        samples.append(time.perf_counter() - start)
    # The first call wakes the threads and refills the caches.
    return statistics.median(samples[1:] or samples)


def _wait_until_idle() -> None:
    """Workers spin for a while after a call, and would take cores from the next contender."""
    if thread_count() == 1:
        return
    pause = 0.011  # Another thread's time is only counted at a tick of the kernel, which may be 10 ms.
    for _ in range(100):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 4:
            return


def _check_all(case: Case, contenders: Sequence[Contender], result: Result) -> list[tuple[str, Runner]]:
    shared = cache(case.reference.outputs)
    passed = []
    for contender in contenders:
        name = contender.name
        result.roles[name] = contender.role
        try:
            runner = contender.prepare()
            runner.run()
            if contender.role != "floor":
                expected = contender.reference.outputs() if contender.reference else shared()
                largest, mean = _differences(runner.outputs(), expected, case.reference.scale)
                result.differences[name] = max(largest, result.differences.get(name, 0))
                _judge(contender, case, largest, mean)
            passed.append((name, runner))
        except Exception as error:  # One contender's failure is reported, and the others still run.
            result.failures[name] = f"{type(error).__name__}: {error}"
    return passed


def _differences(actual: Sequence[Array], expected: Sequence[Array], scale: float | None = None) -> tuple[float, float]:
    """The largest difference, and the worst output's mean difference as a share of full scale."""
    largest, mean = [0.0], [0.0]
    for got, wanted in zip(actual, expected, strict=True):
        if got.shape != wanted.shape:
            raise WrongResult(f"the shape is {got.shape}, not {wanted.shape}")
        difference = np.asarray(np.subtract(got, wanted, dtype=np.promote_types(wanted.dtype, np.float32)))
        np.abs(difference, out=difference)
        largest.append(difference.max())
        mean.append(difference.mean() / (scale or full_scale(got.dtype.name)))
    return float(np.max(largest)), float(np.max(mean))


def _judge(contender: Contender, case: Case, largest: float, mean: float) -> None:
    # Each comparison is written so that a NaN fails it.
    if contender.role in ("ours", "exact"):
        tolerance = (contender.reference or case.reference).tolerance
        if not largest <= tolerance:
            raise WrongResult(f"off by up to {largest:g}, where {tolerance:g} is allowed")
    elif not mean <= PEER_TOLERANCE:
        raise WrongResult(f"off by {mean:.1%} of full scale on average")
