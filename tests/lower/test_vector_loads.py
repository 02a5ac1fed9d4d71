"""Each way of fetching a vector gives the interpreter's values, and stays inside the arrays, at every width."""

import numpy as np
import pytest
from support import filters
from support.fences import fenced
from support.machines import TARGETS
from support.passes import check_every_step
from support.suites import quick_first, quick_only
from support.tensors import as_list, assert_same, noise

import aliquot as aq
from aliquot import te, tir
from aliquot.ir.interpreter import interpret
from aliquot.schedule.auto.loops import AutoSchedule

WIDTHS = [*range(1, 20), 21, 22, 31, 32, 33, 42, 43, 63, 64, 65, 127, 128, 130, 1500]


def check_between_fences(kernel, func, x, **sizes):
    (expected,) = as_list(interpret(func, x, **sizes))
    for side in ("start", "end"):
        out = fenced(np.zeros_like(expected), side)
        kernel(fenced(x, side), out, **sizes)
        assert_same(out, expected)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("program", "dtype"),
    [
        (filters.contiguous, "uint8"),
        (filters.doubled, "int8"),
        (filters.doubled, "float64"),
        (filters.mirrored, "int16"),
        (filters.to_planes, "uint8"),
        (filters.from_planes, "uint8"),
        (filters.from_planes, "float32"),
        (filters.transposed, "float32"),
        (filters.padded, "uint8"),
    ],
)
def test_moving_data(program, dtype, target):
    func = program(dtype)
    kernel = aq.build(func, target)
    for width in WIDTHS:
        shape = {filters.to_planes: (5, width, 3), filters.from_planes: (3, 5, width)}.get(program, (5, width))
        check_between_fences(kernel, func, noise(shape, dtype, width))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", quick_only({1}, ["bool", "uint8", "int16", "float32", "int64"]))
def test_windows_of_every_length(dtype, target):
    func = filters.stretched(dtype)
    kernel, rng = aq.build(func, target), np.random.default_rng(1)
    for width in WIDTHS:
        for ratio in (0.3, 1.1, 2, 3.5, 7, 12, 40):
            x = noise((rng.integers(1, 10), width, 3), dtype, width)
            check_between_fences(kernel, func, x, m=max(1, round(width / ratio)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("dtype", "channels", "lanes", "is_flipped"),
    quick_only(
        {0, 1},
        [
            ("float32", 3, 24, False),
            ("uint8", 3, 96, True),
            ("int16", 5, 40, False),
            ("float32", 2, 16, False),
            ("float64", 3, 12, False),
            ("bool", 4, 32, False),
            ("float32", 8, 16, False),
        ],
    ),
)
def test_the_channels_of_a_pixel_come_in_one_load(dtype, channels, lanes, is_flipped, target):
    h, n, m = map(te.var, "hnm")
    x = te.placeholder([h, n, channels], dtype, "x")
    y = te.compute([h, m, channels], lambda r, i, c: x[r, i * n // m, channels - 1 - c if is_flipped else c], "y")
    sch = AutoSchedule(func := te.create_prim_func([x, y]))
    sch.vectorize_by(sch.fuse(*sch.get_loops("y")[1:]), lanes)
    kernel, rng = aq.build(sch, target), np.random.default_rng(3)
    assert "splice(x" in kernel.get_source("tir")
    for width in WIDTHS:
        for ratio in (0.3, 2, 7, 40):
            image = noise((rng.integers(1, 4), max(1, round(width * ratio)), channels), dtype, width)
            check_between_fences(kernel, func, image, m=width)
    check_every_step(sch, target, noise((2, 300, channels), dtype), m=37)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("axis", quick_first(1, [0, 1]))
@pytest.mark.parametrize(("dtype", "weight_bits"), quick_only({1}, [("uint8", 7), ("uint8", 22), ("int16", 15)]))
def test_dot_products(dtype, weight_bits, axis, target):
    func = filters.weighted(axis, dtype, weight_bits)
    kernel, rng = aq.build(func, target), np.random.default_rng(2)
    for width in WIDTHS:
        for ratio in (0.5, 2, 5, 13, 30):
            x = noise((rng.integers(1, 14), width, 3), dtype, width)
            m = max(1, round(x.shape[axis] / ratio))
            check_between_fences(kernel, func, x, m=m, taps=int(rng.integers(1, 11)))


@pytest.mark.parametrize("program", [filters.contiguous, filters.doubled])
def test_rows_of_a_view_are_read_where_they_lie(program):
    func = program("uint8")
    kernel, image = aq.build(func), fenced(noise((40, 300), "uint8"), "end")
    for view in (image[3:, 11:], image[::-1], image[::3, :70], np.broadcast_to(image[-1], (20, 300))):
        assert_same(kernel(view), as_list(interpret(func, view.copy()))[0])


def test_channels_that_are_the_same_in_every_lane_are_stored_side_by_side():
    n = te.var("n")
    x = te.placeholder([n], "int32", "x")
    y = te.compute([n, 3], lambda i, c: (n * (c + 1)).astype("int32"), "y")
    sch = tir.Schedule(te.create_prim_func([x, y]))
    sch.vectorize(sch.split(sch.get_loops("y")[0], [None, 8])[1])
    sch.unroll(sch.get_loops("y")[-1])
    assert aq.build(sch)(np.zeros(11, np.int32)).tolist() == [[11, 22, 33]] * 11


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", quick_only({0}, ["uint8", "int16", "float32", "float64"]))
def test_any_number_of_planes_is_interleaved(dtype, target):
    for count, lanes in [(2, 64), (3, 32), (4, 32), (5, 16), (6, 32), (7, 8), (16, 32)]:
        x = te.placeholder([count, 2 * lanes], dtype, "x")
        sch = tir.Schedule(te.create_prim_func([x, te.compute(x.shape[::-1], lambda i, c: x[c, i], "y")]))  # noqa: B023
        sch.vectorize(sch.split(sch.get_loops("y")[0], [None, lanes])[1])
        sch.unroll(sch.get_loops("y")[-1])
        kernel, planes = aq.build(sch, target), noise((count, 2 * lanes), dtype)
        assert "interleaved(" in kernel.get_source("tir")
        assert_same(kernel(planes), planes.T.copy())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", quick_only({0}, ["uint8", "int8", "uint16", "int16"]))
def test_each_pixel_becomes_the_float_that_numpy_makes_of_it(dtype, target):
    limits, divisors = np.iinfo(dtype), np.float32([255, -127.5, 65535, 0.229, 3, 1e-30, 1e38, 0])
    pixels = np.arange(limits.min, limits.max + 1).astype(dtype).repeat(3).reshape(-1, 3)
    x = te.placeholder(pixels.shape, dtype, "x")
    planes = [te.compute(x.shape[::-1], lambda c, i: x[i, c].astype("float32") / float(d)) for d in divisors]  # noqa: B023
    with np.errstate(all="ignore"):
        expected = [pixels.T.astype(np.float32, order="C") / d for d in divisors]
    for result, wanted in zip(aq.build(te.create_prim_func([x, *planes]), target)(pixels), expected, strict=True):
        assert_same(result, wanted)
