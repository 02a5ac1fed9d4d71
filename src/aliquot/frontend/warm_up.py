"""`warm_up`: compiling ahead of time, by calling a function on black images of many sizes."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.blanks import Size, blank_like, is_image, other_forms, size_in, size_of
from aliquot.runtime import cache, threads
from aliquot.runtime.rehearsal import Rehearsal

_SIDES = [round(48 * 2 ** (step / 2)) for step in range(14)]
_ASPECTS = (4 / 3, 3 / 4, 1, 7 / 3, 3 / 7)
_USUAL_SIZES = [(round(side / aspect**0.5), round(side * aspect**0.5)) for aspect in _ASPECTS for side in _SIDES]
_ODD_SIDES = (1, 2, 3, 5, 9, 16, 33, 300, 5000)
"""They may take a traced function another way. They get code that is right, but no variant of their own."""

_MOST_KERNELS = 60

Progress: TypeAlias = Callable[[Sequence[Size]], Iterable[Size]]


def warm_up(function: Callable[..., Any], /, *examples: Any) -> None:
    """Compiles all that `function` can need for images like the `examples`, at any size, and keeps it on disk.

    function: A jitted function, a processor, a `functools.partial` of `resize`, or any function that calls those.
        It is called on the examples, and on black images of other sizes.
    examples: An array, tensor or Pillow image for each dtype, rank and number of channels. For a function of several
        arguments, give a tuple of them for each call.
    """
    if not fill_cache(function, examples, iter):
        warnings.warn(
            "only this process is warm, as the cache cannot be written; set ALIQUOT_CACHE_DIR to another folder",
            stacklevel=2,
        )


def fill_cache(function: Callable[..., Any], examples: tuple[Any, ...], progress: Progress) -> bool:
    """Does the work of `warm_up`, and tells whether all of it reached the disk."""
    if not callable(function):
        raise ArgumentTypeError(f"function: got {type(function).__name__}, expected something to call on an image")
    failures, heard = cache.counts["failed stores"], Rehearsal()
    for arguments in _calls(function, examples):
        _rehearse(function, arguments, heard, progress)
        for image in other_forms(arguments[0]) if len(arguments) == 1 else ():
            if refusal(function, image) is None:
                _rehearse(function, (image,), heard, progress)
    if not heard.calls:
        raise ArgumentValueError("function: it runs no kernel of Aliquot's in this thread, so there is nothing to warm")
    threads.launcher()  # Its code is kept on disk too.
    for variants, calls in heard.calls.items():
        variants.keep_warm(calls)
    return cache.counts["failed stores"] == failures


def _calls(function: Callable[..., Any], examples: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    """Examples that cannot each be a call of their own are the arguments of one."""
    if all(isinstance(each, tuple) for each in examples):
        calls = list(examples)
    elif all(map(is_image, examples)) and _takes_one_argument(function):
        calls = [(each,) for each in examples]
    else:
        calls = [examples]
    if not calls or not all(any(map(is_image, call)) for call in calls):
        got = ", ".join(type(each).__name__ for each in examples) or "none"
        raise ArgumentTypeError(f"examples: got {got}, expected an array, a tensor or a Pillow image in each call")
    return calls


def _takes_one_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return False
    return True


def refusal(function: Callable[..., Any], image: Any) -> Exception | None:
    """What `function` raises at this image."""
    with Rehearsal("best").running():
        try:
            function(image)
        except Exception as error:
            return error
    return None


def _rehearse(function: Callable[..., Any], arguments: tuple[Any, ...], heard: Rehearsal, progress: Progress) -> None:
    h, w = size = size_of(next(filter(is_image, arguments)))
    known = len(heard.calls)

    def call_at(sizes: Sequence[Size]) -> None:
        """Other images of the first one's size, such as a mask, change with it."""
        for count, new in zip(itertools.cycle((2, 3, 1)), progress(sizes)):
            with contextlib.suppress(Exception), np.errstate(all="ignore"):  # It would fail in earnest too.
                function(*(blank_like(x, new, count) if is_image(x) and size_of(x) == size else x for x in arguments))
            if heard.obstacle or len(heard.calls) - known > _MOST_KERNELS:
                cause = heard.obstacle or f"it needs over {_MOST_KERNELS} kernels"
                raise ArgumentValueError(f"function: it is compiled for each size, so it cannot be warmed: {cause}")

    heard.wants = "best"
    with heard.running():
        function(*arguments)
        # An axis that keeps its length may not be resized at all, and multiples suit a function of whole patches.
        results = [size_in(shape) for shape in heard.output_shapes[-1:]]
        kept = [each for m, n in results for each in ((m, n), (m, n * 4 // 3), (m * 4 // 3, n))]
        call_at([*_USUAL_SIZES, (2 * h, 2 * w), (3 * h, 2 * w), (h, 3 * w), *kept])
    heard.wants = "any"
    with heard.running():
        call_at([size, *itertools.product(_ODD_SIDES, _ODD_SIDES)])
