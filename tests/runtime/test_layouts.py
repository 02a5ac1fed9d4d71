"""Large inputs that are dense in another order, or flipped, are read where they lie."""

import tracemalloc

import pytest
from support.suites import quick_only
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot.runtime.layouts import LEAST_BYTES

VIEWS = {
    "fortran": lambda: noise((70, 60, 90)).T,
    "transposed": lambda: noise((600, 700, 3), "uint8").transpose(1, 0, 2),
    "upside down": lambda: noise((600, 700, 3), "uint8")[::-1],
    "mirrored": lambda: noise((600, 700, 3), "uint8")[:, ::-1],
    "bgr": lambda: noise((600, 700, 3), "uint8")[..., ::-1],
    "planes": lambda: noise((3, 600, 700), "uint8").transpose(1, 2, 0),
    "a batch of one": lambda: noise((600, 700, 3), "uint8").transpose(2, 0, 1)[None],
}


@pytest.mark.parametrize("name", quick_only({0, 2, 6}, VIEWS))
def test_no_copy_is_made(name):
    x, function = VIEWS[name](), aq.jit(lambda x: x[..., ::2, :] + 1)
    out = function(x)
    assert_same(out, x[..., ::2, :] + 1)
    tracemalloc.start()
    function(x, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < LEAST_BYTES // 10 < x.nbytes


@pytest.mark.parametrize("name", quick_only({4}, list(VIEWS)[:-1]))
def test_a_resize_equals_that_of_a_dense_copy_in_any_order_of_calls(name):
    x = VIEWS[name]()
    results = [aq.resize(each, (31, 47), "nearest", layout="HWC") for each in (x, x.copy(), x.copy(), x, x, x.copy())]
    for result in results:
        assert_same(result, results[1])
    assert results[0].flags.c_contiguous


def test_the_report_and_the_source_are_those_of_the_kernel_that_runs():
    x, function = VIEWS["fortran"](), aq.jit(lambda x: x + 1)
    assert "transposed in registers" in str(function.explain(x))
    assert "transposed in registers" not in str(function.explain(x.copy()))
    assert "column(" in aq.build(function.prim_func(x)).get_source("tir", x)
