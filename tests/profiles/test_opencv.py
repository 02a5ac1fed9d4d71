"""like="opencv" against the installed OpenCV, with IPP off."""

import numpy as np
import pytest
from support.libraries import CV2_FLAGS, assert_matches, opencv_resize, random_image, random_lengths, random_scales
from support.suites import quick_every, quick_first

import aliquot as aq

pytestmark = pytest.mark.usefixtures("interpreted")

METHODS = list(CV2_FLAGS)
FILTERS = METHODS[2:]
DTYPES = ["uint8", "uint16", "float32"]


def check(x, size, method, scale=None):
    actual = aq.resize(x, size, method, scale=scale, like="opencv", layout="HWC"[: x.ndim])
    assert_matches(actual, opencv_resize(x, size, method, scale=scale), (x.shape, size, scale))


def with_dtypes(dtypes):
    return [("nearest", "uint8"), ("nearest-exact", "float32"), *((m, dtype) for m in FILTERS for dtype in dtypes)]


@pytest.mark.parametrize(("method", "dtype"), quick_every(6, with_dtypes([*DTYPES, "int16", "float64"])))
def test_a_size(method, dtype):
    rng = np.random.default_rng(1)
    channels = [(), (1,), (2,), (3,), (4,), (5,)][(METHODS.index(method) + len(dtype)) % 6]
    for _ in range(30):
        old, new = random_lengths(rng)
        check(random_image(rng, old + channels, dtype), new, method)


@pytest.mark.parametrize(
    ("method", "dtype"), quick_first(1, with_dtypes(["uint8"]) + [("area", "uint16"), ("bilinear", "float32")])
)
def test_a_scale(method, dtype):
    rng = np.random.default_rng(2)
    for _ in range(50):
        old, new = random_lengths(rng)
        check(random_image(rng, (*old, 3), dtype), None, method, random_scales(rng, old, new))


@pytest.mark.parametrize("dtype", quick_first(1, ["uint8", "uint16", "int16"]))
@pytest.mark.parametrize("method", ["bilinear", "bilinear-exact", "area"])
def test_ties_when_halving_depend_on_the_channels(method, dtype):
    rng = np.random.default_rng(3)
    for channels in range(1, 6):
        x = rng.integers(-100, 100, size=(channels, 12, 38)).astype(dtype)
        expected = opencv_resize(np.dstack(x), (6, 19), method)
        actual = aq.resize(x, (6, 19), method, like="opencv", layout="CHW")
        assert_matches(np.dstack(actual), expected, channels)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_area_of_large_blocks(dtype):
    rng = np.random.default_rng(4)
    for old, new in [((49, 98), (1, 2)), ((51, 190), (3, 10)), ((64, 640), (2, 20)), ((32, 32), (2, 2))]:
        check(random_image(rng, (*old, 3), dtype), new, "area")
    check(random_image(rng, (56, 115, 3), dtype), None, "area", scale=(0.05, 0.05))


@pytest.mark.parametrize("size", [(129, 2), (128, 2), (43, 6)])
def test_white_blocks_do_not_overflow(size):
    check(np.full((*size, 3), 255, np.uint8), (1, 2), "area")


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_bicubic_rounds_the_tail_of_a_row_otherwise(dtype):
    # Rows of 15 values have one whole vector. About one value in 10^5 tells the two rules apart.
    x = np.random.default_rng(5).integers(np.iinfo(dtype).max, size=(9000, 7, 3), dtype=dtype)
    check(x, (40001, 5), "bicubic")


@pytest.mark.parametrize("method", ["bilinear", "area"])
def test_one_axis_is_an_image_of_one_row(method):
    x = random_image(np.random.default_rng(6), (50,), "uint8")
    for m in (17, 25, 80):
        assert_matches(aq.resize(x, m, method, like="opencv"), opencv_resize(x[None], (1, m), method)[0], m)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.zeros((4, 4), np.int32), {}, "x: got dtype int32"),
        (np.zeros((4, 4), np.uint8), {"method": "hamming"}, "method: got 'hamming'"),
        (np.zeros((4, 4), np.uint8), {"antialias": True}, "antialias"),
        (np.zeros((4, 4), np.uint8), {"box": ((0, 2), (0, 2))}, "box"),
    ],
)
def test_what_opencv_lacks_is_refused_by_name(x, options, message):
    with pytest.raises(aq.AliquotError, match=message):
        aq.resize(x, (2, 2), **options, like="opencv")
