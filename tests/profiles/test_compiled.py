"""Compiled kernels against the real libraries: a sample of the variants, at the sizes of photos and at tiny ones."""

import numpy as np
import pytest
from PIL import Image
from support.libraries import (
    assert_matches,
    opencv_resize,
    photo,
    photo_as,
    pillow_resize,
    random_image,
    random_lengths,
)
from support.suites import quick_first, quick_only

import aliquot as aq
from aliquot import te

LIBRARIES = {"pillow": pillow_resize, "opencv": opencv_resize}


def check(x, size, method, like, **options):
    actual = aq.resize(x, size, method, like=like, **options)
    assert_matches(actual, LIBRARIES[like](x, size, method, **options), (x.shape, size, options))


@pytest.mark.slow
@pytest.mark.parametrize(("like", "method"), [("pillow", "bicubic"), ("opencv", "bilinear")])
def test_rgb_bytes_at_random_sizes(like, method):
    rng = np.random.default_rng(1)
    for _ in range(150):
        old, new = random_lengths(rng, longest=int(rng.choice([20, 90, 500])))
        check(random_image(rng, (*old, 3), "uint8"), new, method, like)


@pytest.mark.parametrize(
    ("like", "method", "dtype", "channels", "size", "options"),
    quick_only(
        {0, 10},
        [
            ("pillow", "nearest", "uint8", 3, (224, 700), {}),
            ("pillow", "lanczos", "uint8", 3, (97, 130), {}),
            ("pillow", "box", "uint8", 1, (100, 101), {}),
            ("pillow", "bilinear", "uint8", 4, (224, 224), {"alpha": "straight"}),
            ("pillow", "bicubic", "uint8", 3, (224, 224), {"box": ((10.5, 300.25), (0.1, 444))}),
            ("pillow", "hamming", "uint16", 1, (500, 224), {}),
            ("opencv", "nearest-exact", "uint16", 2, (600, 224), {}),
            ("opencv", "bilinear", "float32", 3, (224, 600), {}),
            ("opencv", "bilinear", "uint8", 1, None, {"scale": (0.5, 0.5)}),
            ("opencv", "bilinear-exact", "uint16", 1, (224, 600), {}),
            ("opencv", "bicubic", "uint8", 3, (500, 601), {}),
            ("opencv", "lanczos", "uint8", 4, (224, 600), {}),
            ("opencv", "area", "uint8", 3, (224, 224), {}),
            ("opencv", "area", "uint8", 3, (125, 167), {}),
            ("opencv", "area", "uint16", 1, (3, 3), {}),
        ],
    ),
)
def test_a_photo(like, method, dtype, channels, size, options):
    check(photo_as(dtype, channels), size, method, like, **options)


@pytest.mark.parametrize(
    ("like", "method"), quick_first(1, [("pillow", "nearest"), ("pillow", "lanczos"), ("opencv", "bilinear")])
)
def test_constant_sizes(like, method):
    x = te.placeholder((90, 120, 3), "uint8", "x")
    kernel = aq.build(te.create_prim_func([x, aq.resize(x, (64, 90), method, like=like)]))
    image = random_image(np.random.default_rng(2), x.shape, "uint8")
    assert_matches(kernel(image), LIBRARIES[like](image, (64, 90), method), "")


@pytest.mark.slow
def test_the_order_of_the_passes_tells_pillows_versions_apart():
    noise = np.random.default_rng(3).integers(256, size=(1280, 720, 3), dtype=np.uint8)
    new, old = (aq.resize(noise, (224, 224), "bicubic", like=like) for like in ("pillow", "pillow-12.1"))
    image, bicubic = Image.fromarray(noise), Image.Resampling.BICUBIC
    assert_matches(new, np.asarray(image.resize((224, 224), bicubic)), "13")
    assert_matches(old, np.asarray(image.resize((224, 1280), bicubic).resize((224, 224), bicubic)), "width first")
    assert 0.13 < np.mean(new != old) < 0.17


@pytest.mark.slow
def test_a_nan_reaches_the_outputs_that_it_does_in_pillow():
    x = (photo()[:375, :501, :1] / 255).astype(np.float32)
    x[100, 200], x[0, 1] = np.nan, np.inf
    actual = aq.resize(x, (224, 600), "bicubic", like="pillow")
    assert_matches(actual, pillow_resize(x, (224, 600), "bicubic"), "", tolerance=0)


@pytest.mark.slow
def test_an_axis_longer_than_float32_can_count():
    x = np.random.default_rng(4).integers(256, size=(1, 2**24 + 2**22 + 3, 1), dtype=np.uint8)
    for like, method in [("pillow", "nearest"), ("opencv", "bilinear")]:
        check(x, (1, 300007), method, like)
