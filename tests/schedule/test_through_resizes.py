"""A producer feeds resize2d: every method, mode and ratio has a tight region, rolls, and can be followed."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from support.resize_reference import position
from support.suites import quick_every, quick_first
from support.tensors import assert_same, noise
from support.threads_in_turn import Run, lowered

import aliquot as aq
from aliquot import te, tir, topi
from aliquot.ir.interpreter import interpret

TAPS = {"nearest_neighbor": 1, "linear": 2, "cubic": 4}
MODES = [
    "asymmetric",
    "half_pixel",
    "pytorch_half_pixel",
    "align_corners",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
H, OH = te.var("H"), te.var("OH")
RATIOS = {
    "2x": (6, 12),
    "3x": (6, 18),
    "1.5x": (8, 12),
    "half": (14, 7),
    "1080 to 224": (1080, 224),
    "H to 2H": (H, 2 * H),
    "H to OH": (H, OH),
}
TOP, BOTTOM = Fraction(1, 8), Fraction(3, 4)
CELLS = list(itertools.product(TAPS, MODES, RATIOS))


def pipeline(method, mode, rows, out_rows, width=1, out_width=2):
    x = te.placeholder([1, 1, rows, width], "float32", "x")
    producer = te.compute(x.shape, lambda *i: x[i] + 1, "producer")
    roi = [float(TOP), 0, float(BOTTOM), 1]
    y = topi.image.resize2d(producer, roi, (out_rows, out_width), method=method, coordinate_transformation_mode=mode)
    return te.create_prim_func([x, y])


def window(method, mode, n, m, i):
    """The rows that output i reads, by the formulas of ONNX's Resize operator in fractions."""
    at = position(mode, n, m, i, (TOP, BOTTOM))
    rounded = round(at) if (method, mode) == ("nearest_neighbor", "align_corners") else math.floor(at)
    first = rounded - (TAPS[method] - 1) // 2
    return {min(max(first + tap, 0), n - 1) for tap in range(TAPS[method])}


def rows_read(method, mode, n, m):
    return set().union(*(window(method, mode, n, m, i) for i in range(m)))


def rows_kept(func):
    (buffer,) = (each for each in func.buffers if each.name == "producer")
    return int(buffer.shape[2])


def sizes_for(ratio):
    return {"H to 2H": [{"H": 7}], "H to OH": [{"H": 5, "OH": 13}, {"H": 29, "OH": 4}]}.get(ratio, [{}])


def lengths(ratio, sizes):
    return (sizes["H"], sizes.get("OH", 2 * sizes["H"])) if sizes else RATIOS[ratio]


@pytest.mark.parametrize(("method", "mode", "ratio"), quick_every(8, CELLS))
def test_the_producer_keeps_only_a_window_of_rows_and_computes_each_once(method, mode, ratio):
    func = pipeline(method, mode, *RATIOS[ratio])
    sch = tir.Schedule(func)
    sch.compute_at("producer", sch.get_loops("resize")[2])
    assert rows_kept(lowered(sch)) <= TAPS[method]

    sch.rolling_buffer("producer", 0)
    rolling = lowered(sch)
    assert rows_kept(rolling) <= TAPS[method]
    for sizes in sizes_for(ratio):
        n, m = lengths(ratio, sizes)
        if ratio == "1080 to 224":  # Too long to step through.
            assert aq.explain(sch).stages["producer"].recompute == 1
            continue
        x = noise((1, 1, n, 1))
        run = Run(rolling, [x], sizes)
        assert_same(run.outputs[0], interpret(func, x, **sizes))
        assert run.stores["producer"] == len(rows_read(method, mode, n, m))


