"""examples/pipelines.py against the libraries that it replaces. Each second shape makes the sizes symbolic."""

import cv2
import numpy as np
import pytest
import torch
from support.tensors import assert_same, noise
from torch.nn import functional

import aliquot as aq
from bench import references
from bench.data import photo
from examples import pipelines


def fresh(function, **constants):
    """With no memory of the shapes in other tests."""
    return aq.jit(lambda *arrays: function(*arrays, **constants))


def test_vit_input_equals_pillow():
    function = fresh(pipelines.vit_input)
    for image in (photo(640, 427), photo(301, 500)):
        assert_same(function(image), references.vit_input(image, (224, 224)))


def test_letterbox_equals_opencv():
    function = fresh(pipelines.letterbox, side=96)
    for frame in (photo(200, 150), photo(131, 203), photo(150, 190)):
        assert_same(function(frame), references.letterbox(frame, 96))


def test_nv12_equals_opencv():
    frame = noise((108, 128), "uint8")
    assert_same(aq.jit(pipelines.nv12_to_rgb)(frame), cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12))
    function = fresh(pipelines.nv12_input, size=(40, 56))
    for each in (frame, noise((75, 86), "uint8")):
        assert_same(function(each), references.nv12_input(each, (56, 40)))


@pytest.mark.parametrize(("classes", "align_corners"), [(21, True), (150, False)])
def test_label_map_picks_a_best_class_of_torchs(classes, align_corners):
    logits, size = noise((2, classes, 9, 12)), (65, 89)
    scores = functional.interpolate(
        torch.from_numpy(logits).double(), size, mode="bilinear", align_corners=align_corners
    )

    labels = fresh(pipelines.label_map, size=size, align_corners=align_corners)(logits)

    assert (labels.dtype, labels.shape) == (np.int64, (2, *size))
    chosen = np.take_along_axis(scores.numpy(), labels[:, None], 1)[:, 0]
    np.testing.assert_allclose(chosen, scores.amax(1).numpy(), rtol=0, atol=1e-5)


def test_a_label_map_indexes_a_palette_with_no_check():
    logits, palette = noise((1, 21, 9, 12)), noise((21, 3), "uint8")
    labels = fresh(pipelines.label_map, size=(33, 40))

    painted = aq.jit(lambda x: np.asarray(palette, like=x)[labels(x)])

    assert_same(painted(logits), palette[labels(logits)])
    assert not painted.prim_func(logits).checks


def test_masks_equal_torchs_away_from_the_threshold():
    logits = noise((5, 20, 24))
    chances = functional.interpolate(torch.from_numpy(logits)[None].sigmoid(), (80, 96), mode="bilinear")[0].numpy()

    found = fresh(pipelines.masks, size=(80, 96))(logits)

    clear = abs(chances - 0.5) > 1e-5
    assert clear.mean() > 0.99
    assert_same(found[clear], chances[clear] > 0.5)


def test_decoder_step_equals_torch():
    arrays = noise((2, 6, 9, 11)), noise((2, 3, 18, 22), seed=1), noise((5, 9, 3, 3), seed=2)
    deep, skip, weights = map(torch.from_numpy, arrays)
    joined = torch.cat([functional.interpolate(deep, scale_factor=2), skip], 1)

    expected = functional.conv2d(joined, weights, padding=1).relu().numpy()

    np.testing.assert_allclose(fresh(pipelines.decoder_step)(*arrays), expected, rtol=0, atol=1e-4, strict=True)


def test_a_crop_after_a_resize_computes_only_what_it_keeps():
    cropped = aq.jit(lambda image: pipelines.vit_input(image, (256, 456))[:, 16:240, 116:340])

    first_pass = cropped.explain(np.zeros((1080, 1920, 3), np.uint8)).stages["resize_w"]

    assert first_pass.recompute < 1.2


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "constants", "most_bytes"),
    [
        ("vit_input", (1080, 1920, 3), "uint8", {}, 100_000),
        ("label_map", (1, 150, 128, 128), "float32", {"size": (1024, 1024)}, 8_000_000),
    ],
)
def test_no_intermediate_is_stored_whole(name, shape, dtype, constants, most_bytes):
    report = fresh(getattr(pipelines, name), **constants).explain(np.zeros(shape, dtype))

    assert report.inlined
    assert report.scratch_bytes < most_bytes


def test_the_decoder_step_is_vectorised_and_never_stores_its_upsampled_input():
    deep, skip, weights = (
        np.zeros(shape, np.float32) for shape in [(1, 32, 64, 64), (1, 16, 128, 128), (16, 48, 3, 3)]
    )

    report = fresh(pipelines.decoder_step).explain(deep, skip, weights)

    assert report.stages and all(stage.vectorized for stage in report.stages.values())
    assert report.scratch_bytes < deep.nbytes  # The upsampled tensor is four times that.
