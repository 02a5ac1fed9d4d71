"""TVM's `time_evaluator`, for whatever has kernels by name."""

from __future__ import annotations

import math
import operator
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aliquot.errors import ArgumentValueError


class Timed:
    entry_name = "main"

    def __getitem__(self, name: str) -> Callable[..., Any]:
        raise NotImplementedError

    def time_evaluator(
        self, func_name: str, dev: object = None, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0
    ) -> Callable[..., BenchmarkResult]:
        """A function that times calls on its arguments, after one that is not timed. `dev` is TVM's, and unused.

        Each of `repeat` results is the mean of `number` calls, or of as many more as fill `min_repeat_ms`.
        """
        kernel = self[func_name]
        for argument, count in (("number", number), ("repeat", repeat)):
            if not hasattr(count, "__index__") or operator.index(count) < 1:
                raise ArgumentValueError(f"{argument}: got {count!r}, expected a positive integer")
        if not isinstance(min_repeat_ms, int | float) or not 0 <= min_repeat_ms < math.inf:
            raise ArgumentValueError(f"min_repeat_ms: got {min_repeat_ms!r}, expected a number from 0 up")

        def evaluate(*arguments: Any, **keywords: object) -> BenchmarkResult:
            kernel(*arguments, **keywords)
            results = []
            for _ in range(repeat):
                calls, start, elapsed = 0, time.perf_counter(), 0.0
                while calls < number or elapsed * 1000 < min_repeat_ms:
                    kernel(*arguments, **keywords)
                    calls, elapsed = calls + 1, time.perf_counter() - start
                results.append(elapsed / calls)
            mean, median, std = (float(measure(results)) for measure in (np.mean, np.median, np.std))
            return BenchmarkResult(tuple(results), mean, median, std, min(results), max(results))

        return evaluate


@dataclass(frozen=True)
class BenchmarkResult:
    """Seconds for each call."""

    results: tuple[float, ...]
    mean: float
    median: float
    std: float
    min: float
    max: float

    def __str__(self) -> str:
        names = ("mean", "median", "max", "min", "std")
        return ", ".join(f"{name} {1000 * getattr(self, name):.4f} ms" for name in names)
