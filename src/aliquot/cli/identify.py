"""`aliquot identify`: resize the original in every known way, and compare."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from aliquot.cli.candidates import Candidate, candidates
from aliquot.errors import ArgumentTypeError, ArgumentValueError, FileError
from aliquot.ir.evaluate import Array
from aliquot.models.files.picture import Picture, as_image, upright, without_palette
from aliquot.models.files.reading import read_picture

_RUNNERS_UP = 4


class _Match(NamedTuple):
    """How far a candidate is from the resized image, in levels."""

    candidate: Candidate
    remarks: tuple[str, ...]
    """What else had to be done to the original."""
    mean: float
    largest: float
    share: float
    """The share of the values that differ."""

    @property
    def name(self) -> str:
        return ", ".join([str(self.candidate), *self.remarks])


def identify_command(arguments: Namespace) -> int:
    resized = _read(arguments.resized, arguments.max_pixels)
    originals = _readings(_read(arguments.original, arguments.max_pixels), resized)
    dtype = resized.pixels.dtype
    matches = _compare(list(candidates(dtype, has_alpha=resized.mode in ("LA", "RGBA"))), originals, resized)
    near = 2 * min(match.mean for match in matches) + (np.iinfo(dtype).max / 255 if dtype.kind == "u" else 0)
    relatives = [each for match in matches if match.mean <= near for each in match.candidate.relatives(dtype)]
    matches += _compare(relatives, originals, resized)
    print("\n".join(_report(sorted(matches, key=lambda match: match.mean), resized)))
    return 0


def _read(path: Path, max_pixels: int) -> Picture:
    """The first frame. Libraries turn a TIFF upright as they decode it."""
    picture = without_palette(read_picture(path, max_pixels))
    if picture.extra_bands or picture.mode == "CMYKA":
        raise FileError(f"{path}: it has {picture.pixels.shape[2]} bands; save its grey or RGB alone to compare them")
    return upright(picture) if picture.format == "TIFF" else picture


def _readings(stored: Picture, resized: Picture) -> dict[tuple[str, ...], Array]:
    """The original's pixels for each way to read it. OpenCV turns an image as EXIF says, and Pillow does not."""
    if stored.orientation not in range(2, 9):
        return {(): _in_channels_of(stored, resized)}
    return {
        ("EXIF rotation applied",): _in_channels_of(upright(stored), resized),
        ("EXIF rotation ignored",): _in_channels_of(stored, resized),
    }


def _in_channels_of(original: Picture, resized: Picture) -> Array:
    dtype = original.pixels.dtype
    if dtype != resized.pixels.dtype or (original.mode != resized.mode and dtype != np.uint8):
        raise ArgumentValueError(
            f"RESIZED: got {resized.pixels.dtype} {resized.mode} pixels, "
            f"expected {dtype} {original.mode}, as ORIGINAL has"
        )
    return (
        original.plain_pixels if original.mode == resized.mode else np.asarray(as_image(original).convert(resized.mode))
    )


def _compare(tried: Sequence[Candidate], originals: dict[tuple[str, ...], Array], resized: Picture) -> list[_Match]:
    """The best match of each candidate that exists for this dtype."""
    matches = []
    for candidate in tqdm(tried, unit="method", leave=False, disable=None):
        try:
            matches.append(min(_matches(candidate, originals, resized), key=lambda match: match.mean))
        except ArgumentTypeError:
            continue
    return matches


def _matches(candidate: Candidate, originals: dict[tuple[str, ...], Array], resized: Picture) -> Iterator[_Match]:
    for remarks, pixels in originals.items():
        result = candidate.apply(pixels, resized.size)
        yield _Match(candidate, remarks, *_distance(result, resized.plain_pixels))
        if resized.mode == "RGB":  # What comes of handing OpenCV's BGR to another library.
            yield _Match(candidate, (*remarks, "red and blue swapped"), *_distance(result[..., ::-1], resized.pixels))


def _distance(a: Array, b: Array) -> tuple[float, float, float]:
    """The mean and the largest difference, and the share of values that differ."""
    differs = (a != b) & ((a == a) | (b == b))
    gaps = np.nan_to_num(np.abs(a[differs].astype(np.float64) - b[differs]), nan=np.inf, posinf=np.inf)
    return float(gaps.sum()) / a.size, float(gaps.max(initial=0)), gaps.size / a.size


def _report(matches: Sequence[_Match], resized: Picture) -> Iterator[str]:
    best, equal = matches[0], sum(match.share == 0 for match in matches)
    if equal:
        yield f"Exact match: {best.name}" + (f" (and {equal - 1} more with the same pixels)" if equal > 1 else "")
    else:
        yield f"No exact match. Closest: {best.name}"
        yield f"{_percent(best.share)} of the values differ, by at most {best.largest:g}."
        if resized.compression == "lossy":
            kind = "a JPEG" if resized.format in ("JPEG", "MPO") else f"a lossy {resized.format}"
            yield f"RESIZED is {kind}, whose compression changed its pixels. Save it as a PNG to tell close ones apart."
    yield f"\n    {best.candidate.as_python(resized.size)}\n"
    shown = matches[: max(equal, 1) + _RUNNERS_UP]
    width = max(len(match.name) for match in shown)
    yield f"{'':{width}}  {'differ':>7}  {'mean':>8}  {'largest':>7}"
    for match in shown:
        yield f"{match.name:{width}}  {_percent(match.share):>7}  {match.mean:8.3g}  {match.largest:7.5g}"


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
