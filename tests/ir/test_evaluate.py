"""What the operations mean, against Python's integers and fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from aliquot.ir.dtype import FLOAT32, FLOAT64, INDEX, DType
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Var
from aliquot.ir.ops import cast, const, fma, maximum, minimum, operate

INTEGERS = [dtype for dtype in DType if dtype.is_integer and dtype is not INDEX]
MEANINGS = {
    "+": lambda a, b, bits: a + b,
    "-": lambda a, b, bits: a - b,
    "*": lambda a, b, bits: a * b,
    "//": lambda a, b, bits: math.floor(Fraction(a, b)) if b else 0,
    "%": lambda a, b, bits: a - b * math.floor(Fraction(a, b)) if b else 0,
    "rounddiv": lambda a, b, bits: round(Fraction(a, b)) if b else 0,
    "min": lambda a, b, bits: min(a, b),
    "max": lambda a, b, bits: max(a, b),
    "^": lambda a, b, bits: a ^ b,
    "<<": lambda a, b, bits: a * 2 ** (b % bits),
    ">>": lambda a, b, bits: a // 2 ** (b % bits),
}


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("op", MEANINGS)
def test_integers_wrap_and_folding_agrees(op, dtype):
    low, high = dtype.limits
    edges = {
        low,
        low + 1,
        high - 1,
        high,
        high // 2,
        *(each for each in (-7, -2, -1, 0, 1, 2, 3, 5, 70) if each >= low),
    }
    pairs = list(itertools.product(sorted(edges), repeat=2))
    expected = [(MEANINGS[op](a, b, dtype.bits) - low) % 2**dtype.bits + low for a, b in pairs]
    a, b = Var("a", dtype), Var("b", dtype)
    assert evaluate(operate(op, a, b), dict(zip((a, b), zip(*pairs, strict=True), strict=True))).tolist() == expected
    assert [operate(op, const(x, dtype), const(y, dtype)).value for x, y in pairs] == expected


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_float_saturates(dtype):
    low, high = dtype.limits
    values = [-math.inf, -1e30, low - 1.0, -0.9, 0.9, 100.5, float(high), high + 1.0, 1e30, math.inf]
    expected = [int(min(max(value, low), high)) for value in values] + [0]
    x = Var("x", FLOAT64)
    assert evaluate(cast(x, dtype), {x: [*values, math.nan]}).tolist() == expected
    assert [const(value, dtype).value for value in [*values, math.nan]] == expected


def test_fma_rounds_once():
    random = np.random.default_rng(0)
    # The product has 25 bits, so it is a tie in float32, which an addend too small for float64 must break.
    a, b = (random.integers(2048, 2896, 300).astype(np.float32) * 2 + 1 for _ in range(2))
    c = random.choice(np.float32([-1e-20, 1e-20]), 300)
    variables = {Var(name, FLOAT32): values for name, values in zip("abc", (a, b, c), strict=True)}
    expected = [int(x) * int(y) + (1 if z > 0 else -1) for x, y, z in zip(a, b, c, strict=True)]
    assert evaluate(fma(*variables), variables).tolist() == expected


def test_min_and_max_spread_nan():
    a, b = Var("a", FLOAT32), Var("b", FLOAT32)
    for extreme in (minimum, maximum):
        assert np.isnan(evaluate(extreme(a, b), {a: [np.nan, 1], b: [1, np.nan]})).all()
