"""`fast_math` and `rfactor`: floats keep their order unless it is on, and integers regroup freely."""

import math

import numpy as np
import pytest
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot import te, tir


def sum_of_squares(dtype, length=1000):
    x, k = te.placeholder([3, length], dtype, "x"), te.reduce_axis((0, length), "k")
    return te.create_prim_func([x, te.compute([3], lambda i: te.sum(x[i, k] * x[i, k], axis=k), "total")])


def factored(func, **keywords):
    sch = tir.Schedule(func, **keywords)
    _, lanes = sch.split(sch.get_loops("total")[1], [None, 16])
    sch.rfactor(lanes, 1)
    return sch


def assert_close_but_regrouped(actual, x):
    np.testing.assert_allclose(actual, [math.fsum(row**2) for row in x.astype("float64")], rtol=1e-6)
    assert (actual != np.cumsum(x * x, axis=1)[:, -1]).any()


def test_without_it_a_sum_keeps_its_order():
    x = noise((3, 1000))
    assert_same(aq.build(sum_of_squares("float32"))(x), np.cumsum(x * x, axis=1)[:, -1])


def test_with_it_the_scheduler_regroups_and_fuses():
    x, kernel = noise((3, 1000)), aq.build(sum_of_squares("float32"), fast_math=True)
    assert_close_but_regrouped(kernel(x), x)
    assert "total_parts" in kernel.get_source("tir") and "fma(" in kernel.get_source("tir")


@pytest.mark.parametrize("length", [5, 16, 1000])
def test_rfactor_of_integers(length):
    x, sch = noise((3, length), "int32"), factored(sum_of_squares("int32", length))
    assert_same(aq.build(sch)(x), (x * x).sum(1, dtype="int32"))


def test_rfactor_of_floats_needs_it_and_the_schedules_setting_holds_for_its_build():
    with pytest.raises(tir.ScheduleError, match="fast_math=True"):
        factored(sum_of_squares("float32"))
    x = noise((3, 1000))
    assert_close_but_regrouped(aq.build(factored(sum_of_squares("float32"), fast_math=True))(x), x)


def test_rfactor_refuses_a_loop_that_does_not_reduce():
    sch = tir.Schedule(sum_of_squares("int32"))
    with pytest.raises(tir.ScheduleError, match="does not reduce"):
        sch.rfactor(sch.get_loops("total")[0], 0)


def test_a_coordinate_is_the_same_in_an_index_and_in_its_weight():
    x = te.placeholder([800], name="x")

    def blend(i):
        place = i.astype("float32") * 0.7 + 0.3
        left = te.min(te.max(te.floor(place).astype("int32"), 0), 798)
        return x[left] + (x[left + 1] - x[left]) * (place - te.floor(place))

    func, stripes = te.create_prim_func([x, te.compute([1000], blend)]), np.float32([0, 255] * 400)
    np.testing.assert_allclose(aq.build(func, fast_math=True)(stripes), aq.build(func)(stripes), atol=0.1)
