"""z3 looks for a counterexample to what the analyser claims: at every point, where the other tests try thirty."""

import pytest
from support.properties import for_all
from support.random_indices import Nest, exact_value, random_condition, random_index
from support.smt import Solver
from support.suites import quick_first

from aliquot.ir.dtype import INDEX, MAX_SIZE
from aliquot.ir.expr import Binary, Compare, Const, Var

SEEDS = quick_first(1, range(6))
NESTS = 40


def terms_in_a_nest(choices):
    nest = Nest.random(choices)
    leaves = nest.leaves
    condition, expr = random_condition(choices, leaves, 2), random_index(choices, leaves, choices.between(2, 3))
    return {"nest": nest, "condition": condition, "expr": expr, "other": choices.choice(leaves)}


def bounds(expr, low, high):
    """low <= expr and expr <= high, where the number fits a constant."""
    claims = [Compare("<=", Const(low, INDEX), expr)] if abs(low) < 2**63 else []
    return claims + ([Compare("<=", expr, Const(high, INDEX))] if abs(high) < 2**63 else [])


def proofs(nest, condition, expr, other):
    """The bounds are the tightest that the points allow, so many are true only just, or false only rarely."""
    facts, difference = nest.facts, Binary("-", expr, other)
    values = [exact_value(difference, point) for point in nest.points()] or [0]
    return [goal for goal in (condition, *bounds(difference, min(values), max(values))) if facts.proves(goal)]


def ranges(nest, condition, expr, other):
    return bounds(expr, *nest.facts.range(expr))


def simplifications(nest, condition, expr, other):
    pairs = ((each, nest.facts.simplify(each)) for each in (condition, expr))
    return [Compare("==", each, simple) for each, simple in pairs if simple is not each]


def confirmed(claims_about, seed):
    """How many different claims z3 proved, in nests whose facts do not contradict each other."""

    def check(nest, **terms):
        solver, proved = Solver(nest.requirements), set()
        for claim in claims_about(nest, **terms):
            verdict, counterexample = solver.refute(claim)
            assert verdict != "sat", (claim, counterexample)
            if verdict == "unsat" and claim.variables:
                proved.add(str(claim))
        return proved if nest.points() else set()

    return len(set().union(*for_all(terms_in_a_nest, check, seed=seed, examples=NESTS)))


@pytest.mark.usefixtures("unguided_prover")
@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_proved_has_no_counterexample(seed):
    assert confirmed(proofs, seed) >= 25


@pytest.mark.parametrize("seed", SEEDS)
def test_no_value_lies_outside_its_range(seed):
    assert confirmed(ranges, seed) >= 45


@pytest.mark.parametrize("seed", SEEDS)
def test_simplifying_changes_no_value(seed):
    assert confirmed(simplifications, seed) >= 40


def test_the_terms_have_the_values_of_the_expressions():
    def check(nest, condition, expr, other):
        solver, points = Solver([]), nest.points()
        for point in points[::6]:
            for each in (condition, expr):
                assert solver.value(each, point) == exact_value(each, point), (each, point)
        return bool(points)

    assert any(for_all(terms_in_a_nest, check, seed=0, examples=NESTS))


@pytest.mark.parametrize("op", ["//", "%", "rounddiv"])
def test_the_terms_divide_alike_whatever_the_signs(op):
    a, b, solver = Var("a"), Var("b"), Solver([])
    for point in ({a: x, b: y} for x in range(-7, 8) for y in range(-4, 5)):
        assert solver.value(Binary(op, a, b), point) == exact_value(Binary(op, a, b), point), point


def test_a_claim_that_fails_at_one_point_in_two_billion_is_refuted():
    n = Var("n")
    solver = Solver(bounds(n, 1, MAX_SIZE))
    verdict, counterexample = solver.refute((n * 3 + 1).not_equal(3_000_001))
    assert (verdict, str(counterexample)) == ("sat", "[n = 1000000]")
    assert solver.refute((n * 3 + 1).not_equal(3_000_002)) == ("unsat", None)
