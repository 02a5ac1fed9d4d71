"""`aliquot warm`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from aliquot.cli.inputs import example_arguments
from aliquot.cli.source import find_source
from aliquot.codegen.llvm_targets import host_target, resolve_target
from aliquot.errors import ArgumentTypeError, ArgumentValueError, FileError
from aliquot.frontend.blanks import Size
from aliquot.frontend.warm_up import fill_cache, refusal
from aliquot.models.image_processor import ImageProcessor
from aliquot.runtime import cache


def warm_command(arguments: argparse.Namespace) -> int:
    target = resolve_target(arguments.target)
    if target.architecture != host_target().architecture:
        raise ArgumentValueError(
            f"--target: got {target.name}, but a cache serves one architecture; warm it on that one"
        )
    if arguments.target != "native":
        os.environ["ALIQUOT_TARGET"] = arguments.target
    function = find_source(arguments.source, target, has_inputs=bool(arguments.input))
    if not callable(function):
        raise ArgumentTypeError(f"SOURCE: got {type(function).__name__}, expected a processor or a function")
    calls = [example_arguments(arguments.input)] if arguments.input else _usual_calls(function)
    if not fill_cache(function, tuple(calls), _progress):
        raise FileError(f"{cache.directory()}: cannot be written, or is full; set ALIQUOT_CACHE_DIR to another folder")
    info = cache.cache_info()
    print(f"{info.directory} is warm for {target.name}: {info.compiles} compiled")
    if arguments.target != "native":
        print(f"set ALIQUOT_TARGET={arguments.target} where it is used")
    return 0


def _progress(sizes: Sequence[Size]) -> Iterable[Size]:
    bar: Iterable[Size] = tqdm(sizes, "Warming up", unit="size", disable=None, leave=False)
    return bar


def _usual_calls(function: Callable[..., Any]) -> list[tuple[Any, ...]]:
    """An RGB image in each form that the function takes. A processor gets grey and planar ones too."""
    image = Image.new("RGB", (640, 480))
    images = [np.asarray(image), image]
    if isinstance(function, ImageProcessor):
        images += [image.convert("L"), np.zeros((3, 480, 640), np.uint8)]
    errors = [refusal(function, each) for each in images]
    if all(errors):
        raise ArgumentValueError(
            f"SOURCE: it takes no RGB image ({errors[0]!r}); describe its arguments, as in --input 'uint8[H,W]'"
        )
    return [(each,) for each, error in zip(images, errors, strict=True) if error is None]
