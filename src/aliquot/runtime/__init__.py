"""Running compiled functions: kernels, their arguments, threads and the disk cache. TVM's arrays are public here."""

import importlib
from typing import TYPE_CHECKING

from aliquot.locks import COMPILER_LOCK

if TYPE_CHECKING:
    from aliquot.runtime.tensors import empty, tensor

__all__ = ["empty", "tensor"]

if not TYPE_CHECKING:  # They are imported on first use, as few programs need them.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'aliquot.runtime' has no attribute {name!r}")
        with COMPILER_LOCK:
            return getattr(importlib.import_module("aliquot.runtime.tensors"), name)
