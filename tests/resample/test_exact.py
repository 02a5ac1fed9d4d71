"""Exact mode's promises, against dense float64 matrices."""

import functools
import itertools
import random

import numpy as np
import pytest
from support.resize_reference import exact_matrix, exact_resize
from support.suites import quick_every, quick_first, quick_only
from support.tensors import noise

import aliquot as aq
from aliquot import te, tir
from aliquot.ir.interpreter import interpret

FILTERS = ("bilinear", "bicubic", "lanczos", "area")
METHODS = ("nearest", *FILTERS)


def function(data, size, method, **options):
    x = te.placeholder(data.shape, data.dtype, "x")
    return te.create_prim_func([x, aq.resize(x, size, method, **options)])


def run(data, size, method, **options):
    return interpret(function(data, size, method, **options), data)


def plain_kernel(data, size, method):
    """For inputs on which the interpreter is slow."""
    return aq.build(tir.Schedule(function(data, size, method)))


@functools.cache
def symbolic(dtype, method, **options):
    x = te.placeholder([te.var("h"), te.var("w")], dtype, "x")
    return te.create_prim_func([x, aq.resize(x, (te.var("new_h"), te.var("new_w")), method, **options)])


def run_symbolic(data, size, method, **options):
    return interpret(symbolic(data.dtype.name, method, **options), data, new_h=size[0], new_w=size[1])


def size_pairs(seed, count):
    generator = random.Random(seed)
    pairs = [((1, 1), (3, 2)), ((2, 9), (1, 1)), ((8, 12), (8, 5)), ((8, 12), (17, 12)), ((12, 8), (4, 16))]
    sides = [tuple(generator.randint(1, 30) for _ in range(2)) for _ in range(2 * count)]
    return pairs + list(zip(sides[::2], sides[1::2], strict=True))


def assert_within_promise(result, data, size, method, **options):
    error = np.abs(result - exact_resize(data, size, method, **options)).max()
    limits = {"float16": 2**-10, "float32": 2**-20, "float64": 2**-46, "int64": 2**18, "uint64": 2**18}
    assert result.dtype == data.dtype
    assert error < limits.get(data.dtype.name, 1)


@pytest.mark.parametrize("method", quick_only({0, 2}, METHODS))
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_symbolic_sizes_are_accurate_and_equal_constant_ones(dtype, method):
    for number, (shape, size) in enumerate(size_pairs(method, 2)):
        data = noise(shape, dtype, number)
        result = run_symbolic(data, size, method)
        assert_within_promise(result, data, size, method)
        assert result.tobytes() == run(data, size, method).tobytes(), (shape, size)


@pytest.mark.parametrize(
    "dtype", quick_every(3, ["int8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float64"])
)
def test_the_other_dtypes(dtype):
    data = noise((9, 31), dtype)
    assert_within_promise(run(data, (14, 8), "lanczos"), data, (14, 8), "lanczos")
    assert run_symbolic(data, data.shape, "bicubic").tobytes() == data.tobytes()


@pytest.mark.parametrize("method", quick_first(1, FILTERS))
def test_every_weight_for_all_lengths_up_to_20(method):
    x = te.placeholder([te.var("n"), te.var("n_again")], "float64", "x")
    kernel = aq.build(tir.Schedule(te.create_prim_func([x, aq.resize(x, [te.var("m")], method, layout="HC")])))
    for n, m in itertools.product(range(1, 21), repeat=2):
        assert np.abs(kernel(np.eye(n), m=m) - exact_matrix(n, m, method)).max() < 1e-14, (n, m)


@pytest.mark.parametrize("method", ["lanczos", "area"])
@pytest.mark.parametrize(
    ("dtype", "n"), quick_first(1, [("uint8", 150), ("uint8", 900), ("uint16", 47), ("uint16", 900)])
)
def test_integers_stay_within_one_level_on_the_worst_input(dtype, n, method):
    """The image is white just where the weights of the middle output are negative, or just where they are not."""
    signs = exact_matrix(n, 6, method)[3] > 0
    image = ((signs[:, None] == signs) * np.iinfo(dtype).max).astype(dtype)
    kernel = plain_kernel(image, (6, 6), method)
    for data in (image, ~image):
        assert_within_promise(kernel(data), data, (6, 6), method)


