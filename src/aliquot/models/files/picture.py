"""One frame of an image file, in terms that belong to no format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from PIL import Image

from aliquot.ir.evaluate import Array

COLOUR_BANDS = {"L": 1, "L;I": 1, "P": 1, "RGB": 3, "CMYK": 4}
"""By Pillow's names. "L;I" is grey whose zero is white, in a dtype that has no fixed range to invert."""

_PLACEHOLDER_DPI = (72, 96)


@dataclass(frozen=True)
class Picture:
    pixels: Array
    """Height, width and bands, in native byte order. The colour's bands come first, and any others may follow."""
    colour: str
    """A key of `COLOUR_BANDS`. The depth is the dtype of `pixels`, so 16-bit grey is "L" too."""
    alpha: int | None = None
    """The band that is a straight alpha."""
    palette: Array | None = None
    """For the colour "P", a row of RGBA bytes for each number."""
    icc_profile: bytes | None = None
    colour_tags: Mapping[bytes, bytes] = field(default_factory=dict)
    """The colour space as PNG's chunks give it, such as gAMA and cICP."""
    dpi: tuple[float, float] | None = None
    """Across and down."""
    orientation: int = 1
    """EXIF's number for the turn that would make `pixels` upright."""
    compression: Literal["none", "lossless", "lossy"] = "lossless"
    format: str | None = None
    """Pillow's name for the format that it came from."""
    frames: int = 1
    """How many its file has."""
    duration: float | None = None
    """In milliseconds, if it is a frame of an animation."""
    plays: int = 0
    """How often that animation is played, or 0 for ever."""
    notes: tuple[str, ...] = ()
    """What of the file has been lost."""

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def mode(self) -> str:
        return self.colour + "A" * (self.alpha is not None)

    @property
    def colour_bands(self) -> list[int]:
        return list(range(COLOUR_BANDS[self.colour]))

    @property
    def extra_bands(self) -> list[int]:
        """Those that are neither colour nor alpha, such as infrared."""
        return [band for band in range(COLOUR_BANDS[self.colour], self.pixels.shape[2]) if band != self.alpha]

    @property
    def plain_pixels(self) -> Array:
        """`pixels` as libraries take them: a single band has no axis."""
        return self.pixels[..., 0] if self.pixels.shape[2] == 1 else self.pixels

    def noting(self, note: str) -> Picture:
        return replace(self, notes=(*self.notes, note))


def resolution(across: float, down: float, *, is_per_inch: bool = True) -> tuple[float, float] | None:
    """A file's resolution as dpi. None for what programs write when they know none; a bare ratio is put at 72 dpi."""
    if not (0 < across < np.inf and 0 < down < np.inf):
        return None
    scale = 1 if is_per_inch else _PLACEHOLDER_DPI[0] / min(across, down)
    across, down = float(across * scale), float(down * scale)
    return None if round(across) == round(down) in _PLACEHOLDER_DPI else (across, down)


def upright(picture: Picture) -> Picture:
    pixels, dpi, turn = picture.pixels, picture.dpi, picture.orientation
    if turn in (5, 6, 7, 8):
        pixels, dpi = pixels.swapaxes(0, 1), dpi and (dpi[1], dpi[0])
    pixels = pixels[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]
    return replace(picture, pixels=pixels, dpi=dpi, orientation=1)


def without_palette(picture: Picture) -> Picture:
    """The same picture in colours that can be blended. A number that the palette lacks is black."""
    if picture.palette is None:
        return picture
    table = np.full((256, 4), (0, 0, 0, 255), np.uint8)
    table[: len(picture.palette)] = picture.palette
    alpha = 3 if table[:, 3].min() < 255 else None
    pixels = table[:, : 4 if alpha else 3].take(picture.pixels[..., 0], axis=0)
    return replace(picture, pixels=pixels, colour="RGB", alpha=alpha, palette=None)


def as_image(picture: Picture) -> Image.Image:
    """The pixels and palette as a Pillow image. They must be bytes, in one of its modes."""
    image = Image.frombytes(picture.mode, picture.size[::-1], picture.pixels.tobytes())
    if picture.palette is not None:
        image.putpalette(picture.palette[:, :3].tobytes())
        if picture.palette[:, 3].min() < 255:
            image.info["transparency"] = picture.palette[:, 3].tobytes().rstrip(b"\xff")
    return image
