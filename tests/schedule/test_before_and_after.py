"""Primitives, as a script before and a script after. The values are compared too, in generated code."""

import numpy as np
import pytest
from support.tensors import assert_all_same, assert_same, noise
from support.threads_in_turn import Run, lowered

import aliquot as aq
from aliquot import te, tir, topi
from aliquot.ir.interpreter import interpret
from aliquot.ir.visit import blocks_in
from aliquot.schedule.equality import first_difference
from aliquot.script import from_source
from aliquot.script import tirx as T

X = noise((6, 4), "int32")


@T.prim_func
def reshaped(x: T.Buffer((6, 4), "int32"), y: T.Buffer((8, 3), "int32")):
    p = T.alloc_buffer((6, 4), "int32")
    for i, j in T.grid(6, 4):
        with T.sblock("p"):
            vi, vj = T.axis.remap("SS", [i, j])
            p[vi, vj] = x[vi, vj] * 2
    for i, j in T.grid(8, 3):
        with T.sblock("y"):
            vi, vj = T.axis.remap("SS", [i, j])
            y[vi, vj] = p[(vi * 3 + vj) // 4, (vi * 3 + vj) % 4] + vi


@T.prim_func
def pointwise(x: T.Buffer((6, 4), "int32"), y: T.Buffer((6, 4), "int32")):
    p = T.alloc_buffer((6, 4), "int32")
    for i, j in T.grid(6, 4):
        with T.sblock("p"):
            vi, vj = T.axis.remap("SS", [i, j])
            p[vi, vj] = x[vi, vj] * 2
    for i, j in T.grid(6, 4):
        with T.sblock("y"):
            vi, vj = T.axis.remap("SS", [i, j])
            y[vi, vj] = p[vi, vj] + x[vi, 0]


def check(sch, before, after):
    assert first_difference(sch.mod["main"], after) is None
    assert_same(aq.build(sch)(X), interpret(before, X))


def test_reverse_compute_inline_through_a_reshape():
    @T.prim_func
    def after(x: T.Buffer((6, 4), "int32"), y: T.Buffer((8, 3), "int32")):
        for i, j in T.grid(6, 4):
            with T.sblock("p"):
                vi = T.axis.spatial(8, (i * 4 + j) // 3)
                vj = T.axis.spatial(3, (i * 4 + j) % 3)
                y[vi, vj] = x[(vi * 3 + vj) // 4, (vi * 3 + vj) % 4] * 2 + vi

    sch = tir.Schedule(reshaped)
    sch.reverse_compute_inline("y")
    check(sch, reshaped, after)


def test_reverse_compute_at_through_a_reshape():
    @T.prim_func
    def after(x: T.Buffer((6, 4), "int32"), y: T.Buffer((8, 3), "int32")):
        p = T.alloc_buffer((6, 4), "int32")
        for j in T.parallel(4):
            for i in range(6):
                with T.sblock("p"):
                    vi, vj = T.axis.remap("SS", [i, j])
                    p[vi, vj] = x[vi, vj] * 2
            for i in range(6):
                with T.sblock("y"):
                    vi = T.axis.spatial(8, (i * 4 + j) // 3)
                    vj = T.axis.spatial(3, (i * 4 + j) % 3)
                    y[vi, vj] = p[(vi * 3 + vj) // 4, (vi * 3 + vj) % 4] + vi

    sch = tir.Schedule(reshaped)
    i, j = sch.get_loops("p")
    sch.reorder(j, i)
    sch.reverse_compute_at("y", j)
    sch.parallel(j)
    check(sch, reshaped, after)


def shuffled(p):
    """Depth to space: each pair of rows of `p` is woven into one."""
    return te.compute((p.shape[0] // 2, p.shape[1] * 2), lambda i, j: p[i * 2 + j % 2, j // 2], "y")


RESHAPES = {
    "flat": ((6, 4), lambda p: topi.reshape(p, (24,))),
    "more axes": ((6, 4), lambda p: topi.reshape(p, (2, 1, 6, 2))),
    "woven": ((6, 4), shuffled),
    "symbolic": ((te.var("n"), te.var("m")), lambda p: topi.reshape(p, (p.shape[0] * p.shape[1],))),
}


@pytest.mark.parametrize("place", [None, 0, 1, 2])
@pytest.mark.parametrize("name", RESHAPES)
def test_any_reshape_follows_its_producer_and_stores_each_element_once(name, place):
    shape, reshape = RESHAPES[name]
    x = te.placeholder(shape, "int32", "x")
    y = reshape(te.compute(shape, lambda i, j: x[i, j] * 2, "p"))
    func = te.create_prim_func([x, y])
    sch = tir.Schedule(func)
    i, j = sch.get_loops("p")
    outer, inner = sch.split(j, [None, 3])
    sch.reorder(outer, i, inner)
    if place is None:
        sch.reverse_compute_inline(y.name)
    else:
        sch.reverse_compute_at(y.name, [outer, i, inner][place])
    run = Run(lowered(sch), [X])
    assert_all_same(run.outputs, interpret(func, X))
    assert run.stores[y.name] == 24


def test_vectorize_gives_each_block_its_own_loop():
    @T.prim_func
    def after(x: T.Buffer((6, 4), "int32"), y: T.Buffer((6, 4), "int32")):
        p = T.alloc_buffer((6, 4), "int32")
        for i in range(6):
            for j in T.vectorized(4):
                with T.sblock("p"):
                    vi, vj = T.axis.remap("SS", [i, j])
                    p[vi, vj] = x[vi, vj] * 2
            for j in T.vectorized(4):
                with T.sblock("y"):
                    vi, vj = T.axis.remap("SS", [i, j])
                    y[vi, vj] = p[vi, vj] + x[vi, 0]

    for move, block, other in (("compute_at", "p", "y"), ("reverse_compute_at", "y", "p")):
        sch = tir.Schedule(pointwise)
        lanes = sch.get_loops(other)[1]
        getattr(sch, move)(block, lanes)
        sch.vectorize(lanes)
        check(sch, pointwise, after)
        stages = aq.explain(sch).stages
        assert stages["p"].vectorized and stages["y"].vectorized and stages["p"].buffer_shape == (1, 4)


def order_in_the_row_loop(sch):
    return [block.name for block in blocks_in(sch.get(sch.get_loops("y")[0]))]


@pytest.mark.parametrize(("index", "first"), [(-1, "p"), (1, "p"), (-2, "x_local"), (0, "x_local")])
def test_compute_at_takes_a_place_among_the_loops_statements(index, first):
    sch = tir.Schedule(pointwise)
    row, copy = sch.get_loops("y")[0], sch.cache_read("y", 1, "local")
    sch.compute_at("p", row)
    with pytest.raises(tir.ScheduleError, match="give 0 to 1, -1 or -2"):
        sch.compute_at(copy, row, index=2)
    sch.compute_at(copy, row, index=index)
    assert order_in_the_row_loop(sch)[::2] == [first, "y"]
    assert_all_same(Run(lowered(sch), [X]).outputs, interpret(pointwise, X))
    again = tir.Schedule(pointwise)
    exec(str(sch.trace), {"sch": again})
    assert tir.structural_equal(again.mod, sch.mod)


def test_reverse_compute_at_takes_one_after_its_producer():
    sch = tir.Schedule(pointwise)
    row = sch.get_loops("p")[0]
    with pytest.raises(tir.ScheduleError, match="give 1 to 1"):
        sch.reverse_compute_at("y", row, index=0)
    sch.reverse_compute_at("y", row, index=-2)
    assert order_in_the_row_loop(sch) == ["p", "y"]


@pytest.mark.parametrize("index_map", [lambda i, j: (i // 4, j, i % 4), lambda i, j: i * 5 + j])
def test_pad_value_fills_the_rest_of_an_output(index_map):
    sch, again = tir.Schedule(pointwise), tir.Schedule(pointwise)
    with pytest.raises(tir.ScheduleError, match="a number that int32 holds"):
        sch.transform_layout("y", ("write", 0), index_map, pad_value=0.5)
    sch.transform_layout("y", ("write", 0), index_map, pad_value=T.int32(0))
    actual = aq.build(sch)(X, np.ones([int(n) for n in sch.mod["main"].params[1].shape], np.int32))
    expected = np.zeros_like(actual)
    expected[index_map(*np.indices((6, 4)))] = interpret(pointwise, X)
    assert_same(actual, expected)
    exec(str(sch.trace), {"sch": again})
    assert tir.structural_equal(from_source(sch.script()), again.mod)
