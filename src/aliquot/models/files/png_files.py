"""What Pillow loses of a PNG. pypng reads and writes the chunks, and imagecodecs the pixels of 16 bits."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO

import numpy as np
import png

from aliquot.models.files import pillow_files
from aliquot.models.files.picture import Picture

_COLOUR_TAGS = (b"cICP", b"sRGB", b"gAMA", b"cHRM", b"mDCV", b"cLLI")
_PIXEL_CHUNKS = (b"IHDR", b"tRNS", b"IDAT", b"IEND")
_DEPTH, _COLOUR_TYPE, _GREY = 8, 9, 0
"""Two places in the IHDR chunk, and a colour type."""


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    chunks: Iterator[tuple[bytes, bytes]] = png.Reader(bytes=data).chunks()
    return chunks


def _header(data: bytes) -> dict[bytes, bytes]:
    """The chunks before the pixels. It stops unread at the first IDAT, whose checksum Pillow does not mind."""
    reader, chunks = png.Reader(bytes=data), {}
    reader.validate_signature()
    while not data.startswith(b"IDAT", reader.file.tell() + 4):
        kind, content = reader.chunk()
        chunks[kind] = content
    return chunks


def with_header(picture: Picture, data: bytes) -> Picture:
    return replace(picture, colour_tags={kind: tag for kind, tag in _header(data).items() if kind in _COLOUR_TAGS})


def is_beyond_pillow(data: bytes) -> bool:
    """Pillow drops the low bytes of colour, and finds a transparent colour only in pixels of 8 bits."""
    header = _header(data)
    depth, colour_type = header[b"IHDR"][_DEPTH], header[b"IHDR"][_COLOUR_TYPE]
    return depth == 16 or (depth < 8 and colour_type == _GREY and b"tRNS" in header)


def with_exact_pixels(picture: Picture, data: bytes) -> Picture:
    import imagecodecs

    bare = io.BytesIO()  # libpng refuses some faulty metadata, which has been read already.
    png.write_chunks(bare, (chunk for chunk in _chunks(data) if chunk[0] in _PIXEL_CHUNKS))
    pixels = np.atleast_3d(imagecodecs.png_decode(bare.getvalue()))
    bands = pixels.shape[2]
    return replace(picture, pixels=pixels, colour="L" if bands < 3 else "RGB", alpha=None if bands % 2 else bands - 1)


def write(pictures: Sequence[Picture], file: IO[bytes]) -> None:
    first = pictures[0]
    if first.pixels.dtype == np.uint8:
        header, *rest = _by_pillow(pictures)
    else:
        import imagecodecs

        header, *rest = _chunks(bytes(imagecodecs.png_encode(np.ascontiguousarray(first.plain_pixels))))
        corner = replace(first, pixels=first.pixels[:1, :1].astype(np.uint8))
        rest[:0] = (chunk for chunk in _by_pillow([corner]) if chunk[0] not in _PIXEL_CHUNKS)  # The profile and dpi.
    png.write_chunks(file, itertools.chain([header], first.colour_tags.items(), rest))


def _by_pillow(pictures: Sequence[Picture]) -> Iterator[tuple[bytes, bytes]]:
    encoded = io.BytesIO()
    pillow_files.write(pictures, encoded, "PNG", None)
    return _chunks(encoded.getvalue())
