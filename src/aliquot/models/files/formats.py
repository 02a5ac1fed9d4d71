"""The formats that are read and written, and what each can hold."""

from __future__ import annotations

from typing import NamedTuple


class Format(NamedTuple):
    name: str
    """Pillow's."""
    holds: frozenset[str]


def _format(name: str, *holds: str) -> Format:
    return Format(name, frozenset(holds))


_AVIF = _format("AVIF", "grey", "alpha", "profile", "animation")
_BMP = _format("BMP", "grey", "palette", "dpi")
_GIF = _format("GIF", "grey", "alpha", "palette", "animation", "plays")
_JPEG = _format("JPEG", "grey", "CMYK", "profile", "dpi")
_PBM = _format("PBM")
_PNG = _format(
    "PNG", "grey", "16 bits", "alpha", "palette", "palette alpha", "profile", "colour tags", "dpi", "animation", "plays"
)
_PPM = _format("PPM", "grey", "16 bits")
_TIFF = _format(
    "TIFF", "grey", "16 bits", "any dtype", "any bands", "CMYK", "alpha", "palette", "profile", "dpi", "pages"
)
_WEBP = _format("WEBP", "alpha", "profile", "animation", "plays")

FORMATS = {
    ".apng": _PNG,
    ".avif": _AVIF,
    ".bmp": _BMP,
    ".gif": _GIF,
    ".jfif": _JPEG,
    ".jpe": _JPEG,
    ".jpeg": _JPEG,
    ".jpg": _JPEG,
    ".mpo": _JPEG,
    ".pbm": _PBM,
    ".pgm": _PPM,
    ".png": _PNG,
    ".pnm": _PPM,
    ".ppm": _PPM,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": _WEBP,
}
"""The format of each extension."""
