"""The values are those of transformers' Pillow backend, bit for bit. test_families.py goes through both backends."""

import cv2
import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from support.processors import QUICK, assert_match, assert_same_inputs, noise, ours, photo, theirs
from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES, AutoImageProcessor

import aliquot as aq
from aliquot.models.families import FAMILIES

MODELS = ["google/vit-base-patch16-224", "facebook/dinov2-small", "microsoft/resnet-50", "facebook/detr-resnet-50"]
MIXED = [noise(37, 52, 3), noise(61, 23, 3), noise(30, 30, 3), noise(9, 47, 3)]


@pytest.mark.parametrize("model", MODELS)
def test_a_real_model_on_real_photos(model):
    photos = [photo("chelsea.png"), Image.fromarray(photo("coffee.png").transpose(1, 0, 2))]
    expected = AutoImageProcessor.from_pretrained(model, backend="pil")(photos, return_tensors="np")

    assert_same_inputs(aq.ImageProcessor.from_pretrained(model)(photos), expected)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_a_silent_config_means_what_transformers_would_save(family, tmp_path):
    theirs(family.name).save_pretrained(tmp_path)

    assert aq.ImageProcessor.from_pretrained(tmp_path)._settings == ours(family.name)._settings
    for model_type in family.model_types:
        assert IMAGE_PROCESSOR_MAPPING_NAMES[model_type]["pil"] == f"{family.name}ImageProcessorPil"


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("ViT", {"size": 20}),
        ("ViT", {"size": [18, 25]}),
        ("ViT", {"size": 20, "default_to_square": False}),
        ("ViT", {"size": {"max_height": 31, "max_width": 22}, "do_pad": True}),
        ("ViT", {"size": 20, "do_center_crop": True, "crop_size": [25, 13], "do_pad": True, "pad_size": 27}),
        ("CLIP", {"size": 21, "crop_size": 21}),
        ("CLIP", {"size": {"shortest_edge": 16}, "crop_size": {"height": 21, "width": 24}}),
        ("CLIP", {"size": 21, "do_center_crop": None}),
        ("CLIP", {"do_resize": False, "crop_size": 28}),
        ("Siglip", {"size": {"height": 16, "width": 19}}),
        ("Siglip", {"size": 16}),
        ("Bit", {"size": {"shortest_edge": 26}, "crop_size": {"height": 22, "width": 22}}),
        ("ConvNext", {"size": 22}),
        ("ConvNext", {"size": {"shortest_edge": 383}, "crop_pct": 0.95}),
        ("ConvNext", {"size": 384, "crop_pct": 0.5}),
        ("ConvNext", {"size": 22, "crop_pct": 1.3}),
        ("Detr", {"size": 30, "max_size": 50}),
        ("Detr", {"size": 300}),
        ("Detr", {"size": {"shortest_edge": 30, "longest_edge": 45}, "max_size": 33}),
        ("Detr", {"size": 30, "max_size": 50, "pad_and_return_pixel_mask": False}),
        ("Detr", {"size": {"max_height": 40, "max_width": 33}, "pad_size": {"height": 41, "width": 35}}),
        ("Detr", {"size": {"height": 12, "width": 17}}),
        ("Detr", {"do_resize": False}),
    ],
    ids=str,
)
def test_each_spelling_of_the_sizes(family, settings):
    assert_match(family, MIXED, **QUICK, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"do_rescale": False},
        {"do_normalize": False, "rescale_factor": 1 / 127.5},
        {"do_rescale": False, "do_normalize": False},
        {"image_mean": 0.3, "image_std": 0.7},
    ],
    ids=str,
)
def test_each_treatment_of_the_values_on_every_byte(settings):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    assert_match("CLIP", ramp, **{**QUICK, **settings}, do_resize=False, crop_size=19)


def test_the_filters_have_pillows_numbers():
    for resample in map(Image.Resampling, range(6)):
        assert ours("ViT", resample=resample)._settings.filter.method == resample.name.lower()


