"""Which of Aliquot's resizes gives the bytes of a library's. None stands for one that is left to the library.

Nearest always is: it is a plain copy there already, and no slower.
"""

from __future__ import annotations

import functools
import numbers
from typing import NamedTuple

import PIL

PILLOW_METHODS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
"""In the order of Pillow's numbers."""


class Filter(NamedTuple):
    """Arguments of `resize`."""

    method: str
    like: str
    antialias: bool | None = None


def method_of(interpolation: object) -> str | None:
    """The name of one of Pillow's numbers, or of one of torchvision's modes."""
    if isinstance(interpolation, numbers.Integral):
        return PILLOW_METHODS[int(interpolation)] if interpolation in range(len(PILLOW_METHODS)) else None
    name = getattr(interpolation, "value", interpolation)
    return name if isinstance(name, str) else None


@functools.cache
def installed_pillow() -> str:
    """Its profile."""
    version = tuple(map(int, PIL.__version__.split(".")[:2]))
    return "pillow-13" if version >= (13, 0) else "pillow-12.2" if version >= (12, 2) else "pillow-12.1"


def pillow_filter(method: str | None) -> Filter | None:
    return Filter(method, installed_pillow()) if method in PILLOW_METHODS[1:] else None


def tensor_filter(method: str | None, antialias: object) -> Filter | None:
    """That of torchvision's v2 for a uint8 tensor."""
    import torch

    # The profile is that of a CPU with FMA. On some others torchvision goes through floats.
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return None
    if method in ("bilinear", "bicubic") or (method == "lanczos" and antialias and _has_lanczos()):
        return Filter(method, "torch", bool(antialias))
    return None


@functools.cache
def _has_lanczos() -> bool:
    from importlib.metadata import version

    return tuple(map(int, version("torchvision").split(".")[:2])) >= (0, 27)
