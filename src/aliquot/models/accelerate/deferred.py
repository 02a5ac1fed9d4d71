"""An image, and what is still to be done to it. However many steps add to that, it stays the work of one kernel."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from aliquot.ir.evaluate import Array
from aliquot.models.filters import Filter
from aliquot.models.pillow_memory import stored_pixels, view
from aliquot.models.pixels import Operation, Recipe, Warping, as_stored, is_planar, kernel_for
from aliquot.resample.pillow.warp import PILLOW_WARP
from aliquot.resample.warp.matrices import Rows
from aliquot.runtime.arrays import new_result
from aliquot.runtime.rehearsal import rehearsal

PILLOW_CHANNELS = {"L": 1, "RGB": 3}
"""The modes that kernels read."""

_MOST_PIXELS_CROPPED = 1 << 21
"""Half of what a block of Pillow's memory holds."""

_Numbers: TypeAlias = tuple[float, ...]


class Axis(NamedTuple):
    """The source's pixels from `start` to `stop` become `resized` pixels.

    Of those, `kept` from `first` on go to `offset` in a result of `length`, whose other pixels are margin.
    """

    start: int
    stop: int
    resized: int
    first: int
    kept: int
    offset: int
    length: int
    flipped: bool = False

    @staticmethod
    def resizing(start: int, stop: int, length: int) -> Axis:
        return Axis(start, stop, length, 0, length, 0, length)

    def crop(self, begin: int, length: int) -> Axis:
        """What lies outside the old result becomes margin."""
        end = self.offset + self.kept
        low, high = max(begin, self.offset), min(begin + length, end)
        if high <= low:
            return Axis(self.start, self.stop, self.resized, 0, 0, 0, length)
        first = self.first + (end - high if self.flipped else low - self.offset)
        return Axis(self.start, self.stop, self.resized, first, high - low, low - begin, length, self.flipped)

    def flip(self) -> Axis:
        return self._replace(offset=self.length - self.offset - self.kept, flipped=not self.flipped)

    def narrowed(self, length: int) -> Axis:
        """For an axis that is not resized yet: the kept pixels alone, resized to `length`."""
        return Axis.resizing(self.start + self.first, self.start + self.first + self.kept, length)


