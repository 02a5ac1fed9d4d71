"""The geometry that convolution and pooling share: a window that slides along the height and the width."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aliquot.errors import ArgumentValueError
from aliquot.ir.expr import ZERO, Const, Expr, ExprLike
from aliquot.ir.ops import as_index, select
from aliquot.resample.arguments import is_sequence, layout_axes, one_of
from aliquot.te import Tensor
from aliquot.topi.arguments import as_integer, as_pair
from aliquot.topi.nn.padding import pad


@dataclass(frozen=True, eq=False)
class SlidingWindow:
    """A window of `taps` inputs, `dilation` apart, that moves by `stride` along one padded axis."""

    dim: int
    length: Expr
    taps: Expr
    stride: int
    dilation: int
    before: Expr
    after: Expr
    ceil_mode: bool

    @property
    def count(self) -> Expr:
        """How many outputs there are. In ceil mode the last window may overhang, if it starts before the data ends."""
        room = self.before + self.length + self.after - self.position(0, self.taps - 1) - 1
        if not self.ceil_mode:
            return room // self.stride + 1
        last = (room + self.stride - 1) // self.stride
        return select(last * self.stride < self.before + self.length, last + 1, last)

    def position(self, output: ExprLike, tap: ExprLike) -> Expr:
        """Where a tap of an output lies in the padded axis."""
        return as_index(output) * self.stride + as_index(tap) * self.dilation


def plan_windows(
    data: Tensor,
    layout: str,
    kernel: Sequence[ExprLike],
    strides: tuple[int, int],
    dilations: tuple[int, int],
    padding: Any,
    *,
    ceil_mode: bool = False,
) -> list[SlidingWindow]:
    """The windows along H and along W."""
    letters = layout_axes(layout, data.shape)
    if "H" not in letters or "W" not in letters:
        raise ArgumentValueError(f"layout: got {layout!r}, expected one with the axes H and W, such as 'NCHW'")
    windows = []
    for side, dim in enumerate((letters.index("H"), letters.index("W"))):
        taps = as_index(kernel[side])
        before, after = _pad_widths(padding, side, (taps - 1) * dilations[side])
        window = SlidingWindow(
            dim, data.buffer.shape[dim], taps, strides[side], dilations[side], before, after, ceil_mode
        )
        if isinstance(window.count, Const) and int(window.count) < 1:
            raise ArgumentValueError(
                f"the window spans {window.position(0, taps - 1) + 1} elements of {letters[dim]}, "
                f"expected at most the {before + window.length + after} that {data.name} has with its padding"
            )
        windows.append(window)
    return windows


def _pad_widths(padding: Any, side: int, reach: Expr) -> tuple[Expr, Expr]:
    """The widths before and after H (`side` 0) or W (`side` 1).

    `padding` is "VALID", "SAME", one width, (height, width), or (top, left, bottom, right).
    """
    if isinstance(padding, str):
        total = reach if one_of(padding, ("VALID", "SAME"), "padding") == "SAME" else ZERO
        return (total + 1) // 2, total // 2
    if is_sequence(padding) and len(padding) == 4:
        before, after = (as_integer(width, "padding", 0) for width in padding[side::2])
        return as_index(before), as_index(after)
    width = as_index(as_pair(padding, "padding", 0)[side])
    return width, width


def padded(data: Tensor, windows: Sequence[SlidingWindow], value: Expr) -> Tensor:
    """`data`, with `value` wherever a window reaches past it."""
    befores: list[Expr] = [ZERO] * data.ndim
    afters: list[Expr] = [ZERO] * data.ndim
    for window in windows:
        befores[window.dim], afters[window.dim] = window.before, window.after + window.ceil_mode * (window.stride - 1)
    return data if all(width is ZERO for width in befores + afters) else pad(data, befores, afters, value, "pad_temp")
