"""Paths, bytes and binary files give Pillow's pixels, and a bad one is named."""

import io
import os

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from support.processors import QUICK, assert_same_inputs, noise, ours

import aliquot as aq
from aliquot.models.encoded import decode
from aliquot.models.pillow_memory import view

SQUARE = ours("ViT", size=12, **QUICK)
PICTURE = Image.fromarray(noise(40, 61, 3))


def encoded(image, kind="JPEG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("kind", "mode"),
    [("JPEG", "RGB"), ("JPEG", "L"), ("JPEG", "CMYK"), ("PNG", "RGBA"), ("WEBP", "RGB"), ("TIFF", "RGB")],
)
def test_bytes_have_pillows_pixels(kind, mode, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encoded(PICTURE.convert(mode), kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")

    np.testing.assert_array_equal(decode(data, "image"), expected)


def test_every_way_to_pass_a_file(tmp_path):
    (path := tmp_path / "image.jpg").write_bytes(data := encoded(PICTURE))
    (unwound := io.BytesIO()).write(data)
    reader, writer = os.pipe()
    os.write(writer, data), os.close(writer)
    expected = SQUARE(Image.open(io.BytesIO(data)))

    with path.open("rb") as file, open(reader, "rb") as pipe:
        for source in path, data, bytearray(data), memoryview(data), unwound, file:
            assert_same_inputs(SQUARE(source), expected)
        assert_same_inputs(SQUARE([file, pipe] * 4), SQUARE([path] * 8))


def test_a_large_jpeg_is_decoded_where_a_kernel_can_read_it():
    data = encoded(Image.new("RGB", (2100, 2100), "teal"))
    np.testing.assert_array_equal(view(decode(data, "image"))[..., :3], Image.open(io.BytesIO(data)))


def test_a_bad_one_is_named(tmp_path, monkeypatch):
    data = encoded(PICTURE)
    (path := tmp_path / "cut.jpg").write_bytes(data[:-300])
    with path.open("rb") as cut, path.open() as text, path.open("rb") as closed:
        closed.close()
        for source, message in [
            (data[:-300], ": .*truncated"),
            (b"", ": not an image"),
            (cut, r" \(.*cut\.jpg\): .*truncated"),
            (text, ".*open it with 'rb'"),
            (closed, ".*closed file"),
        ]:
            with pytest.raises(aq.AliquotError, match=rf"^images\[1\]{message}"):
                SQUARE([data, source, data])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(aq.AliquotError, match=r"^images\[1\]: .*exceeds limit of 2000 pixels"):
        SQUARE([encoded(PICTURE.resize((9, 9))), data])
