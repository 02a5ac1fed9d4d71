"""The layouts of Qwen's videos: which frames are used, and the size that their number leaves to each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from aliquot.errors import ArgumentValueError
from aliquot.models.cautions import warn
from aliquot.models.options import Options, Size
from aliquot.models.patches import Qwen
from aliquot.models.values import Library

_ASSUMED_FPS = 24
_CAP_OVER_LEAST = 1.05
"""A cap leaves a frame at least so many times `least_pixels`."""
_SHARE_OF_TOKENS = 0.9
_UNSAMPLED = "pick the frames yourself, and make the processor with do_sample_frames=False"


class Sampling(NamedTuple):
    """Frames from the first to the last, evenly: `fps` for each second, or all, within two limits."""

    fps: float | None
    least: int
    most: int

    def pick(self, count: int, fps: float | None) -> Sequence[int]:
        """Which of `count` frames are used, if the video has `fps` in a second. Without `self.fps` some may repeat."""
        if self.fps is None:
            kept = min(max(count, self.least), self.most)
        else:
            if fps is None:
                warn(
                    f"videos: frames are sampled as if there were {_ASSUMED_FPS} in a second, as in transformers",
                    f"pass video_metadata=[{{'fps': ...}}], or {_UNSAMPLED}",
                )
            kept = int(min(max(count / (fps or _ASSUMED_FPS) * self.fps, self.least), self.most, count))
        return [round(place) for place in np.linspace(0, count - 1, kept).tolist()]


@dataclass(frozen=True)
class Clip(Qwen):
    sampling: Sampling | None = None
    """None uses every frame."""
    most_tokens: int | None = None
    """With `cap_pixels_per_frame`."""

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        tokens = options.length("max_video_tokens") if options.is_on("cap_pixels_per_frame") else None
        return replace(super().read(options, library), most_tokens=tokens)

    def of_length(self, count: int) -> Qwen:
        """The layout of each frame, where so many are used."""
        raise NotImplementedError


class Qwen2Clip(Clip):
    """The limits are for each frame, and the tokens for the whole video."""

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        if options.is_on("do_sample_frames"):  # It truncates a range of float32, whose last bits depend on the CPU.
            raise ArgumentValueError(f"do_sample_frames: got True, which is supported only for Qwen3-VL; {_UNSAMPLED}")
        return super().read(options, library)

    def of_length(self, count: int) -> Qwen:
        if self.most_tokens is None:
            return self
        share = int(self.most_tokens * self.block**2 * _SHARE_OF_TOKENS) * self.patches.copies // count
        return replace(self, most_pixels=max(min(self.most_pixels, share), int(self.least_pixels * _CAP_OVER_LEAST)))


class Qwen3Clip(Clip):
    """The limits are for the whole video, and the tokens for each frame."""

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        layout = super().read(options, library)
        if not options.is_on("do_sample_frames"):
            return layout
        fps = None if options["fps"] is None else options.number("fps")
        if fps is not None and fps <= 0:
            raise ArgumentValueError(f"fps: got {options['fps']!r}, expected a positive number")
        if options["num_frames"] is None:
            return replace(layout, sampling=Sampling(fps, options.length("min_frames"), options.length("max_frames")))
        if fps is not None:
            raise ArgumentValueError(f"num_frames: got it with fps={options['fps']!r}; set one of them to None")
        return replace(layout, sampling=Sampling(None, options.length("num_frames"), options.length("num_frames")))

    def of_length(self, count: int) -> Qwen:
        depth, most = self.patches.copies, self.most_pixels
        if count < depth and self.resizes:
            raise ArgumentValueError(f"got {count} of the {depth} frames that a patch needs; pass a still as an image")
        if self.most_tokens is not None:
            each = min(self.most_tokens * self.block**2, most // count)
            most = count * max(each, int(self.least_pixels * _CAP_OVER_LEAST))
        return replace(self, most_pixels=most, frames=count + -count % depth)

    def _resized(self, height: int, width: int) -> Size:
        if min(height, width) < self.block:
            scale = self.block / min(height, width)
            height, width = int(height * scale), int(width * scale)
        return super()._resized(height, width)
