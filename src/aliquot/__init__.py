"""Aliquot: a tensor compiler in which a resize's indices are exact integer arithmetic."""

import importlib
from typing import TYPE_CHECKING

from aliquot import te, topi
from aliquot.errors import AliquotError
from aliquot.frontend.jit.jitted import jit
from aliquot.frontend.resize.arrays import resize
from aliquot.runtime.cache import cache_info
from aliquot.runtime.kernel import Kernel, build
from aliquot.runtime.threads import set_num_threads

if TYPE_CHECKING:
    from aliquot import onnx as onnx
    from aliquot import tir
    from aliquot.frontend.batch import batch
    from aliquot.frontend.explain import explain
    from aliquot.frontend.tune import tune
    from aliquot.models.image_processor import ImageProcessor

__version__ = "0.1.0"
__all__ = [
    "AliquotError",
    "ImageProcessor",
    "Kernel",
    "batch",
    "build",
    "cache_info",
    "explain",
    "jit",
    "resize",
    "set_num_threads",
    "te",
    "tir",
    "topi",
    "tune",
]

# These are imported on first use, so a program that finds its kernels on disk loads no scheduler, Pillow or ONNX.
_SUBMODULES = ("onnx", "tir")
_HOMES = {
    "ImageProcessor": "models.image_processor",
    "batch": "frontend.batch",
    "explain": "frontend.explain",
    "tune": "frontend.tune",
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return importlib.import_module(f"aliquot.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'aliquot' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"aliquot.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
