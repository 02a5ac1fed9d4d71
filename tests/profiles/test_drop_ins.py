"""The drop-ins for Pillow and OpenCV and their originals, given the same arguments."""

import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import PIL
import pytest
from PIL import Image
from support.libraries import assert_matches, defaults_of, photo, random_image
from support.suites import quick_every, quick_first

import aliquot as aq
from aliquot.compat import cv2 as our_cv2
from aliquot.compat.pillow import resize as our_pillow_resize
from aliquot.models.pillow_memory import view

pytestmark = pytest.mark.usefixtures("interpreted")


def image_in(mode):
    rng = np.random.default_rng(1)
    if mode == "F":
        return Image.fromarray(rng.random((23, 31), np.float32))
    if mode == "I":
        return Image.fromarray(random_image(rng, (23, 31), "int32"))
    image = Image.frombytes(mode, (31, 23), rng.bytes(4 * 31 * 23))
    if mode in ("P", "PA"):
        image.putpalette(rng.bytes(3 * 256))
    image.info["icc_profile"] = b"kept"
    return image


def assert_same_image(actual, expected):
    assert (actual.mode, actual.size, actual.info) == (expected.mode, expected.size, expected.info)
    assert actual.tobytes() == expected.tobytes()
    if expected.mode in ("P", "PA"):
        assert actual.palette.tobytes() == expected.palette.tobytes()


def test_pillows_signature():
    assert defaults_of(our_pillow_resize)[1:] == defaults_of(Image.Image.resize)[1:]


@pytest.mark.parametrize("mode", quick_every(4, [mode for mode in Image.MODES if mode not in ("I;16B", "I;16N")]))
def test_every_mode_of_pillow(mode):
    image = image_in(mode)
    for arguments in [((17, 40),), ((26, 12), Image.Resampling.NEAREST), ([31, 23],)]:
        assert_same_image(our_pillow_resize(image, *arguments), image.resize(*arguments))


@pytest.mark.parametrize(("mode", "dtype"), [("I;16B", ">u2"), ("I;16N", "=u2")])
def test_other_byte_orders_give_the_values_of_i16(mode, dtype):
    # Pillow itself filters these two with their bytes swapped.
    plain = image_in("I;16")
    image = Image.frombytes(mode, plain.size, np.asarray(plain).astype(dtype).tobytes())
    for resample in (Image.Resampling.NEAREST, Image.Resampling.BICUBIC):
        actual = our_pillow_resize(image, (17, 40), resample)
        assert actual.mode == mode
        np.testing.assert_array_equal(actual, plain.resize((17, 40), resample))


@pytest.mark.parametrize("resample", quick_every(3, range(6)))
def test_every_filter_of_pillow_with_a_box(resample):
    image = image_in("L")
    for box in [(2.5, 1, 20, 22.75), (0, 0, 31.0000001, 23), [0, 0, 31, 23]]:
        assert_same_image(our_pillow_resize(image, (9, 30), resample, box), image.resize((9, 30), resample, box))


def test_a_palette_with_transparency_is_kept(tmp_path):
    Image.fromarray(np.dstack([photo(), photo()[..., 0]])[:40, :50]).quantize(16).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        actual, expected = our_pillow_resize(image, (20, 30)), image.resize((20, 30))
    assert_same_image(actual.convert("RGBA"), expected.convert("RGBA"))


@pytest.mark.parametrize(
    ("version", "like"),
    quick_first(
        1, [("11.3.0", "pillow-12.1"), ("12.1.1", "pillow-12.1"), ("12.2.0", "pillow-12.2"), ("13.0.0.dev0", "pillow")]
    ),
)
def test_the_installed_version_of_pillow_is_followed(monkeypatch, version, like):
    monkeypatch.setattr(PIL, "__version__", version)
    for shape in [(40, 15), (301, 3)]:  # No two versions agree on both.
        x = 255 * np.random.default_rng(2).integers(2, size=shape, dtype=np.uint8)
        expected = aq.resize(x, (11, 12), "bicubic", like=like)
        assert_matches(np.asarray(our_pillow_resize(Image.fromarray(x), (12, 11))), expected, shape)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (((0, 4),), ValueError, "size"),
        (((2.5, 4),), TypeError, "size"),
        (((4, 4), 9), ValueError, "resample"),
        (((4, 4), None, (0, 0, 32, 23)), ValueError, "box"),
        (((4, 4), None, (-1, 0, 3, 3)), ValueError, "box"),
        (((4, 4), None, None, 0.5), ValueError, "reducing_gap"),
    ],
)
def test_what_pillow_refuses_raises_the_same_type(arguments, error, message):
    with pytest.raises(error):
        image_in("L").resize(*arguments)
    with pytest.raises(error, match=f"^{message}: "):
        our_pillow_resize(image_in("L"), *arguments)


