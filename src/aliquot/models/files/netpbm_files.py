"""PBM, PGM and PPM. Pillow has 16 bits only for grey, but colour is stored just as grey of three times the width."""

from __future__ import annotations

import io
from dataclasses import replace
from typing import IO, Any

import numpy as np
from PIL import Image, PpmImagePlugin

from aliquot.models.files.picture import Picture, as_image


def deep_colour(image: Any, data: bytes) -> Picture | None:
    """The picture of `image`, which is not loaded yet, if it has colour of more than 8 bits."""
    decoder, _, offset, arguments = image.tile[0]
    if image.mode != "RGB" or decoder == "raw" or (white := arguments[-1]) < 256:
        return None
    header = b"P%d %d %d %d\n" % (2 if decoder == "ppm_plain" else 5, 3 * image.width, image.height, white)
    grey = PpmImagePlugin.PpmImageFile(io.BytesIO(header + data[offset:]))
    return Picture(np.asarray(grey).astype(np.uint16).reshape(image.height, image.width, 3), "RGB", format="PPM")


def write(picture: Picture, file: IO[bytes]) -> None:
    height, width = picture.size
    kind, white = 5 if picture.colour == "L" else 6, np.iinfo(picture.pixels.dtype).max
    file.write(b"P%d\n%d %d\n%d\n" % (kind, width, height, white))
    file.write(picture.pixels.astype(picture.pixels.dtype.newbyteorder(">")).tobytes())


def in_black_and_white(picture: Picture) -> Picture:
    grey = np.atleast_3d(np.asarray(as_image(picture).convert("L")))
    pixels = np.where(grey < 128, np.uint8(0), np.uint8(255))
    if (pixels != picture.pixels).any():
        picture = picture.noting("PBM has only black and white, so each pixel becomes the nearer; write a .pgm")
    return replace(picture, pixels=pixels, colour="L")


def write_bits(picture: Picture, file: IO[bytes]) -> None:
    Image.fromarray(picture.plain_pixels > 0).save(file, "PPM")
