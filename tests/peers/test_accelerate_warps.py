"""Accelerated, torchvision's random warps draw the same numbers and give the same bits."""

import numpy as np
import pytest
import torch
from PIL import Image
from support.transforms import assert_same_draws, noise
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

import aliquot as aq

NEAREST, BILINEAR, BICUBIC = (v1.InterpolationMode(name) for name in ("nearest", "bilinear", "bicubic"))
IMAGE, GREY = noise(37, 52), noise(21, 21, mode="L")
both_versions = pytest.mark.parametrize("library", [v1, v2], ids=["v1", "v2"])


def notes(transform, *example):
    return [line.split(maxsplit=1)[1] for line in aq.accelerate(transform).explain(*example).splitlines()]


def check(transform, *inputs, kernels=1):
    assert set(notes(transform, *inputs)) == {f"kernel {number + 1}" for number in range(kernels)}
    assert_same_draws(aq.accelerate(transform), transform, *inputs)


@pytest.mark.slow
@both_versions
@pytest.mark.parametrize("method", [NEAREST, BILINEAR])
def test_rotations_and_affine_maps(library, method):
    steps = [
        library.RandomRotation(180, method),
        library.RandomRotation(50, method, expand=True, fill=(9, 200, 31)),
        library.RandomRotation(50, method, expand=True, center=(3, 40.5), fill=7.0),
        library.RandomRotation((90, 90), method),
        library.RandomRotation((-90, -90), method, expand=True),
        library.RandomRotation(0, method),
        library.RandomAffine(30, (0.2, 0.3), (0.5, 2), (-20, 20, -10, 10), method, 114),
        library.RandomAffine(0, (0.2, 0.3), (0.5, 2), interpolation=method, center=(0, 0)),
    ]
    for step in steps:
        for image in (IMAGE, noise(1, 9), noise(70, 2)):
            check(library.Compose([step]), image)


@both_versions
def test_a_perspective_happens_when_the_librarys_does(library):
    check(library.Compose([library.RandomPerspective(0.7, fill=[200])]), IMAGE)
    check(library.Compose([library.RandomPerspective(0.3, 1, BICUBIC, 5)]), GREY)


@both_versions
def test_the_steps_around_a_warp_share_its_kernel(library):
    crop, flip = library.RandomCrop(30), library.RandomHorizontalFlip()
    steps = [crop, library.RandomRotation(40, BILINEAR, fill=9), library.RandomCrop(24, 3), flip]
    check(library.Compose([*steps, v1.ToTensor(), library.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.4])]), IMAGE)


def test_a_warp_and_a_resize_take_a_kernel_each():
    check(v2.Compose([v2.Resize(30), v2.RandomRotation(40), v2.Resize(20)]), IMAGE, kernels=3)


def test_a_mask_and_boxes_follow_the_image():
    mask = tv_tensors.Mask(torch.arange(37 * 52).reshape(37, 52).to(torch.uint8))
    boxes = tv_tensors.BoundingBoxes([[3, 4, 30, 20]], format="XYXY", canvas_size=(37, 52))
    fill = {tv_tensors.Mask: 255, "others": 7}

    for step in (v2.RandomRotation(30, expand=True, fill=fill), v2.RandomAffine(30), v2.RandomPerspective(fill=fill)):
        check(v2.Compose([step]), IMAGE, mask, boxes)


@both_versions
@pytest.mark.parametrize(
    ("settings", "image", "reason"),
    [
        ({}, v1.PILToTensor()(IMAGE), "it warps a tensor, in floats"),
        ({}, IMAGE.convert("RGBA"), "the image has the mode RGBA"),
        ({"fill": 0.5}, IMAGE, "its fill is 0.5"),
    ],
)
def test_another_warp_runs_as_it_is_and_explain_says_why(library, settings, image, reason):
    for step in (library.RandomRotation(30, **settings), library.RandomPerspective(**settings)):
        assert notes(library.Compose([step]), image) == [f"as it is: {reason}"]
        assert_same_draws(aq.accelerate(library.Compose([step])), library.Compose([step]), image)


def test_a_filter_that_pillow_cannot_warp_with_gets_its_error():
    with pytest.raises(ValueError, match=r"Resampling\.LANCZOS"):
        aq.accelerate(v1.Compose([v1.RandomRotation(30, v1.InterpolationMode.LANCZOS)]))(IMAGE)


@pytest.mark.slow
def test_after_warm_up_no_draw_compiles():
    fast = aq.accelerate(v2.Compose([v2.RandomRotation(180, expand=True), v2.RandomPerspective(p=0.1)]))
    aq.warm_up(fast, IMAGE)
    compiles = aq.cache_info().compiles
    for size in np.random.default_rng(0).integers(20, 300, (60, 2)).tolist():
        fast(Image.new("RGB", size))

    assert aq.cache_info().compiles == compiles
