"""Each rule of the verifier, broken by hand."""

from dataclasses import replace

import numpy as np
import pytest

from aliquot.ir.dtype import FLOAT32, INDEX, INT32
from aliquot.ir.expr import TRUE, ZERO, Buffer, Const, Reduce, Var
from aliquot.ir.stmt import Axis, Block, Check, For, If, Let, PrimFunc, Seq, Store, store
from aliquot.ir.verify import InvalidFunction, verify

n, i, v, total = Var("n", INDEX, "size"), Var("i"), Var("v"), Var("total", INT32)
x, y, scratch = (Buffer(name, (n,), FLOAT32) for name in ("x", "y", "scratch"))
table = Buffer("table", (Const(2, INDEX),), FLOAT32, data=np.zeros(2, np.float32))
COPY = Block("copy", (Axis(v, n),), (i,), store(y[v], x[v]))
GOOD = PrimFunc((x, y), For(i, n, COPY), (scratch,), scalars=(n,))


def in_loop(stmt):
    return replace(GOOD, body=For(i, n, stmt))


def test_a_good_function_passes():
    verify(GOOD)
    verify(in_loop(Let(v, i // 2, If(v < 1, store(scratch[i], table[v])))))


@pytest.mark.parametrize(
    ("func", "fault"),
    [
        (replace(GOOD, scalars=()), "nothing binds n"),
        (replace(GOOD, params=(y,)), "nothing declares x"),
        (replace(GOOD, buffers=(x,)), "declared twice"),
        (replace(GOOD, private=frozenset([y])), "y is private or zeroed"),
        (replace(GOOD, buffers=(Buffer("rows", (i,), FLOAT32),)), "the shape of rows is not static"),
        (replace(GOOD, assumptions=(x[ZERO] < 1,)), "an assumption is not static"),
        (replace(GOOD, checks=(Check(scratch[ZERO] < 1, ""),)), "a check reads scratch"),
        (in_loop(Seq((COPY, COPY))), "several blocks are named copy"),
        (in_loop(For(i, n, COPY)), "i is bound again"),
        (in_loop(Let(v, x[i], store(y[i], x[i]))), "v is index, but `x.i.` is float32"),
        (in_loop(If(i, COPY)), "the condition `i` is index"),
        (in_loop(replace(COPY, bindings=())), "1 axes and 0 bindings"),
        (in_loop(replace(COPY, init=COPY.body)), "no reducing axis"),
        (in_loop(replace(COPY, body=store(y[v], x[i]))), "nothing binds i"),
        (in_loop(replace(COPY, body=store(y[v], x[()]))), "0 indices for 1 axes"),
        (in_loop(store(y[i], x[i, i])), "2 indices for 1 axes"),
        (in_loop(store(y[i], TRUE)), "is given a bool"),
        (in_loop(store(table[i], x[i])), "the constant table is written"),
        (in_loop(Store((y[i],), ())), "0 values are stored in 1 targets"),
        (in_loop(store(y[i], Reduce((v,), (n,), (total,), (ZERO,), (total,), 0).astype(FLOAT32))), "number or type"),
    ],
)
def test_a_fault_is_named_with_its_pass(func, fault):
    with pytest.raises(InvalidFunction, match=f"after some_pass: .*{fault}"):
        verify(func, after="some_pass")
