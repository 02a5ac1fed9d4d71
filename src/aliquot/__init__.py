"""Aliquot: a tensor compiler in which a resize's indices are exact integer arithmetic."""

import importlib
from typing import TYPE_CHECKING

from aliquot import arith, runtime, te, topi
from aliquot.errors import AliquotError
from aliquot.frontend.jit.jitted import jit
from aliquot.frontend.resize.arrays import resize
from aliquot.ir.module import IRModule
from aliquot.locks import COMPILER_LOCK
from aliquot.runtime.cache import cache_info
from aliquot.runtime.kernel import Kernel, build
from aliquot.runtime.threads import set_num_threads

if TYPE_CHECKING:
    from aliquot import nd, script, tir
    from aliquot import onnx as onnx
    from aliquot import tir as s_tir
    from aliquot import tir as tirx
    from aliquot.executable import compile
    from aliquot.frontend.batch import batch
    from aliquot.frontend.explain import explain
    from aliquot.frontend.tune import tune
    from aliquot.frontend.warm_up import warm_up
    from aliquot.frontend.warp.arrays import warp
    from aliquot.models.accelerate.entry import accelerate
    from aliquot.models.image_processor import ImageProcessor
    from aliquot.runtime.tensors import cpu, device

__version__ = "0.1.0"
__all__ = [
    "AliquotError",
    "IRModule",
    "ImageProcessor",
    "Kernel",
    "accelerate",
    "arith",
    "batch",
    "build",
    "cache_info",
    "compile",
    "cpu",
    "device",
    "explain",
    "jit",
    "nd",
    "resize",
    "runtime",
    "s_tir",
    "script",
    "set_num_threads",
    "te",
    "tir",
    "tirx",
    "topi",
    "tune",
    "warm_up",
    "warp",
]

# These are imported on first use, so a program that finds its kernels on disk loads no scheduler, Pillow or ONNX.
_SUBMODULES = {"nd": "nd", "onnx": "onnx", "script": "script", "tir": "tir", "tirx": "tir", "s_tir": "tir"}
_HOMES = {
    "ImageProcessor": "models.image_processor",
    "accelerate": "models.accelerate.entry",
    "batch": "frontend.batch",
    "compile": "executable",
    "cpu": "runtime.tensors",
    "device": "runtime.tensors",
    "explain": "frontend.explain",
    "tune": "frontend.tune",
    "warm_up": "frontend.warm_up",
    "warp": "frontend.warp.arrays",
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        if name not in _SUBMODULES and name not in _HOMES:
            raise AttributeError(f"module 'aliquot' has no attribute {name!r}")
        with COMPILER_LOCK:
            module = importlib.import_module(f"aliquot.{(_SUBMODULES | _HOMES)[name]}")
        value = globals()[name] = getattr(module, name) if name in _HOMES else module
        return value


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
