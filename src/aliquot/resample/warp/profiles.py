"""The warps that `like=` can name."""

from __future__ import annotations

from aliquot.resample.exact.warp import EXACT_WARP
from aliquot.resample.opencv.warp import OPENCV_WARP
from aliquot.resample.pillow.warp import PILLOW_WARP
from aliquot.resample.profiles import profile_named
from aliquot.resample.torch.warp import TORCH_WARP
from aliquot.resample.warp.request import WarpProfile

_BY_LIBRARY = {profile.name: profile for profile in (OPENCV_WARP, PILLOW_WARP, TORCH_WARP)}


def warp_profile_named(like: object) -> WarpProfile:
    """It takes the names that `resize` takes. A library's versions all warp alike."""
    return EXACT_WARP if like is None else _BY_LIBRARY[profile_named(like).name.partition("-")[0]]
