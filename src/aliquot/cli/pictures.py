"""Reading image files as people have them."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from aliquot.cli.deep_colour import decode_low_bytes, has_deep_colour
from aliquot.errors import FileError
from aliquot.ir.evaluate import Array

FORMATS = {
    ".avif": "AVIF",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".jfif": "JPEG",
    ".jpe": "JPEG",
    ".jpeg": "JPEG",
    ".jpg": "JPEG",
    ".pgm": "PPM",
    ".png": "PNG",
    ".pnm": "PPM",
    ".ppm": "PPM",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}
"""Pillow's name for the format of each extension."""


@dataclass(frozen=True)
class Picture:
    pixels: Array
    """An array of height, width and, if there are several, channels."""
    mode: str
    """Pillow's name for the channels. Their depth is the dtype of `pixels`: 16-bit grey is "L" too."""
    icc_profile: bytes | None = None
    palette: list[int] | None = None
    """The RGB colours of mode "P"."""
    transparency: int | bytes | None = None
    """The transparent colour of the palette, or the alpha of each."""
    is_turned: bool = False
    """Whether the file has an EXIF orientation other than upright."""
    is_lossy: bool = False
    notes: list[str] = field(default_factory=list)
    """What of the file was lost."""

    @property
    def has_alpha(self) -> bool:
        return self.mode in ("LA", "RGBA")


@contextlib.contextmanager
def pixel_limit(max_pixels: int) -> Iterator[None]:
    """Makes Pillow refuse a larger image from its header, and keep quiet about damage that it can read past."""
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, max_pixels
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


def read_picture(path: Path, *, keep_palette: bool = False, upright: bool = True) -> Picture:
    """The first frame, turned as its EXIF orientation says unless `upright` is False."""
    try:
        if path.exists() and not path.is_file():
            raise OSError("not a file")
        return _decode(path, keep_palette, upright)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        problem = f"it has more than {Image.MAX_IMAGE_PIXELS:,} pixels; raise --max-pixels to read it"
    except UnidentifiedImageError:
        problem = "not an image in a format that Aliquot reads"
    except Exception as error:  # A decoder may raise anything at a damaged file.
        problem = describe(error)
    raise FileError(f"{path}: {problem}")


def describe(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _open(path: Path) -> Image.Image:
    """Opens an image by its contents, as many a .jpg is a PNG. Only decoders that run no other program are tried."""
    Image.init()
    return Image.open(path, formats=[name for name in dict.fromkeys(FORMATS.values()) if name in Image.OPEN])


def _decode(path: Path, keep_palette: bool, upright: bool) -> Picture:
    with _open(path) as image:
        notes = []
        if image.format != "MPO" and getattr(image, "is_animated", False):  # A camera's MPO is a JPEG with previews.
            notes.append("only the first frame is kept")
        is_deep = has_deep_colour(image)
        is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9)
        image.load()
        if is_turned and upright:
            ImageOps.exif_transpose(image, in_place=True)
        palette = transparency = None
        if image.mode == "P" and keep_palette:
            pixels, mode = np.asarray(image), "P"
            palette, transparency = image.getpalette(), image.info.get("transparency")
        elif is_deep:
            pixels, mode = _deep_pixels(path, image, is_turned and upright)
        else:
            pixels, mode = _plain_pixels(image)
        profile = None if image.mode == "LAB" else image.info.get("icc_profile")
        return Picture(pixels, mode, profile, palette, transparency, is_turned, image.format in ("JPEG", "MPO"), notes)


def _plain_pixels(image: Image.Image) -> tuple[Array, str]:
    """The pixels and their mode, in channels that can be blended: a transparent colour becomes an alpha."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        return np.asarray(image).astype(np.uint16), "L"
    if image.mode in ("I", "F"):
        return np.asarray(image), "L"
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return np.asarray(image if image.mode == mode else image.convert(mode)), mode


def _deep_pixels(path: Path, high: Image.Image, turn: bool) -> tuple[Array, str]:
    with _open(path) as low:
        channels = decode_low_bytes(low)
        if turn:
            ImageOps.exif_transpose(low, in_place=True)
        low_bytes = np.asarray(low)[..., channels]
    pixels = np.asarray(high)[..., channels].astype(np.uint16) << 8 | low_bytes
    return pixels, "LA" if len(channels) == 2 else high.mode
