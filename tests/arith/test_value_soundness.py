"""Ranges and simplification of data: wrapping integers of every width, and floats with NaN, infinities and -0.0."""

import random

import numpy as np
import pytest

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import BOOL, FLOAT16, FLOAT32, FLOAT64, INDEX, INT8, INT32, DType
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Buffer, Call, Cast, Compare, Reduce, Select, Unary, Var
from aliquot.ir.ops import as_index, const
from aliquot.ir.visit import substitute

TYPES = [dtype for dtype in DType if dtype not in (BOOL, INDEX)]
COUNT = 64


def awkward_values(dtype):
    if dtype.is_float:
        return [0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 2.5, -3.0, 255.0, 65504.0, 2.0**31, -(2.0**63), np.inf, -np.inf, np.nan]
    low, high = dtype.limits
    return [0, 1, 2, 3, 7, 100, max(low, -1), max(low, -5), low, low + 1, high, high - 1, high // 2 + 1]


class Generator:
    def __init__(self, seed):
        self.rng, self.i, self.memory = random.Random(seed), Var("i"), {}

    def load(self, dtype, index):
        rng = self.rng
        values = [const(each, dtype).value for each in rng.sample(awkward_values(dtype), rng.randint(1, 4))]
        data = np.array([rng.choice(values) for _ in range(COUNT)], dtype.numpy)
        known = rng.random() < 0.8 and not np.isnan(data).any()
        limits = (data.min().item(), data.max().item()) if known else None
        buffer = Buffer("x", (as_index(COUNT),), dtype, value_range=limits, data=data if rng.random() < 0.2 else None)
        self.memory[buffer] = data
        return buffer[index]

    def formula_in_i(self, dtype):
        """Steps that rise, fall, turn round or wrap."""
        value = Cast(dtype, self.i)
        for _ in range(3):
            c = const(self.rng.choice((0.0, 0.1, 0.37, -0.5, 1.0, 2.5, -3.0, 20.0, 1e4)), dtype)
            steps = (value + c, c - value, value * c, value / c, c / value, value * value, -value, abs(value - c))
            others = (
                Binary("min", value, c),
                Call("fma", (value, c, c)),
                Unary("round", value),
                Select(value < c, c, -value),
            )
            narrow = Cast(dtype, Cast(INT8, value) * const(3, INT8))
            value = self.rng.choice((*steps, *others, narrow))
        return value

    def value(self, dtype, depth):
        rng = self.rng

        def part(of=dtype):
            return self.value(of, depth - 1)

        if dtype is BOOL:
            other = rng.choice(TYPES)
            if depth > 1 and rng.random() < 0.4:
                return rng.choice(
                    (Binary(rng.choice("&|^"), part(), part()), Unary("~", part()), Cast(BOOL, part(other)))
                )
            return Compare(rng.choice(("<", "<=", "==", "!=")), part(other), part(other))
        if depth <= 0:
            leaves = (const(rng.choice(awkward_values(dtype)), dtype), Cast(dtype, self.i))
            return self.load(dtype, self.i) if rng.random() < 0.5 else rng.choice(leaves)
        match rng.choice(("binary", "binary", "binary", "extreme", "unary", "cast", "cast", "select", "fold")):
            case "binary" if dtype.is_float:
                return (
                    Call("fma", (part(), part(), part()))
                    if rng.random() < 0.2
                    else Binary(rng.choice("+-*/"), part(), part())
                )
            case "binary":
                return Binary(rng.choice(["+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>"]), part(), part())
            case "extreme":
                return Binary(rng.choice(("min", "max")), part(), part())
            case "unary":
                ops = "neg abs floor ceil round trunc sqrt" if dtype.is_float else "~ abs" if dtype.is_signed else "~"
                return Unary(rng.choice(ops.split()), part())
            case "cast":
                return Cast(dtype, part(rng.choice([BOOL, *TYPES])))
            case "select":
                return Select(part(BOOL), part(), part())
        k, total = Var("k"), Var("total", dtype)
        update = Binary(rng.choice(("+", "+", "max", "min", "*")), total, self.load(dtype, k))
        return Reduce((k,), (rng.choice((as_index(3), self.i % 4 - 1)),), (total,), (part(),), (update,), 0)


@pytest.mark.parametrize("seed", range(8))
def test_ranges_hold_every_value_and_simplifying_keeps_every_bit(seed):
    for number in range(seed * 250, (seed + 1) * 250):
        generator = Generator(number)
        expr = generator.value(generator.rng.choice([BOOL, *TYPES]), generator.rng.randint(1, 3))
        if expr.dtype.bits < 64 and number % 3 == 0:
            expr = Cast(INDEX, expr)
        facts = Facts().within(generator.i, as_index(COUNT))
        before, after = (
            np.broadcast_to(evaluate(each, {generator.i: np.arange(COUNT)}, generator.memory), COUNT).tolist()
            for each in (expr, facts.simplify(expr))
        )
        assert list(map(repr, before)) == list(map(repr, after)), (number, expr)
        low, high = facts.range(expr)
        assert (low, high) == (-np.inf, np.inf) or all(low <= each <= high for each in before), (number, expr)


@pytest.mark.parametrize("seed", range(3))
def test_the_ends_of_an_index_made_from_data_hold_every_value(seed):
    tile, row, bounded = Var("tile"), Var("row"), 0
    places = {tile: np.arange(COUNT // 8), row: np.c_[:8]}
    for number in range(seed * 150, (seed + 1) * 150):
        generator = Generator(number)
        value = generator.formula_in_i(generator.rng.choice([FLOAT16, FLOAT32, FLOAT32, FLOAT64]))
        index = substitute(Cast(INDEX, Cast(INT32, value)), {generator.i: tile * 8 + row})
        ends = Facts().within(tile, as_index(COUNT // 8)).interval(index, {row: as_index(8)})
        values = evaluate(index, places, generator.memory)
        for end, sign in ((ends.low, -1), (ends.high, 1)):
            if end is not None:
                bounded += tile in end.variables
                assert np.all(sign * evaluate(end, places, generator.memory) >= sign * values), (number, index, end)
    assert bounded > 30


@pytest.mark.parametrize("dtype", [FLOAT16, FLOAT32, FLOAT64])
def test_a_clamp_does_not_bound_nan_but_a_cast_does(dtype):
    x = Buffer("x", (as_index(1),), dtype)[as_index(0)]
    clamped = Binary("max", Binary("min", x, const(9, dtype)), const(2, dtype))
    assert Facts().range(clamped) == (-np.inf, np.inf)
    assert Facts().range(clamped.astype("int32")) == (0, 9)
    assert Facts().simplify(x.equal(x)) is x.equal(x)