@pytest.mark.parametrize(("method", "mode", "ratio"), quick_every(4, CELLS[::5]))
def test_the_resize_follows_its_producer_row_by_row(method, mode, ratio):
    func = pipeline(method, mode, *RATIOS[ratio])
    sch = tir.Schedule(func)
    rows = sch.get_loops("producer")[2]
    sch.reverse_compute_at("resize", rows)
    assert rows in sch.get_loops("resize")
    for sizes in sizes_for(ratio):
        x = noise((1, 1, lengths(ratio, sizes)[0], 1))
        expected = interpret(func, x, **sizes)
        if ratio == "1080 to 224":
            assert_same(aq.build(sch)(x), expected)
            continue
        run = Run(lowered(sch), [x], sizes)
        assert_same(run.outputs[0], expected)
        assert run.stores["resize"] == expected.size


@pytest.mark.parametrize("method", TAPS)
@pytest.mark.parametrize("ratio", quick_first(1, ["3x", "1080 to 224", "H to OH"]))
def test_explain_reports_the_rows_and_the_work(method, ratio):
    sizes = sizes_for(ratio)[0]
    n, m = lengths(ratio, sizes)
    sch = tir.Schedule(pipeline(method, "half_pixel", *RATIOS[ratio], 4, 8))
    sch.compute_at("producer", sch.get_loops("resize")[2])
    placed = aq.explain(sch, **sizes).stages["producer"]
    assert placed.buffer_shape == (1, 1, TAPS[method], 4)
    windows = sum(len(window(method, "half_pixel", n, m, i)) for i in range(m))
    assert placed.recompute == pytest.approx(windows / len(rows_read(method, "half_pixel", n, m)))

    sch.rolling_buffer("producer", 0)
    assert aq.explain(sch, **sizes).stages["producer"].recompute == 1


@pytest.mark.parametrize(("rows", "sizes"), [((1080, 8), {}), ((H, OH), {"H": 1080, "OH": 8})])
def test_a_tile_between_aligned_corners_spans_more_than_the_ratio_of_the_lengths(rows, sizes):
    func = pipeline("linear", "align_corners", *rows)
    sch = tir.Schedule(func)
    tiles, _ = sch.split(sch.get_loops("resize")[2], [None, 2])
    sch.compute_at("producer", tiles)

    windows = [window("linear", "align_corners", 1080, 8, i) for i in range(8)]
    needed = max(max(windows[i + 1]) - min(windows[i]) + 1 for i in range(0, 8, 2))
    # The step is 1079 / 7, so a tile spans up to 157 rows. One of 1080 / 8 would give 137.
    assert 137 < needed <= aq.explain(sch, **sizes).stages["producer"].buffer_shape[2] <= 157
    x = noise((1, 1, 1080, 1))
    assert_same(aq.build(sch)(x, **sizes), interpret(func, x, **sizes))


def test_the_cache_of_the_pull_request_holds_128_elements():
    x = te.placeholder([1, 32, 64, 64], "int8", "x")
    sch = tir.Schedule(te.create_prim_func([x, topi.nn.upsampling(x, 2, 2)]))
    block = sch.get_block("resize")
    cache = sch.cache_read(block, 0, "local")
    n, c, h, w = sch.get_loops(block)
    (c_o, c_i), (h_o, h_i), (w_o, w_i) = (sch.split(loop, [None, 8]) for loop in (c, h, w))
    sch.reorder(n, c_o, h_o, w_o, h_i, w_i, c_i)
    sch.compute_at(cache, w_o)

    assert [int(sch.get(loop).extent) for loop in sch.get_loops(cache)[4:]] == [8, 4, 4]
    report = aq.explain(sch)
    assert report.stages["x_local"].buffer_shape == (1, 8, 4, 4)
    assert (report.scratch_bytes, report.stages["x_local"].recompute) == (128, 1)
    data = noise((1, 32, 64, 64), "int8")
    assert_same(aq.build(sch)(data), np.repeat(np.repeat(data, 2, axis=2), 2, axis=3))


@pytest.mark.parametrize("method", TAPS)
def test_the_first_buffer_that_a_resize_reads_is_its_data(method):
    sch = tir.Schedule(pipeline(method, "half_pixel", 6, 12))
    data = sch.get("resize").reads[0]
    assert data.buffer.name == ("producer" if method == "nearest_neighbor" else "resize_w")
