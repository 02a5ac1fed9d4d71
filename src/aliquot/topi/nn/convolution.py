"""Convolution in two dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, const
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.scalar import element_type
from aliquot.te.tensor import as_tensor, require
from aliquot.topi.arguments import as_pair
from aliquot.topi.nn.sliding import padded, plan_slides


@overridable
def conv2d(
    input: Tensor,
    filter: Tensor,
    strides: int | Sequence[int],
    padding: int | str | Sequence[int],
    dilation: int | Sequence[int],
    data_layout: str = "NCHW",
    kernel_layout: str = "",
    out_dtype: Any = None,
) -> Tensor:
    """The cross-correlation of `input`, padded with zeros, and `filter`; multiplied and summed in `out_dtype`.

    `padding` is "VALID", "SAME", one width, (height, width) or (top, left, bottom, right).
    The kernel's layout is by default OIHW where channels come before H, and else HWIO.
    """
    _require_layout(data_layout, "NCHW", as_tensor(input, "input"), "data_layout")
    kernel_layout = kernel_layout or ("OIHW" if data_layout.index("C") < data_layout.index("H") else "HWIO")
    _require_layout(kernel_layout, "OIHW", as_tensor(filter, "filter"), "kernel_layout")
    dtype = input.dtype if out_dtype is None else element_type(out_dtype, "out_dtype")
    data_lengths = dict(zip(data_layout, input.buffer.shape, strict=True))
    kernel = dict(zip(kernel_layout, filter.buffer.shape, strict=True))
    steps, gaps = as_pair(strides, "strides", 1), as_pair(dilation, "dilation", 1)
    rows, columns = plan_slides(input, data_layout, (kernel["H"], kernel["W"]), steps, gaps, padding)
    source = padded(input, (rows, columns), const(0, input.dtype))
    rc, ry, rx = (te.reduce_axis((0, kernel[letter]), name) for letter, name in (("I", "rc"), ("H", "ry"), ("W", "rx")))

    def element(*indices: Expr) -> Expr:
        at = dict(zip(data_layout, indices, strict=True))
        read = {"N": at["N"], "C": rc, "H": rows.position(at["H"], ry), "W": columns.position(at["W"], rx)}
        tap = {"O": at["C"], "I": rc, "H": ry, "W": rx}
        value, weight = source[[read[each] for each in data_layout]], filter[[tap[each] for each in kernel_layout]]
        in_memory_order = [tap["I" if letter == "C" else letter] for letter in data_layout if letter != "N"]
        total: Expr = te.sum(cast(value, dtype) * cast(weight, dtype), axis=in_memory_order)
        return total

    lengths = {"N": data_lengths["N"], "C": kernel["O"], "H": rows.count, "W": columns.count}
    result = te.compute([lengths[letter] for letter in data_layout], element, f"conv2d_{data_layout.lower()}")
    mismatch = f"filter: got {kernel['I']} input channels, expected the {data_lengths['C']} that {input.name} has"
    require(result, kernel["I"].equal(data_lengths["C"]), mismatch)
    return result


def _require_layout(layout: object, letters: str, tensor: Tensor, argument: str) -> None:
    if not isinstance(layout, str) or sorted(layout) != sorted(letters):
        raise ArgumentValueError(f"{argument}: got {layout!r}, expected the letters {letters} in any order")
    if tensor.ndim != len(letters):
        raise ArgumentValueError(f"{tensor.name}: got the shape {list(tensor.shape)}, expected the 4 axes {layout}")
