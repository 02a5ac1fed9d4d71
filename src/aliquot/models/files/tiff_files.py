"""TIFF, through tifffile, which has samples of any type and number. Pillow decodes the pages that need converting."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from aliquot.ir.evaluate import Array
from aliquot.models.files import pillow_files
from aliquot.models.files.picture import COLOUR_BANDS, Picture, resolution

_PHOTOMETRIC = {
    "L;I": PHOTOMETRIC.MINISWHITE,
    "L": PHOTOMETRIC.MINISBLACK,
    "RGB": PHOTOMETRIC.RGB,
    "CMYK": PHOTOMETRIC.SEPARATED,
    "P": PHOTOMETRIC.PALETTE,
}
_COLOURS = {photometric: colour for colour, photometric in _PHOTOMETRIC.items() if colour != "P"}
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG)
_UNITS_IN_AN_INCH = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54, RESUNIT.MILLIMETER: 25.4, RESUNIT.MICROMETER: 25400}
_BANDS_IN_A_PIXEL = 16
"""A pixel with more counts as several, or a limit on pixels would be none on memory."""
_MOST_CLASSIC_BYTES = 2**31
"""Offsets have 32 bits unless it is a BigTIFF, which fewer programs read. Half is left for pages that are larger."""


def read(
    file: IO[bytes], open_image: Callable[[], Image.Image], count: Callable[[int], None], most_pages: int | None
) -> Iterator[Picture]:
    """Each page but the thumbnails, decoded when its turn comes and after `count` has been told its pixels."""
    with tifffile.TiffFile(file) as tiff, contextlib.ExitStack() as stack:
        image = functools.cache(lambda: stack.enter_context(open_image()))
        every: list[Any] = [page.aspage() for page in itertools.islice(tiff.pages, most_pages)]
        if not every:
            raise ValueError("it has no page that can be read; it may be truncated")
        pages = [page for page in every if not page.is_reduced and not page.is_mask] or every[:1]
        frames, notes = sum(page.imagedepth for page in pages), tuple(_losses(tiff, every, len(pages)))
        pictures: Iterable[Picture] = (picture for page in pages for picture in _decoded(page, image, count))
        if _are_rows(pages):
            pictures, frames = [_of_rows(list(pictures))], 1
        for picture in pictures:
            yield replace(picture, format="TIFF", frames=frames, notes=picture.notes + notes)
        if most_pages is None and _is_cut_short(tiff):
            raise ValueError(f"it is truncated or damaged after page {len(every)}")


def _decoded(page: Any, image: Callable[[], Image.Image], count: Callable[[int], None]) -> Iterable[Picture]:
    if not all(page.shaped):
        raise ValueError(f"its page {page.index + 1} has no pixels; it may be damaged")
    weight = math.ceil(page.samplesperpixel / _BANDS_IN_A_PIXEL)
    count(weight * page.imagedepth * page.imagelength * page.imagewidth)
    try:
        return [_by_pillow(page, image())] if _needs_pillow(page) else _by_tifffile(page)
    except UnidentifiedImageError:
        raise _unknown_samples(page) from None


def _unknown_samples(page: Any) -> ValueError:
    kind = getattr(page.photometric, "name", page.photometric)
    return ValueError(f"it has {kind} samples of {page.bitspersample} bits; save it as grey, RGB or CMYK of 8 or 16")


def _saved_array(page: Any) -> dict[str, Any]:
    """What tifffile says of the array that it saved from this page on: its shape without 1s, and maybe its axes."""
    try:
        array = dict(json.loads(page.shaped_description))
        return array | {"shape": [int(length) for length in array["shape"] if length != 1]}
    except (KeyError, TypeError, ValueError):  # The description is another program's.
        return {"shape": []}


def _are_rows(pages: list[Any]) -> bool:
    """Unless it is told, tifffile saves an image of other than 3 or 4 bands with a page for each row."""
    array, shape = _saved_array(pages[0]), [len(pages), *pages[0].shape]
    return array["shape"] == shape and "axes" not in array and len(shape) == 3 and 2 * shape[2] < min(shape[:2])


def _of_rows(rows: list[Picture]) -> Picture:
    pixels = np.stack([row.plain_pixels for row in rows])
    note = f"it was saved as an array of the shape {pixels.shape}, whose last axis is taken for bands"
    return replace(rows[0], pixels=pixels).noting(note)


def _is_cut_short(tiff: Any) -> bool:
    """tifffile stops without an error at a link to a page that is not there."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _losses(tiff: Any, every: list[Any], kept: int) -> Iterator[str]:
    if every[0].is_geotiff:
        yield "its georeferencing is left out"
    if any(page.is_mask for page in every):
        yield "its transparency mask is left out"
    if every[0].is_imagej or every[0].is_ome:
        yield "its ImageJ or OME metadata, which names the axes and units, is left out"
    if "GDAL_NODATA" in every[0].tags:
        yield f"its value for no data, {every[0].tags.valueof('GDAL_NODATA')}, is resized as any other, and not marked"
    array = _saved_array(every[0])
    stacked = array["shape"][: -sum(length > 1 for length in every[0].shape)]
    if len(stacked) > 1 and kept > 1:
        yield f"it was saved as an array of the shape {tuple(array['shape'])}, whose first axes become one of pages"
    planes = math.prod(stacked) if array.get("truncated") else 1
    if every[0].is_imagej:
        planes = tiff.imagej_metadata.get("images", 1) // every[0].shaped[0]  # Bands in planes count as images.
    if planes > kept:
        yield f"only {kept} of its {planes} planes are stored as pages, and the others are left out"


