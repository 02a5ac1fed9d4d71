"""Comparing a jitted function with the plain one."""

from functools import partial

import numpy as np
import pytest
from support.tensors import assert_same

import aliquot as aq
from aliquot.frontend.jit import program
from aliquot.ir.interpreter import interpret
from aliquot.ir.verify import verify


def interpreter_for(recipe, make, origin):
    verify(func := make())
    return partial(interpret, func)


@pytest.fixture
def interpreting(monkeypatch):
    """Jitted functions run through the interpreter, which starts far sooner than LLVM."""
    monkeypatch.setattr(program, "build_recipe", interpreter_for)


def assert_same_results(actual, expected):
    """A result without axes is a NumPy scalar, also where NumPy gives an array."""
    if isinstance(expected, np.ndarray) and not expected.ndim:
        expected = expected[()]
    assert type(actual) is type(expected)
    if isinstance(expected, tuple | list):
        for got, wanted in zip(actual, expected, strict=True):
            assert_same_results(got, wanted)
    else:
        assert_same(actual, expected)


def assert_like_numpy(function, *calls):
    """One jitted function is given each tuple of arguments in turn, so the later ones make its sizes symbolic."""
    jitted = aq.jit(function)
    for arguments in calls:
        with np.errstate(all="ignore"):
            expected = function(*arguments)
        assert_same_results(jitted(*arguments), expected)
