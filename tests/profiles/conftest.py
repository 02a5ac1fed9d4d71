import functools
import importlib

import pytest

from aliquot.ir.interpreter import interpret

frontend = importlib.import_module("aliquot.frontend.resize.arrays")


@functools.cache
def _interpreting_kernel(*key):
    func = frontend._function(*key)

    def kernel(x, out, **scalars):
        lengths = zip(func.params[1].shape, out.shape, strict=True)
        sizes = {length.name: value for length, value in lengths if length.variables}
        out[...] = interpret(func, x, **sizes, **scalars)
        return out

    kernel._repeat = lambda *arguments: False
    return kernel


@pytest.fixture
def interpreted(monkeypatch):
    """Makes `resize` interpret its function. A profile has too many variants to compile them all in every run."""
    monkeypatch.setattr(frontend, "_kernel", _interpreting_kernel)
