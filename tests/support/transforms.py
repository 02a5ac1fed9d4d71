"""Comparing a transform or a processor with its accelerated copy."""

import random
from collections.abc import Mapping

import numpy as np
import torch
from PIL import Image


def noise(height, width, seed=0, mode="RGB"):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    return Image.fromarray(pixels).convert(mode)


def assert_same(actual, expected):
    """The same types, keys in order, dtypes, shapes and bits, all the way down."""
    assert type(actual) is type(expected)
    if isinstance(expected, Mapping):
        assert list(actual) == list(expected)
        assert_same([actual[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list | tuple) or getattr(expected, "dtype", None) == np.dtype(object):
        assert len(actual) == len(expected)
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs)
    elif isinstance(expected, torch.Tensor):
        plain = (each.as_subclass(torch.Tensor) for each in (actual, expected))
        torch.testing.assert_close(*plain, rtol=0, atol=0, equal_nan=True)
    elif isinstance(expected, Image.Image):
        assert (actual.mode, actual.size, actual.tobytes()) == (expected.mode, expected.size, expected.tobytes())
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def seeded(transform, seed, *inputs):
    """The result, and the next random numbers, which tell how many the transform drew."""
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)
    return transform(*inputs), torch.rand(1), random.random()


def assert_same_draws(fast, original, *inputs, seeds=range(4)):
    for seed in seeds:
        assert_same(seeded(fast, seed, *inputs), seeded(original, seed, *inputs))
