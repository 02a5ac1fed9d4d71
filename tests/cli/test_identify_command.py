"""`aliquot identify`, on images that the real libraries resized."""

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from support.tensors import noise

from aliquot.cli import main

PIXELS = noise((60, 34, 3), "uint8")


@pytest.fixture
def identify(tmp_path, capsys):
    def lines(pixels, name="resized.png", **original_options):
        Image.fromarray(PIXELS).save(tmp_path / "original.png", **original_options)
        Image.fromarray(pixels).save(tmp_path / name)
        assert main(["identify", str(tmp_path / "original.png"), str(tmp_path / name)]) == 0
        return capsys.readouterr().out.splitlines()

    return lines


def by_pillow(resample):
    return np.array(Image.fromarray(PIXELS).resize((23, 25), resample))


@pytest.mark.slow
def test_it_tells_versions_of_pillow_apart(identify):
    lines = identify(by_pillow(Image.Resampling.BICUBIC))
    assert lines[0] == "Exact match: pillow bicubic"
    assert lines[2].strip() == 'aq.resize(x, (25, 23), "bicubic", like="pillow")'
    width_first = Image.fromarray(PIXELS).resize((23, 60)).resize((23, 25))
    assert identify(np.asarray(width_first))[0].startswith("Exact match: pillow-12.2 bicubic (and 1 more")


@pytest.mark.slow
def test_it_finds_opencv_with_its_channels_swapped(identify):
    assert identify(cv2.resize(PIXELS, (23, 25))[..., ::-1])[0] == "Exact match: opencv bilinear, red and blue swapped"


@pytest.mark.slow
def test_it_notices_an_ignored_rotation(identify):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    lines = identify(by_pillow(Image.Resampling.HAMMING), exif=exif)
    assert lines[0] == "Exact match: pillow hamming, EXIF rotation ignored"


@pytest.mark.slow
def test_without_a_match_it_gives_the_closest_and_the_distance(identify):
    pixels = by_pillow(Image.Resampling.HAMMING)
    pixels[0] ^= 2
    assert identify(pixels)[:2] == [
        "No exact match. Closest: pillow hamming",
        "4.0% of the values differ, by at most 2.",
    ]
    assert "RESIZED is a JPEG" in identify(pixels, "resized.jpg")[2]


def test_files_that_cannot_be_compared_are_refused(tmp_path, capsys):
    Image.fromarray(PIXELS).save(colour := tmp_path / "colour.png")
    Image.fromarray(noise((4, 4), "uint16")).save(deep := tmp_path / "deep.png")
    assert main(["identify", str(colour), str(deep)]) == 2
    assert main(["identify", str(colour), str(tmp_path / "missing.png")]) == 1
    refusal, missing = capsys.readouterr().err.splitlines()
    assert "RESIZED: got uint16 L pixels, expected uint8 RGB" in refusal
    assert "missing.png: No such file" in missing
