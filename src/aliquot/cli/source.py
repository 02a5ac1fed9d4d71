"""What the SOURCE of `aliquot export` or `aliquot warm` names."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

from aliquot.errors import ArgumentValueError, FileError
from aliquot.models.image_processor import ImageProcessor
from aliquot.target import Target

_REFERENCE = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")


def find_source(source: str, target: Target, *, has_inputs: bool) -> Any:
    """A function that needs no arguments, and is given none, stands for what it returns."""
    if not os.path.exists(source) and (reference := _REFERENCE.fullmatch(source)):
        found = _import(*reference.groups())
        return found() if inspect.isfunction(found) and not has_inputs and accepts(found, 0) else found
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


def accepts(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    return True
