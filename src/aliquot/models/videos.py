"""From the frames of videos to a model's inputs, with the values of transformers' video processors for Qwen."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.batch import across_threads
from aliquot.ir.evaluate import Array
from aliquot.models.cautions import read_across_images
from aliquot.models.clips import Clip
from aliquot.models.layouts import Plan, integers
from aliquot.models.options import as_number
from aliquot.models.settings import Settings
from aliquot.models.sources import channels_of, is_several, list_images, read_frame
from aliquot.models.views import Painter
from aliquot.runtime.arrays import new_result


def process_videos(settings: Settings, videos: Any, metadata: Any, channels_first: bool | None) -> dict[str, Any]:
    """A patch holds as many frames as an image has copies in it. The last frame fills up the last patches."""
    layout, painter = settings.layout, Painter(settings)
    assert isinstance(layout, Clip)
    clips = _read_clips(settings, layout, videos, metadata, channels_first)
    (side, _, depth), channels = layout.patches, channels_of(clips[0][0]) if clips else 3
    plans = [_plan(layout, frames, channels, f"videos[{number}]") for number, frames in enumerate(clips)]
    steps = [math.ceil(len(frames) / depth) for frames in clips]
    grids = integers([(count, *plan.grid) for count, plan in zip(steps, plans, strict=True)], 3)
    pixels = new_result((int(grids.prod(axis=1).sum()), channels * depth * side**2), settings.stored_dtype, "videos")
    jobs, start = [], 0
    for frames, plan in zip(clips, plans, strict=True):
        for first in range(0, len(frames), depth):
            patches, start = pixels[start : start + plan.items], start + plan.items
            jobs += [(frames[min(first + frame, len(frames) - 1)], plan, patches, frame) for frame in range(depth)]
    across_threads(lambda number: painter.paint_patches(*jobs[number]), range(len(jobs)))
    return {"pixel_values_videos": pixels, "video_grid_thw": grids}


def _read_clips(
    settings: Settings, layout: Clip, videos: Any, metadata: Any, channels_first: bool | None
) -> list[list[Array]]:
    """The frames of each video that are used. No other is decoded."""
    if not is_several(videos):
        raise ArgumentTypeError(f"videos: got {type(videos).__name__}, expected decoded frames, or lists of them")
    sources, clips = list_images(_across_samples(list(videos), is_several))
    given = [{}] * len(clips) if metadata is None else metadata if isinstance(metadata, list | tuple) else [metadata]
    entries = _across_samples(given, lambda entry: isinstance(entry, Mapping))
    if len(entries) != len(clips):
        raise ArgumentValueError(f"video_metadata: got {len(entries)}, expected one for each of {len(clips)} videos")
    kept: list[Sequence[int]] = [range(len(clip)) for clip in clips]
    for number, (clip, entry) in enumerate(zip(clips, entries, strict=True)):
        if layout.sampling is not None and clip:
            kept[number] = layout.sampling.pick(len(clip), _frame_rate(entry, len(clip), f"video_metadata[{number}]"))
    places = [(clip, frame) for clip, frames in enumerate(kept) for frame in frames]

    def read(number: int) -> Array:
        clip, frame = places[number]
        return read_frame(sources[clips[clip][frame]], settings, channels_first, f"videos[{clip}][{frame}]")

    held = iter(read_across_images(read, len(places)))
    read_clips = [[next(held) for _ in frames] for frames in kept]
    for number, frames in enumerate(read_clips):
        if len(shapes := {(*frame.shape[:2], channels_of(frame)) for frame in frames}) != 1:
            raise ArgumentValueError(f"videos[{number}]: got frames of the shapes {sorted(shapes)}, expected one shape")
    return read_clips


def _across_samples(items: Sequence[Any], is_one: Callable[[Any], bool]) -> Sequence[Any]:
    """A chat template makes a list for each sample, of its videos or of their metadata. Those are joined."""
    is_nested = all(isinstance(sample, list | tuple) and all(map(is_one, sample)) for sample in items) and any(items)
    return [each for sample in items for each in sample] if is_nested else items


def _plan(layout: Clip, frames: Sequence[Array], channels: int, name: str) -> Plan:
    try:
        if channels_of(frames[0]) != channels:
            raise ArgumentValueError(f"got {channels_of(frames[0])} channels, expected the first video's {channels}")
        return layout.of_length(len(frames)).plan(*frames[0].shape[:2])
    except ArgumentValueError as error:
        raise ArgumentValueError(f"{name}: {error}") from None


def _frame_rate(entry: Any, count: int, name: str) -> float | None:
    """From a dict or a `VideoMetadata` of transformers."""
    if not isinstance(entry, Mapping):
        raise ArgumentTypeError(f"{name}: got {type(entry).__name__}, expected a dict such as {{'fps': 30}}")
    if (total := entry.get("total_num_frames")) not in (None, count):
        raise ArgumentValueError(
            f"{name}: got total_num_frames={total!r} for {count} frames; if they are sampled already, "
            "make the processor with do_sample_frames=False"
        )
    if (fps := entry.get("fps")) is not None and as_number(fps, f"the fps of {name}") <= 0:
        raise ArgumentValueError(f"{name}: got the fps {fps!r}, expected a positive number")
    return None if fps is None else float(fps)
