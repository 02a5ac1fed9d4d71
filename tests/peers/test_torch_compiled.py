"""Compiled kernels with like="torch" against the installed torch: a sample of the variants."""

import numpy as np
import pytest
import torch
from support.libraries import assert_matches, photo_as
from support.tensors import noise
from support.torch_reference import torch_resize

import aliquot as aq


def check(x, size, method, **options):
    actual = aq.resize(x, size, method, like="torch", **options)
    assert_matches(actual, torch_resize(x[None], size, method, layout="NHWC", **options)[0], (x.shape, size, options))


@pytest.mark.parametrize(
    ("method", "dtype", "channels", "size", "options"),
    [
        ("nearest-exact", "float32", 3, (224, 600), {}),
        ("bilinear", "uint8", 3, (224, 224), {"antialias": True}),
        ("bicubic", "uint8", 3, (224, 600), {}),
        ("bilinear", "float32", 1, (500, 600), {"align_corners": True}),
        ("bicubic", "float32", 3, None, {"antialias": True, "scale": (0.3, 1.2)}),
        ("area", "float32", 2, (224, 224), {}),
    ],
)
def test_a_photo(method, dtype, channels, size, options):
    check(photo_as(dtype, channels), size, method, **options)


def test_an_axis_longer_than_float32_can_count():
    x = np.random.default_rng(4).integers(256, size=(1, 2**24 + 2**22 + 3, 1), dtype=np.uint8)
    check(x, (1, 300007), "nearest-exact")


def test_a_scale_is_taken_in_torchs_way():
    data = noise((88, 29), "uint8")
    for scale in [(120 / 88, 0.1), (0.7, 2.3)]:
        expected = torch.nn.functional.interpolate(torch.from_numpy(data)[None, None], scale_factor=scale)[0, 0]
        np.testing.assert_array_equal(aq.resize(data, None, "nearest", scale=scale, like="torch"), expected)
