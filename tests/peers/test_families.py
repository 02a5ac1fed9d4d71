"""Each family gives every key that transformers does, with the same bits, in both backends. So do timm's models."""

import io
import json

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from support.processors import QUICK, noise, ours, photo, theirs
from support.transforms import assert_same, seeded
from torchvision.transforms import v2
from transformers.models.idefics3 import image_processing_pil_idefics3
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize
from transformers.models.siglip2.image_processing_siglip2 import get_image_size_for_max_num_patches

import aliquot as aq
from aliquot.models.families import FAMILIES

MIXED = [Image.fromarray(noise(*size, 3)) for size in [(37, 52), (61, 23), (30, 30), (9, 47)]]
SIZES = np.random.default_rng(0).integers(20, 3000, (1000, 2)).tolist()
SCAN = {"do_pan_and_scan": True, "pan_and_scan_min_crop_size": 10, "pan_and_scan_max_num_crops": 4}
TILES = {"size": {"longest_edge": 40}, "max_image_size": {"longest_edge": 16}, "return_row_col_info": True}
both_backends = pytest.mark.parametrize("like", ["pillow", "torchvision"])


def check(family, like, images, **settings):
    settings = {**QUICK, **settings}
    actual = ours(family, like, **settings)(images, return_tensors="pt")
    assert_same(
        dict(sorted(actual.items())),
        dict(sorted(theirs(family, like, **settings)(images, return_tensors="pt").items())),
    )


@both_backends
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("CLIP", {"size": 16, "crop_size": [21, 25], "do_pad": True, "pad_size": 27}),
        ("ViT", {"size": 20, "do_normalize": False}),
        ("ConvNext", {"size": 22, "crop_pct": 1.3}),
        ("Segformer", {"size": 20, "do_reduce_labels": True}),
        ("Beit", {"size": 20, "do_center_crop": True, "crop_size": 17, "do_reduce_labels": True}),
        ("MobileNetV2", {"size": 21, "crop_size": 18}),
        *(
            (name, {"size": 30, "max_size": 50})
            for name in ("Detr", "ConditionalDetr", "DeformableDetr", "GroundingDino")
        ),
        ("RTDetr", {"size": {"max_height": 31, "max_width": 22}, "do_pad": True, "do_normalize": True}),
        ("Sam", {"size": {"longest_edge": 33}, "pad_size": {"height": 33, "width": 40}}),
        ("DPT", {"size": 30, "ensure_multiple_of": 7, "do_pad": True, "size_divisor": 11}),
        ("Gemma3", {"size": 20}),
        ("Gemma3", {"size": 20, **SCAN, "pan_and_scan_min_ratio_to_activate": 1.2}),
        ("LlavaNext", {"size": 16, "crop_size": 16, "image_grid_pinpoints": [[16, 32], [32, 16], [32, 32], [16, 48]]}),
        ("LlavaNext", {"size": 18, "crop_size": 16, "image_grid_pinpoints": [[24, 40], [40, 24]]}),
        ("Idefics3", TILES),
        ("Idefics3", {**TILES, "do_image_splitting": False}),
        ("SmolVLM", {**TILES, "do_resize": False, "max_image_size": {"longest_edge": 32}}),
        ("Qwen2VL", {"min_pixels": 1000, "max_pixels": 1500, "patch_size": 4}),
        ("Siglip2", {"max_num_patches": 30, "patch_size": 4}),
    ],
    ids=str,
)
def test_a_batch_of_mixed_sizes(family, settings, like):
    check(family, like, MIXED, **settings)


@both_backends
def test_dpt_keeps_the_aspect_ratio(like):
    for image in MIXED:
        check("DPT", like, image, size=[30, 41], ensure_multiple_of=7, keep_aspect_ratio=True)


@both_backends
def test_idefics3_has_a_row_for_each_inner_list(like):
    check("Idefics3", like, [MIXED[:1], [], MIXED[1:]], **TILES)


def test_patches_of_an_image_that_was_resized_before():
    check("Qwen2VL", "torchvision", noise(16, 24, 3), do_resize=False, patch_size=4)


