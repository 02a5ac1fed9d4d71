"""Whatever the analyser says about a random index is checked at random points, in unbounded integers."""

import random

import pytest
from support.random_indices import Nest, exact_value, random_condition, random_index

from aliquot.ir.expr import Compare
from aliquot.ir.ops import as_index

SEEDS = range(8)
NESTS = 40


def cases(seed):
    for number in range(seed * NESTS, (seed + 1) * NESTS):
        rng = random.Random(number)
        nest = Nest.random(rng)
        yield rng, nest, nest.facts, nest.points(rng, 30)


@pytest.mark.parametrize("seed", SEEDS)
def test_simplifying_keeps_the_value_and_the_range_holds_it(seed):
    for rng, nest, facts, points in cases(seed):
        leaves = nest.leaves
        for _ in range(4):
            expr = random_index(rng, leaves, 3)
            simple, (low, high) = facts.simplify(expr), facts.range(expr)
            assert not points or facts.simplify(simple) is simple, (nest, expr)
            for point in points:
                value = exact_value(expr, point)
                assert exact_value(simple, point) == value, (nest, expr, simple, point)
                assert low <= value <= high, (nest, expr, low, high, point)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_false_is_proved_even_when_no_sample_refutes_it(seed, monkeypatch):
    # Samples would catch most false goals before the rules that are under test could prove them.
    monkeypatch.setattr("aliquot.arith.samples.Samples.refute", lambda self, goal: False)
    monkeypatch.setattr("aliquot.arith.prover.MAX_STEPS", 30)
    proved = 0
    for rng, nest, facts, points in cases(seed):
        leaves = nest.leaves
        condition, expr = random_condition(rng, leaves, 2), random_index(rng, leaves, 2)
        if facts.proves(condition):
            proved += 1
            assert all(exact_value(condition, point) for point in points), (nest, condition)
        if points:  # The nearest of misses.
            difference = expr - rng.choice(leaves)
            values = [exact_value(difference, point) for point in points]
            for bound, sign in ((max(values), 1), (min(values), -1)):
                if abs(bound) < 2**63:
                    assert not facts.proves(Compare("<", difference * sign, as_index(bound * sign))), (nest, difference)
    assert proved


@pytest.mark.parametrize("seed", SEEDS)
def test_intervals_and_static_bounds_hold_every_value(seed):
    bounded = 0
    for rng, nest, facts, points in cases(seed):
        leaves = nest.leaves[:-1]
        for _ in range(3):
            expr = random_index(rng, leaves, 3)
            over = dict(list(nest.extents.items())[rng.randrange(3) :])
            ends, most = facts.interval(expr, over), facts.static_upper(expr)
            assert most is None or most.is_static
            for end, sign in ((ends.low, -1), (ends.high, 1), (most, 1)):
                if end is not None:
                    bounded += 1
                    assert end.variables.isdisjoint(over)
                    for point in points:
                        assert sign * exact_value(end, point) >= sign * exact_value(expr, point), (
                            nest,
                            expr,
                            end,
                            point,
                        )
    assert bounded > 7 * NESTS