def _needs_pillow(page: Any) -> bool:
    """Whether it has a palette, YCbCr or Lab, packed bits, or JPEG data, and no more than 8 bits a sample."""
    bits = np.max(page.bitspersample)
    return bool(bits < 8 or (bits == 8 and (page.photometric not in _COLOURS or page.compression in _JPEG)))


def _by_pillow(page: Any, image: Image.Image) -> Picture:
    image.seek(page.index)
    picture, dpi = pillow_files.picture_of(image), _dpi(page)
    if dpi and _orientation(page) in (5, 6, 7, 8):  # Pillow turns a TIFF upright as it loads it.
        dpi = dpi[1], dpi[0]
    profile = None if image.mode == "LAB" else page.iccprofile
    return replace(picture, icc_profile=profile, dpi=dpi, orientation=1, compression=_compression(page))


def _by_tifffile(page: Any) -> Iterator[Picture]:
    colour = _COLOURS.get(page.photometric) if "PhotometricInterpretation" in page.tags else "L"
    if colour is None or page.dtype is None or page.samplesperpixel < COLOUR_BANDS[colour]:
        raise _unknown_samples(page)
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    if page.compression != COMPRESSION.NONE and end > page.parent.filehandle.size:
        raise ValueError("it is truncated")
    extras = list(page.extrasamples)
    if not extras and (colour, page.samplesperpixel) == ("RGB", 4):  # Some programs leave the alpha unnamed.
        extras = [EXTRASAMPLE.UNASSALPHA]
    alpha = next((COLOUR_BANDS[colour] + number for number, kind in enumerate(extras) if kind), None)
    # Of fewer bits than their dtype, grey and bands are measurements, while colours and alphas are shares of white.
    is_narrow = page.dtype.kind != "f" and page.bitspersample != 8 * page.dtype.itemsize
    is_stretched = is_narrow and page.dtype.kind == "u" and (COLOUR_BANDS[colour] > 1 or alpha is not None)
    bits = 8 * page.dtype.itemsize if is_stretched else page.bitspersample
    note = f"its samples of {bits} bits keep their numbers in {page.dtype}, so they look darker"
    # The axes are bands in planes, depth, height, width and interleaved bands. One kind of bands has length 1.
    for planes in np.moveaxis(page.asarray(squeeze=False, maxworkers=1), 0, -1):
        pixels = planes.reshape(*planes.shape[:2], -1)
        if is_stretched:
            white = 2.0 ** np.array(page.bitspersample) - 1
            pixels = np.rint(pixels * ((2**bits - 1) / white)).astype(page.dtype)
        picture = Picture(
            pixels.astype(pixels.dtype.newbyteorder("="), copy=False),
            colour,
            alpha,
            icc_profile=page.iccprofile,
            dpi=_dpi(page),
            orientation=_orientation(page),
            compression=_compression(page),
            notes=(note,) if is_narrow and not is_stretched else (),
        )
        if alpha is not None and extras[alpha - COLOUR_BANDS[colour]] == EXTRASAMPLE.ASSOCALPHA:
            _divide_by_alpha(picture.pixels[..., : COLOUR_BANDS[colour]], picture.pixels[..., alpha, None])
        if colour == "L;I" and pixels.dtype.kind == "u":
            picture.pixels[..., 0] = 2**bits - 1 - picture.pixels[..., 0]
            picture = replace(picture, colour="L")
        yield picture


