"""examples/pipelines.py against Pillow and OpenCV. Each second shape makes the sizes symbolic."""

import functools
import uuid

import cv2
import numpy as np
import pytest
from support.tensors import assert_same, noise

import aliquot as aq
from bench import references
from bench.data import photo
from examples import pipelines


def fresh(function, **constants):
    """With no memory of the shapes in other tests, which the disk cache keeps by the function and its constants."""
    return aq.jit(functools.partial(lambda _, *arrays: function(*arrays, **constants), uuid.uuid4().hex))


@pytest.mark.slow
def test_vit_input_equals_pillow():
    function = fresh(pipelines.vit_input)
    for image in (photo(640, 427), photo(301, 500)):
        assert_same(function(image), references.vit_input(image, (224, 224)))


@pytest.mark.slow
def test_letterbox_equals_opencv():
    function = fresh(pipelines.letterbox, side=96)
    for frame in (photo(200, 150), photo(131, 203), photo(150, 190)):
        assert_same(function(frame), references.letterbox(frame, 96))


@pytest.mark.slow
def test_nv12_equals_opencv():
    frame = noise((108, 128), "uint8")
    assert_same(aq.jit(pipelines.nv12_to_rgb)(frame), cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12))
    function = fresh(pipelines.nv12_input, size=(40, 56))
    for each in (frame, noise((75, 86), "uint8")):
        assert_same(function(each), references.nv12_input(each, (56, 40)))


@pytest.mark.slow
def test_a_label_map_indexes_a_palette_with_no_check():
    logits, palette = noise((1, 21, 9, 12)), noise((21, 3), "uint8")
    labels = fresh(pipelines.label_map, size=(33, 40))

    painted = aq.jit(lambda x: np.asarray(palette, like=x)[labels(x)])

    assert_same(painted(logits), palette[labels(logits)])
    assert not painted.prim_func(logits).checks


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
