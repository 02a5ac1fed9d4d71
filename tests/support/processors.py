"""Image processors from both libraries, and pictures to give them."""

import os
from copy import deepcopy
from importlib.resources import files

import numpy as np
from PIL import Image

import aliquot as aq

QUICK = {"resample": 0, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
"""For tests of all but the filter. Nearest compiles quickest."""


def photo(name: str) -> np.ndarray:
    with (files("skimage") / "data" / name).open("rb") as file:
        return np.array(Image.open(file).convert("RGB"))


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def ours(family: str, like: str = "pillow", dtype=None, **settings: object) -> aq.ImageProcessor:
    return aq.ImageProcessor({"image_processor_type": f"{family}ImageProcessor", **settings}, like=like, dtype=dtype)


def theirs(family: str, like: str = "pillow", **settings: object):
    import transformers

    return getattr(transformers, f"{family}ImageProcessor{'Pil' if like == 'pillow' else ''}")(**deepcopy(settings))


def assert_same_inputs(actual, expected) -> None:
    assert sorted(actual) == sorted(expected)
    for key in expected:
        for got, wanted in zip(actual[key], expected[key], strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True, err_msg=key)


def assert_match(family: str, images, *, call=None, **settings: object) -> None:
    call = call or {}
    actual = ours(family, **settings)(images, return_tensors=None, **call)
    assert_same_inputs(actual, theirs(family, **settings)(images, **call))


def call_each(processor, jitted, kernel, images):
    """The process's id, and their results. It is here since a worker can import this file, but not a test's."""
    return os.getpid(), [*processor(images).values(), aq.batch(jitted, images), kernel(images[0])]
