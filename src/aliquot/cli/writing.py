"""Writing a picture in a format that may hold less than it has, and never leaving half a file."""

from __future__ import annotations

import io
import os
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from aliquot.cli.deep_colour import encode_png, encode_tiff
from aliquot.cli.pictures import FORMATS, Picture, describe
from aliquot.errors import FileError

_HOLD_ALPHA = ("AVIF", "GIF", "PNG", "TIFF", "WEBP")
_HOLD_CMYK = ("JPEG", "TIFF")
_HOLD_PALETTES = ("GIF", "PNG")
_HOLD_PROFILES = ("AVIF", "JPEG", "PNG", "TIFF", "WEBP")
_LOSSY = ("AVIF", "JPEG", "WEBP")


def holds_palette(path: Path) -> bool:
    return FORMATS[path.suffix.lower()] in _HOLD_PALETTES


def write_picture(picture: Picture, path: Path, quality: int) -> list[str]:
    """Writes `picture` in the format of the path's extension. Returns its notes, with those on what the format lost."""
    format_name = FORMATS[path.suffix.lower()]
    try:
        picture = _fitted(picture, format_name)
        _write_atomically(path, _encode(picture, format_name, quality))
    except Exception as error:  # An encoder may raise anything at a size or a mode that it lacks.
        raise FileError(f"cannot write {path}: {describe(error)}") from error
    return picture.notes


def _fitted(picture: Picture, format_name: str) -> Picture:
    def losing(note: str, **changes: Any) -> Picture:
        return replace(picture, notes=[*picture.notes, f"{format_name} has no {note}"], **changes)

    dtype = picture.pixels.dtype
    if dtype not in (np.uint8, np.uint16) and format_name != "TIFF":
        raise ValueError(f"{format_name} cannot hold {dtype} pixels; write a .tif")
    holds_depth = {"TIFF": True, "PNG": picture.mode != "CMYK", "PPM": picture.mode == "L"}.get(format_name, False)
    if dtype == np.uint16 and not holds_depth:
        pixels = ((picture.pixels + np.uint32(128)) // 257).astype(np.uint8)
        picture = losing("16-bit pixels of this kind, so they are rounded to 8 bits", pixels=pixels)
    if picture.mode == "CMYK" and format_name not in _HOLD_CMYK:
        pixels = np.asarray(_cmyk_to_srgb(as_image(picture), picture.icc_profile))
        picture = losing("CMYK, so the colours are converted to sRGB", pixels=pixels, mode="RGB", icc_profile=None)
    if picture.has_alpha and format_name not in _HOLD_ALPHA:
        image, mode = as_image(picture), picture.mode[:-1]
        flat = Image.new(mode, image.size, "white")
        flat.paste(image.convert(mode), mask=image.getchannel("A"))
        picture = losing("alpha, so the image is laid on white", pixels=np.asarray(flat), mode=mode)
    if picture.icc_profile and format_name not in _HOLD_PROFILES:
        picture = losing("colour profile, so it is left out", icc_profile=None)
    return picture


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


def as_image(picture: Picture) -> Image.Image:
    """`picture` as a Pillow image. It must not have 16-bit colour."""
    if picture.mode == "L":
        return Image.fromarray(picture.pixels)
    image = Image.frombytes(picture.mode, picture.pixels.shape[1::-1], picture.pixels.tobytes())
    if picture.palette is not None:
        image.putpalette(picture.palette)
    return image


def _encode(picture: Picture, format_name: str, quality: int) -> bytes:
    if picture.pixels.dtype == np.uint16 and picture.mode != "L":
        return (encode_png if format_name == "PNG" else encode_tiff)(picture.pixels, picture.mode, picture.icc_profile)
    image = as_image(picture)
    if format_name == "GIF" and image.mode == "LA":  # Pillow keeps the alpha only of RGBA.
        image = image.convert("RGBA")
    options = {
        "icc_profile": picture.icc_profile,
        "transparency": _transparency(picture, format_name),
        "quality": quality if format_name in _LOSSY else None,
        "optimize": False if format_name == "GIF" else None,  # It would renumber the palette.
    }
    encoded = io.BytesIO()
    image.save(encoded, format_name, **{name: value for name, value in options.items() if value is not None})
    return encoded.getvalue()


def _transparency(picture: Picture, format_name: str) -> int | bytes | None:
    if format_name == "GIF" and isinstance(picture.transparency, bytes):  # GIF has one transparent colour at most.
        return picture.transparency.index(0) if 0 in picture.transparency else None
    return picture.transparency


def _write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():
        raise OSError("it exists, and is not a file")
    temporary = path.with_name(f".aliquot-{secrets.token_hex(8)}.tmp")
    try:
        temporary.write_bytes(data)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
