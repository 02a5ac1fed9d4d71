"""Colour of 16 bits a channel in PNG and TIFF, of which Pillow reads only the high bytes and writes nothing."""

from __future__ import annotations

import re
import struct
import sys
import zlib
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from aliquot.ir.evaluate import Array

_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_GREY_WITH_ALPHA = "LA;16B"


def _raw_mode(tile: Any) -> str:
    """How the samples of a part of an unloaded image are packed in its file."""
    arguments = tile[3]
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def has_deep_colour(image: Image.Image) -> bool:
    """Whether `image`, which must not have been loaded yet, has colour of 16 bits a channel."""
    tags = getattr(image, "tag_v2", {})
    if tags.get(Base.PlanarConfiguration) == 2 and len(image.getbands()) > 1 and 16 in tags.get(Base.BitsPerSample, ()):
        raise ValueError("it has 16-bit colour in separate planes, which Pillow misreads; save it interleaved")
    tiles = getattr(image, "tile", ()) if image.format in ("PNG", "TIFF") else ()
    return bool(tiles) and all(re.fullmatch(r"(RGB|RGBA|RGBX|CMYK|LA);16[BLN]", _raw_mode(tile)) for tile in tiles)


def decode_low_bytes(image: Any) -> list[int]:
    """Loads the low bytes of such an image, by misstating its byte order. Returns the channels that are real."""
    is_grey = _raw_mode(image.tile[0]) == _GREY_WITH_ALPHA

    def misstated(tile: Any) -> Any:
        raw = _raw_mode(tile)
        # Pillow spreads grey with alpha over RGBA. "ARGB" puts its second byte in R, but its fourth in B.
        raw = "ARGB" if is_grey else raw[:-1] + _OTHER_BYTE_ORDER[raw[-1]]
        arguments = (raw, *tile[3][1:]) if isinstance(tile[3], tuple) else raw
        return tile._replace(args=arguments) if hasattr(tile, "_replace") else (*tile[:3], arguments)

    image.tile = list(map(misstated, image.tile))
    image.load()
    if is_grey:
        image.putalpha(image.getchannel("B"))
    return [0, 3] if is_grey else list(range(len(image.mode)))


def encode_png(pixels: Array, mode: str, icc_profile: bytes | None) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width = pixels.shape[:2]
    colour_type = {"RGB": 2, "LA": 4, "RGBA": 6}[mode]
    rows = pixels.astype(">u2", order="C").reshape(height, -1).view(np.uint8)
    filtered = np.full((height, 1 + rows.shape[1]), 2, np.uint8)  # Filter 2 subtracts the row above.
    filtered[:, 1:] = rows
    filtered[1:, 1:] -= rows[:-1]
    chunks = [chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, colour_type, 0, 0, 0))]
    if icc_profile:
        chunks.append(chunk(b"iCCP", b"ICC Profile\0\0" + zlib.compress(icc_profile)))
    chunks += [chunk(b"IDAT", zlib.compress(filtered.tobytes())), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def encode_tiff(pixels: Array, mode: str, icc_profile: bytes | None) -> bytes:
    """A little-endian, uncompressed TIFF: the header, one strip of pixels, the long values, and the directory."""
    height, width, channels = pixels.shape
    header_bytes, strip = 8, pixels.astype("<u2").tobytes()
    fields: dict[int, tuple[str, Any]] = {
        256: ("I", [width]),
        257: ("I", [height]),
        258: ("H", [16] * channels),
        259: ("H", [1]),  # No compression.
        262: ("H", [{"LA": 1, "RGB": 2, "RGBA": 2, "CMYK": 5}[mode]]),
        273: ("I", [header_bytes]),
        277: ("H", [channels]),
        278: ("I", [height]),
        279: ("I", [len(strip)]),
        338: ("H", [2] if mode.endswith("A") else []),  # The last channel is a straight alpha.
        34675: ("B", icc_profile or b""),
    }
    long_values, entries = b"", []
    for tag, (code, values) in fields.items():
        data = struct.pack(f"<{len(values)}{code}", *values)
        if len(data) > 4:
            offset = header_bytes + len(strip) + len(long_values)
            long_values += data + b"\0" * (len(data) % 2)
            data = struct.pack("<I", offset)
        if values:
            entries.append(struct.pack("<HHI4s", tag, {"H": 3, "I": 4, "B": 7}[code], len(values), data))
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + struct.pack("<I", 0)
    return b"II*\0" + struct.pack("<I", header_bytes + len(strip) + len(long_values)) + strip + long_values + directory
