"""Tables that are kept between calls: the values stay right, and the memory bounded."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot import te
from aliquot.runtime import keepers


def with_table():
    n, step = te.var("n"), te.var("step", "int32")
    x, ramp = te.placeholder([2, n], "int32", "x"), te.compute([n], lambda i: i.astype("int32") * step, "ramp")
    return aq.build(te.create_prim_func([x, te.compute([2, n], lambda r, i: x[r, i] + ramp[n - 1 - i], "y")]))


def check(kernel, length, step, seed=0):
    x = noise((2, length), "int32", seed)
    assert_same(kernel(x, step=step), x + np.arange(length, dtype="int32")[::-1] * step)


def test_a_table_is_kept_for_its_own_sizes_and_scalars():
    kernel = with_table()
    for seed in range(4):
        for length, step in [(50, 3), (50, 4), (70, 3)]:
            check(kernel, length, step, seed)
    assert [plan.keeper._words[0] for plan in kernel._plans.values()] == [keepers.abi.KEEPER_FILLED] * 3


def test_threads_that_fill_one_table_at_once():
    kernel = with_table()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda call: check(kernel, 50_000 + call // 12, 3, call), range(120)))


def test_the_oldest_tables_make_room(monkeypatch):
    monkeypatch.setattr(keepers, "MOST_BYTES", 2 << 20)
    check(kernel := with_table(), 100_000, 0)
    tracemalloc.start()
    for step in range(60):
        check(kernel, 100_000, step // 3)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 1 << 20 < kept < 2.2 * (1 << 20)
    check(kernel, 100_000, 1)
