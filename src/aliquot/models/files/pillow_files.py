"""Pictures to and from Pillow, which holds up to four bands of bytes, and grey of more bits."""

from __future__ import annotations

import contextlib
import io
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

from aliquot.ir.evaluate import Array
from aliquot.models.files.picture import Picture, as_image, resolution

DEFAULT_QUALITY = 90
_LEAST_WHOLE_DPI = 100
"""Rounding two numbers as large as this changes their ratio by under 1%."""
_AVIF_HEADER_BYTES = 4096
_WEBP_FLAGS, _WEBP_ANIMATION, _WEBP_ALPHA = 20, 0x02, 0x10
"""A place in the file, and two bits there."""


def picture_of(image: Image.Image) -> Picture:
    """The frame at which `image` stands."""
    image.load()
    pixels, mode = _pixels(image)
    return Picture(
        np.atleast_3d(pixels),
        mode.removesuffix("A"),
        alpha=len(mode) - 1 if mode.endswith("A") else None,
        palette=_palette(image) if mode == "P" else None,
        icc_profile=None if image.mode == "LAB" else image.info.get("icc_profile") or None,
        dpi=_dpi(image),
        orientation=image.getexif().get(ExifTags.Base.Orientation, 1),
        compression="lossy" if image.format in ("AVIF", "JPEG", "MPO") else "lossless",
        format=image.format,
        notes=("its Lab colours are converted to sRGB",) if image.mode == "LAB" else (),
    )


def _pixels(image: Image.Image) -> tuple[Array, str]:
    """The pixels and their mode. A transparent colour becomes an alpha."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        return np.asarray(image).astype(np.uint16), "L"
    if image.mode in ("I", "F", "P"):
        return np.asarray(image), "P" if image.mode == "P" else "L"
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return np.asarray(image if image.mode == mode else image.convert(mode)), mode


def _palette(image: Image.Image) -> Array:
    """It is made long enough for every number that is used, which a file's need not be."""
    colours = np.array(image.getpalette("RGBA") or (), np.uint8).reshape(-1, 4)
    palette = np.full((max(len(colours), int(np.asarray(image).max()) + 1), 4), (0, 0, 0, 255), np.uint8)
    palette[: len(colours)] = colours
    transparency = image.info.get("transparency", b"")
    alphas = (b"\xff" * transparency + b"\0" if isinstance(transparency, int) else transparency)[: len(palette)]
    palette[: len(alphas), 3] = list(alphas)
    return palette


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    info, exif = image.info, image.getexif()
    ratio = info.get("aspect") or info.get("jfif_density")
    if ratio and ratio[0] != ratio[1] and not info.get("jfif_unit"):
        return resolution(*ratio, is_per_inch=False)
    if "dpi" not in info:
        return None
    across, down = info["dpi"]
    if image.format in ("JPEG", "MPO") and not info.get("jfif_unit"):  # Pillow takes both from EXIF's XResolution.
        with contextlib.suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
            down = across * float(exif[ExifTags.Base.YResolution]) / float(exif[ExifTags.Base.XResolution])
    return resolution(across, down)


def timed(picture: Picture, image: Image.Image) -> Picture:
    """`picture` with the timing of the frame at which the animation `image` stands."""
    plays = image.info.get("loop", 0)
    if image.format == "GIF":  # It counts the repeats, and has no count if there are none.
        plays = plays and plays + 1 if "loop" in image.info else 1
    return replace(picture, duration=image.info.get("duration", 0), plays=plays)


def with_webp_header(picture: Picture, data: bytes) -> Picture:
    """Pillow does not tell which of its two codecs a WebP uses."""
    codec = re.search(rb"VP8[L ]", data)
    return replace(picture, compression="lossless" if codec and codec[0] == b"VP8L" else "lossy")


def with_avif_header(picture: Picture, data: bytes) -> Picture:
    """Pillow tells neither an AVIF's depth, nor the colour space that it gives by number."""
    header = data[:_AVIF_HEADER_BYTES]
    if (codec := re.search(rb"av1C..(.)", header, re.DOTALL)) and codec[1][0] & 0x40:
        picture = picture.noting("its pixels of 10 or 12 bits are read as 8 bits")
    space = re.search(rb"colrnclx\0(.)\0(.)", header, re.DOTALL)
    if space and not picture.icc_profile and (space[1] not in b"\1\2" or space[2] not in b"\2\x0d"):  # sRGB, or unsaid.
        picture = replace(picture, colour_tags={b"cICP": space[1] + space[2] + b"\0\1"})
    return picture


def with_other_views(picture: Picture, image: Any, is_named_mpo: bool) -> Picture:
    """A camera's JPEG is often an MPO whose other images are previews or gain maps. A stereo pair is more."""
    kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[0xB002][1:]]
    has_views = any(kind.startswith("Multi-Frame") or (is_named_mpo and kind == "Undefined") for kind in kinds)
    return picture.noting("only the first of its views is kept") if has_views else picture


def write(pictures: Sequence[Picture], file: IO[bytes], format_name: str, quality: int | None) -> None:
    """Writes a still or an animation. The pictures have bytes, in one of Pillow's modes."""
    first = pictures[0]
    options: dict[str, Any] = {"icc_profile": first.icc_profile} if first.icc_profile else {}
    if format_name == first.format == "WEBP" and first.compression == "lossless" and quality is None:
        options |= {"lossless": True, "exact": True}
    elif format_name in ("AVIF", "JPEG", "WEBP"):
        options["quality"] = quality or DEFAULT_QUALITY
    if first.dpi:
        options["dpi"] = _whole_dpi(*first.dpi) if format_name == "JPEG" else first.dpi
    image, *others = map(as_image, pictures)
    if others:
        options |= {"save_all": True, "append_images": others, "loop": first.plays}
        options["duration"] = [each.duration for each in pictures] if format_name == "PNG" else durations(pictures, 1)
    image.save(file, format_name, **options)


def write_webp(pictures: Sequence[Picture], file: IO[bytes], quality: int | None) -> None:
    """Keeps an animation's flag for alpha, without which Pillow reads black around frames that libwebp has cropped."""
    encoded = io.BytesIO()
    write(pictures, encoded, "WEBP", quality)
    data = bytearray(encoded.getvalue())
    if pictures[0].alpha is not None and data[12:16] == b"VP8X" and data[_WEBP_FLAGS] & _WEBP_ANIMATION:
        data[_WEBP_FLAGS] |= _WEBP_ALPHA
    file.write(data)


def _whole_dpi(across: float, down: float) -> tuple[int, int]:
    """JPEG has only whole numbers. Where rounding would change the printed shape, the printed size gives way."""
    keeps_shape = math.isclose(max(round(across), 1) * down, max(round(down), 1) * across, rel_tol=0.01)
    scale = 1 if keeps_shape else _LEAST_WHOLE_DPI / min(across, down)
    scale = min(scale, 65535 / max(across, down))
    return max(round(across * scale), 1), max(round(down * scale), 1)


def durations(pictures: Sequence[Picture], step: int) -> list[int]:
    """In multiples of `step` milliseconds. The times at which frames end are rounded, so that errors do not add up."""
    ends = np.cumsum([0, *(picture.duration or 0 for picture in pictures)])
    return [int(steps) * step for steps in np.diff(np.rint(ends / step))]
