"""like="torch" against the installed torch."""

import numpy as np
import pytest
from support.libraries import assert_matches, random_image, random_lengths, random_scales
from support.torch_reference import torch_resize

import aliquot as aq

pytestmark = pytest.mark.usefixtures("interpreted")

ANTIALIAS, CORNERS = {"antialias": True}, {"align_corners": True}
FILTERS = [
    *((method, options) for method in ("bilinear", "bicubic") for options in ({}, CORNERS, ANTIALIAS)),
    ("bilinear", ANTIALIAS | CORNERS),
    ("lanczos", ANTIALIAS),
]


def check(x, size, method, **options):
    actual = aq.resize(x, size, method, like="torch", **options)
    assert_matches(actual, torch_resize(x, size, method, **options), (x.shape, size, options))


def check_random(method, dtype, layout, *, scaled=False, count=25, longest=90, **options):
    rng = np.random.default_rng(1)
    for _ in range(count):
        old, new = random_lengths(rng, len(layout) - 2, longest)
        channels = int(rng.choice([3, 5]) if layout.endswith("C") else rng.integers(1, 6))
        x = random_image(rng, (2, *old, channels) if layout.endswith("C") else (2, channels, *old), dtype)
        scale = random_scales(rng, old, new) if scaled else None
        if (int(old[-1] * scale[-1]) if scaled else new[-1]) == 1 and (options.get("antialias") or dtype == "uint8"):
            continue  # torch's own result is wrong for one column.
        check(x, None if scaled else new, method, layout=layout, scale=scale, **options)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(("method", "options"), FILTERS)
def test_filters_of_images(method, options, dtype, scaled):
    check_random(method, dtype, "NCHW", scaled=scaled, **options)


@pytest.mark.parametrize(
    ("method", "dtype", "layout", "options"),
    [
        ("bilinear", "uint8", "NHWC", ANTIALIAS),
        ("bilinear", "float32", "NHWC", {}),
        ("bicubic", "float64", "NCHW", {}),
        ("lanczos", "float64", "NCHW", ANTIALIAS),
        ("bilinear", "float32", "NCW", {"scaled": True}),
        ("bilinear", "float32", "NCDHW", CORNERS),
        ("area", "float32", "NCW", {}),
        ("area", "float32", "NCHW", {"scaled": True}),
        ("area", "float32", "NCDHW", {}),
    ],
)
def test_other_layouts_and_dtypes(method, dtype, layout, options):
    check_random(method, dtype, layout, longest=24 if "D" in layout else 90, **options)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    ("dtype", "layout"),
    [("float64", "NCW"), ("float32", "NCHW"), ("uint8", "NHWC"), ("uint8", "NCDHW"), ("float32", "NDHWC")],
)
@pytest.mark.parametrize("method", ["nearest", "nearest-exact"])
def test_nearest(method, dtype, layout, scaled):
    check_random(method, dtype, layout, scaled=scaled, count=40, longest=24 if "D" in layout else 130)


@pytest.mark.parametrize(
    ("layout", "shape", "size"),
    [
        ("NCW", (1, 2, 5000), (3,)),
        ("NCHW", (1, 2, 150, 101), (2, 3)),
        ("NCHW", (1, 2, 60, 51), (1, 1)),
        ("NHWC", (1, 150, 101, 3), (2, 3)),
        ("NCDHW", (1, 2, 25, 24, 23), (2, 2, 1)),
        ("NCDHW", (1, 2, 15, 14, 13), (1, 1, 1)),
    ],
)
def test_area_drifts_over_large_windows_as_torch_does(layout, shape, size):
    check(np.full(shape, 0.7, np.float32), size, "area", layout=layout)


@pytest.mark.parametrize(("method", "options"), FILTERS)
def test_float32_coordinates_are_replayed_along_a_wide_image(method, options):
    rng = np.random.default_rng(2)
    for n, m in [(1600, 448), (640, 1913), (4032, 4031), (3000, 7)]:
        check(rng.random((1, 1, 3, n), np.float32), (4, m), method, layout="NCHW", **options)
