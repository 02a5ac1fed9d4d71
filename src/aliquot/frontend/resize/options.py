"""The arguments of `resize` that choose an algorithm, checked against the profile. None depends on a length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from aliquot.errors import ArgumentValueError
from aliquot.resample.arguments import as_flag, layout_axes
from aliquot.resample.profiles import profile_named
from aliquot.resample.request import Axis, Profile, Request

MOST_IMAGE_CHANNELS = 4


class Options(NamedTuple):
    profile: Profile
    method: str
    ndim: int
    dims: tuple[int, ...]
    """The dimensions that are resized."""
    channel_dim: int | None
    antialias: bool | None
    align_corners: bool
    straight_alpha: bool
    has_scale: bool
    """Whether a scale reaches the coordinates, as it does in some libraries, and not only the lengths."""
    has_box: bool

    @property
    def axis_names(self) -> str:
        return "dhw"[-len(self.dims) :]

    def request(self, axes: Sequence[Axis]) -> Request:
        return Request(
            self.method, tuple(axes), self.channel_dim, self.antialias, self.align_corners, self.straight_alpha
        )


def default_layout(shape: Sequence[object], *, has_depth: bool = True) -> str:
    if len(shape) in (1, 2):
        return "HW"[-len(shape) :]
    if len(shape) == 3 and isinstance(shape[2], int) and shape[2] <= MOST_IMAGE_CHANNELS:
        return "HWC"
    if not shape:
        raise ArgumentValueError("x: got a single value, expected an array with at least one axis")
    examples = {3: "'HWC', 'CHW' or 'DHW'", 4: "'NCHW' or 'NHWC'"}.get(len(shape), "'NCDHW' or 'NDHWC'")
    if not has_depth:
        examples = "'HWC' or 'CHW'" if len(shape) == 3 else "'NCHW' or 'NHWC'"
    raise ArgumentValueError(
        f"layout: the shape {tuple(shape)} could be read in several ways; pass a layout such as {examples}"
    )


def read_options(
    shape: Sequence[object],
    method: object,
    like: object,
    layout: object,
    antialias: object,
    align_corners: object,
    alpha: object,
    has_scale: bool,
    has_box: bool,
) -> Options:
    profile = profile_named(like)
    owner = "exact mode" if like is None else f"like={like!r}"
    if not isinstance(method, str) or method not in profile.methods:
        known = ", ".join(map(repr, profile.methods))
        raise ArgumentValueError(f"method: got {method!r}, but {owner} has only {known}")
    letters = layout_axes(layout, shape)
    dims = tuple(dim for dim, letter in enumerate(letters) if letter in "DHW")
    if not dims:
        raise ArgumentValueError(f"layout: got {layout!r}, expected one with an axis to resize: D, H or W")
    if alpha is not None and not (isinstance(alpha, str) and alpha == "straight"):
        raise ArgumentValueError(f"alpha: got {alpha!r}, expected None or 'straight'")
    if alpha and ("C" not in letters or "c" in letters):
        raise ArgumentValueError(f"alpha: got 'straight', which needs one channel axis C, but the layout is {layout!r}")
    if has_scale and has_box:
        raise ArgumentValueError("scale: got it together with a box; give the box's `size` instead")

    antialiased = None if antialias is None else as_flag(antialias, "antialias")
    aligned = as_flag(align_corners, "align_corners")
    given = {
        "scale": has_scale,
        "box": has_box,
        "antialias": antialiased is not None,
        "align_corners": aligned,
        "alpha": alpha is not None,
    }
    for name, is_given in given.items():
        if is_given and name not in profile.options:
            raise ArgumentValueError(f"{name}: {owner} has no such option; leave out `{name}`, or else `like`")
    channel_dim = letters.index("C") if "C" in letters else None
    follows_scale = has_scale and profile.scale_rounding != "exact"
    return Options(
        profile, method, len(letters), dims, channel_dim, antialiased, aligned, given["alpha"], follows_scale, has_box
    )


def check_alpha_channels(options: Options, shape: Sequence[object]) -> None:
    assert options.channel_dim is not None
    channels = shape[options.channel_dim]
    if isinstance(channels, int) and channels not in (2, 4):
        raise ArgumentValueError(
            f"alpha: got 'straight' with {channels} channels, expected 2 or 4, of which the last is the alpha"
        )
