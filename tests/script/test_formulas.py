"""The functions that only scripts have: their accuracy against wider arithmetic, and their special values."""

import mpmath
import numpy as np
import pytest
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot import tir
from aliquot.ir.interpreter import interpret
from aliquot.script import from_source
from aliquot.script.formulas import FORMULAS

MOST_ULPS_IN_FLOAT64 = 6
IN_NUMPY = {"exp10": lambda x: 10.0**x, "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh}
IN_MPMATH = {"exp2": lambda x: mpmath.power(2, x), "exp10": lambda x: mpmath.power(10, x)}


def script(call, dtype):
    return from_source(f"""
        @T.prim_func
        def f(x: T.Buffer(("n",), "{dtype}"), y: T.Buffer(("n",), "{dtype}")):
            for i in range(n):
                with T.sblock("y"):
                    v = T.axis.spatial(n, i)
                    y[v] = T.{call}
    """)


def arguments(name, dtype, count):
    """Near 0, near 1, out to overflow, and of every magnitude."""
    chance, limits = np.random.default_rng(0), np.finfo(dtype)
    exponents = chance.uniform(limits.minexp - limits.nmant, min(limits.maxexp, 40 if name == "tan" else 1023), count)
    near_one = 1 + chance.uniform(-1, 1, count) * 2 ** chance.uniform(-limits.nmant, 0, count)
    parts = chance.uniform(0, 3, count), chance.uniform(0, 1.1 * limits.maxexp, count), 2**exponents, near_one
    return (np.concatenate(parts) * chance.choice([-1, 1], 4 * count)).astype(dtype)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_function_is_rounded_once_or_close_to_numpys(name, dtype):
    x = np.concatenate([arguments(name, dtype, 2000), np.array([0, 1, -1, np.nan, np.inf, -np.inf], dtype)])
    actual = interpret(script(f"{name}(x[v])", dtype), x)
    with np.errstate(all="ignore"):
        exact = (IN_NUMPY.get(name) or getattr(np, name))(x.astype(np.float64))
        is_finite = np.isfinite(exact.astype(dtype))
        np.testing.assert_array_equal(actual[~is_finite], exact.astype(dtype)[~is_finite])
        errors = abs(actual - exact) / np.spacing(abs(exact).astype(dtype))
    assert errors[is_finite].max() <= (MOST_ULPS_IN_FLOAT64 + 4 if dtype == "float64" else 0.501)  # NumPy errs too.


@pytest.mark.parametrize("name", FORMULAS)
def test_accuracy_of_float64(name):
    x = arguments(name, "float64", 150)
    actual = interpret(script(f"{name}(x[v])", "float64"), x)
    with mpmath.workprec(120):
        for argument, value in zip(x[np.isfinite(actual)], actual[np.isfinite(actual)], strict=True):
            exact = (IN_MPMATH.get(name) or getattr(mpmath, name))(
                mpmath.mpf(max(argument, -2000) if name in IN_MPMATH else argument)
            )
            assert abs(mpmath.mpf(value) - exact) <= MOST_ULPS_IN_FLOAT64 * mpmath.mpf(np.spacing(abs(value))), argument


def test_generated_code_gives_the_interpreters_bits_and_the_script_reads_back():
    func, x = script(" + T.".join(f"{name}(x[v])" for name in FORMULAS if name != "acosh"), "float32"), noise((70,))
    x /= abs(x).max()
    assert_same(aq.build(func)(x), interpret(func, x))
    assert tir.structural_equal(from_source(func.script()), func)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_copysign(dtype):
    x = np.array([1.5, -0.0, 0.0, -np.inf, -2, 3, -1], dtype)
    actual = aq.build(script("copysign(x[v], x[n - 1 - v])", dtype))(x)
    assert actual.tobytes() == np.copysign(x, x[::-1]).tobytes()
