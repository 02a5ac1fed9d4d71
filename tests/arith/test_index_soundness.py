"""Whatever the analyser says about a random index is checked at random points, in unbounded integers."""

import pytest
from support.properties import for_all
from support.random_indices import Nest, exact_value, random_condition, random_index
from support.suites import quick_first

from aliquot.ir.expr import Compare
from aliquot.ir.ops import as_index

SEEDS = quick_first(1, range(8))
NESTS = 40


def indices_in_a_nest(choices):
    nest = Nest.random(choices)
    leaves = nest.leaves
    return {"nest": nest, "exprs": [random_index(choices, leaves, 3) for _ in range(4)]}


def check_simplified_and_range(nest, exprs):
    facts, points = nest.facts, nest.points()
    for expr in exprs:
        simple, (low, high) = facts.simplify(expr), facts.range(expr)
        assert not points or facts.simplify(simple) is simple, expr
        for point in points:
            value = exact_value(expr, point)
            assert exact_value(simple, point) == value, (expr, simple, point)
            assert low <= value <= high, (expr, low, high, point)
    return bool(points)


@pytest.mark.parametrize("seed", SEEDS)
def test_simplifying_keeps_the_value_and_the_range_holds_it(seed):
    assert any(for_all(indices_in_a_nest, check_simplified_and_range, seed=seed, examples=NESTS))


def goals_in_a_nest(choices):
    nest = Nest.random(choices)
    leaves = nest.leaves
    condition, expr = random_condition(choices, leaves, 2), random_index(choices, leaves, 2)
    return {"nest": nest, "condition": condition, "difference": expr - choices.choice(leaves)}


def check_proofs(nest, condition, difference):
    facts, points = nest.facts, nest.points()
    if proved := facts.proves(condition):
        assert [point for point in points if not exact_value(condition, point)] == [], condition
    if points:  # The nearest of misses.
        values = [exact_value(difference, point) for point in points]
        for bound, sign in ((max(values), 1), (min(values), -1)):
            if abs(bound) < 2**63:
                goal = Compare("<", difference * sign, as_index(bound * sign))
                assert not facts.proves(goal), goal
    return proved


@pytest.mark.usefixtures("unguided_prover")
@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_false_is_proved_even_when_no_sample_refutes_it(seed):
    assert any(for_all(goals_in_a_nest, check_proofs, seed=seed, examples=NESTS))


def indices_over_inner_loops(choices):
    nest = Nest.random(choices)
    leaves, loops = nest.leaves[:-1], list(nest.extents.items())
    pairs = [(random_index(choices, leaves, 3), dict(loops[choices.below(3) :])) for _ in range(3)]
    return {"nest": nest, "exprs_and_loops": pairs}


def check_ends(nest, exprs_and_loops):
    facts, points, bounded = nest.facts, nest.points(), 0
    for expr, over in exprs_and_loops:
        ends, most = facts.interval(expr, over), facts.static_upper(expr)
        assert most is None or most.is_static
        for end, sign in ((ends.low, -1), (ends.high, 1), (most, 1)):
            if end is not None:
                bounded += 1
                assert end.variables.isdisjoint(over)
                for point in points:
                    assert sign * exact_value(end, point) >= sign * exact_value(expr, point), (expr, end, point)
    return bounded


@pytest.mark.parametrize("seed", SEEDS)
def test_intervals_and_static_bounds_hold_every_value(seed):
    assert sum(for_all(indices_over_inner_loops, check_ends, seed=seed, examples=NESTS)) > 7 * NESTS