@pytest.mark.parametrize("name", quick_every(3, [name for name in our_cv2.__all__ if name.startswith("INTER_")]))
def test_every_interpolation_of_opencv(name):
    cv2.ipp.setUseIPP(False)
    x, flag = photo()[100:131, 200:223], getattr(cv2, name)
    assert getattr(our_cv2, name) == flag
    for arguments in [((12, 20),), (None, None, 0.7, 0.4), ((0, 0), None, 2, 1.5), ((12, 20), None, 3, 3)]:
        assert_matches(
            our_cv2.resize(x, *arguments, interpolation=flag), cv2.resize(x, *arguments, interpolation=flag), arguments
        )


@pytest.mark.parametrize("shape", [(9,), (9, 7), (9, 7, 1), (9, 7, 6)])
def test_opencvs_shapes(shape):
    x = random_image(np.random.default_rng(3), shape, "uint8")
    assert_matches(our_cv2.resize(x, (5, 4)), cv2.resize(x, (5, 4)), shape)


@pytest.mark.parametrize(
    "arguments",
    [(cv2.INTER_AREA,), (0, 0, cv2.INTER_AREA), (0.5,), ((1, 2),), (None, None, None, None)],
    ids=str,
)
def test_opencv_ignores_a_number_as_dst_and_takes_none_for_a_default(arguments):
    x = photo()[100:131, 200:223]
    assert_matches(our_cv2.resize(x, (5, 4), *arguments), cv2.resize(x, (5, 4), *arguments), arguments)


def test_opencv_ignores_a_mask():
    x = np.ma.masked_greater(photo()[100:131, 200:223], photo()[100, 200, 0] - 1)
    assert_matches(our_cv2.resize(x, (5, 4)), cv2.resize(x, (5, 4)), "masked")


def test_opencvs_dst_is_filled_only_if_it_fits():
    x = photo()[100:131, 200:223].copy()
    expected, fitting, other = cv2.resize(x, (5, 4)), np.zeros((4, 5, 3), np.uint8), np.zeros((5, 4, 3), np.uint8)
    assert our_cv2.resize(x, (5, 4), fitting) is fitting
    assert_matches(fitting, expected, "fitting")
    assert_matches(our_cv2.resize(x, (5, 4), other), expected, "other")
    assert not other.any()
    assert_matches(our_cv2.resize(x, (5, 4), x[:4, :5]), expected, "overlapping")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1]], (2, 2)), "src"),
        ((np.zeros((0, 3), np.uint8), (2, 2)), "src"),
        ((np.zeros((3, 3), np.uint8), (2.0, 2.0)), "dsize"),
        ((np.zeros((3, 3), np.uint8), None), "fy"),
        ((np.zeros((3, 3), np.uint8), None, None, 0.01, 1), "fx"),
        ((np.zeros((3, 3), np.uint8), (2, 2), None, 0, 0, 9), "interpolation"),
    ],
)
def test_what_opencv_refuses_is_refused_by_name(arguments, message):
    with pytest.raises(cv2.error):
        cv2.resize(*arguments)
    with pytest.raises(aq.AliquotError, match=f"^{message}: "):
        our_cv2.resize(*arguments)


def test_the_drop_ins_for_pillow_and_opencv_import_neither_opencv_nor_torch():
    code = "import sys, aliquot.compat.cv2, aliquot.compat.pillow; sys.exit(bool({'cv2', 'torch'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def small_blocks():
    """Images then lie in several blocks, as those of over 16 MB do."""
    before = Image.core.get_block_size()
    Image.core.set_block_size(8192)
    yield
    Image.core.set_block_size(before)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "LA", "P", "F", "I", "I;16", "CMYK"])
def test_an_image_in_several_blocks(mode):
    image = Image.frombytes("RGBA", (130, 170), np.random.default_rng(0).bytes(130 * 170 * 4))
    image = image.convert("I" if mode.startswith("I;") else mode).convert(mode)
    assert view(image) is None
    for arguments in [
        ((40, 50), 3),
        ((90, 170), 2),
        ((129, 9), 2),
        ((150, 200), 2),
        ((33, 20), 0),
        ((9, 9), 2, (3, 4, 99, 99)),
        ((7, 40), 1, (50.5, 60, 80, 90.5)),
    ]:
        assert_same_image(our_pillow_resize(image, *arguments), image.resize(*arguments))


def test_what_a_file_says_after_its_pixels_is_kept(tmp_path):
    text, path = b"tEXtComment\0hi", tmp_path / "late.png"
    image_in("RGB").save(path)
    chunk, data = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text)), path.read_bytes()
    path.write_bytes(data[:-12] + chunk + data[-12:])
    with Image.open(path) as image:
        assert our_pillow_resize(image, (20, 30)).info["Comment"] == "hi"
