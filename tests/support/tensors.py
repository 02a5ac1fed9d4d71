"""Running tensors that are written in te, through the interpreter alone or through generated code as well."""

import numpy as np

import aliquot as aq
from aliquot import te
from aliquot.ir.interpreter import interpret
from aliquot.ir.verify import verify


def like(array, name="x"):
    return te.placeholder(array.shape, array.dtype, name)


def noise(shape, dtype="float32", seed=0):
    """Floats around 0, or integers from all of their type."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return random.integers(low, high, shape, dtype, endpoint=True)


def interpreted(tensors, *arrays, **scalars):
    func = te.create_prim_func(tensors)
    verify(func)
    return interpret(func, *arrays, **scalars)


def compiled(tensors, *arrays, **scalars):
    """What generated code gives, having checked that the interpreter gives the very same."""
    expected = interpreted(tensors, *arrays, **scalars)
    actual = aq.build(te.create_prim_func(tensors))(*arrays, **scalars)
    assert_all_same(actual, expected)
    return actual


def applied(operator, *arrays, run=interpreted):
    """`operator` on placeholders like `arrays`, then run on them."""
    inputs = [like(array, name) for array, name in zip(arrays, "xyzw", strict=False)]
    return run([*inputs, operator(*inputs)], *arrays)


def assert_same(actual, expected):
    """The same shape, dtype and values, with the sign of each zero; all NaNs count as equal."""
    np.testing.assert_array_equal(actual, expected, strict=True)
    if np.asarray(expected).dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(actual) | np.isnan(actual), np.signbit(expected) | np.isnan(expected))


def as_list(result):
    """The outputs of a call, which returns a single one bare."""
    return list(result) if isinstance(result, tuple | list) else [result]


def assert_all_same(actual, expected):
    for got, want in zip(as_list(actual), as_list(expected), strict=True):
        assert_same(got, want)
