"""torchvision's `roi_align`, which ONNX copied: each bin of a box pools a lattice of bilinear samples."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aliquot import te
from aliquot.ir.dtype import INT32, DType
from aliquot.ir.expr import ZERO, Expr
from aliquot.ir.ops import as_index, cast, clamp, maximum, minimum, rounded, select
from aliquot.resample.torch.grids import working_type
from aliquot.resample.warp.source import LINEAR_TAPS, pixel_at
from aliquot.te import Tensor

_MARGIN = 2
"""Samples that are taken beyond each end of the image, for the rounding of their places."""


@dataclass(frozen=True)
class _Samples:
    """The samples along one axis. Each function takes the number of a box and of a bin."""

    count: Callable[[Expr], Expr]
    """How many each bin of a box has, as a float."""
    taken: Callable[[Expr, Expr], Expr]
    """How many of them are worth looking at."""
    sample: Callable[[Expr, Expr, Expr], Sequence[Expr]]
    """For one of those: its pixel, its fraction, and whether it is near enough to the image to count."""


def pool_boxes(
    x: Tensor,
    image_of: Callable[[Expr], Expr],
    corners: Tensor,
    size: Sequence[Expr],
    scale: Expr,
    sampling_ratio: int,
    *,
    aligned: bool,
    largest: bool = False,
) -> Tensor:
    """`x` is NCHW, and the result [boxes, C, *size]. In between the channels are last, as all share each sample.

    Box b is in the image `image_of(b)`, and its row of `corners` ends with (left, top, right, bottom).
    `largest` is ONNX's mode "max", which takes the largest of all the weighted taps.
    """
    dtype, (images, channels, height, width), boxes = working_type(x.dtype), x.buffer.shape, corners.shape[0]
    pixels = te.compute((images, height, width, channels), lambda n, y, w, c: x[n, c, y, w], "interleaved")

    def samples(side: int, n: Expr, m: Expr, name: str) -> _Samples:
        def extent(box: Expr) -> tuple[Expr, Expr]:
            edges = (cast(corners[box, corners.shape[1] - 4 + each], dtype) for each in (side, side + 2))
            start, stop = (edge * cast(scale, dtype) - (0.5 if aligned else 0.0) for edge in edges)
            return start, (stop - start if aligned else maximum(stop - start, 1.0)) / cast(m, dtype)

        starts, bins = te.compute((boxes,), extent, f"boxes_{name}")
        return _samples(starts, bins, n, m, sampling_ratio, dtype, name)

    rows, columns = samples(1, height, size[0], "h"), samples(0, width, size[1], "w")

    def pooled(box: Expr, row: Expr, column: Expr, channel: Expr) -> Expr:
        image = clamp(as_index(image_of(box)), 0, images - 1)
        down, across = rows.taken(box, row), columns.taken(box, column)
        j, i = te.reduce_axis((0, down), "j"), te.reduce_axis((0, across), "i")
        (top, v, has_row), (left, u, has_column) = rows.sample(box, row, j), columns.sample(box, column, i)

        def tap(dy: int, dx: int) -> Expr:
            place = clamp(as_index(top) + dy, 0, height - 1), clamp(as_index(left) + dx, 0, width - 1)
            weight = (v if dy else 1 - v) * (u if dx else 1 - u)
            return weight * cast(pixels[(image, *place, channel)], dtype)

        taps = (tap(dy, dx) for dy in LINEAR_TAPS for dx in LINEAR_TAPS)
        value = select(has_row & has_column, functools.reduce(maximum if largest else operator.add, taps), 0.0)
        if largest:
            return select((down > 0) & (across > 0), te.max(value, axis=[j, i]), 0.0)
        count = rows.count(box) * columns.count(box)
        mean: Expr = te.sum(value, axis=[j, i]) / select(count > 1, count, 1.0)
        return mean

    means = te.compute((boxes, *size, channels), pooled, "pooled")
    return te.compute((boxes, channels, *size), lambda b, c, y, w: cast(means[b, y, w, c], x.dtype), "roi_align")


def _samples(starts: Tensor, bins: Tensor, n: Expr, m: Expr, ratio: int, dtype: DType, name: str) -> _Samples:
    def count(box: Expr) -> Expr:
        return cast(ratio, dtype) if ratio > 0 else rounded("ceil", bins[box])

    def edge(box: Expr, bin: Expr) -> Expr:
        return starts[box] + cast(bin, dtype) * bins[box]

    def sample(box: Expr, bin: Expr, number: Expr) -> tuple[Expr, Expr, Expr]:
        p = edge(box, bin) + (cast(number, dtype) + 0.5) * bins[box] / count(box)
        inside = clamp(p, 0.0, cast(n - 1, dtype))
        return pixel_at(inside), inside - rounded("floor", inside), (p >= -1) & (p <= cast(n, dtype))

    if ratio > 0:
        tables = te.compute((starts.shape[0], m, ratio), sample, f"samples_{name}")
        return _Samples(count, lambda box, bin: as_index(ratio), lambda *at: [table[at] for table in tables])

    def near_image(box: Expr, bin: Expr) -> tuple[Expr, Expr]:
        """A wild box has billions of samples, but they are over half a pixel apart, so few are near the image."""
        low, high = ((end - edge(box, bin)) * count(box) / bins[box] for end in (-1.0, cast(n, dtype)))
        first, stop = (
            maximum(rounded("floor", low) - _MARGIN, 0.0),
            minimum(rounded("ceil", high) + _MARGIN, count(box)),
        )
        return first, cast(select(count(box) > 1, stop - first, count(box)), INT32)

    firsts, lengths = te.compute((starts.shape[0], m), near_image, f"samples_{name}")

    def numbered(box: Expr, bin: Expr, k: Expr) -> tuple[Expr, Expr, Expr]:
        return sample(box, bin, select(count(box) > 1, firsts[box, bin], 0.0) + cast(k, dtype))

    most = 2 * (n + 2 + _MARGIN)
    return _Samples(count, lambda box, bin: clamp(as_index(lengths[box, bin]), ZERO, most), numbered)
