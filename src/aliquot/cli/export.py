"""`aliquot export`."""

from __future__ import annotations

import argparse
import functools
import importlib
import inspect
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aliquot.cli.inputs import traces_for_inputs
from aliquot.codegen.llvm_targets import resolve_target
from aliquot.errors import ArgumentTypeError, ArgumentValueError, FileError
from aliquot.frontend.jit.jitted import Jitted
from aliquot.models.image_processor import ImageProcessor
from aliquot.runtime.export import export_functions
from aliquot.runtime.export.names import require_function_name
from aliquot.runtime.kernel import Kernel, build, function_of
from aliquot.target import Target

_REFERENCE = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")


def export_command(arguments: argparse.Namespace) -> int:
    path, target = arguments.destination, resolve_target(arguments.target)
    require_function_name(os.path.basename(path))  # A bad name is refused before the slow part.
    _export(_find(arguments.source, target), arguments.input, path, target)
    print(f"wrote {path}.o and {path}.h for {target.name}")
    return 0


def _find(source: str, target: Target) -> Any:
    if not os.path.exists(source) and (reference := _REFERENCE.fullmatch(source)):
        return _import(*reference.groups())
    if Path(source).suffix.lower() != ".onnx":
        return ImageProcessor.from_pretrained(source)
    from aliquot.onnx import load

    try:
        return load(source, target)
    except ModuleNotFoundError as error:
        raise FileError(f"{source}: {error}") from error


def _import(module: str, name: str) -> Any:
    sys.path.insert(0, os.getcwd())
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise FileError(f"{module}: cannot be imported: {error}") from error
    finally:
        sys.path.remove(os.getcwd())
    try:
        return functools.reduce(getattr, name.split("."), found)
    except AttributeError:
        raise ArgumentValueError(f"SOURCE: got {module}:{name}, but {module} has no {name}") from None


def _export(source: Any, inputs: Sequence[str], path: str, target: Target) -> None:
    from aliquot.onnx import Model

    if inspect.isfunction(source) and not inputs and _accepts(source, 0):
        source = source()
    if isinstance(source, Jitted) or inspect.isfunction(source):
        function = inspect.unwrap(source, stop=lambda each: not isinstance(each, Jitted))
        if not _accepts(function, len(inputs)):
            raise ArgumentTypeError(
                f"--input: got {len(inputs)}, expected one for each argument of {inspect.signature(function)}, "
                "as in --input 'uint8[H,W,3]'"
            )
        export_functions(traces_for_inputs(function, inputs), path, target)
    elif inputs:
        raise ArgumentValueError(f"--input: got it for a {type(source).__name__}, but it is only for a function")
    elif isinstance(source, ImageProcessor):
        source.export(path, target)
    elif isinstance(source, Model):
        build(source.prim_func(), target).export(path)
    else:
        build(source._func if isinstance(source, Kernel) else function_of(source), target).export(path)


def _accepts(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    return True
