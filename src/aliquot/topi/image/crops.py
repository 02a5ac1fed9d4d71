"""crop_and_resize, whose boxes are read from a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aliquot import te
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.expr import Expr
from aliquot.ir.ops import as_index, cast, clamp, select
from aliquot.resample.arguments import layout_axes
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.tensor import as_tensor
from aliquot.topi.image.interpolation import Filter, common_working_type, convert
from aliquot.topi.image.modes import Sampling, any_outside, sample_crop
from aliquot.topi.image.resize import fill_value, method_named, result_type, spatial_axes


@overridable
def crop_and_resize(
    data: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Sequence[Any],
    layout: str = "NCHW",
    method: str = "bilinear",
    extrapolation_value: float | None = None,
    out_dtype: Any = None,
) -> Tensor:
    """For each box b, the part `boxes[b]` of image `box_indices[b]`, resized to `crop_size`.

    A box is (top, left, bottom, right), from 0 at the centre of the first pixel to 1 at that of the last. Outputs
    beyond the image are `extrapolation_value`, or repeat the edge if that is None.
    """
    axes = spatial_axes(data, layout, "HW", crop_size, argument="crop_size")
    batch_dim = _batch_dim(data, layout)
    _check_boxes(boxes, box_indices)
    method, dtype = method_named(method), result_type(data, out_dtype)
    fill = None if extrapolation_value is None else fill_value(extrapolation_value, dtype)
    taps, working = Filter(-0.75 if method == "cubic" else None), common_working_type(data.dtype, dtype)

    def sample(indices: list[Expr], crops: Sequence[Sampling]) -> Expr:
        """`data` at `indices`, of which those along `crops` still count outputs."""
        if not crops:
            return data[tuple(indices)]
        axis, coordinate = crops[0].axis, crops[0].coordinate
        i = indices[axis.dim]

        def read(source: Expr) -> Expr:
            return sample([*indices[: axis.dim], clamp(source, 0, axis.n - 1), *indices[axis.dim + 1 :]], crops[1:])

        if method == "nearest_neighbor":
            return read(coordinate.rounded(i, "round"))
        values = [read(coordinate.floor(i) + offset) for offset in taps.offsets]
        weights = [cast(taps.weight(coordinate, axis.n, i, offset), working) for offset in taps.offsets]
        return taps.blend(values, weights, may_be_nan=data.dtype.is_float)

    def element(*indices: Expr) -> Expr:
        box, source = indices[batch_dim], list(indices)
        source[batch_dim] = as_index(box_indices[box])
        crops = [sample_crop(axis, boxes[box, side], boxes[box, side + 2]) for side, axis in enumerate(axes)]
        value = convert(sample(source, crops), dtype)
        if fill is None:
            return value
        return select(any_outside(crops, indices), fill, value)

    lengths = {batch_dim: box_indices.shape[0]} | {axis.dim: axis.m for axis in axes}
    return te.compute([lengths.get(dim, n) for dim, n in enumerate(data.shape)], element, "crop_and_resize")


def _batch_dim(data: Tensor, layout: str) -> int:
    letters = layout_axes(layout, data.shape)
    if "N" not in letters or "n" in letters:
        raise ArgumentValueError(f"layout: got {layout!r}, expected one with an axis N that is not packed")
    return letters.index("N")


def _check_boxes(boxes: Tensor, box_indices: Tensor) -> None:
    if not as_tensor(box_indices, "box_indices").dtype.is_integer or box_indices.ndim != 1:
        raise ArgumentTypeError(f"box_indices: got {box_indices}, expected integers of the shape [boxes]")
    if not as_tensor(boxes, "boxes").dtype.is_float:
        raise ArgumentTypeError(f"boxes: got {boxes.dtype}, expected a float type")
    expected = (box_indices.shape[0], 4)
    pairs = zip(boxes.shape, expected, strict=True)
    if boxes.ndim != 2 or any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
        raise ArgumentValueError(f"boxes: got the shape {list(boxes.shape)}, expected {list(expected)}")
