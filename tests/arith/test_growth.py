"""Expressions on which a careless algorithm takes exponential time. Each must get an answer, and a right one."""

import functools
import random

import pytest
from support.random_indices import exact_value
from support.suites import quick_every

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import INDEX, INT32
from aliquot.ir.expr import Var
from aliquot.ir.ops import as_index, cast, clamp, select
from aliquot.resample.coordinates import half_pixel

STEPS = 30
sizes = [Var(f"s{k}", INDEX, "size") for k in range(STEPS + 1)]
n, tile, row = sizes[0], Var("tile"), Var("row")

GROWTH = {
    "selects": lambda x, k: select(x < 3 * k, x + 2, x - 1),
    "products": lambda x, k: x * (sizes[k] + row),
    "powers": lambda x, k: x * x if k < 8 else x,
    "resizes": lambda x, k: clamp(half_pixel(sizes[k], sizes[k + 1]).floor(x) + 1, 0, sizes[k] - 1),
    "reflections": lambda x, k: n - 1 - abs(n - 1 - abs(x - k)) if k < 10 else x,
    "remainders": lambda x, k: (x * 5 + x // 3) % (n + k),
    "unknown signs": lambda x, k: x + (sizes[k] - n) * (row // (k + 2)),
    "wrapping": lambda x, k: as_index(cast(x, INT32) * 3 + k),
}


@pytest.mark.parametrize("step", quick_every(3, GROWTH))
def test_a_deep_index_is_simplified_and_bounded(step):
    expr = functools.reduce(GROWTH[step], range(STEPS), tile * 64 + row)
    outside = Facts().within(tile, n)
    inside = outside.within(row, as_index(64))
    simple, (low, high) = inside.simplify(expr), inside.range(expr)
    ends = outside.interval(expr, {row: as_index(64)})
    rng = random.Random(0)
    for _ in range(10):
        point = {size: rng.randint(5, 200) for size in sizes} | {tile: rng.randrange(5), row: rng.randrange(64)}
        value = exact_value(expr, point)
        assert exact_value(simple, point) == value and low <= value <= high
        assert ends.low is None or exact_value(ends.low, point) <= value
        assert ends.high is None or value <= exact_value(ends.high, point)


def test_many_terms_of_unknown_sign_get_a_static_bound():
    expr = sum((sizes[k + 1] - n) * ((tile + row) % (k + 2)) for k in range(20))
    most = Facts().within(tile, n).within(row, as_index(64)).static_upper(expr)
    rng = random.Random(0)
    for _ in range(10):
        point = {size: rng.randint(5, 200) for size in sizes} | {tile: rng.randrange(5), row: rng.randrange(64)}
        assert exact_value(expr, point) <= exact_value(most, point)
