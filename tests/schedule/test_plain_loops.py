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
