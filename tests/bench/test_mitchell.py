"""The example of a user's own filter."""

import numpy as np
import pytest
from PIL import Image
from support.suites import quick_first

import aliquot as aq
from bench import references
from bench.data import noise, photo
from bench.image_cases import MITCHELL_TOLERANCE
from examples import mitchell


@pytest.mark.parametrize(
    ("source", "size"),
    quick_first(
        1, [((90, 67), (36, 27)), ((21, 17), (70, 40)), ((300, 9), (13, 31)), ((1, 1), (5, 4)), ((3, 50), (1, 1))]
    ),
)
def test_it_is_close_to_the_float64_filter(source, size):
    image = noise((source[1], source[0], 3), "uint8")
    expected = references.filtered(image, size, "mitchell", antialias=True, clip_between=True)

    np.testing.assert_allclose(mitchell.resize(image, size[::-1]), expected, rtol=0, atol=MITCHELL_TOLERANCE)


def test_at_the_same_size_it_blurs_by_the_published_weights():
    # With B = C = 1/3 the kernel is 16/18 at 0 and 1/18 at 1.
    image = np.zeros((1, 7, 3), np.uint8)
    image[0, 3] = 180

    assert mitchell.resize(image, (1, 7))[0, :, 0].tolist() == [0, 0, 10, 160, 10, 0, 0]


def test_a_new_size_needs_no_new_function():
    mitchell.resize(photo(90, 67), (27, 36))
    compiles = aq.cache_info().compiles

    mitchell.resize(photo(91, 68), (27, 36))

    assert aq.cache_info().compiles == compiles


def test_the_command_writes_the_resized_image(tmp_path, monkeypatch):
    source, result = tmp_path / "in.png", tmp_path / "out.png"
    Image.fromarray(photo(90, 67)).save(source)
    monkeypatch.setattr("sys.argv", ["mitchell.py", str(source), str(result), "36", "27"])

    mitchell.main()

    with Image.open(result) as written:
        np.testing.assert_array_equal(np.asarray(written), mitchell.resize(photo(90, 67), (27, 36)))
