"""Reading image files as people have them. A file is known by its contents, as many a .jpg is a PNG."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from io import BufferedReader, BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from aliquot.errors import FileError
from aliquot.models.cautions import warn
from aliquot.models.files import netpbm_files, pillow_files, png_files
from aliquot.models.files.formats import FORMATS
from aliquot.models.files.picture import Picture, as_image, upright
from aliquot.models.pillow_memory import load_in_one_block

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def describe(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _open(path: str | Path, data: bytes | None) -> BufferedReader:
    return open(path, "rb") if data is None else BufferedReader(BytesIO(data))


@contextlib.contextmanager
def _opened(path: str | Path, too_large: str | None = None, data: bytes | None = None) -> Iterator[BufferedReader]:
    """The file, with any error while it is open made one that names it.

    Pillow is never given the path, since it then maps an uncompressed TIFF, and scrambles one that is to be turned.
    """
    try:
        with _open(path, data) as file:
            yield file
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise FileError(f"{path}: {too_large or error}") from error
    except UnidentifiedImageError:
        raise FileError(f"{path}: not an image in a format that Aliquot reads") from None
    except Exception as error:  # A decoder may raise anything at a damaged file.
        raise FileError(f"{path}: {describe(error)}") from error


def _counter(max_pixels: int | None) -> Callable[[int], None]:
    total = 0

    def count(pixels: int) -> None:
        nonlocal total
        total += pixels
        if max_pixels is not None and total > max_pixels:
            raise Image.DecompressionBombError(f"it has more than {max_pixels:,} pixels")

    return count


def read_pictures(path: Path, max_pixels: int) -> Generator[Picture]:
    """Each frame as it is stored, decoded when its turn comes. All that are decoded count towards `max_pixels`."""
    if os.path.exists(path) and not os.path.isfile(path):  # Opening a pipe would wait for ever.
        raise FileError(f"{path}: not a file")
    with _opened(path, f"it has more than {max_pixels:,} pixels; raise --max-pixels to read it") as file:
        if _is_tiff(file):
            yield from _tiff_pages(file, path, _counter(max_pixels))
            return
        Image.init()  # Only decoders that run no other program are tried.
        names = dict.fromkeys(each.name for each in FORMATS.values() if each.name in Image.OPEN)
        with Image.open(file, formats=list(names)) as image:
            yield from _frames(image, path, _counter(max_pixels))


def read_picture(path: Path, max_pixels: int) -> Picture:
    """The first frame."""
    with contextlib.closing(read_pictures(path, max_pixels)) as pictures:
        return next(pictures)


def _is_tiff(file: BufferedReader) -> bool:
    return file.peek(4).startswith(_TIFF_SIGNATURES)


def _tiff_pages(
    file: BufferedReader,
    path: str | Path,
    count: Callable[[int], None],
    most_pages: int | None = None,
    data: bytes | None = None,
) -> Generator[Picture]:
    from aliquot.models.files import tiff_files

    with _open(path, data) as again:  # Each library keeps its own place in the file.
        yield from tiff_files.read(file, lambda: Image.open(again, formats=["TIFF"]), count, most_pages)


def _frames(image: Image.Image, path: Path, count: Callable[[int], None]) -> Iterator[Picture]:
    count(image.width * image.height)
    data = path.read_bytes() if image.format in ("AVIF", "PNG", "PPM", "WEBP") else b""
    frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if image.format == "PPM" and (deep := netpbm_files.deep_colour(image, data)):
        yield deep
        return
    if image.format == "PNG" and png_files.is_beyond_pillow(data):
        picture = png_files.with_exact_pixels(_picture(image, path, data), data)
        yield picture.noting("only the first frame is kept, as its depth is not 8 bits") if frames > 1 else picture
        return
    # An animated PNG may start with a still for programs that know no animation.
    numbers = range(1 if image.info.get("default_image") and frames > 2 else 0, frames)
    for number in numbers:
        image.seek(number)
        count(0 if number == numbers[0] else image.width * image.height)
        picture = _picture(image, path, data)
        yield replace(pillow_files.timed(picture, image), frames=len(numbers)) if frames > 1 else picture


def _picture(image: Image.Image, path: Path, data: bytes) -> Picture:
    """Pillow's reading of the current frame, with what the file's header adds."""
    picture = pillow_files.picture_of(image)
    match image.format:
        case "AVIF":
            return pillow_files.with_avif_header(picture, data)
        case "MPO":
            return pillow_files.with_other_views(picture, image, path.suffix.lower() == ".mpo")
        case "PNG":
            return png_files.with_header(picture, data)
        case "WEBP":
            return pillow_files.with_webp_header(picture, data)
    return picture


def read_rgb(path: str, data: bytes | None = None, *, is_frame: bool = False) -> Image.Image:
    """The first frame as transformers loads a file: upright, in Pillow's conversion to RGB, with any alpha dropped.

    It takes any format that Pillow does, and stays a Pillow image, whose memory a kernel can read in place.
    If its `data` is given, `path` only names the file in messages. With `is_frame` an animation is refused.
    """
    with _opened(path, data=data) as file:
        if _is_tiff(file):
            most = Image.MAX_IMAGE_PIXELS and 2 * Image.MAX_IMAGE_PIXELS  # Where Pillow refuses a file.
            with contextlib.closing(_tiff_pages(file, path, _counter(most), most_pages=1, data=data)) as pages:
                image = _in_bytes_or_grey(upright(next(pages)))
        else:
            image = _open_still(file) if is_frame else Image.open(file)
            load_in_one_block(image)
            ImageOps.exif_transpose(image, in_place=True)
        image.load()
    warn_if_clipped(image, path)
    return image if image.mode == "RGB" else image.convert("RGB")


def _open_still(file: BufferedReader) -> Image.Image:
    with contextlib.suppress(UnidentifiedImageError):
        image = Image.open(file)
        if image.format == "MPO" or not getattr(image, "is_animated", False):  # A camera's photo with its previews.
            return image
    raise ValueError("expected a still image, as one frame of a video; decode a video or an animation into its frames")


def _in_bytes_or_grey(picture: Picture) -> Image.Image:
    """The colour alone, as Pillow holds it: the high bytes of 16-bit colour, and the very numbers of deep grey."""
    pixels = picture.pixels[..., : len(picture.colour_bands)]
    if pixels.dtype != np.uint8 and pixels.shape[2] == 1:
        return Image.fromarray(pixels[..., 0].clip(0, None).astype(np.float32))
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise ValueError(f"it has {pixels.dtype} colour, expected 8 or 16 bits; scale it to uint8, and pass the array")
    return as_image(replace(picture, pixels=pixels, alpha=None))


def warn_if_clipped(image: Image.Image, name: str) -> None:
    """For an image that is about to be converted to RGB."""
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        warn(
            f"{name}: its grey is not of unsigned bytes, and is clipped to 0..255 as in transformers, so it may turn "
            "white or black",
            "scale it to uint8, and pass the array",
        )
