"""What the benchmark checks its contenders against."""

import numpy as np
import pytest
from PIL import Image

from bench import references
from bench.data import photo


@pytest.mark.parametrize("method", ["bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("size", [(13, 9), (70, 41)])
def test_the_float64_reference_agrees_with_pillow_on_floats(method, size):
    image = photo(40, 30, channels=1)
    expected = Image.fromarray(image[..., 0].astype(np.float32)).resize(size, Image.Resampling[method.upper()])

    actual = references.filtered(image, size, method, antialias=True)

    np.testing.assert_allclose(actual[..., 0], np.asarray(expected).clip(0, 255), atol=1e-4)
