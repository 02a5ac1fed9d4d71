"""Writing a function as an object file and a C header."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from aliquot.codegen.exported import Interface, emit_exported
from aliquot.compiler.driver import Compilation
from aliquot.errors import ArgumentTypeError, FileError
from aliquot.locks import COMPILER_LOCK
from aliquot.runtime.export.choices import choose_variants
from aliquot.runtime.export.header import write_header
from aliquot.runtime.export.names import require_function_name
from aliquot.target import Target


def export_functions(functions: Sequence[Interface], path: str | os.PathLike[str], target: Target) -> None:
    """Writes `path`.o and `path`.h. A call runs the first of `functions` whose checks it passes."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f'path: got {type(path).__name__}, expected a path such as "folder/name"')
    folder, name = os.path.split(path)
    require_function_name(name)
    with COMPILER_LOCK:
        compilations = {function: Compilation(function.func, target) for function in functions}
        choices = {function: choose_variants(function, each) for function, each in compilations.items()}
        last = compilations[functions[-1]]  # The one object holds them all.
        code = last.object_code(last.emit(lambda: emit_exported(name, choices, target)))
    header = write_header(name, functions, target)
    _write_together({Path(folder, f"{name}.o"): code, Path(folder, f"{name}.h"): header})


def _write_together(files: Mapping[Path, bytes]) -> None:
    """Writes both files in full before either replaces an older one.

    So a full disk leaves no header with another's object.
    """
    partial = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in files}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial[path].write_bytes(content)
        for path in files:
            partial[path].replace(path)
    except (OSError, ValueError) as error:
        for each in partial.values():
            with contextlib.suppress(OSError, ValueError):
                each.unlink()
        raise FileError(f"{path}: cannot be written: {getattr(error, 'strerror', error)}") from error
