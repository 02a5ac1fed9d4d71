"""Many images into one array. Each thread takes whole images, which scales better than sharing out the rows of each."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.evaluate import Array
from aliquot.locks import INNERMOST_LOCK
from aliquot.runtime import threads
from aliquot.runtime.arrays import as_array, is_torch_tensor, new_result, require_apart, require_writable, to_torch
from aliquot.runtime.torch_breaks import breaks_graphs
from aliquot.te.overriding import first_wrapper


@breaks_graphs
def batch(function: Callable[..., Any], images: Iterable[Any], *, out: Any = None) -> Any:
    """`np.stack([function(image) for image in images])`, with threads working across the images and no stacking.

    function: Takes an image and `out=`, and has one result: a jitted function, or a `functools.partial` of `resize`.
    images: Of any sizes, as long as their results have one shape.
    out: An array with a result's shape for each image, to fill and return.
    """
    if not callable(function):
        raise ArgumentTypeError(f"function: got {type(function).__name__}, expected a function of an image and `out=`")
    if not isinstance(images, Iterable) or isinstance(images, str | bytes):
        raise ArgumentTypeError(f"images: got {type(images).__name__}, expected a list of images")
    items = list(images)
    if not items:
        raise ArgumentValueError("images: got none, expected at least one image")
    if out is None and first_wrapper(items) is not None:  # Under `jit`, the images join the caller's kernel.
        return np.stack([function(item) for item in items])

    if out is None:
        first = function(items[0])  # It tells the shape and dtype of the rest.
        sample = as_array(first, "the result of function")
        result = new_result((len(items), *sample.shape), sample.dtype, "images")
        result[0] = sample
        out, done = to_torch(result) if is_torch_tensor(first) else result, 1
    else:
        result, done = as_array(out, "out"), 0
        if result.shape[:1] != (len(items),):
            raise ArgumentValueError(f"out: got the shape {result.shape}, expected one that starts with {len(items)}")
        require_batch_of_its_own(result, items)

    def fill(number: int) -> None:
        try:
            function(items[number], out=result[number, ...])
        except Exception as error:
            error.add_note(f"This was for images[{number}].")
            raise

    across_threads(fill, range(done, len(items)))
    return out


def require_batch_of_its_own(out: Array, images: Iterable[object]) -> None:
    """A kernel sees one image and its own slot, so it cannot tell that the slot holds another image."""
    require_writable(out, "out")
    for number, image in enumerate(images):
        if isinstance(image, np.ndarray) or is_torch_tensor(image):
            require_apart(out, "out", as_array(image, f"images[{number}]"), f"images[{number}]")


def across_threads(work: Callable[[int], None], numbers: range) -> None:
    """Calls `work` with each number. After a failure no more is begun, and the lowest number's error is raised."""
    count = threads.num_threads()
    if len(numbers) < 2 or count == 1:  # A single image shares out its rows instead.
        for number in numbers:
            work(number)
        return

    waiting = iter(numbers)
    failures: dict[int, BaseException] = {}

    def take() -> int | None:
        with INNERMOST_LOCK:
            return None if failures else next(waiting, None)

    def serve() -> None:
        with threads.working_alone():
            while (number := take()) is not None:
                try:
                    work(number)
                except BaseException as error:
                    failures[number] = error

    with threads.working_alone() as is_nested:
        offers = [] if is_nested else _offer(serve, min(count, len(numbers)) - 1)
        serve()
    for offer in offers:
        if not offer.cancel():  # Wait for a running image, but never for a thread to start.
            offer.result()
    if failures:
        raise failures[min(failures)]


def _offer(task: Callable[[], None], count: int) -> list[Future[None]]:
    offers = []
    with contextlib.suppress(RuntimeError):  # No thread can be had, as when Python is exiting.
        for _ in range(count):
            offers.append(_helpers().submit(task))
    return offers


@functools.cache
def _helpers() -> ThreadPoolExecutor:
    """Python's threads, since they also decode files. One is started only when none is idle."""
    return ThreadPoolExecutor(threads.MAX_THREADS, "aliquot")


os.register_at_fork(after_in_child=_helpers.cache_clear)
