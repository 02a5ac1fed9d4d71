"""Measurements run in child processes, since most peers fix their thread count when they start."""

from __future__ import annotations

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest.mock import patch

from bench.measure import Effort, measure
from bench.model import Result, Role, Trial

T = TypeVar("T")

_THREAD_COUNTS = [f"{prefix}_NUM_THREADS" for prefix in ("ALIQUOT", "HL", "OMP", "OPENBLAS", "RAYON", "TVM")]
_SETTINGS = {
    "TVM_BIND_THREADS": "0",  # It would pin the main thread, for every contender.
    # glibc then keeps freed memory, so that a peer which allocates its result does not pay for page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
}


@contextmanager
def child(threads: int, environment: Mapping[str, str] | None = None) -> Iterator[ProcessPoolExecutor]:
    variables = {**dict.fromkeys(_THREAD_COUNTS, str(threads)), **_SETTINGS, **(environment or {})}
    with patch.dict(os.environ, variables), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process


def in_new_process(environment: Mapping[str, str], function: Callable[..., T], *arguments: Any) -> T:
    with child(1, environment) as process:
        return process.submit(function, *arguments).result()


def run_trials(trials: Sequence[Trial], threads: int, roles: Sequence[Role], effort: Effort) -> Iterator[Result]:
    """One child runs them all. If it dies, that trial has failed and a new child takes the rest."""
    remaining = list(trials)
    while remaining:
        with child(threads) as process:
            while remaining:
                trial = remaining.pop(0)
                try:
                    yield process.submit(_run, trial, threads, roles, effort).result()
                except BrokenProcessPool:
                    result = trial.new_result(str(trial.shape), threads)
                    result.failures["the process"] = "it died"
                    yield result
                    break


def _run(trial: Trial, threads: int, roles: Sequence[Role], effort: Effort) -> Result:
    case = trial.make_case()
    result = trial.new_result(case.description, threads)
    # In a cache of its own, as a jitted function would remember another trial's shape and start symbolic.
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, ALIQUOT_CACHE_DIR=cache):
        measure(case, [contender for contender in case.contenders if contender.role in roles], effort, result)
    return result
