"""Facts follow the statements, and never outlive the memory that they are about."""

from aliquot.arith.facts import Facts
from aliquot.arith.statements import facts_inside, simplify_statement
from aliquot.ir.dtype import INDEX, INT32
from aliquot.ir.expr import ZERO, Buffer, Var
from aliquot.ir.ops import as_index, cast, maximum, minimum
from aliquot.ir.stmt import Check, For, If, Let, PrimFunc, Seq, store

n = Var("n", INDEX, "size")
i, first = Var("i"), Var("first")
out, state = Buffer("out", (n,), INT32), Buffer("state", (as_index(1),), INT32)
kept = as_index(state[ZERO])
advance = store(state[ZERO], state[ZERO] + 1)


def write(index):
    return store(out[index], cast(i, INT32))


def test_each_branch_knows_its_side_of_the_condition():
    branch = If(i < 4, write(minimum(i, 3)), write(maximum(i, 4)))
    simple = simplify_statement(For(i, n, If(i < n, branch)), Facts()).body
    assert simple.body.targets[0] is out[i] and simple.otherwise.targets[0] is out[i]


def test_a_branch_that_is_never_taken_goes():
    assert simplify_statement(For(i, n, If(n <= i, write(i))), Facts()).body.body == ()


def test_a_let_is_known_but_not_inlined():
    simple = simplify_statement(For(i, n, Let(first, i // 2, write(minimum(first, n - 1)))), Facts())
    assert simple.body.body.targets[0] is out[first]


def test_nothing_is_known_of_memory_that_the_body_writes():
    for body, stays_true in ((write(i), True), (Seq((advance, write(i))), False)):
        assert facts_inside(If(kept < 4, body), Facts()).proves(kept < 4) == stays_true
        assert facts_inside(For(i, kept, body), Facts()).proves(i < kept) == stays_true
        assert facts_inside(Let(first, kept, body), Facts()).proves(first.equal(kept)) == stays_true


def test_what_does_not_depend_on_that_memory_is_still_known():
    inside = facts_inside(Let(first, maximum(kept, n // 2), advance), Facts())
    assert inside.proves(first >= n // 2)
    assert facts_inside(For(i, minimum(kept, n), advance), Facts()).proves((i >= 0) & (i < n))


def test_a_function_knows_its_assumptions_and_its_static_checks():
    func = PrimFunc((out, state), write(i), checks=(Check(n < 100, ""), Check(kept < 4, "")), assumptions=(n > 7,))
    assert Facts.of(func).range(n) == (8, 99)
    assert not Facts.of(func).proves(kept < 4)
