"""OpenCV's warps and ours, given the same arguments."""

import itertools

import cv2
import numpy as np
import pytest
from support.libraries import random_image
from support.suites import quick_every
from support.tensors import assert_same
from support.warps import WILD, random_inverse, random_matrix, random_sides

import aliquot as aq
from aliquot import warp
from aliquot.compat import cv2 as ours

pytestmark = pytest.mark.usefixtures("interpreted")
needs_avx2 = pytest.mark.skipif("AVX2" not in cv2.getCPUFeaturesLine(), reason="OpenCV rounds otherwise without AVX2")

NEAREST, LINEAR, CUBIC = cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC
USUAL = [(dtype, channels) for dtype in ("uint8", "uint16", "float32") for channels in (1, 3, 4)]
FIXED_POINT = [("uint8", 2), ("uint16", 5), ("int16", 1), ("float32", 2), ("float32", 6), ("float64", 3)]
IMAGES = {
    NEAREST: [*USUAL, *FIXED_POINT, ("int32", 1), ("int8", 3)],
    LINEAR: [*USUAL, *FIXED_POINT],
    CUBIC: USUAL,
}
CASES = [
    (function, flag, *image)
    for flag in IMAGES
    for image, function in itertools.product(IMAGES[flag], ["warpAffine", "warpPerspective", "remap"])
]


@pytest.fixture(autouse=True)
def without_ipp():
    cv2.ipp.setUseIPP(False)


def assert_alike(function, *arguments, **keywords):
    actual, expected = (getattr(library, function)(*arguments, **keywords) for library in (ours, cv2))
    np.testing.assert_array_equal(actual, expected, strict=True)


def maps_for(rng, old, new):
    points = np.dstack([*np.indices(new)[::-1], np.ones(new)]) @ random_inverse(rng, old, new).T
    return np.float32(points + rng.normal(size=points.shape) * rng.integers(2))


@needs_avx2
@pytest.mark.parametrize(("function", "flag", "dtype", "channels"), quick_every(4, CASES))
def test_every_byte(function, flag, dtype, channels):
    seed = CASES.index((function, flag, dtype, channels))
    rng, border = np.random.default_rng(seed), max(seed % 7 - 2, 0)
    for _ in range(5):
        old, new = random_sides(rng), (random_sides(rng, 25)[0], random_sides(rng, 150)[1])
        x = random_image(rng, (*old, channels), dtype)
        around = {"borderMode": border, "borderValue": rng.uniform(-20, 300, rng.integers(1, 5)).tolist()}
        if function == "remap":
            points = maps_for(rng, old, new)
            assert_alike(function, x, *((points, None) if seed % 2 else points.transpose(2, 0, 1)), flag, **around)
        else:
            is_inverse = rng.integers(2)
            matrix = [random_matrix, random_inverse][is_inverse](rng, old, new, perspective=function != "warpAffine")
            assert_alike(function, x, matrix, new[::-1], flags=flag | cv2.WARP_INVERSE_MAP * is_inverse, **around)


@pytest.mark.parametrize(("flag", "dtype"), [(NEAREST, "uint8"), (LINEAR, "uint8"), (LINEAR, "float32")])
def test_the_maps_of_convert_maps(flag, dtype):
    rng = np.random.default_rng(0)
    maps = cv2.convertMaps(maps_for(rng, (20, 30), (25, 41)), None, cv2.CV_16SC2, nninterpolation=flag == NEAREST)
    assert_alike("remap", random_image(rng, (20, 30, 3), dtype), *maps, flag, borderValue=9)


@needs_avx2
@pytest.mark.parametrize(
    ("flag", "channels"), quick_every(2, [(LINEAR, 3), (NEAREST, 3), (LINEAR, 2), (NEAREST, 2), (CUBIC, 1)])
)
def test_a_relative_map_is_a_flow(flag, channels):
    rng = np.random.default_rng(1)
    x, flow = rng.random((20, 37, channels), np.float32), np.float32(rng.normal(0, 3, (20, 37, 2)))
    flow[::2] = flow[::2].round(1)
    assert_alike("remap", x, flow, None, flag | cv2.WARP_RELATIVE_MAP)


@pytest.mark.parametrize("flag", [NEAREST, LINEAR, CUBIC])
def test_wild_maps_give_the_fill(flag):
    points = np.float32(list(itertools.product([*WILD[:-1], 1], WILD[:-1]))).reshape(12, 11, 2)
    assert_alike("remap", np.ones((3, 4, 3), np.uint8), points, None, flag, borderValue=(7, 8, 9))


def test_an_infinite_fill_is_copied_outside():
    arguments = np.ones((6, 7), np.float32), np.array([[1, 0.2, 9], [0, 1, 3]]), (40, 14)
    actual, expected = (library.warpAffine(*arguments, borderValue=np.inf) for library in (ours, cv2))
    is_known = ~np.isnan(expected)  # OpenCV blends the fill in some vectors that are near the image.
    assert_same(actual[is_known], expected[is_known])
    assert not np.isfinite(actual[~is_known]).any()