class Deferred:
    """The kernel's order is crop, resize or warp, crop and pad, flip, arithmetic. Steps are moved to their place in it.

    Where that would change a value, as for a second resize, what is pending is computed and becomes the source.
    """

    def __init__(self, source: Image.Image | Array) -> None:
        """`source` is a Pillow image of a mode in `PILLOW_CHANNELS`, or HWC bytes or float32 with any strides."""
        if isinstance(source, Image.Image):
            self.channels = PILLOW_CHANNELS[source.mode]
            self._start_from(source, source.height, source.width)
        else:
            self.channels = source.shape[2]
            self._start_from(source, *source.shape[:2])
        self.passes = 1
        """How many kernels it will have taken."""

    def _start_from(self, source: Image.Image | Array, height: int, width: int) -> None:
        self._source = source
        self._rows, self._columns = Axis.resizing(0, height, height), Axis.resizing(0, width, width)
        self._filter: Filter | Warping | None = None
        self._warp_inputs: tuple[Array, ...] = ()
        self._has_window = self._may_mirror = False
        """They follow from the steps and not from their parameters, so that every draw takes the same kernel."""
        self._operations: tuple[Operation, ...] = ()
        self._operands: tuple[_Numbers, ...] = ()
        self._fill: _Numbers = ()
        self._filled_after = 0
        """How many of the operations came before the margin."""

    @property
    def size(self) -> tuple[int, int]:
        return self._rows.length, self._columns.length

    @property
    def is_float(self) -> bool:
        return bool(self._operations) or self._reads_floats

    @property
    def _reads_floats(self) -> bool:
        return isinstance(self._source, np.ndarray) and self._source.dtype == np.float32

    @property
    def _has_margin(self) -> bool:
        return (self._rows.kept, self._columns.kept) != self.size

    @property
    def box(self) -> tuple[slice, slice] | None:
        """The rows and columns of the first source that are the result, if nothing but cropping was asked for."""
        rows, columns = self._rows.narrowed(self._rows.kept), self._columns.narrowed(self._columns.kept)
        is_changed = self._filter or self._operations or self._rows.flipped or self._columns.flipped
        if is_changed or self._has_margin or self.passes > 1:
            return None
        return slice(rows.start, rows.stop), slice(columns.start, columns.stop)

    def crop(self, top: int, left: int, height: int, width: int, fill: Sequence[float] = (0,)) -> None:
        """The box may reach outside the image, and so pad it with `fill`: one number, or one for each channel."""
        if top < 0 or left < 0 or top + height > self._rows.length or left + width > self._columns.length:
            if self._has_margin and not np.all(self._margin() == np.array(fill, np.float32)):
                self._settle()
            self._fill, self._filled_after = tuple(fill), len(self._operations)
        self._rows, self._columns = self._rows.crop(top, height), self._columns.crop(left, width)
        self._has_window = True

    def mirror(self, happens: bool) -> None:
        """Left and right. A mirror that does not happen is noted too, so that both draws share a kernel."""
        self._may_mirror = True
        if happens:
            self._columns = self._columns.flip()

    def turn_over(self) -> None:
        """Top and bottom."""
        self._rows = self._rows.flip()

    def resize(self, height: int, width: int, method: Filter) -> None:
        """Of bytes. No filter is quite symmetric, so it cannot go before a flip."""
        self._resample(height, width, None if (height, width) == self.size else method)

    def warp(self, height: int, width: int, coefficients: Rows, method: str, fill: Sequence[int]) -> None:
        """Pillow's `transform`, of bytes. `fill` is one number, or one for each channel."""
        case = PILLOW_WARP.case(coefficients, (height, width), method)
        self._resample(height, width, Warping(method, len(coefficients), case))
        colour = [*fill] * (self.channels // len(fill))
        self._warp_inputs = np.array(coefficients, np.float64), np.array([*colour, 255], np.uint8)

    def _resample(self, height: int, width: int, method: Filter | Warping | None) -> None:
        assert not self.is_float
        if self._filter or self._has_margin or self._rows.flipped or self._columns.flipped:
            self._settle()
        self._filter = method
        self._has_window = self._may_mirror = False
        self._rows, self._columns = self._rows.narrowed(height), self._columns.narrowed(width)

    def apply(self, operation: Operation, operands: Sequence[float]) -> None:
        """`operands` are one number, or one for each channel."""
        self._operations += (operation,)
        self._operands += (tuple(operands) * (self.channels // len(operands)),)

    def _settle(self) -> None:
        """The new source has the layout of the old one, so that the next kernel is the same either way."""
        source = self._source
        stored = source.shape[2] if isinstance(source, np.ndarray) else 4 if self.channels == 3 else 1
        planar = isinstance(source, np.ndarray) and is_planar(source)
        pixels = self.compute(planar=planar, channels=self.channels if self.is_float else stored)
        self._start_from(pixels, *self.size)
        self.passes += 1

    def compute(self, *, planar: bool, channels: int | None = None) -> Array:
        """The result, indexed as HWC whatever its order in memory."""
        dtype, channels = np.dtype(np.float32 if self.is_float else np.uint8), channels or self.channels
        out = new_result((channels, *self.size) if planar else (*self.size, channels), dtype, "size")
        out = out.transpose(1, 2, 0) if planar else out
        self.write(out)
        return out

    def write(self, out: Array) -> None:
        """`out` is indexed as HWC. It may have the unused fourth byte of a Pillow image."""
        rows, columns = self._rows, self._columns
        if self._has_margin:  # It is filled apart, so the kernel tests no pixel for being in it.
            line = np.empty_like(out[0])  # NumPy copies a row much faster than it repeats a pixel.
            line[:, : self.channels], line[:, self.channels :] = self._margin(), 255
            bottom, right = rows.offset + rows.kept, columns.offset + columns.kept
            out[: rows.offset] = out[bottom:] = line
            out = out[rows.offset : bottom]
            out[:, : columns.offset], out[:, right:] = line[: columns.offset], line[right:]
            out = out[:, columns.offset : right]
            if out.size == 0:
                return
        if self._filter is None:
            rows, columns = rows.narrowed(rows.kept), columns.narrowed(columns.kept)
        source = self._read(rows, columns)
        scalars = {"mirrored": int(self._columns.flipped)} if self._may_mirror else {}
        out = out[::-1] if self._rows.flipped else out
        window = {"top": rows.first, "left": columns.first, "RH": rows.resized, "RW": columns.resized}
        self._run(source, out, self._filter, scalars | window if self._filter and self._has_window else scalars)
        if (
            isinstance(self._filter, Filter) and rehearsal()
        ):  # An image that has the right size already takes no filter.
            corner = tuple(map(slice, map(min, source.shape[:2], out.shape[:2])))
            self._run(source[corner], out[corner], None, scalars)

    def _read(self, rows: Axis, columns: Axis) -> Array:
        source, box = self._source, (columns.start, rows.start, columns.stop, rows.stop)
        if isinstance(source, Image.Image):
            if (pixels := view(source)) is None:  # A large image lies in several blocks, but a part of it may not.
                is_small = (rows.stop - rows.start) * (columns.stop - columns.start) <= _MOST_PIXELS_CROPPED
                if is_small and (part := view(source.crop(box))) is not None:
                    return np.atleast_3d(part)
                pixels = stored_pixels(source, box)
            source = np.atleast_3d(np.asarray(source) if pixels is None else pixels)
        return source[rows.start : rows.stop, columns.start : columns.stop]

    def _run(self, source: Array, out: Array, method: Filter | Warping | None, scalars: dict[str, int]) -> None:
        if source.shape[2] < out.shape[2]:  # Only a Pillow that hides its memory gives three bytes for a pixel.
            out = out[..., : source.shape[2]]
        (source, source_layout), (target, layout) = as_stored(source), as_stored(out)
        recipe = Recipe(
            source_layout, source.shape[source_layout.index("C")], method, self._operations, layout, out.shape[2],
            reads_floats=self._reads_floats, has_window="top" in scalars, may_mirror=self._may_mirror,
        )  # fmt: skip
        operands = [np.array(self._operands, np.float64)] if self._operands else []
        if isinstance(method, Warping):
            coefficients, fill = self._warp_inputs
            operands = [coefficients, fill[: recipe.source_channels], *operands]
        kernel_for(recipe)(source, *operands, target, **scalars)

    def _margin(self) -> Array:
        """The fill, after the operations that followed it."""
        later = slice(self._filled_after, None)
        return _operated(self._fill, self._operations[later], self._operands[later])


@functools.lru_cache(maxsize=64)
def _operated(values: _Numbers, operations: tuple[Operation, ...], operands: tuple[_Numbers, ...]) -> Array:
    result = np.array(values, np.float32)
    for operation, numbers in zip(operations, operands, strict=True):
        if operation == "multiply in float64":
            result = (result * np.array(numbers, np.float64)).astype(np.float32)
        else:
            result = getattr(np, operation)(result, np.array(numbers, np.float32))
    return result
