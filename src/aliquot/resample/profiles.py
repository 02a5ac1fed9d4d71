"""The profiles that `like=` can name."""

from __future__ import annotations

from aliquot.errors import ArgumentValueError
from aliquot.resample.exact import EXACT
from aliquot.resample.request import Profile

PROFILES: dict[str, Profile] = {}


def profile_named(like: object) -> Profile:
    if like is None:
        return EXACT
    if not isinstance(like, str) or like not in PROFILES:
        raise ArgumentValueError(f"like: got {like!r}, expected None or one of {', '.join(PROFILES)}")
    return PROFILES[like]
