"""`tune`. A made-up clock decides which candidate wins, since timing is never a test."""

import importlib

import numpy as np
import pytest
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot import te, tir

tuning = importlib.import_module("aliquot.frontend.tune")


def doubled(length):
    x = te.placeholder([40, length], "int32", "x")
    return te.create_prim_func([x, te.compute(x.shape, lambda i, j: x[i, j] * 2, "y")])


def variant_for(kernel, x):
    return kernel._variants.find(kernel._signature.bind([x], {}).values)


@pytest.fixture
def any_other_is_faster(monkeypatch, tmp_path):
    monkeypatch.setenv("ALIQUOT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tuning._Search, "_time", lambda search, variant: 1 if variant.compiled.ranks else 2)


@pytest.mark.usefixtures("any_other_is_faster")
def test_the_winner_serves_calls_of_those_sizes_here_and_through_the_cache():
    kernel, x = aq.build(doubled(te.var("n"))), noise((40, 300), "int32")
    report = aq.tune(kernel, x, seconds=600)
    assert report.speedup == 2 and "loops of y" in str(report)
    assert_same(kernel(x), x * 2)
    compiles, fresh = aq.cache_info().compiles, aq.build(doubled(te.var("n")))
    assert variant_for(fresh, x).compiled.ranks == variant_for(kernel, x).compiled.ranks != {}
    assert variant_for(fresh, x[:, :200]).compiled.ranks == {}
    assert aq.cache_info().compiles == compiles


def test_a_jitted_function_keeps_its_results():
    x, function = noise((50, 300), "uint8"), aq.jit(lambda x, shift: x.max(1) >> shift)
    assert aq.tune(function, x, 2, seconds=0.5).speedup >= 1
    assert_same(function(x, 2), x.max(1) >> 2)


@pytest.mark.parametrize(
    ("make", "keywords", "message"),
    [
        (lambda: np.sum, {}, "expected a Kernel or a function made by jit"),
        (lambda: aq.build(tir.Schedule(doubled(8))), {}, "nothing to choose"),
        (lambda: aq.build(doubled(8)), {"seconds": -1}, "seconds: got -1"),
        (lambda: aq.build(doubled(9)), {}, "x: got the shape"),
    ],
)
def test_refusals(make, keywords, message):
    with pytest.raises(aq.AliquotError, match=message):
        aq.tune(make(), noise((40, 8), "int32"), **keywords)
