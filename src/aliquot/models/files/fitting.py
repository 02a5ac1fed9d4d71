"""Converting what a format cannot hold, with a note for each loss."""

from __future__ import annotations

import io
import math
import struct
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from aliquot.models.files import gif_files, netpbm_files
from aliquot.models.files.formats import Format
from aliquot.models.files.picture import Picture, as_image, without_palette

_SRGB_TAGS = {
    b"gAMA": (45455,),
    b"cHRM": (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000),
}
"""In hundred-thousandths, which programs round differently."""
_SRGB_CICP = b"\1\x0d\0\1"
_MOST_DPI = {"BMP": 5e7, "JPEG": 65535, "PNG": 5e7, "TIFF": 4e9}


def fitted(picture: Picture, target: Format) -> Picture:
    for step in _STEPS:
        picture = step(picture, target)
    return picture


def _palette(picture: Picture, target: Format) -> Picture:
    if picture.palette is None or target.name == "GIF":
        return picture
    needs = "palette" if picture.palette[:, 3].min() == 255 else "palette alpha"
    return picture if needs in target.holds else without_palette(picture)


def _bands(picture: Picture, target: Format) -> Picture:
    if not (extras := picture.extra_bands) or "any bands" in target.holds:
        return picture
    picture = picture.noting(f"{target.name} has no bands but colour and alpha, so {len(extras)} more are left out")
    alpha = None if picture.alpha is None else len(picture.colour_bands)
    return replace(picture, pixels=np.delete(picture.pixels, extras, axis=2), alpha=alpha)


def _depth(picture: Picture, target: Format) -> Picture:
    dtype = picture.pixels.dtype
    if dtype == np.uint8 or "any dtype" in target.holds:
        return picture
    if dtype != np.uint16:
        raise ValueError(f"{target.name} cannot hold {dtype} pixels; write a .tif")
    if "16 bits" in target.holds and picture.colour != "CMYK":
        return picture
    picture = picture.noting(f"{target.name} has no 16-bit pixels of this kind, so they are rounded to 8 bits")
    return replace(picture, pixels=((picture.pixels + np.uint32(128)) // 257).astype(np.uint8))


def _ink(picture: Picture, target: Format) -> Picture:
    if picture.colour != "CMYK" or "CMYK" in target.holds:
        return picture
    ink = as_image(replace(picture, pixels=picture.pixels[..., :4], alpha=None))
    pixels = np.dstack([np.asarray(_cmyk_to_srgb(ink, picture.icc_profile)), picture.pixels[..., 4:]])
    picture = picture.noting(f"{target.name} has no CMYK, so the colours are converted to sRGB")
    return replace(picture, pixels=pixels, colour="RGB", alpha=picture.alpha and 3, icc_profile=None)


def _cmyk_to_srgb(image: Image.Image, icc_profile: bytes | None) -> Image.Image:
    if not icc_profile:
        return image.convert("RGB")
    from PIL import ImageCms  # Some builds of Pillow lack it.

    try:
        converted = ImageCms.profileToProfile(
            image, io.BytesIO(icc_profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:  # The profile is damaged, or is not for CMYK.
        converted = None
    return converted or image.convert("RGB")


def _alpha(picture: Picture, target: Format) -> Picture:
    if picture.alpha is None or "alpha" in target.holds:
        return picture
    most = int(np.iinfo(picture.pixels.dtype).max)
    colours, alpha = picture.pixels[..., :-1], picture.pixels[..., -1:].astype(np.uint32)
    white = 0 if picture.colour == "CMYK" else most
    pixels = ((colours * alpha + white * (most - alpha) + most // 2) // most).astype(colours.dtype)
    picture = picture.noting(f"{target.name} has no alpha, so the image is laid on white")
    return replace(picture, pixels=pixels, alpha=None)


def _colour_tags(picture: Picture, target: Format) -> Picture:
    if "colour tags" in target.holds or not _tags_matter(picture):
        return picture
    names = ", ".join(kind.decode() for kind in picture.colour_tags)
    return picture.noting(f"{target.name} has no colour tags ({names}), so it may look darker or lighter")


def _tags_matter(picture: Picture) -> bool:
    """Whether they say other than sRGB, which viewers assume. cICP comes before a profile, and that before the rest."""
    tags = picture.colour_tags
    if b"cICP" in tags:
        return tags[b"cICP"] != _SRGB_CICP
    if picture.icc_profile or b"sRGB" in tags:
        return False
    return any(
        len(tags[kind]) != 4 * len(usual)
        or not np.allclose(struct.unpack(f">{len(usual)}I", tags[kind]), usual, 0, 100)
        for kind, usual in _SRGB_TAGS.items()
        if kind in tags
    )


def _profile(picture: Picture, target: Format) -> Picture:
    if not picture.icc_profile:
        return picture
    if "profile" not in target.holds:
        picture = picture.noting(f"{target.name} has no colour profile, so it is left out")
    elif picture.colour == "L" and "grey" not in target.holds:
        picture = picture.noting(f"{target.name} has no grey, so the profile for grey is left out")
    else:
        return picture
    return replace(picture, icc_profile=None)


def _dpi(picture: Picture, target: Format) -> Picture:
    if picture.dpi is None:
        return picture
    if "dpi" in target.holds:
        if max(picture.dpi) <= _MOST_DPI[target.name]:
            return picture
        return replace(
            picture.noting(f"{target.name} has no dpi as high as {max(picture.dpi):g}, so it is left out"), dpi=None
        )
    if math.isclose(*picture.dpi, rel_tol=0.01):
        return picture.noting(f"{target.name} has no dpi, so the printed size is lost")
    return picture.noting(f"{target.name} has no dpi, and the pixels are not square, so the printed shape is lost")


def _few_colours(picture: Picture, target: Format) -> Picture:
    if target.name == "PBM":
        return netpbm_files.in_black_and_white(picture)
    return gif_files.with_palette(picture) if target.name == "GIF" else picture


_STEPS: tuple[Callable[[Picture, Format], Picture], ...] = (
    _palette,
    _bands,  # After it, an alpha is the last band.
    _depth,  # Pillow converts only bytes, so it precedes the next.
    _ink,
    _alpha,
    _colour_tags,  # It asks whether a profile overrides them, so it precedes the next.
    _profile,
    _dpi,
    _few_colours,
)
