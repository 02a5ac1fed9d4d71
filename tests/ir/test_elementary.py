"""exp, log and their like: their accuracy against wider arithmetic, and generated code against the interpreter."""

import math

import mpmath
import numpy as np
import pytest
from support.tensors import assert_same, compiled, interpreted, like

from aliquot import te
from aliquot.ir.elementary import LARGEST_SINE_ARGUMENT, MOST_ULPS

NAMES = list(MOST_ULPS)
IN_FLOAT64 = {
    "exp": np.exp,
    "sin": np.sin,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "cos": np.cos,
    "log": np.log,
    "erf": np.vectorize(math.erf),
}


def elementwise(names, array):
    x = like(array)
    return [x, *(te.compute(x.shape, lambda i, name=name: getattr(te, name)(x[i]), name) for name in names)]


def arguments(dtype, count):
    """Near 0, out to overflow and underflow, of every magnitude, and next to the zeros of the sine."""
    random, reach = np.random.default_rng(0), 1.2 * np.log(np.finfo(dtype).max)
    magnitudes = 2 ** random.uniform(-60, np.log2(LARGEST_SINE_ARGUMENT), count)
    parts = random.uniform(0, 2, count), random.uniform(0, reach, count), magnitudes, np.pi * (magnitudes // np.pi)
    return (np.concatenate(parts) * random.choice([-1, 1], 4 * count)).astype(dtype)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_accuracy_of_narrow_types(name, dtype):
    every_half = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = every_half[np.isfinite(every_half)] if dtype == "float16" else arguments(dtype, 25_000)
    actual = interpreted(elementwise([name], x), x)
    with np.errstate(all="ignore"):
        exact = IN_FLOAT64[name](x.astype(np.float64))
        nearest = exact.astype(dtype)
    finite = np.isfinite(nearest)
    assert_same(actual[~finite], nearest[~finite])
    ulps = abs(actual[finite] - exact[finite]) / np.spacing(abs(nearest[finite]))
    assert ulps.max() <= (0.501 if dtype == "float16" else MOST_ULPS[name])


@pytest.mark.parametrize("name", NAMES)
def test_accuracy_of_float64(name):
    x = abs(arguments("float64", 500)) if name == "log" else arguments("float64", 500)
    with mpmath.workprec(200):
        for argument, actual in zip(x.tolist(), interpreted(elementwise([name], x), x).tolist(), strict=True):
            exact = getattr(mpmath, name)(argument)
            assert actual == float(exact) or abs(actual - exact) / np.spacing(abs(float(exact))) <= MOST_ULPS[name]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_special_values_are_as_in_c(name, dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    x = np.array([0.0, -0.0, tiny, -tiny, np.inf, -np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        assert_same(interpreted(elementwise([name], x), x), IN_FLOAT64[name](x.astype(np.float64)).astype(dtype))


def test_the_sine_of_a_huge_argument_stays_in_range():
    x = 2 ** np.linspace(40, 1023.9, 500)
    assert (abs(interpreted(elementwise(["sin"], x), x)) <= 1).all()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_generated_code_gives_the_same_bits(dtype):
    with np.errstate(over="ignore"):
        x = np.append(arguments(dtype, 250), np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1e30, -1e300], dtype))
    compiled(elementwise(NAMES, x), x)