def _divide_by_alpha(colours: Array, alpha: Array) -> None:
    """In place. Integers are rounded down, as Pillow does."""
    white = 1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max
    straight = np.divide(colours * np.float64(white), alpha, out=np.zeros(colours.shape), where=alpha > 0)
    colours[...] = straight if alpha.dtype.kind == "f" else np.minimum(straight, white)


def _orientation(page: Any) -> int:
    return int(page.tags.valueof(ExifTags.Base.Orientation, 1))


def _dpi(page: Any) -> tuple[float, float] | None:
    ratios = [page.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution")]
    across, down = (ratio[0] / (ratio[1] or math.inf) if isinstance(ratio, tuple) else ratio for ratio in ratios)
    units = _UNITS_IN_AN_INCH.get(page.resolutionunit, 0)
    return resolution(across * units, down * units) if units else resolution(across, down, is_per_inch=False)


def _compression(page: Any) -> Any:
    return "none" if page.compression == COMPRESSION.NONE else "lossy" if page.compression in _JPEG else "lossless"


def write(first: Picture, others: Iterable[Picture], file: IO[bytes], quality: int | None) -> None:
    """Writes a page at a time."""
    with tifffile.TiffWriter(file, bigtiff=first.frames * first.pixels.nbytes > _MOST_CLASSIC_BYTES) as tiff:
        tiff.write(first.plain_pixels, **_options(first, quality))
        for picture in others:
            tiff.write(picture.plain_pixels, **_options(picture, quality))


def _options(picture: Picture, quality: int | None) -> dict[str, Any]:
    bands, dtype = picture.pixels.shape[2], picture.pixels.dtype
    options: dict[str, Any] = {
        "photometric": _PHOTOMETRIC[picture.colour],
        "planarconfig": "contig" if bands > 1 else None,
        "extrasamples": [
            EXTRASAMPLE.UNASSALPHA if band == picture.alpha else EXTRASAMPLE.UNSPECIFIED
            for band in range(COLOUR_BANDS[picture.colour], bands)
        ],
        "iccprofile": picture.icc_profile,
        "resolution": picture.dpi,
        "metadata": None,
        "software": False,
        "maxworkers": 1,
    }
    if picture.palette is not None:
        options["colormap"] = np.zeros((3, 256), np.uint16)
        options["colormap"][:, : len(picture.palette)] = picture.palette[:, :3].T * np.uint16(257)
    is_plain = dtype == np.uint8 and (picture.colour, bands) in (("L", 1), ("RGB", 3))
    if picture.format == "TIFF" and picture.compression == "lossy" and is_plain:
        options |= {"compression": "jpeg", "compressionargs": {"level": quality or pillow_files.DEFAULT_QUALITY}}
    elif picture.compression != "none":
        options |= {"compression": "zlib", "predictor": dtype.kind == "u" and dtype.itemsize <= 2}
    return options
