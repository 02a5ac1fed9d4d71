import pytest
from numpy.testing import assert_array_equal
from support.programs import by_shape, by_shape_case

from aliquot import te
from aliquot.compiler.specialise import specialise
from aliquot.ir.evaluate import evaluate
from aliquot.ir.interpreter import interpret
from aliquot.ir.visit import blocks_in


def specialised(func, shape):
    return specialise(func, lambda condition: bool(evaluate(condition, dict(zip(func.scalars, shape, strict=True)))))


def stages_of(func):
    return [block.name for block in blocks_in(func.body)]


@pytest.mark.parametrize(
    ("shape", "stages", "questions"), [((9, 4), ["doubled", "out"], 1), ((4, 4), ["out"], 2), ((4, 9), ["out"], 2)]
)
def test_only_the_chosen_chain_is_left_and_it_writes_the_result(shape, stages, questions):
    func = specialised(by_shape(), shape)
    assert stages_of(func) == stages
    assert [buffer.name for buffer in func.buffers] == stages[:-1]
    assert len(func.assumptions) == questions
    x, right = by_shape_case(*shape)
    assert_array_equal(interpret(func, x), right)


@pytest.mark.parametrize("shape", [(2, 9), (9, 2)])
def test_an_input_or_a_stage_with_other_readers_is_copied(shape):
    h, w = te.var("H"), te.var("W")
    x = te.placeholder((h, w), "int32", "x")
    shared = te.compute((h, w), lambda i, j: x[i, j] * 3, "shared")
    choice = te.compute((h, w), lambda i, j: te.if_then_else(h < w, x[i, j], shared[i, j]), "choice")
    general = te.create_prim_func([x, te.compute((h, w), lambda i, j: choice[i, j] + shared[i, 0], "out")])
    func, array = specialised(general, shape), by_shape_case(*shape)[0]
    assert stages_of(func) == ["shared", "choice", "out"]
    assert_array_equal(interpret(func, array), interpret(general, array))


def test_a_reduction_can_take_the_place_of_a_choice_in_mid_chain():
    h, w = te.var("H"), te.var("W")
    x, k = te.placeholder((h, w), "int32", "x"), te.reduce_axis((0, w))
    total = te.compute((h,), lambda i: te.sum(x[i, k], k), "total")
    first = te.compute((h,), lambda i: x[i, 0], "first")
    choice = te.compute((h,), lambda i: te.if_then_else(w < 4, first[i], total[i]), "choice")
    func = specialised(te.create_prim_func([x, te.compute((h,), lambda i: -choice[h - 1 - i], "out")]), (3, 5))
    array = by_shape_case(3, 5)[0]
    assert stages_of(func) == ["choice", "out"]
    assert_array_equal(interpret(func, array), -array.sum(1)[::-1])
