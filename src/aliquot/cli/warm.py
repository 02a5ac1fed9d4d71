"""`aliquot warm`."""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from aliquot.cli.inputs import example_arguments
from aliquot.cli.source import find_source
from aliquot.codegen.llvm_targets import host_target, resolve_target
from aliquot.errors import ArgumentTypeError, ArgumentValueError, FileError
from aliquot.frontend.warm_up import warm_up
from aliquot.models.image_processor import ImageProcessor
from aliquot.runtime import cache
from aliquot.runtime.rehearsal import Rehearsal


def warm_command(arguments: argparse.Namespace) -> int:
    target = resolve_target(arguments.target)
    if target.architecture != host_target().architecture:
        raise ArgumentValueError(
            f"--target: got {target.name}, but a cache serves one architecture; warm it on that one"
        )
    if arguments.target != "native":
        os.environ["ALIQUOT_TARGET"] = arguments.target
    _require_writable_cache()
    function = find_source(arguments.source, target, has_inputs=bool(arguments.input))
    if not callable(function):
        raise ArgumentTypeError(f"SOURCE: got a {type(function).__name__}, expected a processor or a function")
    warm_up(function, *([example_arguments(arguments.input)] if arguments.input else _usual_calls(function)))
    info = cache.cache_info()
    print(f"{info.directory} is warm for {target.name}: {info.compiles} compiled, {info.hits} were there")
    if arguments.target != "native":
        print(f"set ALIQUOT_TARGET={arguments.target} where it is used")
    return 0


def _require_writable_cache() -> None:
    """Elsewhere a cache that cannot be written only costs time. Here it would lose all the work."""
    try:
        tempfile.TemporaryFile(dir=cache.made_directory()).close()
    except (OSError, RuntimeError) as error:
        raise FileError(f"the cache cannot be written: {error}; set ALIQUOT_CACHE_DIR to a folder that can") from error


def _usual_calls(function: Callable[..., Any]) -> Sequence[tuple[Any]]:
    """An RGB image in each form that the function takes. A processor gets grey and planar ones too."""
    image = Image.new("RGB", (640, 480))
    images = [np.asarray(image), image]
    if isinstance(function, ImageProcessor):
        images += [image.convert("L"), np.zeros((3, 480, 640), np.uint8)]
    calls, errors = [], []
    for each in images:
        try:
            with Rehearsal().running():
                function(each)
            calls.append((each,))
        except Exception as error:
            errors.append(error)
    if not calls:
        raise ArgumentValueError(
            f"SOURCE: it does not take one RGB image ({errors[0]}); describe its arguments, as in --input 'uint8[H,W]'"
        )
    return calls
