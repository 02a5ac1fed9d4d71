"""Reading a Pillow image where it lies."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support.processors import noise

from aliquot.models.pillow_memory import rgb_pixels

PIXELS = noise(31, 45, 3)


def test_it_is_a_view_that_outlives_the_image():
    image = Image.fromarray(PIXELS)
    view = rgb_pixels(image)
    image.putpixel((0, 0), (1, 2, 3))
    image.close()
    del image
    newcomers = [Image.new("RGB", (45, 31), "white") for _ in range(50)]

    assert view.shape == (*newcomers[0].size[::-1], 4) and not view.flags.writeable
    assert view[0, 0, :3].tolist() == [1, 2, 3]
    np.testing.assert_array_equal(view[1:, :, :3], PIXELS[1:])


@pytest.mark.parametrize(("setting", "value"), [("alignment", 64), ("block_size", 4096)])
def test_rows_that_are_padded_or_scattered_are_copied(setting, value):
    before, change = getattr(Image.core, f"get_{setting}")(), getattr(Image.core, f"set_{setting}")
    change(value)
    try:
        actual = rgb_pixels(Image.fromarray(PIXELS))
    finally:
        change(before)

    np.testing.assert_array_equal(actual[..., :3], PIXELS, strict=True)


def test_an_empty_image():
    assert rgb_pixels(Image.new("RGB", (0, 4))).size == 0


def test_a_pillow_whose_export_leaks_is_not_asked_for_one():
    program = """
import PIL.Image
PIL.__version__ = "11.2.1"
from aliquot.models.pillow_memory import rgb_pixels
assert rgb_pixels(PIL.Image.new("RGB", (2, 1), (1, 2, 3))).tolist() == [[[1, 2, 3]] * 2]  # A view has a fourth byte.
"""
    subprocess.run([sys.executable, "-c", program], check=True)
