"""What the scheduler must never do, whatever the spelling: recompute dear stages, or store what a strip would hold."""

import numpy as np
import pytest
from support.passes import steps_of
from support.random_pipelines import random_pipeline
from support.strategies import STRATEGIES
from support.suites import quick_first

import aliquot as aq
from aliquot import te, topi
from aliquot.frontend.resize.tensors import resize_tensor

AVX2 = "x86-64-v3"
LUMA = np.float32([0.299, 0.587, 0.114])


def explained(function, *arrays):
    return aq.explain(aq.jit(function).prim_func(*arrays), AVX2)


def total_cycles(report):
    return sum(stage.cycles for stage in report.stages.values())


@pytest.mark.parametrize("seed", quick_first(10, range(80)))
def test_nothing_costly_is_computed_twice(seed):
    case = random_pipeline(seed, sides=(200, 257, 300, 480), steps=5)
    print(case.source)
    report = explained(case.load(), *case.calls[0])
    print(report)
    for stage in report.stages.values():
        assert stage.recompute <= 2 or stage.cycles * (1 - 1 / stage.recompute) <= total_cycles(report) / 4
    assert sum(stage.scratch_bytes for stage in report.stages.values()) == report.scratch_bytes


def test_a_mean_is_not_computed_again_for_each_row():
    def contrast(x):
        return 0.8 * x + 0.2 * (x @ LUMA).mean()

    def saturation(x):
        return 0.8 * x + 0.2 * (x @ LUMA)[..., None]

    x = np.zeros((224, 224, 3), np.float32)
    apart = total_cycles(explained(contrast, x)) + total_cycles(explained(saturation, x))
    assert total_cycles(explained(lambda x: saturation(contrast(x)), x)) <= 1.5 * apart


def test_two_results_of_one_resize_share_its_rows():
    report = aq.explain(STRATEGIES["two results"](1080, 1920), AVX2)
    assert report.scratch_bytes < 600_000
    assert all(stage.recompute < 1.05 for stage in report.stages.values())


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("lanes along the reduced axis", "reads x: contiguous"),
        ("transposed bytes", "reads x: fixed stride, transposed in registers"),
        ("a table in registers", "constant: table in registers"),
        ("neighbours in one load", "gather"),
        ("lanes one by one", "emulated gather, one lane at a time"),
        ("a pixel in one load", "reads x: neighbours in one load"),
    ],
)
def test_the_report_names_each_kind_of_read(name, note):
    assert note in str(aq.explain(STRATEGIES[name](1024, 2048), AVX2))


def test_a_reduction_of_a_whole_array_runs_on_all_threads_with_the_same_bits():
    x = np.random.default_rng(0).standard_normal((700, 1100), np.float32)
    total = aq.jit(lambda x: x.sum())
    assert "in parallel" in str(total.explain(x))
    results = set()
    for threads in (1, 2, 7):
        aq.set_num_threads(threads)
        results.add(total(x).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("position", [0, 5, 77, 299])
def test_the_least_and_the_greatest_do_not_depend_on_the_order(position):
    x = te.placeholder([2, 300], name="x")
    kernel = aq.build(te.create_prim_func([x, topi.max(x, axis=1), topi.min(-x, axis=1)]))
    values = np.full((2, 300), -0.0, np.float32)
    values[:, position] = 0.0, np.nan
    greatest, least = kernel(values)
    assert (np.signbit(greatest[0]), np.signbit(least[0])) == (False, True)
    assert np.isnan([greatest[1], least[1]]).all()


def test_a_batch_of_feature_maps_of_any_size_is_resized_through_a_few_rows():
    x = te.placeholder(list(map(te.var, "nhwc")), "float32", "x")
    y = resize_tensor(x, (te.var("oh"), te.var("ow")), "bilinear", like="torch", layout="NHWC")
    report = aq.explain(te.create_prim_func([x, y]), AVX2, n=1, h=100, w=152, c=256, oh=61, ow=97)
    assert report.stages["resize_w"].buffer_shape == (1, 2, 97, 256)


def test_the_sums_over_a_strip_ask_for_the_rows_of_the_next():
    steps = steps_of(STRATEGIES["strips"](1024, 2048), AVX2, np.zeros((1024, 2048, 4), np.uint8))
    assert "prefetching(run(x_strip[" in repr(steps["insert_prefetches"])