def test_a_fill_beyond_float32_is_infinite():
    x, far = np.ones((6, 7), np.float32), np.full((4, 5, 2), 50, np.float32)
    assert_alike("warpAffine", x, np.array([[1, 0, 3.0], [0, 1, 0]]), (9, 6), flags=NEAREST, borderValue=1e300)
    assert_alike("remap", x, far, None, NEAREST, borderValue=-1e300)


def test_the_constants():
    assert [name for name in ours.__all__ if name.isupper() and getattr(ours, name) != getattr(cv2, name)] == []


@needs_avx2
def test_the_forms_of_arguments():
    x, matrix = random_image(np.random.default_rng(2), (9, 12, 3), "uint8"), np.float32([[1, 0.3, 1], [0, 1, -2]])
    for size in [None, (0, 0), [5, 7], np.array([4, 3])]:
        assert_alike("warpAffine", x, matrix, size)
    assert_alike("warpAffine", x[..., :1], matrix, (8, 8), None, cv2.INTER_AREA | cv2.WARP_FILL_OUTLIERS)
    assert_alike("warpAffine", x[0, :, 0], matrix, (8, 8))
    assert_alike("warpAffine", x[::-1, ::2], matrix, (8, 8), borderValue=255)
    assert_alike("warpAffine", x, np.ones((2, 3)), (8, 8))
    assert_alike("warpPerspective", x, np.ones((3, 3)), (8, 8), flags=CUBIC)


def test_dst_is_filled_if_it_fits():
    x, matrix = np.arange(20, dtype=np.uint8).reshape(4, 5), np.array([[1.0, 0, 1], [0, 1, 0]])
    shifted, points = cv2.warpAffine(x, matrix, None), np.float32(np.dstack(np.indices((4, 5))[::-1]) - [1, 0])
    for call in (
        lambda x, dst: ours.warpAffine(x, matrix, None, dst),
        lambda x, dst: ours.remap(x, points, None, 1, dst),
    ):
        same, other = x.copy(), np.zeros((2, 2), np.uint8)
        assert call(same, same) is same
        assert_same(same, shifted)
        assert_same(call(x, other), shifted)
        assert not other.any()


@needs_avx2
def test_warp_like_opencv_gives_the_fill_to_every_channel_in_any_layout():
    rng = np.random.default_rng(3)
    x, matrix = random_image(rng, (20, 30, 3), "uint8"), random_matrix(rng, (20, 30), (25, 41))
    expected = cv2.warpAffine(x, matrix, (41, 25), borderValue=(114,) * 3)
    assert_same(warp(x, matrix, (25, 41), like="opencv", fill=114), expected)
    planes = warp(x.transpose(2, 0, 1)[None], matrix, (25, 41), like="opencv", fill=114, layout="NCHW")
    assert_same(planes[0].transpose(1, 2, 0), expected)


X, AFFINE, MAP = np.zeros((4, 5), np.uint8), np.eye(2, 3), np.zeros((2, 2), np.float32)
REFUSALS = {
    "^src: got list": lambda: ours.warpAffine([[1]], AFFINE, None),
    r"^src: got the shape \(0, 5\)": lambda: ours.warpAffine(X[:0], AFFINE, None),
    r"^M: got the shape \(3, 3\), expected \(2, 3\)": lambda: ours.warpAffine(X, np.eye(3), None),
    r"^M: got the shape \(2, 3\), expected \(3, 3\)": lambda: ours.warpPerspective(X, AFFINE, None),
    "^M: got .*nan.*finite": lambda: ours.warpAffine(X, AFFINE * np.nan, None),
    "^dsize: ": lambda: ours.warpAffine(X, AFFINE, (2.5, 2)),
    "^flags: got 4.*LANCZOS4": lambda: ours.warpAffine(X, AFFINE, None, flags=cv2.INTER_LANCZOS4),
    "^borderMode: got 5.*TRANSPARENT": lambda: ours.warpAffine(X, AFFINE, None, borderMode=cv2.BORDER_TRANSPARENT),
    "^borderValue: ": lambda: ours.warpAffine(X, AFFINE, None, borderValue="white"),
    "got dtype int32": lambda: ours.warpAffine(X.astype("int32"), AFFINE, None),
    "^x: got a side of over 32766": lambda: ours.warpAffine(np.zeros((1, 40000)), AFFINE, (2, 2)),
    "^method: OpenCV's bicubic": lambda: ours.warpAffine(X.astype("float64"), AFFINE, None, flags=CUBIC),
    r"^map1, map2: got float64\[2, 2\]": lambda: ours.remap(X, MAP.astype("float64"), MAP, LINEAR),
    r"^map1, map2: got float32\[2, 2\] and float32\[1, 2\]": lambda: ours.remap(X, MAP, MAP[:1], LINEAR),
    "^map1, map2: got no map": lambda: ours.remap(X, None, None, LINEAR),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_its_cause(message):
    with pytest.raises(aq.AliquotError, match=message):
        REFUSALS[message]()
