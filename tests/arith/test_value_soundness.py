"""Ranges and simplification of data: wrapping integers of every width, and floats with NaN, infinities and -0.0."""

import random

import numpy as np
import pytest
from support.properties import for_all
from support.suites import quick_first

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import BOOL, FLOAT16, FLOAT32, FLOAT64, INDEX, INT8, INT32, DType
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Buffer, Call, Cast, Compare, Reduce, Select, Unary, Var
from aliquot.ir.ops import as_index, const
from aliquot.ir.visit import substitute

TYPES = [dtype for dtype in DType if dtype not in (BOOL, INDEX)]
COUNT = 64
i, tile, row = Var("i"), Var("tile"), Var("row")


def awkward_values(dtype):
    if dtype.is_float:
        return [0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 2.5, -3.0, 255.0, 65504.0, 2.0**31, -(2.0**63), np.inf, -np.inf, np.nan]
    low, high = dtype.limits
    return [0, 1, 2, 3, 7, 100, max(low, -1), max(low, -5), low, low + 1, high, high - 1, high // 2 + 1]


def random_load(choices, memory, dtype, index):
    unused = awkward_values(dtype)
    values = [const(unused.pop(choices.below(len(unused))), dtype).value for _ in range(choices.between(1, 4))]
    data = np.array(random.Random(choices.below(100)).choices(values, k=COUNT), dtype.numpy)
    known = choices.chance(0.8) and not np.isnan(data).any()
    limits = (data.min().item(), data.max().item()) if known else None
    buffer = Buffer("x", (as_index(COUNT),), dtype, value_range=limits, data=data if choices.chance(0.2) else None)
    memory[buffer] = data
    return buffer[index]


def random_formula_in_i(choices, dtype):
    """Steps that rise, fall, turn round or wrap."""
    value = Cast(dtype, i)
    for _ in range(3):
        c = const(choices.choice((0.0, 0.1, 0.37, -0.5, 1.0, 2.5, -3.0, 20.0, 1e4)), dtype)
        steps = (value + c, c - value, value * c, value / c, c / value, value * value, -value, abs(value - c))
        others = (
            Binary("min", value, c),
            Call("fma", (value, c, c)),
            Unary("round", value),
            Select(value < c, c, -value),
        )
        narrow = Cast(dtype, Cast(INT8, value) * const(3, INT8))
        value = choices.choice((*steps, *others, narrow))
    return value


def random_value(choices, memory, dtype, depth):
    def part(of=dtype):
        return choices.part(random_value, memory, of, depth - 1)

    if dtype is BOOL:
        other = choices.choice(TYPES)
        if choices.chance(0.4) and depth > 1:
            op = choices.choice(("~", "cast", choices.choice("&|^")))
            if op == "cast":
                return Cast(BOOL, part(other))
            return Unary(op, part()) if op == "~" else Binary(op, part(), part())
        return Compare(choices.choice(("<", "<=", "==", "!=")), part(other), part(other))
    # A leaf makes the same choices at any depth, so the shrinker can put a part in the place of the whole.
    if not choices.chance(0.99) or depth <= 0:
        if choices.chance(0.5):
            return random_load(choices, memory, dtype, i)
        return const(choices.choice(awkward_values(dtype)), dtype) if choices.chance(0.5) else Cast(dtype, i)
    match choices.choice(("binary", "binary", "binary", "extreme", "unary", "cast", "cast", "select", "fold")):
        case "binary" if dtype.is_float:
            if choices.chance(0.2):
                return Call("fma", (part(), part(), part()))
            return Binary(choices.choice("+-*/"), part(), part())
        case "binary":
            return Binary(choices.choice(["+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>"]), part(), part())
        case "extreme":
            return Binary(choices.choice(("min", "max")), part(), part())
        case "unary":
            ops = "neg abs floor ceil round trunc sqrt" if dtype.is_float else "~ abs" if dtype.is_signed else "~"
            return Unary(choices.choice(ops.split()), part())
        case "cast":
            return Cast(dtype, part(choices.choice([*TYPES, BOOL])))
        case "select":
            return Select(part(BOOL), part(), part())
    k, total = Var("k"), Var("total", dtype)
    update = Binary(choices.choice(("+", "+", "max", "min", "*")), total, random_load(choices, memory, dtype, k))
    return Reduce((k,), (choices.choice((as_index(3), i % 4 - 1)),), (total,), (part(),), (update,), 0)


def a_value(choices):
    memory = {}
    expr = choices.part(random_value, memory, choices.choice([*TYPES, BOOL]), choices.between(1, 3))
    return {"expr": Cast(INDEX, expr) if choices.chance(0.33) and expr.dtype.bits < 64 else expr, "memory": memory}


def check_simplified_and_range(expr, memory):
    facts = Facts().within(i, as_index(COUNT))
    before, after = (
        np.broadcast_to(evaluate(each, {i: np.arange(COUNT)}, memory), COUNT).tolist()
        for each in (expr, facts.simplify(expr))
    )
    assert list(map(repr, before)) == list(map(repr, after)), (expr, facts.simplify(expr))
    low, high = facts.range(expr)
    assert (low, high) == (-np.inf, np.inf) or all(low <= each <= high for each in before), (expr, low, high)
    return facts.simplify(expr) is not expr


@pytest.mark.parametrize("seed", quick_first(1, range(8)))
def test_ranges_hold_every_value_and_simplifying_keeps_every_bit(seed):
    assert any(for_all(a_value, check_simplified_and_range, seed=seed, examples=250))


def an_index_made_from_data(choices):
    value = random_formula_in_i(choices, choices.choice([FLOAT32, FLOAT32, FLOAT16, FLOAT64]))
    return {"index": substitute(Cast(INDEX, Cast(INT32, value)), {i: tile * 8 + row})}


def check_ends(index):
    places, bounded = {tile: np.arange(COUNT // 8), row: np.c_[:8]}, 0
    ends = Facts().within(tile, as_index(COUNT // 8)).interval(index, {row: as_index(8)})
    values = evaluate(index, places)
    for end, sign in ((ends.low, -1), (ends.high, 1)):
        if end is not None:
            bounded += tile in end.variables
            assert np.all(sign * evaluate(end, places) >= sign * values), (index, end)
    return bounded


@pytest.mark.parametrize("seed", quick_first(1, range(3)))
def test_the_ends_of_an_index_made_from_data_hold_every_value(seed):
    assert sum(for_all(an_index_made_from_data, check_ends, seed=seed, examples=150)) > 30


@pytest.mark.parametrize("dtype", [FLOAT16, FLOAT32, FLOAT64])
def test_a_clamp_does_not_bound_nan_but_a_cast_does(dtype):
    x = Buffer("x", (as_index(1),), dtype)[as_index(0)]
    clamped = Binary("max", Binary("min", x, const(9, dtype)), const(2, dtype))
    assert Facts().range(clamped) == (-np.inf, np.inf)
    assert Facts().range(clamped.astype("int32")) == (0, 9)
    assert Facts().simplify(x.equal(x)) is x.equal(x)
