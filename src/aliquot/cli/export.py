"""`aliquot export`."""

from __future__ import annotations

import argparse
import inspect
import os
from collections.abc import Sequence
from typing import Any

from aliquot.cli.inputs import traces_for_inputs
from aliquot.cli.source import accepts, find_source
from aliquot.codegen.llvm_targets import resolve_target
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.jit.jitted import Jitted
from aliquot.models.image_processor import ImageProcessor
from aliquot.runtime.export import export_functions
from aliquot.runtime.export.names import require_function_name
from aliquot.runtime.kernel import Kernel, build, function_of
from aliquot.target import Target


def export_command(arguments: argparse.Namespace) -> int:
    path, target = arguments.destination, resolve_target(arguments.target)
    require_function_name(os.path.basename(path))  # A bad name is refused before the slow part.
    _export(find_source(arguments.source, target, has_inputs=bool(arguments.input)), arguments.input, path, target)
    print(f"wrote {path}.o and {path}.h for {target.name}")
    return 0


def _export(source: Any, inputs: Sequence[str], path: str, target: Target) -> None:
    from aliquot.onnx import Model

    if isinstance(source, Jitted) or inspect.isfunction(source):
        function = inspect.unwrap(source, stop=lambda each: not isinstance(each, Jitted))
        if not accepts(function, len(inputs)):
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
