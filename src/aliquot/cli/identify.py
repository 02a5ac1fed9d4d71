"""`aliquot identify`: resize the original in every known way, and compare."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from aliquot.cli.candidates import Candidate, candidates
from aliquot.cli.pictures import Picture, read_picture
from aliquot.cli.writing import as_image
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.evaluate import Array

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
    resized = read_picture(arguments.resized, upright=False)
    originals = _readings(arguments.original, resized)
    dtype = resized.pixels.dtype
    matches = _compare(list(candidates(dtype, has_alpha=resized.has_alpha)), originals, resized)
    near = 2 * min(match.mean for match in matches) + (np.iinfo(dtype).max / 255 if dtype.kind == "u" else 0)
    relatives = [each for match in matches if match.mean <= near for each in match.candidate.relatives(dtype)]
    matches += _compare(relatives, originals, resized)
    print("\n".join(_report(sorted(matches, key=lambda match: match.mean), resized)))
    return 0


def _readings(path: Path, resized: Picture) -> dict[tuple[str, ...], Array]:
    """The original's pixels for each way to read it. OpenCV turns an image as EXIF says, and Pillow does not."""
    upright = read_picture(path)
    if not upright.is_turned:
        return {(): _in_channels_of(upright, resized)}
    stored = read_picture(path, upright=False)
    return {
        ("EXIF rotation applied",): _in_channels_of(upright, resized),
        ("EXIF rotation ignored",): _in_channels_of(stored, resized),
    }


def _in_channels_of(original: Picture, resized: Picture) -> Array:
    dtype = original.pixels.dtype
    if dtype != resized.pixels.dtype or (original.mode != resized.mode and dtype != np.uint8):
        raise ArgumentValueError(
            f"RESIZED: got {resized.pixels.dtype} {resized.mode} pixels, "
            f"expected {dtype} {original.mode}, as ORIGINAL has"
        )
    return original.pixels if original.mode == resized.mode else np.asarray(as_image(original).convert(resized.mode))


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
        result = candidate.apply(pixels, resized.pixels.shape[:2])
        yield _Match(candidate, remarks, *_distance(result, resized.pixels))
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
        if resized.is_lossy:
            yield "RESIZED is a JPEG, whose compression changed its pixels. Save it as a PNG to tell close ones apart."
    yield f"\n    {best.candidate.as_python(resized.pixels.shape[:2])}\n"
    shown = matches[: max(equal, 1) + _RUNNERS_UP]
    width = max(len(match.name) for match in shown)
    yield f"{'':{width}}  {'differ':>7}  {'mean':>8}  {'largest':>7}"
    for match in shown:
        yield f"{match.name:{width}}  {_percent(match.share):>7}  {match.mean:8.3g}  {match.largest:7.5g}"


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