@pytest.mark.parametrize("family", [each for each in FAMILIES if "size" in each.defaults], ids=lambda each: each.name)
def test_a_bare_number_as_the_size(family):
    size = theirs(family.name, size=20).size
    try:
        expected = ours(family.name, size=dict(size))._settings
    except aq.AliquotError:  # transformers makes it a size that this class then refuses.
        with pytest.raises(aq.AliquotError, match=r"^size: got"):
            ours(family.name, size=20)
    else:
        assert ours(family.name, size=20)._settings == expected


def test_translucent_arrays_in_the_default_backend():
    every_pair = np.stack([*np.mgrid[:256, :256][[0, 0, 0, 1]]], axis=2).astype(np.uint8)
    check("Siglip", "torchvision", every_pair, size=[256, 256])


def test_sizes_are_rounded_alike():
    qwen, naflex, idefics = (ours(name)._settings.layout for name in ("Qwen2VL", "Siglip2", "Idefics3"))
    splitter = theirs("Idefics3")
    splitter.resize = lambda image, size, **_: (size.height, size.width)

    for size in SIZES:
        assert qwen.plan(*size).views[0].window.size == smart_resize(*size), size
        assert naflex.plan(*size).views[0].window.size == get_image_size_for_max_num_patches(*size, 16, 256), size
        first = image_processing_pil_idefics3.get_resize_output_image_size(np.broadcast_to(0, size), 1456)
        second = splitter.resize_for_vision_encoder(np.broadcast_to(0, first), 364)
        assert {window.size for window in idefics.plan(*size).views[0].before} == {first, second} - {tuple(size)}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_float32_rounded_once(dtype):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    # Green is exactly between two bfloat16 for every other byte, and blue between two float16.
    settings = {"do_resize": False, "do_rescale": False, "image_mean": [99.1, -256, -2048], "image_std": [0.3, 1, 1]}
    expected = theirs("ViT", **settings)(ramp, return_tensors="pt").pixel_values.to(dtype)
    processor, out = ours("ViT", dtype=dtype, **settings), torch.empty_like(expected)

    assert_same(processor(ramp, return_tensors="pt").pixel_values, expected)
    assert processor(ramp, return_tensors="pt", out=out).pixel_values is out
    assert_same(out, expected)


def test_a_real_model_of_timm():
    name, image = "timm/resnet18.a1_in1k", Image.fromarray(photo("chelsea.png"))
    config = timm.models.load_model_config_from_hf(name)[0]
    expected = timm.data.create_transform(**timm.data.resolve_data_config(config))(image)

    assert_same(aq.ImageProcessor.from_pretrained(name)(image, return_tensors="pt").pixel_values[0], expected)


@pytest.mark.parametrize(
    "config", [{"crop_pct": 0.9}, {"crop_pct": 1.2}, {"crop_mode": "squash", "input_size": [3, 17, 24]}], ids=str
)
def test_timms_crops(config, tmp_path):
    config = {"input_size": [3, 20, 20], "interpolation": "nearest", "num_classes": 9, **config}
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": config}))
    images = [Image.fromarray(noise(22, width, 3)) for width in range(18, 30)]
    transform = timm.data.create_transform(**timm.data.resolve_data_config(config))

    actual = aq.ImageProcessor.from_pretrained(tmp_path)(images, return_tensors="pt")

    assert_same(actual.pixel_values, torch.stack(list(map(transform, images))))


def test_an_accelerated_transform_takes_files_unless_its_own_step_reads_them(tmp_path):
    MIXED[0].save(path := tmp_path / "image.jpg")
    steps = [v2.RandomCrop(20), v2.PILToTensor()]
    expected = seeded(lambda: v2.Compose(steps)(Image.open(path)), 0)

    for source in path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()):
        assert_same(seeded(lambda source=source: aq.accelerate(v2.Compose(steps))(source), 0), expected)
    for reader in Image.open, v2.Lambda(Image.open):
        assert_same(seeded(lambda reader=reader: aq.accelerate(v2.Compose([reader, *steps]))(path), 0), expected)
    assert aq.accelerate(v2.Compose(steps))("a caption", MIXED[0])[0] == "a caption"