def test_bytes_survive_a_window_of_millions():
    data = np.full(3_000_000, 201, np.uint8)
    assert plain_kernel(data, (1,), "area")(data).tolist() == [201]


@pytest.mark.parametrize("method", quick_first(1, FILTERS))
def test_a_flat_image_stays_flat(method):
    for (shape, size), level in zip(size_pairs(method, 3), itertools.cycle([255, 1, 201])):
        assert (run_symbolic(np.full(shape, level, np.uint8), size, method) == level).all()
    assert (run(np.full((7, 70), 65535, np.uint16), (13, 11), method) == 65535).all()


@pytest.mark.parametrize(("method", "size"), [("area", (100, 100)), ("bilinear", (400, 400)), ("bicubic", (77, 311))])
def test_rounding_is_unbiased(method, size):
    data = noise((200, 200), "uint8")
    assert abs((run(data, size, method) - exact_resize(data, size, method)).mean()) < 0.01


def test_float32_is_as_accurate_at_the_far_end_of_a_long_axis():
    # The pattern repeats every 7 inputs and 9 outputs, so the far end must repeat the first stretch.
    data = np.tile(noise(7, "float32"), 30_000)
    expected = exact_resize(data[:70], (90,), "lanczos")[-45:]
    assert np.abs(aq.resize(data, (270_000,), "lanczos")[-45:] - expected).max() < 2**-20


@pytest.mark.parametrize(
    ("method", "antialias", "align_corners"),
    [("lanczos", False, False), ("bicubic", None, True), ("bilinear", True, True)],
)
def test_antialias_and_align_corners(method, antialias, align_corners):
    for shape, size in size_pairs(method, 2):
        data = noise(shape, "uint8")
        result = run_symbolic(data, size, method, antialias=antialias, align_corners=align_corners)
        assert_within_promise(result, data, size, method, antialias=bool(antialias), align_corners=align_corners)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("box", "size"),
    [(((2, 9), (0, 17)), (7, 5)), (((0.5, 10.25), (3.125, 4)), (4, 9)), (((0.1234567890123, 11), (16.9, 17)), (12, 2))],
)
def test_a_box_reads_past_its_edges_but_not_past_the_image(method, box, size):
    data = noise((11, 17), "float32")
    assert_within_promise(run(data, size, method, box=box), data, size, method, box=box)


def test_three_axes():
    data = noise((5, 6, 7, 2), "uint8")
    assert_within_promise(run(data, (9, 4, 10), "bicubic", layout="DHWC"), data, (9, 4, 10), "bicubic")


@pytest.mark.parametrize("method", FILTERS)
def test_a_tap_of_no_weight_spreads_no_nan(method):
    data = noise((9, 6), "float32")
    data[4, 2], data[0, 0] = np.nan, np.inf
    np.testing.assert_array_equal(run_symbolic(data, (9, 6), method), data)
    np.testing.assert_array_equal(run_symbolic(data, (27, 6), method)[1::3], data)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_straight_alpha_takes_no_colour_from_transparent_pixels(dtype):
    data = np.abs(noise((9, 8, 4), dtype))
    data[:, :4, 3] = 0
    result = run(data, (4, 13), "bilinear", alpha="straight")
    alpha = exact_resize(data[..., 3:], (4, 13), "bilinear")
    weighted = exact_resize(data[..., :3] * data[..., 3:].astype(np.float64), (4, 13), "bilinear")
    expected = np.dstack([np.divide(weighted, alpha, out=np.zeros_like(weighted), where=alpha > 0), alpha])
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-6 if dtype == "float32" else 0.52)
