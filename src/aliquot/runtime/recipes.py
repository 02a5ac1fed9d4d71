"""Kernels for Aliquot's own functions, found on disk by a description of the function.

Writing a resize in te, proving its reads in bounds and printing it for the cache's key costs far more than loading
its code. So the function and its text are kept on disk too.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable

from aliquot.codegen.llvm_targets import resolve_target
from aliquot.ir.stmt import PrimFunc
from aliquot.runtime import cache
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.log import Origin


def build_recipe(recipe: str, make: Callable[[], PrimFunc], origin: Origin | None = None) -> Kernel:
    """`build(make())`, where what `make` gives depends only on `recipe` and on Aliquot's sources."""
    key = cache.key_for(resolve_target(), "recipe", recipe)
    if (payload := cache.load(key)) is not None:
        _, func, text = pickle.loads(payload)
    else:
        func = make()
        text = repr(func)
        # Formulas are sorted by the age of their variables, so those go first, and come back in the same order.
        cache.store(key, pickle.dumps((sorted(func.scalars, key=lambda var: var.serial), func, text)))
    return Kernel(func, "native", text, origin=origin)
