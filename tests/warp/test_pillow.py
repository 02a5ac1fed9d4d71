"""Pillow's warps and reductions and ours, given the same arguments."""

import itertools

import numpy as np
import pytest
from PIL import Image, ImageTransform
from support.libraries import defaults_of, photo, random_image
from support.suites import quick_every
from support.tensors import applied, assert_same
from support.warps import METHODS, random_inverse, random_sides

import aliquot as aq
from aliquot import warp
from aliquot.compat import pillow as ours
from aliquot.models import pillow_memory

pytestmark = pytest.mark.usefixtures("interpreted")

NEAREST, BILINEAR, BICUBIC = FILTERS = [Image.Resampling[method.upper()] for method in METHODS]
AFFINE, PERSPECTIVE = Image.Transform.AFFINE, Image.Transform.PERSPECTIVE


def image_in(mode, sides=(23, 31), seed=0):
    rng = np.random.default_rng(seed)
    if mode in ("F", "I"):
        return Image.fromarray(
            random_image(rng, sides, "float32") if mode == "F" else random_image(rng, sides, "int32") // 16
        )
    image = Image.frombytes(mode, sides[::-1], rng.bytes(4 * sides[0] * sides[1]))
    if mode in ("P", "PA"):
        image.putpalette(rng.bytes(3 * 256))
    image.info["icc_profile"] = b"kept"
    return image


def assert_same_image(actual, expected):
    assert (actual.mode, actual.size, actual.info) == (expected.mode, expected.size, expected.info)
    assert actual.tobytes() == expected.tobytes()
    if expected.mode in ("P", "PA"):
        assert actual.palette.tobytes() == expected.palette.tobytes()


def assert_alike(name, image, *arguments, **keywords):
    assert_same_image(getattr(ours, name)(image, *arguments, **keywords), getattr(image, name)(*arguments, **keywords))


@pytest.mark.parametrize("name", ["transform", "rotate", "reduce", "thumbnail"])
def test_the_signatures(name):
    assert defaults_of(getattr(ours, name))[1:] == defaults_of(getattr(Image.Image, name))[1:]


@pytest.mark.parametrize(
    ("mode", "resample"), quick_every(2, itertools.product(["L", "RGB", "RGBA", "F", "I"], FILTERS))
)
def test_every_byte_of_transform(mode, resample):
    rng = np.random.default_rng([*mode.encode(), resample])
    for seed in range(6):
        old, new = random_sides(rng), random_sides(rng)
        image, data = image_in(mode, old, seed), random_inverse(rng, old, new, perspective=True).ravel().tolist()
        colour = image.getpixel((0, 0)) if seed % 3 else None
        assert_alike("transform", image, new[::-1], AFFINE, data, resample, fillcolor=colour)
        assert_alike("transform", image, new[::-1], PERSPECTIVE, data, resample, fillcolor=colour)


def matrix_for(data):
    """Pillow goes from the output to the input, and counts from the corner of the first pixel."""
    to_corners = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    return np.linalg.inv(np.linalg.inv(to_corners) @ data @ to_corners)


STEPPED = {
    "scaled": ((1100, 40), (0.1, 0, -0.05, 0, -0.3, 12.15)),
    "fixed": ((45, 40), (0.7, 0.1, 0.1, -0.3, 0.9, 1.2)),
    "summed": ((1100, 40), (0.1, 1000, -2500.05, 0.03, 0.3, 0.135)),
}
"""Nearest's three ways to step, with coordinates that tie."""


@pytest.mark.parametrize("case", STEPPED)
def test_nearest_steps_as_pillow_does(case):
    image, (size, data) = image_in("L", (35, 120)), STEPPED[case]
    assert_alike("transform", image, size, AFFINE, data)


@pytest.mark.parametrize("case", quick_every(3, STEPPED))
def test_a_kernel_that_reads_its_matrix_picks_the_same_steps(case):
    x, (size, data) = np.asarray(image_in("L", (35, 120))), STEPPED[case]
    matrix = matrix_for(np.reshape([*data, 0, 0, 1], (3, 3)))[:2]
    expected = warp(x, matrix, size[::-1], "nearest", like="pillow")
    assert expected.any()
    assert_same(applied(lambda x, m: warp(x, m, size[::-1], "nearest", like="pillow"), x, matrix), expected)


@pytest.mark.parametrize(("resample", "method"), list(zip(FILTERS, METHODS, strict=True)))
def test_warp_like_pillow_takes_a_matrix_as_opencv_does(resample, method):
    image = image_in("L")
    for rows, kind, last in [(2, AFFINE, [0, 0, 1]), (3, PERSPECTIVE, [1 / 64, 0, 1])]:
        data = np.array([[1, 0.25, -3.125], [0, 0.5, 2.25], last])
        matrix = matrix_for(data)[:rows]
        expected = np.asarray(image.transform((40, 30), kind, data.ravel().tolist(), resample, fillcolor=9))
        difference = warp(np.asarray(image), matrix, (30, 40), method, like="pillow", fill=9).astype(int) - expected
        assert np.count_nonzero(difference) <= (0 if rows == 2 else 3)  # Inverting twice rounds, and Pillow truncates.


@pytest.mark.parametrize(("mode", "resample"), [("L", NEAREST), ("RGBA", BILINEAR)])
def test_rotate(mode, resample):
    rng = np.random.default_rng(resample)
    for seed in range(30):
        image = image_in(mode, random_sides(rng) if seed % 4 else (9, 9), seed)
        angle = 90 * int(rng.integers(-5, 6)) if seed % 2 else rng.uniform(-400, 400)
        center, translate = (tuple(rng.integers(20, size=2).tolist()) if rng.integers(4) == 0 else None for _ in "ct")
        assert_alike("rotate", image, angle, resample, bool(rng.integers(2)), center, translate, "teal")


