"""Stepping through statements, and binding sizes from shapes."""

from dataclasses import replace

import numpy as np
import pytest
from support.tensors import assert_same, interpreted, noise

import aliquot as aq
from aliquot import te
from aliquot.ir.dtype import INDEX, INT32
from aliquot.ir.expr import ONE, ZERO, Buffer, Var
from aliquot.ir.interpreter import interpret
from aliquot.ir.ops import select
from aliquot.ir.stmt import For, If, Let, PrimFunc, Store, sequence, store

n, i, old = Var("n", INDEX, "size"), Var("i"), Var("old", INT32)
x, y, total = Buffer("x", (n,), INT32), Buffer("y", (n,), INT32), Buffer("total", (ONE,), INT32)
DATA = np.array([3, 1, 4, 1, 5], np.int32)


def stepped(*statements):
    return interpret(PrimFunc((x, y), sequence(statements), (total,), zeroed=frozenset([total]), scalars=(n,)), DATA)


def test_a_let_keeps_its_value_and_a_zeroed_buffer_starts_at_zero():
    step = Let(old, total[ZERO], sequence([store(total[ZERO], old + x[i]), store(y[i], old)]))
    assert stepped(For(i, n, step)).tolist() == [0, 3, 4, 8, 9]


def test_a_store_is_a_parallel_assignment():
    copy = For(i, n, If(i < 4, store(y[i], x[i]), store(y[i], -x[i])))
    assert stepped(copy, Store((y[ZERO], y[ONE]), (y[ONE], y[ZERO]))).tolist() == [1, 3, 4, 1, -5]


def test_only_the_chosen_arm_must_be_in_bounds():
    assert stepped(For(i, n, store(y[i], select(i >= 1, x[i - 1], 0)))).tolist() == [0, 3, 1, 4, 1]
    with pytest.raises(IndexError, match=r"`x\[i - 1\]` is at \[-1\]"):
        stepped(For(i, n, store(y[i], x[i - 1])))
    with pytest.raises(IndexError, match=r"`y\[i \+ 1\]` is at \[5\]"):
        stepped(For(i, n, store(y[i + 1], x[i])))


def test_a_scheduled_function_is_run_by_its_loops():
    data, k = noise((4, 6)), te.reduce_axis((0, 6), "k")
    rows = te.placeholder(data.shape)
    func = replace(te.create_prim_func([rows, te.compute(4, lambda i: te.sum(rows[i, k], axis=k))]), scheduled=True)
    assert_same(interpret(func, data), data.cumsum(1)[:, -1])
    too_short = replace(func, body=replace(func.body, extent=func.body.extent - 1))
    assert (interpret(too_short, data) == data.cumsum(1)[:, -1]).tolist() == [True, True, True, False]


def test_a_size_is_solved_from_a_formula():
    h = te.var("h")
    odd = te.placeholder((2 * h + 1,), "int32", "odd")
    tensors = [odd, te.compute((h,), lambda i: odd[2 * i + 1])]
    assert interpreted(tensors, DATA).tolist() == [1, 1]
    for length in (1, 4):
        with pytest.raises(aq.AliquotError, match=rf"odd: got the shape \[{length}\], expected \[h \* 2 \+ 1\]"):
            interpreted(tensors, DATA[:length])


@pytest.mark.parametrize(
    ("arrays", "keywords", "message"),
    [
        ((DATA,), {}, "no array's shape gives the value of m"),
        ((DATA,), {"m": 0}, "m: got 0, expected a value in 1.."),
        ((DATA,), {"m": 2.0}, "m: got float 2.0, expected an integer"),
        ((DATA,), {"m": 2, "k": 1}, "got the keyword 'k', expected one of n, m"),
        ((DATA,), {"m": 2, "n": 4}, r"got the shape \[5\], expected \[n\] with n = 4"),
        ((DATA[:0],), {"m": 2}, r"got the shape \[0\]"),
        ((DATA.astype(np.int8),), {"m": 2}, "got the dtype int8, expected int32"),
        ((DATA, DATA), {"m": 2}, "got 2 arrays, expected 1"),
    ],
)
def test_a_bad_call_is_named(arrays, keywords, message):
    source = te.placeholder((te.var("n"),), "int32", "source")
    with pytest.raises(aq.AliquotError, match=message):
        interpreted([source, te.compute((te.var("m"),), lambda i: source[0])], *arrays, **keywords)
