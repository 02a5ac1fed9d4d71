"""Writing GIF, whose frames have at most 256 colours, of which one may be transparent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
from PIL import GifImagePlugin, Image

from aliquot.models.files.picture import Picture, as_image, without_palette
from aliquot.models.files.pillow_files import durations

_CLEAR_AFTERWARDS = 2


def with_palette(picture: Picture) -> Picture:
    """`picture` in colours that GIF holds. A palette that it can hold already keeps its numbers."""
    if picture.palette is not None and picture.palette[picture.palette[:, 3] < 255, 3].tolist() in ([], [0]):
        return picture
    if picture.mode == "L":
        return picture
    rgba = np.asarray(as_image(without_palette(picture)).convert("RGBA"))
    is_shown = rgba[..., 3] >= 128
    # Pillow's decoder goes by the first frame for whether any is transparent.
    may_be_clear = not is_shown.all() or (picture.alpha is not None and picture.duration is not None)
    if not np.isin(rgba[..., 3], (0, 255)).all():
        picture = picture.noting("GIF has no partial transparency, so each pixel becomes clear or opaque")
    numbers, palette = np.zeros(picture.size, np.uint8), np.zeros((0, 4), np.uint8)
    if is_shown.any():
        shown = rgba[is_shown][:, :3]
        reduced = Image.fromarray(shown[None]).quantize(255 if may_be_clear else 256)
        numbers[is_shown] = np.asarray(reduced)[0]
        palette = np.array(reduced.getpalette("RGBA"), np.uint8).reshape(-1, 4)[: int(numbers.max()) + 1]
        if (palette[numbers[is_shown], :3] != shown).any():
            picture = picture.noting("GIF has no more than 256 colours, so the colours are reduced")
    if may_be_clear:
        numbers[~is_shown] = len(palette)
        palette = np.vstack([palette, np.zeros(4, np.uint8)])
    return replace(picture, pixels=numbers[..., None], colour="P", alpha=None, palette=palette)


def write(pictures: Sequence[Picture], file: IO[bytes]) -> None:
    """The pictures are those of `with_palette`."""
    images = list(map(as_image, pictures))
    keys = [{"transparency": image.info.pop("transparency").index(0)} if image.info else {} for image in images]
    options: dict[str, Any] = {"optimize": False}  # It would renumber the palette.
    if len(images) == 1:
        images[0].save(file, "GIF", **options, **keys[0])
        return
    if (plays := pictures[0].plays) != 1:
        options["loop"] = min(max(plays - 1, 0), 65535)
    times = durations(pictures, 10)
    if not any(keys):
        images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=times, **options)
        return
    # `save` stores what differs from the last frame, by which a pixel cannot turn clear. These frames are whole.
    file.writelines(GifImagePlugin.getheader(images[0], info={**options, "transparency": 0})[0])
    for image, key, time in zip(images, keys, times, strict=True):
        frame = GifImagePlugin.getdata(
            image, duration=time, disposal=_CLEAR_AFTERWARDS, include_color_table=True, **key
        )
        file.writelines(frame)
    file.write(b";")
