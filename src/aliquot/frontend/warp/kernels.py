"""The kernels of `warp` and of the drop-ins' warps. Their lengths are symbolic, so each is made once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from aliquot import te
from aliquot.ir.dtype import as_dtype
from aliquot.ir.stmt import PrimFunc
from aliquot.locks import COMPILER_LOCK
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.log import Origin
from aliquot.runtime.recipes import build_recipe

_kernels: dict[Hashable, Kernel] = {}


def kernel_for(name: str, function: Callable[..., PrimFunc], *arguments: Hashable) -> Kernel:
    """`build(function(*arguments))`. Their text is the key on disk, and `name` is what the log calls the kernel."""
    key = function, arguments
    if (kernel := _kernels.get(key)) is None:
        recipe = repr((function.__module__, function.__name__, arguments))
        with COMPILER_LOCK:  # Threads that start together then share one kernel, and so its compilations.
            kernel = _kernels.get(key) or build_recipe(recipe, lambda: function(*arguments), Origin(name))
            _kernels[key] = kernel
    return kernel


def symbolic(lengths: Sequence[Any], dtype: np.dtype[Any] | str, name: str) -> te.Tensor:
    """A placeholder in which each string among the lengths names a new size."""
    shape = [te.var(length) if isinstance(length, str) else length for length in lengths]
    return te.placeholder(shape, as_dtype(dtype, f"the dtype of {name}"), name)
