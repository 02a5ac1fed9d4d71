"""Writing the frames of a file, and never leaving half of one."""

from __future__ import annotations

import contextlib
import itertools
import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from aliquot.errors import FileError
from aliquot.models.files import gif_files, netpbm_files, pillow_files, png_files
from aliquot.models.files.fitting import fitted
from aliquot.models.files.formats import FORMATS, Format
from aliquot.models.files.picture import Picture, as_image, without_palette
from aliquot.models.files.reading import describe

_PAGE_MILLISECONDS = 100


def write_pictures(
    first: Picture, others: Iterator[Picture], source: Path, path: Path, quality: int | None
) -> list[str]:
    """Writes in the format of the path's extension. Returns the pictures' notes, with those on what the format lost.

    `others` is read only as far as the format has use for it. An error starts with `source`, their file.
    """
    target = FORMATS[path.suffix.lower()]
    notes: dict[str, None] = {}

    def fit(picture: Picture) -> Picture:
        picture = fitted(picture, target)
        notes.update(dict.fromkeys(picture.notes))
        return picture

    try:
        if "pages" in target.holds:
            from aliquot.models.files import tiff_files

            if first.duration is not None:
                first = first.noting(f"{target.name} has no timing, so the frames become pages")
            with _replacing(path) as file:
                tiff_files.write(fit(first), map(fit, others), file, quality)
        else:
            pictures = list(map(fit, _animation(first, others, target)))
            with _replacing(path) as file:
                _encode(pictures, file, target, quality)
    except FileError:
        raise
    except Exception as error:  # An encoder may raise anything at a size or a mode that it lacks.
        raise FileError(f"{source}: cannot write {path}: {describe(error)}") from error
    return list(notes)


def _animation(first: Picture, others: Iterator[Picture], target: Format) -> list[Picture]:
    """The frames in one mode, or the first alone if they make no animation in this format."""
    if first.frames == 1:
        return [first]
    if "animation" not in target.holds:
        return [first.noting(f"{target.name} has no frames, so only the first frame is kept")]
    frames = []
    for picture in map(without_palette, itertools.chain([first], others)):
        if (
            picture.size != first.size
            or picture.pixels.dtype != np.uint8
            or picture.extra_bands
            or picture.colour == "CMYK"
        ):
            reason = "an animation has frames of one size, in 8-bit grey or RGB"
            return [first.noting(f"{reason}, so only the first frame is kept; write a .tif")]
        frames.append(picture)
    if first.duration is None:
        frames = [replace(picture, duration=_PAGE_MILLISECONDS) for picture in frames]
        frames[0] = frames[0].noting(f"its pages become an animation, at {_PAGE_MILLISECONDS} ms each")
    if first.plays and "plays" not in target.holds:
        frames[0] = frames[0].noting(f"{target.name} is written with no count of plays, so it repeats for ever")
    if len({picture.mode for picture in frames}) == 1:
        return frames
    mode, alpha = ("RGB", None) if all(picture.alpha is None for picture in frames) else ("RGBA", 3)
    return [
        replace(each, pixels=np.asarray(as_image(each).convert(mode)), colour="RGB", alpha=alpha) for each in frames
    ]


def _encode(pictures: Sequence[Picture], file: IO[bytes], target: Format, quality: int | None) -> None:
    match target.name:
        case "GIF":
            gif_files.write(pictures, file)
        case "PBM":
            netpbm_files.write_bits(pictures[0], file)
        case "PNG":
            png_files.write(pictures, file)
        case "PPM":
            netpbm_files.write(pictures[0], file)
        case "WEBP":
            pillow_files.write_webp(pictures, file, quality)
        case name:
            pillow_files.write(pictures, file, name, quality)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():
        raise OSError("it exists, and is not a file")
    temporary = path.with_name(f".aliquot-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("wb") as file:
            yield file
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
