"""OpenCV 5's `resize` with IPP off: which of its algorithms serves each method, dtype and pair of sizes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from aliquot import te
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT16, UINT8, UINT16
from aliquot.ir.expr import FALSE, ONE, Expr
from aliquot.ir.ops import all_of, select
from aliquot.resample.emulation import double, require_at_most_two_axes, require_dtype, scaled_centres, slack
from aliquot.resample.opencv import area, filters
from aliquot.resample.opencv.image import Image, factor, step
from aliquot.resample.request import Axis, Profile, Request
from aliquot.resample.resampler import Index, copy_nearest, looked_up
from aliquot.resample.running_sum import running_sum
from aliquot.te import Tensor
from aliquot.te.variants import choose


def _resize(x: Tensor, request: Request) -> Tensor:
    require_at_most_two_axes(request, "opencv")
    same_shape = all_of(axis.unchanged for axis in request.axes)
    if request.method == "nearest":
        return copy_nearest(x, [(axis, _nearest(axis, same_shape)) for axis in request.axes])
    if request.method == "nearest-exact":
        return copy_nearest(x, [(axis, _nearest_exact(axis)) for axis in request.axes])
    require_dtype(x, request, "opencv", (UINT8, UINT16, INT16, FLOAT32, FLOAT64))

    def filtered(name: str) -> Tensor:
        if len(request.axes) == 1:
            return _filter_line(x, request, name)
        height, width = request.axes
        return _filter(Image(x, height, width, request.channel_dim), request.method, name)

    def copied(name: str) -> Tensor:
        return copy_nearest(x, [(axis, lambda i: i) for axis in request.axes], name)

    # OpenCV copies an image whose shape stays. For integers and a step of 1, so does every filter.
    filters_copy = x.dtype.is_integer and all(axis.scale is None for axis in request.axes)
    return choose(FALSE if filters_copy else same_shape, copied, filtered, "resize")


def _nearest(axis: Axis, same_shape: Expr) -> Index:
    distance = step(axis) if axis.scale is None else select(same_shape, 1, step(axis))
    exact = scaled_centres(axis).leftmost
    return looked_up(axis, lambda i: double(i) * distance, exact, slack(axis), f"source_{axis.name}")


def _nearest_exact(axis: Axis) -> Index:
    distance, name = double(axis.n) / double(axis.m), f"source_{axis.name}"
    return looked_up(axis, running_sum(distance * 0.5, distance, axis.m, name), axis.centres.nearest, slack(axis), name)


def _filter_line(x: Tensor, request: Request, name: str) -> Tensor:
    """Filters one axis as an image of one row. The pass down its columns still rounds, and helps pick the algorithm."""
    (axis,) = request.axes
    pixels = te.compute((1, *x.shape), lambda _, *indices: x[indices], "line")
    channel_dim = None if request.channel_dim is None else request.channel_dim + 1
    image = Image(pixels, Axis(0, "h", ONE, ONE), replace(axis, dim=axis.dim + 1), channel_dim)
    resized = _filter(image, request.method, "resized_line")
    return te.compute(resized.shape[1:], lambda *indices: resized[(0, *indices)], name)


def _filter(image: Image, method: str, name: str) -> Tensor:
    if method == "bicubic":
        return filters.cubic(image, name)
    if method == "lanczos":
        return filters.lanczos(image, name)
    block_means, halves = partial(area.block_means, image), area.halves(image)
    is_exact = method == "bilinear-exact" and image.pixels.dtype.is_integer
    usual = partial(filters.linear_exact if is_exact else filters.linear, image)
    if method == "area":
        shrinks = all_of(axis.m <= axis.n if axis.scale is None else factor(axis) <= 1 for axis in image.axes)
        shrunk = partial(choose, area.has_whole_steps(image), block_means, partial(area.overlaps, image))
        usual = partial(choose, shrinks, shrunk, partial(filters.enlarging_area, image))
    # OpenCV halves an image by the means of its blocks, whatever the filter.
    halves &= ~image.channels.equal(2) if is_exact else True
    if all(axis.scale is None for axis in image.axes):
        return choose(halves, partial(area.halved, image), usual, name)
    return choose(halves & (method != "area" and image.pixels.dtype.is_integer), block_means, usual, name)


OPENCV_5 = Profile(
    "opencv",
    _resize,
    methods=("nearest", "nearest-exact", "bilinear", "bilinear-exact", "area", "bicubic", "lanczos"),
    options=frozenset({"scale"}),
    scale_rounding="round",
)
