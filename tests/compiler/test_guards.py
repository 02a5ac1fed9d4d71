from aliquot.compiler.guards import Guards
from aliquot.ir.dtype import FLOAT32, INDEX
from aliquot.ir.expr import Var

N, X = Var("n", INDEX, "size"), Var("x", FLOAT32, "scalar")


def test_exactly_the_calls_with_the_same_answers_are_admitted():
    guards = Guards({N: 12})
    assert [guards.holds(each) for each in (N > 8, N > 4, N > 20, (N % 2).equal(0))] == [True, True, False, True]
    assert [n for n in range(1, 40) if guards.admit({N: n})] == [10, 12, 14, 16, 18, 20]
    assert len(guards.conditions) == 3, "the second follows from the first"


def test_a_pinned_nan_admits_nan_alone():
    guards = Guards({X: float("nan")})
    guards.pin(X)
    assert guards.admit({X: float("nan")}) and not guards.admit({X: 0.0})


def test_with_no_example_the_answer_is_no():
    guards = Guards(None)
    assert not guards.holds(N.equal(1))
    assert guards.admit({N: 2}) and not guards.admit({N: 1})
