"""The profiles that `like=` can name."""

from __future__ import annotations

from aliquot.errors import ArgumentValueError
from aliquot.resample.exact.profile import EXACT
from aliquot.resample.opencv.profile import OPENCV_5
from aliquot.resample.pillow.profile import PILLOW_12_1, PILLOW_12_2, PILLOW_13
from aliquot.resample.request import Profile
from aliquot.resample.torch.profile import TORCH

PROFILES: dict[str, Profile] = {
    "pillow": PILLOW_13,
    "pillow-13": PILLOW_13,
    "pillow-12.2": PILLOW_12_2,
    "pillow-12.1": PILLOW_12_1,
    "opencv": OPENCV_5,
    "torch": TORCH,
}
"""The profile of each name. A bare name means the same version for ever."""


def profile_named(like: object) -> Profile:
    if like is None:
        return EXACT
    if not isinstance(like, str) or like not in PROFILES:
        raise ArgumentValueError(f"like: got {like!r}, expected None or one of {', '.join(PROFILES)}")
    return PROFILES[like]
