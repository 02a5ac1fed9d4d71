"""`warm_up`: compiling ahead of time. It rehearses a function on images of many sizes, and compiles what they need."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.blanks import Size, blank_like, is_image, other_forms, size_in, size_of
from aliquot.runtime import threads
from aliquot.runtime.rehearsal import Rehearsal

_SIDES = [round(48 * 2 ** (step / 2)) for step in range(14)]
_ASPECTS = (4 / 3, 3 / 4, 1, 7 / 3, 3 / 7)
_ODD_SIDES = (1, 2, 3, 5, 9, 16, 33, 300, 5000)
"""They may take a traced function another way. They get code that is right, but no variant of their own."""

_MOST_KERNELS = 40


def warm_up(function: Callable[..., Any], /, *examples: Any) -> None:
    """Compiles all that `function` can need for images like the `examples`, at any size, and keeps it on disk.

    function: A jitted function, a processor, a `functools.partial` of `resize`, or any function that calls those.
        It is called on black images, and meanwhile kernels give zeros.
    examples: An array, tensor or Pillow image for each dtype, rank and number of channels. For a function of several
        arguments, give those of one call, or a tuple of them for each call.
    """
    if not callable(function):
        raise ArgumentTypeError(f"function: got {type(function).__name__}, expected something to call on an image")
    usual, odd = Rehearsal(), Rehearsal()
    for arguments in _calls(function, examples):
        _rehearse(function, arguments, usual, odd)
        for image in other_forms(arguments[0]) if len(arguments) == 1 else ():
            if _accepts(function, (image,)):
                _rehearse(function, (image,), usual, odd)
    if not usual.calls:
        raise ArgumentValueError("function: it runs no kernel of Aliquot's in this thread, so there is nothing to warm")
    threads.launcher()  # Its code is kept on disk too.
    kernels = list(usual.calls | odd.calls)
    with tqdm(desc="Warming up", total=sum(map(len, usual.calls.values())), disable=None, leave=False) as bar:
        for variants in kernels:
            calls = usual.calls.get(variants, [])
            variants.warm_up(_counted(calls, bar.update), calls + odd.calls.get(variants, []))


def _counted(items: Iterable[Any], count: Callable[[], object]) -> Iterable[Any]:
    for item in items:
        yield item
        count()


def _calls(function: Callable[..., Any], examples: tuple[Any, ...]) -> list[tuple[Any, ...]]:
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


def _accepts(function: Callable[..., Any], arguments: Sequence[Any]) -> bool:
    with Rehearsal().running():
        return _try(function, arguments)


def _rehearse(function: Callable[..., Any], arguments: tuple[Any, ...], usual: Rehearsal, odd: Rehearsal) -> None:
    height, width = size = size_of(next(filter(is_image, arguments)))

    def at(new: Size, number: int) -> bool:
        """Other images of the first one's size, such as a mask, change with it."""
        try:
            blanks = [
                blank_like(each, new, 1 + number % 3) if is_image(each) and size_of(each) == size else each
                for each in arguments
            ]
        except MemoryError:
            return False
        return _try(function, blanks)

    sizes = [(side, round(side * aspect)) for aspect in _ASPECTS for side in _SIDES]
    sizes += [
        (2 * height, 2 * width),
        (3 * height, 2 * width),
        (height, 3 * width),
    ]  # For one that needs whole patches.

    with (first := Rehearsal()).running():  # From three calls a jitted function learns which axes vary.
        function(*arguments)
        for h, w in map(size_in, first.output_shapes[-1:]):  # An axis that keeps its length may not be resized at all.
            sizes += [(h, w), (h, w * 4 // 3), (h * 4 // 3, w)]
        for number in range(2):
            any(at(new, number) for new in sizes[number::2])

    for heard, crowd in ((usual, [size, *sizes]), (odd, itertools.product(_ODD_SIDES, _ODD_SIDES))):
        before = len(heard.calls)
        with heard.running():
            for number, new in enumerate(crowd):
                at(new, number)
                if len(heard.calls) - before > _MOST_KERNELS:
                    raise ArgumentValueError(
                        f"function: it needs over {_MOST_KERNELS} kernels, and seemingly one for each size, so no "
                        "warming can cover it; keep the sizes symbolic, as the manual says in 'What compiles again'"
                    )


def _try(function: Callable[..., Any], arguments: Sequence[Any]) -> bool:
    """A call that fails would fail in earnest too, and needs no kernel."""
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        function(*arguments)
        return True
    return False
