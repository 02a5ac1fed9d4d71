"""The decision procedure, against a test of every pair of points; and the rewrite that it serves."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from support.properties import for_all

from aliquot.arith.facts import Facts
from aliquot.arith.float_to_division import MAX_EXTENT, find_division, simplest_between
from aliquot.ir.dtype import FLOAT32, INT32
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Buffer, Cast, Var
from aliquot.ir.ops import as_index, cast, clamp, rounded
from aliquot.ir.visit import walk

i = Var("i")


def some_line_fits(y):
    """A line passes through every [y[a], y[a] + 1) exactly when all pairs of points leave some slope open."""
    pairs = list(itertools.combinations(range(len(y)), 2))
    steepest = min(Fraction(y[b] - y[a] + 1, b - a) for a, b in pairs)
    return all(Fraction(y[b] - y[a] - 1, b - a) < steepest for a, b in pairs)


def is_found(y):
    found = find_division(np.array(y))
    if found:
        assert [(found.slope * x + found.offset) // found.denominator for x in range(len(y))] == list(y)
    return found is not None


def test_every_short_sequence_is_decided_rightly():
    for steps in itertools.product((-1, 0, 1, 2), repeat=6):
        y = list(itertools.accumulate(steps, initial=-3))
        assert is_found(y) == some_line_fits(y), y


def a_line(choices):
    p, q, r = choices.between(-3000, 3000), choices.between(-(10**6), 10**6), choices.between(1, 1000)
    length = choices.between(2, 3000)
    return {"p": p, "q": q, "r": r, "length": length, "wrong": choices.below(min(length, 25))}


def check_line(p, q, r, length, wrong):
    y = [(p * x + q) // r for x in range(length)]
    assert is_found(y) and find_division(np.array(y)).denominator <= r
    y = y[:25]
    y[wrong] += 1
    assert is_found(y) == some_line_fits(y)
    return not is_found(y)


def test_long_lines_are_found_and_one_wrong_point_is_noticed():
    assert any(for_all(a_line, check_line, seed=0, examples=150))


def test_the_simplest_fraction_has_the_least_denominator():
    fractions = sorted({Fraction(p, r) for p in range(-9, 10) for r in range(1, 7)})
    for low, high in itertools.combinations(fractions, 2):
        found = simplest_between(low, high)
        least = next(r for r in itertools.count(1) if Fraction(low * r // 1 + 1, r) < high)
        assert low < found < high and found.denominator == least


def tvm_index(n, m, at=i):
    position = np.float32(n) / np.float32(m) * cast(at, FLOAT32) + 1e-5
    return as_index(clamp(rounded("floor", position).astype("int32"), 0, n - 1))


def simplified(index, extent):
    return Facts().within(i, as_index(extent)).simplify(index)


def has_floats(expr):
    return any(node.dtype.is_float for node in walk(expr))


def test_the_index_of_the_pull_request_becomes_a_halving():
    assert simplified(tvm_index(128, 256), 256) is i // 2


@pytest.mark.parametrize(
    ("n", "m"), [(275, 16775), (2, 200000), (1920, 224), (64, 96), (100, 8100), (7, 1), (30000, 70001)]
)
def test_the_rewrite_changes_no_value_even_where_the_floats_are_wrong(n, m):
    outputs = {i: np.arange(m)}
    before = evaluate(tvm_index(n, m), outputs)
    np.testing.assert_array_equal(evaluate(simplified(tvm_index(n, m), m), outputs), before)


def test_floats_that_pick_a_wrong_pixel_do_not_become_the_right_division():
    assert evaluate(tvm_index(275, 16775), {i: 16714}) == 16714 // 61 - 1
    assert simplified(tvm_index(275, 16775), 16775) is (i * 273 + 273) // 16654


def test_floats_that_stray_from_every_line_stay():
    assert has_floats(simplified(tvm_index(1920, 224), 224))


def test_a_ratio_that_the_pull_request_rejects_is_rewritten():
    assert 1e-5 * 8099 + 1e-5 > 1 / 81
    assert simplified(tvm_index(100, 8100), 8100) is i // 81


def test_an_index_past_the_stated_extent_stays():
    assert has_floats(simplified(tvm_index(MAX_EXTENT, 2 * MAX_EXTENT), 2 * MAX_EXTENT))
    assert has_floats(Facts().simplify(tvm_index(128, 256)))


def test_the_argument_may_be_a_sum_of_variables():
    tile = Var("tile")
    facts = Facts().within(tile, as_index(32)).within(i, as_index(8))
    assert facts.simplify(tvm_index(128, 256, tile * 8 + i)) is facts.simplify(tile * 4 + i // 2)


def test_a_constant_table_becomes_its_division():
    def table(values):
        return as_index(Buffer("table", (as_index(50),), INT32, data=values.astype(np.int32))[i])

    assert simplified(table((np.arange(50) * 3 + 1) // 7), 50) is (i * 3 + 1) // 7
    assert isinstance(simplified(table(np.arange(50) ** 2), 50), Cast)
    assert isinstance(simplified(table(np.zeros(50)), 51), Cast), "a read past the end must stay, to be refused"
