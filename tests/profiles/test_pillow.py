"""like="pillow" against the installed Pillow, and against outputs recorded from older versions."""

from pathlib import Path

import numpy as np
import pytest
from support.libraries import assert_matches, pillow_resize, random_box, random_image, random_lengths
from support.suites import quick_every, quick_first, quick_only

import aliquot as aq

pytestmark = pytest.mark.usefixtures("interpreted")

METHODS = ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
DTYPES = ["uint8", "uint16", "int32", "float32"]


def check(x, size, method, **options):
    actual = aq.resize(x, size, method, like="pillow", layout="HWC"[: x.ndim], **options)
    assert_matches(actual, pillow_resize(x, size, method, **options), (x.shape, size, options), tolerance=0)


@pytest.mark.parametrize("dtype", quick_first(1, DTYPES))
@pytest.mark.parametrize("method", quick_every(2, METHODS))
def test_every_byte_is_pillows(method, dtype):
    rng = np.random.default_rng(1)
    channels = [(), (1,), (2,), (3,), (4,), (5,)][(METHODS.index(method) + DTYPES.index(dtype)) % 6]
    for _ in range(25):
        old, new = random_lengths(rng)
        check(random_image(rng, old + channels, dtype), new, method)


@pytest.mark.parametrize(
    ("method", "dtype"),
    quick_only(
        {4},
        [(method, "uint8") for method in METHODS]
        + [("nearest", "uint16"), ("bicubic", "int32"), ("lanczos", "float32")],
    ),
)
def test_a_box(method, dtype):
    rng = np.random.default_rng(2)
    for _ in range(30):
        old, new = random_lengths(rng)
        box = random_box(rng, old)
        if rng.integers(3) == 0:  # Perhaps a plain crop, along one axis or both.
            new = tuple(m if rng.integers(4) == 0 else max(int(b - a), 1) for m, (a, b) in zip(new, box, strict=True))
        check(random_image(rng, old, dtype), new, method, box=box)


@pytest.mark.parametrize(("method", "channels"), quick_only({1}, [("nearest", 4), ("bilinear", 2), ("lanczos", 4)]))
def test_straight_alpha(method, channels):
    rng = np.random.default_rng(3)
    for _ in range(25):
        old, new = random_lengths(rng)
        check(random_image(rng, (*old, channels), "uint8"), new, method, alpha="straight")


def test_straight_alpha_with_every_colour_and_alpha():
    x = np.dstack(np.indices((256, 256))).astype(np.uint8).repeat(2, axis=1)
    check(x, (256, 256), "bilinear", alpha="straight")


@pytest.mark.parametrize("method", quick_first(1, ["box", "bicubic"]))
def test_nans_and_infinities_spread_as_in_pillow(method):
    rng = np.random.default_rng(4)
    for _ in range(20):
        old, new = random_lengths(rng)
        x = random_image(rng, old, "float32")
        x.flat[rng.integers(x.size, size=2)] = np.nan, np.inf
        check(x, new, method)


@pytest.mark.slow
def test_nearest_follows_the_running_sum_along_long_axes():
    rng = np.random.default_rng(5)
    for _ in range(60):
        n, m = (int(length) for length in rng.integers(1, 200, size=2) * rng.choice([1, 2, 64, 300]))
        check(np.arange(n, dtype=np.int32)[None], (1, m), "nearest")


def test_one_axis_is_an_image_of_one_row():
    x = random_image(np.random.default_rng(6), (50,), "uint8")
    assert_matches(aq.resize(x, 17, "bicubic", like="pillow"), pillow_resize(x[None], (1, 17), "bicubic")[0], "")


@pytest.mark.parametrize(("like", "version"), quick_first(1, [("pillow-12.1", "12.1.1"), ("pillow-12.2", "12.2.0")]))
def test_older_versions_give_their_recorded_outputs(like, version):
    differing = 0
    with np.load(Path(__file__).with_name(f"pillow-{version}.npz")) as recorded:
        for case in (name.removesuffix(" input") for name in recorded if name.endswith(" input")):
            x, expected, method = recorded[f"{case} input"], recorded[f"{case} output"], case.split()[0]
            size = expected.shape[:2]
            assert_matches(aq.resize(x, size, method, like=like), expected, case, tolerance=0)
            differing += not np.array_equal(expected, pillow_resize(x, size, method))
    assert differing >= 4, "the recorded cases are to tell this version from the installed one"


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.zeros((4, 4), np.float64), {}, "x: got dtype float64"),
        (np.zeros((4, 4, 4), np.float32), {"alpha": "straight"}, "alpha: .* only for uint8"),
        (np.zeros((4, 4), np.uint8), {"method": "area"}, "method: got 'area'"),
        (np.zeros((4, 4), np.uint8), {"align_corners": True}, "align_corners"),
        (np.zeros((4, 4, 4), np.uint8), {"layout": "DHW", "size": (2, 2, 2)}, "layout: got 3 axes"),
    ],
)
def test_what_pillow_lacks_is_refused_by_name(x, options, message):
    with pytest.raises(aq.AliquotError, match=message):
        aq.resize(x, **{"size": (2, 2), **options}, like="pillow")
