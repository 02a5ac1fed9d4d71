"""What lowering adds to a hand schedule keeps its bits: vectors for plain loops, and totals in registers."""

import pytest
from support.passes import check_every_step, steps_of
from support.tensors import assert_all_same, noise

import aliquot as aq
from aliquot import te, tir
from aliquot.ir.interpreter import interpret
from aliquot.ir.listing import listing
from bench import schedules


def lowered(sch, *inputs):
    func = sch.mod["main"]
    assert_all_same(aq.build(sch)(*inputs), interpret(func, *inputs))
    return listing(list(check_every_step(sch, "x86-64-v3", *inputs).values())[-1])


@pytest.mark.parametrize("fused", [False, True])
def test_a_loop_that_is_only_parallel_is_vectorised(fused):
    x = te.placeholder((te.var("h"), te.var("w")), "int16", "x")
    sch = tir.Schedule(te.create_prim_func([x, te.compute(x.shape, lambda i, j: x[i, j] * 3, "y")]))
    loops = sch.get_loops("y")
    sch.parallel(sch.fuse(*loops) if fused else loops[0])
    assert "run(y[" in lowered(sch, noise((67, 70), "int16"))
    assert_all_same(aq.build(sch)(x := noise((3, 5), "int16")), x.astype("int32") * 3)


def test_a_row_of_totals_is_vectorised_without_overlap():
    tensors, schedule = schedules.reordered_gemm(te, 19)
    schedule(sch := tir.Schedule(te.create_prim_func(tensors)))
    assert "run(B[" in lowered(sch, noise((19, 19)), noise((19, 19), seed=1))


def test_a_register_tile_is_stored_once():
    tensors, schedule = schedules.upsampled_convolution(te, 8)
    schedule(sch := tir.Schedule(te.create_prim_func(tensors)))
    inputs = [noise(tuple(each.shape)) for each in tensors[:-1]]
    assert_all_same(aq.build(sch)(*inputs), interpret(te.create_prim_func(tensors), *inputs))
    steps = steps_of(sch, "x86-64-v3", *inputs)
    assert ["total" in listing(steps[name]) for name in ("form_vectors", "keep_totals_in_registers")] == [False, True]


@pytest.mark.parametrize("steps", [3, 4, 11])
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_long_row_of_totals_takes_its_steps_four_at_a_time_and_in_order(steps, vectorized):
    x = te.placeholder((te.var("n"), 70), "float32", "x")
    k = te.reduce_axis((0, x.shape[0]), "k")
    sch = tir.Schedule(te.create_prim_func([x, te.compute((70,), lambda i: te.sum(x[k, i], axis=k), "y")]))
    i, k = sch.get_loops("y")
    sch.reorder(k, i)
    if vectorized:
        sch.vectorize(i)
    assert "run(x[k * 4 + 3" in lowered(sch, noise((steps, 70)))


def test_totals_that_depend_on_each_other_take_their_steps_together():
    pair = te.comm_reducer(lambda a, b: (a[0] * 3 + b[0] + a[1], a[1] + a[0] * b[1]), lambda *types: (1, 2))
    x, k = te.placeholder((9, 40), "int32", "x"), te.reduce_axis((0, 9), "k")
    y, z = te.compute((40,), lambda i: pair((x[k, i], x[k, 39 - i]), axis=k), "y")
    sch = tir.Schedule(te.create_prim_func([x, y, z]))
    sch.reorder(*reversed(sch.get_loops("y")))
    assert "x[k * 4 + 3" in lowered(sch, noise((9, 40), "int32"))