@pytest.mark.parametrize(
    "size",
    [
        {"shortest_edge": 224},
        {"shortest_edge": 800, "longest_edge": 1333},
        {"shortest_edge": 31, "longest_edge": 40},
        {"max_height": 640, "max_width": 480},
    ],
    ids=str,
)
def test_lengths_are_rounded_alike(size, monkeypatch):
    monkeypatch.setattr("transformers.image_processing_backends.np_resize", lambda image, size, **_: size)
    reference, settings = theirs("ViT", size=size), ours("ViT", size=size)._settings
    lengths = np.random.default_rng(0).integers(100, 3000, (3000, 2)).tolist()
    near_limits = [(a, b) for a in range(795, 805) for b in range(1328, 1340)]
    small = [(a, b) for a in range(20, 50) for b in range(20, 50)]

    for height, width in lengths + near_limits + small:
        expected = reference.resize(np.broadcast_to(0, (3, height, width)), reference.size)
        assert settings.layout.window(height, width).size == tuple(expected), (height, width)


def test_like_picks_the_order_of_an_older_pillow():
    tall = noise(90, 20, 3)
    width_first = Image.fromarray(tall).resize((16, 90), Image.BILINEAR).resize((16, 16), Image.BILINEAR)
    config = {"image_processor_type": "ViTImageProcessor", "size": 16}

    actual = aq.ImageProcessor(config, like="pillow-12.1")(tall)

    assert_same_inputs(actual, theirs("ViT", size=16)(width_first))
    assert not np.array_equal(actual.pixel_values, theirs("ViT", size=16)(tall).pixel_values)


def test_arrays_and_tensors_in_any_layout():
    image = noise(20, 31, 3)
    planes = image.transpose(2, 0, 1)
    images = [image[::-1, ::2, ::-1], planes, planes.copy(), torch.from_numpy(planes.copy()), noise(3, 9, 3)]

    with pytest.warns(UserWarning, match=r"images\[4\].*input_data_format"):
        assert_match("ViT", images, size=14, **QUICK)
    assert_match("ViT", noise(3, 9, 3), size=14, **QUICK, call={"input_data_format": "channels_last"})
    assert_match("ViT", noise(2, 20, 31, 3), size=14, **QUICK)


def test_conversion_to_rgb():
    translucent = Image.fromarray(noise(20, 31, 4))
    keyed = translucent.convert("RGB").convert("P")
    keyed.info["transparency"] = keyed.getpixel((1, 0))
    pictures = [translucent.convert(mode) for mode in ("RGBA", "LA", "L", "1", "P", "CMYK", "I", "F")]
    arrays = [noise(20, 31, 4), noise(4, 20, 31), noise(20, 31, 1)]

    with pytest.warns(UserWarning, match="clipped"):
        assert_match("Siglip", [*pictures, keyed, *arrays], size=[20, 31], **QUICK)


def test_a_model_of_one_channel():
    grey = noise(20, 31)
    images = [Image.fromarray(grey), grey[..., None]]
    assert_match("ViT", images, size=14, resample=0, image_mean=[0.3], image_std=[0.2])


def test_files_are_turned_upright_and_made_rgb(tmp_path):
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    Image.fromarray(noise(20, 31, 3)).save(tmp_path / "turned.jpg", exif=turned)
    Image.fromarray(noise(20, 31, 4)).save(tmp_path / "alpha.png")
    Image.fromarray(noise(20, 31, 3)).convert("P").save(tmp_path / "keyed.png", transparency=0)
    Image.fromarray(noise(25, 12)).save(tmp_path / "grey.png")
    cv2.imwrite(tmp_path / "deep.png", deep := noise(20, 31, 6).view(np.uint16))
    cv2.imwrite(tmp_path / "deep.ppm", deep)
    cv2.imwrite(tmp_path / "deep.tif", deep)
    Image.fromarray(noise(20, 31, 3)).save(tmp_path / "other.tga")
    paths = sorted(tmp_path.iterdir())

    for settings in {"size": 24, **QUICK}, {"size": 24, "do_convert_rgb": True, **QUICK}:
        expected = theirs("Detr", **settings)(list(map(str, paths)))
        assert_same_inputs(ours("Detr", **settings)(paths), expected)
        assert_same_inputs(ours("Detr", **settings)([path.read_bytes() for path in paths]), expected)