@pytest.mark.parametrize("shows_memory", [True, False])
@pytest.mark.parametrize("mode", quick_every(3, Image.MODES))
def test_every_mode(mode, shows_memory, monkeypatch):
    monkeypatch.setattr(pillow_memory, "_CAN_EXPORT", shows_memory and pillow_memory._CAN_EXPORT)
    image = image_in(mode)
    for resample in [NEAREST] if ";" in mode else [NEAREST, BILINEAR]:
        assert_alike("rotate", image, 25, resample, fillcolor=image.getpixel((1, 1)))
    assert_alike("rotate", image, 90, expand=True)
    if mode not in ("1", "P") and ";" not in mode:
        assert_alike("reduce", image, (3, 2))


def test_images_in_several_blocks():
    before = Image.core.get_block_size()
    Image.core.set_block_size(4096)
    try:
        image = image_in("RGB", (60, 50))
        assert pillow_memory.view(image) is None
        assert_alike("rotate", image, 25, BILINEAR, fillcolor="red")
        assert_alike("reduce", image, (1, 2), (3, 4, 49, 57))
    finally:
        Image.core.set_block_size(before)


def test_the_forms_of_arguments():
    image = image_in("L")
    assert_alike("transform", image, (20, 10), Image.Transform.EXTENT, (-2, 1.5, 25, 20), BILINEAR)
    assert_alike("transform", image, (9, 9), ImageTransform.AffineTransform((1, 0.5, -9, 0, 1, 0)), fillcolor=3)
    assert_alike("transform", image, (0, 4), AFFINE, (1, 0, 0, 0, 1, 0))
    assert_alike("transform", image, (5, 4), AFFINE, np.zeros(6), BILINEAR)
    assert_alike("transform", Image.new("L", (0, 3)), (5, 4), AFFINE, (1, 0, 0, 0, 1, 0), fillcolor=3)
    assert_alike("reduce", image, 1, (1, 2, 5, 9))


@pytest.mark.parametrize("mode", quick_every(2, ["L", "RGBA", "F", "I", "RGB"]))
def test_every_byte_of_reduce(mode):
    rng = np.random.default_rng(list(mode.encode()))
    for seed, factor in enumerate([*itertools.product(range(1, 6), repeat=2), 7, (40, 9), (6, 100)]):
        height, width = sides = random_sides(rng, 30)
        box = (width // 5, height // 4, width - width // 7, height) if seed % 3 == 0 else None
        assert_alike("reduce", image_in(mode, sides, seed), factor, box)


@pytest.mark.parametrize(("mode", "resample"), quick_every(3, [("RGB", 3), ("L", 1), ("L", 4), ("RGBA", 2), ("F", 5)]))
def test_a_reducing_gap(mode, resample):
    rng = np.random.default_rng(resample)
    for seed in range(6):
        height, width = sides = random_sides(rng, 120)
        box = (width * 0.21, height * 0.13, width * 0.9, height * 0.77) if seed % 2 else None
        size, gap = random_sides(rng, 15), float(rng.choice([1, 1.5, 2, 3]))
        assert_alike("resize", image_in(mode, sides, seed), size, resample, box, gap)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_thumbnail_changes_the_image_and_lets_a_jpeg_decode_small(suffix, tmp_path):
    Image.fromarray(photo()[:301, :203]).save(path := tmp_path / f"a.{suffix}")
    for arguments in [((20, 30),), ((500, 9.5), BICUBIC, None), ((400, 400),), ((1, 90), BICUBIC, 1.0)]:
        with Image.open(path) as actual, Image.open(path) as expected:
            assert ours.thumbnail(actual, *arguments) is expected.thumbnail(*arguments)
            assert_same_image(actual, expected)


IMAGE, SAME = Image.new("RGB", (5, 4)), (1, 0, 0, 0, 1, 0)
REFUSALS = {
    "^image: got ndarray": lambda: ours.rotate(np.zeros((2, 2)), 3),
    "^angle: got nan": lambda: ours.rotate(IMAGE, np.nan),
    "^center: ": lambda: ours.rotate(IMAGE, 3, center=(1, 2, 3)),
    "^resample: got 1": lambda: ours.rotate(IMAGE, 3, 1),
    "^resample: .* I;16": lambda: ours.rotate(Image.new("I;16", (3, 3)), 3, BILINEAR),
    "^fillcolor: got 'reddish'": lambda: ours.rotate(IMAGE, 3, fillcolor="reddish"),
    "^method: .*QUAD and MESH": lambda: ours.transform(IMAGE, (2, 2), Image.Transform.QUAD, [0] * 8),
    "^data: got None": lambda: ours.transform(IMAGE, (2, 2), AFFINE),
    "^data: .*8 numbers": lambda: ours.transform(IMAGE, (2, 2), PERSPECTIVE, SAME),
    "^data: .*infinity": lambda: ours.transform(IMAGE, (2, 2), AFFINE, [np.inf] * 6),
    r"^size: got \(-1, 2\)": lambda: ours.transform(IMAGE, (-1, 2), AFFINE, SAME),
    "^factor: got 0": lambda: ours.reduce(IMAGE, 0),
    "^factor: got 1.5": lambda: ours.reduce(IMAGE, 1.5),
    "^box: .*inside": lambda: ours.reduce(IMAGE, 2, (0, 0, 6, 4)),
    "^image: got the mode P": lambda: ours.reduce(IMAGE.convert("P"), 2),
    r"^size: got \(3, 0\)": lambda: ours.thumbnail(IMAGE.copy(), (3, 0)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_its_cause(message):
    with pytest.raises(aq.AliquotError, match=message):
        REFUSALS[message]()
