"""`resize` on arrays, through generated code."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image
from support.resize_reference import exact_resize
from support.suites import quick_only
from support.tensors import noise

import aliquot as aq
from aliquot import te
from aliquot.ir.interpreter import interpret


def interpreted(data, *arguments, **options):
    """The same call with every size a constant."""
    x = te.placeholder(data.shape, data.dtype, "x")
    return interpret(te.create_prim_func([x, aq.resize(x, *arguments, **options)]), data)


@pytest.mark.parametrize(
    ("shape", "dtype", "size", "method", "options"),
    quick_only(
        {1, 6},
        [
            ((37, 131, 3), "uint8", (20, 70), "lanczos", {}),
            ((21, 40, 3), "uint8", (50, 97), "bicubic", {}),
            ((3, 900), "uint8", (2, 2), "bilinear", {}),
            ((2, 3, 19, 23), "float32", (30, 41), "bilinear", {"layout": "NCHW", "align_corners": True}),
            ((2, 19, 23, 2), "uint16", (7, 9), "area", {"layout": "NHWC"}),
            ((4, 9, 10), "int32", (7, 4, 21), "bilinear", {"layout": "DHW"}),
            ((13, 70), "bool", (29, 33), "nearest", {}),
            ((20, 30, 4), "uint8", (11, 17), "bilinear", {"alpha": "straight"}),
            ((20, 30), "float32", (11, 17), "bicubic", {"box": ((0.1, 18), (7.25, 29.123456789012))}),
        ],
    ),
)
def test_arrays_get_the_bits_of_constant_sizes(shape, dtype, size, method, options):
    data = noise(shape, dtype)
    expected = interpreted(data, size, method, **options)
    np.testing.assert_array_equal(aq.resize(data, size, method, **options), expected, strict=True)


@pytest.mark.slow
def test_a_thousand_sizes_take_few_compilations():
    generator, pixels = np.random.default_rng(0), noise((160, 160, 3), "uint8")
    before = aq.cache_info().compiles
    for number, (h, w, *size) in enumerate(np.rint(160 ** generator.random((1000, 4))).astype(int)):
        result = aq.resize(pixels[:h, :w], size)
        if number % 10 == 0:
            assert np.abs(result - exact_resize(pixels[:h, :w], size, "bilinear")).max() < 1, (h, w, size)
    assert aq.cache_info().compiles - before <= 8


@pytest.mark.slow
def test_values_that_other_resizers_get_wrong():
    assert aq.resize([0, 1, 2, 3, 4], (3,), "nearest").tolist() == [0, 2, 4]
    assert aq.resize([2**53 + 1], 2, "nearest").tolist() == [2**53 + 1] * 2
    assert aq.resize(np.uint8([[0, 255]]), (1, 4)).tolist() == [[0, 64, 191, 255]]
    assert aq.resize(np.float32([1, np.inf, 3, 4]), 4).tolist() == [1, np.inf, 3, 4]
    assert aq.resize(np.float32([5, 6, 7]), 1, align_corners=True).tolist() == [5]
    np.testing.assert_allclose(aq.resize(np.float32([[0], [10], [20], [30]]), (2, 1)), [[50 / 7], [160 / 7]], 1e-6)
    assert (aq.resize(np.full((6, 6, 4), (200, 100, 50, 0), np.uint8), (9, 4)) == (200, 100, 50, 0)).all()
    five = noise((8, 8, 5), "uint8")
    assert np.abs(aq.resize(five, (3, 3), "area", layout="HWC") - exact_resize(five, (3, 3), "area")).max() < 1


def test_a_scale_sets_only_the_length():
    data = noise((88, 706), "uint8")
    scaled = aq.resize(data, None, "nearest", scale=(120 / 88, 224 / 706))
    np.testing.assert_array_equal(scaled, aq.resize(data, (120, 224), "nearest"))
    assert aq.resize(data[:5, :7], None, "nearest", scale=0.5).shape == (2, 4)


@pytest.mark.slow
def test_a_library_takes_a_scale_and_a_box_in_its_own_way():
    data = noise((88, 29), "uint8")
    for scale in [(120 / 88, 0.1), (0.7, 2.3)]:
        expected = cv2.resize(data, None, fx=scale[1], fy=scale[0], interpolation=cv2.INTER_NEAREST)
        np.testing.assert_array_equal(aq.resize(data, None, "nearest", scale=scale, like="opencv"), expected)
    expected = Image.fromarray(data).resize((9, 20), Image.Resampling.BILINEAR, (1.5, 10, 27, 80.3))
    np.testing.assert_array_equal(aq.resize(data, (20, 9), like="pillow", box=((10, 80.3), (1.5, 27))), expected)


def test_views_and_foreign_byte_orders_are_read_as_their_copies():
    data = noise((20, 30), "uint16")
    for view in (data[::-1, ::2], data.T, data[3:9, 4:20], data.astype(">u2"), np.broadcast_to(data[0], (5, 30))):
        expected = aq.resize(np.ascontiguousarray(view, np.uint16), (7, 12), "nearest")
        np.testing.assert_array_equal(aq.resize(view, (7, 12), "nearest"), expected, strict=True)


def test_out_is_filled_and_returned_even_if_it_is_strided_or_overlaps_the_input():
    data = noise((12, 12, 3), "uint8")
    expected = aq.resize(data, (6, 6))
    for out in (np.zeros((12, 12, 3), np.uint8)[::2, ::-2], data[3:9, :6]):
        assert aq.resize(data, (6, 6), out=out) is out
        np.testing.assert_array_equal(out, expected)


def test_threads_that_start_together_compile_once():
    data, before = noise((9, 9), "int8"), aq.cache_info().compiles
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: aq.resize(data, (18, 18), "nearest"), range(4)))
    assert all((result == data.repeat(2, 0).repeat(2, 1)).all() for result in results)
    assert aq.cache_info().compiles - before == 1


IMAGE = np.zeros((4, 6, 3), np.uint8)


@pytest.mark.parametrize(
    ("argument", "error", "changes"),
    [
        ("x", TypeError, {"x": "photo.png"}),
        ("x", TypeError, {"x": Image.new("RGB", (4, 4))}),
        ("x", TypeError, {"x": IMAGE.astype(bool)}),
        ("the dtype of x", TypeError, {"x": IMAGE.astype(complex)}),
        ("x", ValueError, {"x": [[1, 2], [3]]}),
        ("x", ValueError, {"x": IMAGE[:0]}),
        ("x", ValueError, {"x": np.zeros((0, 0, 4)), "layout": "NHW"}),
        ("x", TypeError, {"x": np.ma.masked_equal([1.0, 1, -9999, 1], -9999)}),
        ("x", TypeError, {"x": [np.ma.masked_equal([1.0, -9999], -9999)] * 2}),
        ("out", ValueError, {"x": np.zeros((0, 4, 4), np.uint8), "layout": "NHW"}),
        ("x", ValueError, {"x": np.uint8(3)}),
        ("layout", ValueError, {"x": np.zeros((3, 8, 8))}),
        ("layout", ValueError, {"layout": "NCHW"}),
        ("layout", ValueError, {"layout": "hwc"}),
        ("layout", ValueError, {"layout": "HHC"}),
        ("layout", ValueError, {"x": IMAGE[0], "layout": "NC"}),
        ("layout", TypeError, {"layout": ["H", "W", "C"]}),
        ("size", ValueError, {"size": (0, 2)}),
        ("size", ValueError, {"size": (2, -1)}),
        ("size", ValueError, {"size": (2, 2**31)}),
        ("size", ValueError, {"size": (2, 2, 3)}),
        ("size", TypeError, {"size": 2}),
        ("size", TypeError, {"size": (2.0, 2)}),
        ("size", TypeError, {"size": (True, 2)}),
        ("size", TypeError, {"size": (te.var("n"), 2)}),
        ("size", MemoryError, {"size": (2**31 - 1, 2**31 - 1), "out": None}),
        ("size, scale", ValueError, {"size": None}),
        ("size, scale", ValueError, {"scale": 2}),
        *(
            ("scale", ValueError, {"size": None, "scale": bad})
            for bad in (0, -1, np.nan, np.inf, 0.01, 1e99, (1, 2, 3))
        ),
        ("scale", TypeError, {"size": None, "scale": "2"}),
        ("scale", ValueError, {"size": None, "scale": 2, "box": ((0, 1), (0, 1))}),
        ("method", ValueError, {"method": "linear"}),
        ("method", ValueError, {"method": "area", "like": "pillow"}),
        ("like", ValueError, {"like": "PIL"}),
        ("antialias", TypeError, {"antialias": "yes"}),
        ("antialias", ValueError, {"antialias": True, "method": "nearest"}),
        ("antialias", ValueError, {"antialias": True, "like": "opencv"}),
        ("align_corners", ValueError, {"align_corners": True, "method": "area"}),
        ("box", ValueError, {"box": (0, 0, 2, 2)}),
        ("box", TypeError, {"box": (0, 2)}),
        ("box", ValueError, {"box": ((0, 5), (0, 6))}),
        ("box", ValueError, {"box": ((2, 2), (0, 6))}),
        ("box", ValueError, {"box": ((0, np.nan), (0, 6))}),
        ("alpha", ValueError, {"alpha": "straight"}),
        ("alpha", ValueError, {"alpha": "straight", "x": IMAGE[..., 0]}),
        ("alpha", ValueError, {"alpha": True}),
        ("out", ValueError, {"out": np.zeros((2, 3, 3), np.uint8)}),
        ("out", ValueError, {"out": np.broadcast_to(np.uint8(0), (2, 2, 3))}),
        ("out", TypeError, {"out": np.zeros((2, 2, 3), np.float32)}),
        ("out", TypeError, {"out": []}),
    ],
)
def test_a_bad_argument_is_named_and_leaves_out_as_it_was(argument, error, changes):
    out = np.ones((2, 2, 3), changes["x"].dtype if isinstance(changes.get("x"), np.ndarray) else np.uint8)
    with pytest.raises(error, match=f"^{argument}: ") as caught:
        aq.resize(**{"x": IMAGE, "size": (2, 2), "out": out, **changes})
    assert isinstance(caught.value, aq.AliquotError)
    assert out.all()


@pytest.mark.parametrize("like", [None, "pillow", "opencv", "torch"])
def test_an_empty_batch_gives_an_empty_result(like):
    masks, out = np.zeros((0, 8, 6), np.float32), np.zeros((0, 4, 5), np.float32)

    result = aq.resize(masks, (4, 5), like=like, layout="NHW")

    assert (result.shape, result.dtype) == ((0, 4, 5), np.float32)
    assert aq.resize(masks, (4, 5), like=like, layout="CHW", out=out) is out


def test_a_masked_array_that_masks_nothing_is_resized():
    assert aq.resize(np.ma.masked_equal(np.uint8([0, 255]), 7), 4).tolist() == [0, 64, 191, 255]
