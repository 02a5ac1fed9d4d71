"""What a call takes, returns and refuses."""

import numpy as np
import pytest
from PIL import Image
from support.processors import QUICK, assert_same_inputs, noise, ours

import aliquot as aq

IMAGES = [noise(20, 31, 3), noise(33, 18, 3)]
SQUARE = ours("ViT", size=12, **QUICK)
PADDED = ours("Detr", size=12, **QUICK)


def test_one_image_is_a_batch_of_one_and_any_iterable_a_batch():
    together = SQUARE(iter(IMAGES)).pixel_values

    assert (together.shape, together.dtype) == ((2, 3, 12, 12), np.float32)
    np.testing.assert_array_equal(SQUARE(IMAGES[1])["pixel_values"], together[1:], strict=True)


def test_new_sizes_compile_nothing():
    PADDED(IMAGES)
    before = aq.cache_info().compiles

    ours("CLIP", size=19, crop_size=17, **QUICK)([noise(20 + n, 60 - n, 3) for n in range(30)])

    assert aq.cache_info().compiles == before


@pytest.mark.parametrize(
    ("images", "keywords", "message"),
    [
        ([], {}, "images: got none"),
        ([IMAGES[0], None], {}, r"images\[1\]: got NoneType"),
        (b"\x89PNG", {}, r"images\[0\]: got bytes"),
        (IMAGES[0] / 255, {}, "got the dtype float64, expected uint8"),
        (noise(9, 9, 5), {}, r"got the shape \(9, 9, 5\)"),
        (noise(0, 9, 3), {}, "got an empty image"),
        (noise(9, 9), {}, "got a grey image.*do_convert_rgb=True"),
        (noise(9, 9, 4), {}, "4 channels.*do_convert_rgb=True"),
        (Image.new("P", (9, 9)), {}, "mode P.*do_convert_rgb=True"),
        ("absent.png", {}, "absent.png: No such file"),
        (__file__, {}, "not an image"),
        ("https:///cat.png", {}, "downloads no images"),
        (IMAGES, {"size": 20}, "^size: a call takes only"),
        (IMAGES, {"return_tensors": "tf"}, "^return_tensors: got 'tf'"),
        (IMAGES, {"input_data_format": "HWC"}, "^input_data_format: got 'HWC'"),
        (IMAGES, {"out": np.empty((2, 3, 12, 12))}, "^out: got the dtype float64"),
        (IMAGES, {"out": np.empty((3, 3, 12, 12), np.float32)}, "^out: got the shape"),
        (IMAGES, {"out": np.empty(1), "return_tensors": None}, "^out: got it with return_tensors=None"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_call_names_its_fault(images, keywords, message):
    with pytest.raises(aq.AliquotError, match=message):
        SQUARE(images, **keywords)


def test_sizes_that_cannot_work():
    with pytest.raises(aq.AliquotError, match=r"images\[1\]: its result has the shape.*return_tensors=None"):
        ours("Detr", size=12, do_pad=False, **QUICK)(IMAGES)
    with pytest.raises(aq.AliquotError, match=r"^pad_size: got \(12, 20\), expected room for images\[1\]"):
        ours("Detr", size=12, pad_size=[12, 20], **QUICK)(IMAGES)
    with pytest.raises(aq.AliquotError, match="less extreme shape"):
        ours("Detr", size=12, max_size=20, **QUICK)(noise(5, 900, 3))


def test_a_truncated_file_is_named(tmp_path):
    path = tmp_path / "cut.png"
    Image.fromarray(noise(50, 50, 3)).save(path)
    path.write_bytes(path.read_bytes()[:2000])

    with pytest.raises(aq.AliquotError, match=r"cut\.png: .*truncated"):
        SQUARE([IMAGES[0], path])
    with Image.open(path) as image, pytest.raises(aq.AliquotError, match=r"^images\[1\]: .*truncated"):
        SQUARE([IMAGES[0], image])


@pytest.mark.slow
def test_one_undecoded_image_many_times(tmp_path):
    pixels = noise(700, 700, 3)
    Image.fromarray(pixels).save(tmp_path / "big.png")

    with Image.open(tmp_path / "big.png") as image:
        assert_same_inputs(SQUARE([image] * 6), SQUARE([pixels] * 6))
