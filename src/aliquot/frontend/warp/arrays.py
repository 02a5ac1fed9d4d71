"""`warp` on arrays. The matrix, the fill and every length are arguments of the kernel, so none compiles again."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from aliquot import te
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.resize.arrays import _as_source, _as_target
from aliquot.frontend.warp import kernels
from aliquot.frontend.warp.options import (
    Options,
    coefficients_of,
    fill_items,
    fill_number,
    read_matrix,
    read_options,
    read_size,
)
from aliquot.frontend.warp.tensors import warp_tensor
from aliquot.ir.dtype import as_dtype
from aliquot.ir.evaluate import Array
from aliquot.ir.stmt import PrimFunc
from aliquot.resample.warp.matrices import Rows
from aliquot.resample.warp.profiles import warp_profile_named
from aliquot.resample.warp.request import Warp
from aliquot.runtime.arrays import is_torch_tensor, new_result, to_torch
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.memo import Memo
from aliquot.runtime.torch_breaks import breaks_graphs
from aliquot.target import MOST_CHANNELS
from aliquot.te.overriding import first_wrapper

_AFFINE_ROW = [0.0, 0.0, 1.0]
_NUMBERS = frozenset([int, float])


@breaks_graphs
def warp(
    x: Any,
    matrix: Any,
    size: Any = None,
    method: str = "bilinear",
    *,
    like: str | None = None,
    border: str = "constant",
    fill: Any = 0,
    layout: str | None = None,
    out: Any = None,
) -> Any:
    """`x` moved by an affine or a perspective map, in its own dtype. A torch or a te tensor gives one of its kind.

    matrix: 2x3 or 3x3. It takes an input's (x, y, 1) to the output's, as in OpenCV: pixels are at whole numbers.
    size: The result's (height, width), or None for the input's.
    method: "nearest", "bilinear" or "bicubic". None of them antialiases.
    like: "opencv", "pillow" or "torch" for that library's arithmetic. None is exact mode.
    border: What lies around the image: "constant", "replicate", "reflect", "reflect-101" or "wrap".
    fill: The constant border: one number, or one for each channel.
    layout: A letter of N, C, H and W for each axis. Without it `x` must be HW, or HWC with at most four channels.
    out: An array of the result's shape and dtype, to fill and return.
    """
    source = x
    if type(x) is not np.ndarray or type(matrix) is not np.ndarray or type(fill) is not int or not _is_plain(size):
        rows = matrix if isinstance(matrix, list | tuple) else ()
        if (traced := first_wrapper((x, matrix, size, fill, *rows))) is not None:  # It calls again, with tensors.
            keywords = {"like": like, "border": border, "fill": fill, "layout": layout, "out": out}
            return traced.__tensor_function__(warp, (x, matrix, size, method), keywords)
        if isinstance(x, te.Tensor):
            if out is not None:
                raise ArgumentValueError("out: got an array to fill, but x is a te.Tensor; leave `out` out")
            return warp_tensor(x, matrix, size, method, like=like, border=border, fill=fill, layout=layout)
    if type(x) is not np.ndarray or not x.dtype.isnative:
        if hasattr(type(x), "getbands"):
            raise ArgumentTypeError(
                "x: got a Pillow image, expected an array; pass np.asarray(image), or use aliquot.compat.pillow"
            )
        source = _as_source(x)
    plan = plan_for(source, size, method, like, border, fill, layout)
    entries = read_matrix(matrix)
    if like is None and entries[-1] == _AFFINE_ROW and len(entries) == 3:  # The same pixels, without the division.
        entries = entries[:2]
    result = plan.run(source, coefficients_of(plan.options.profile, entries), out)
    return to_torch(result) if out is None and source is not x and is_torch_tensor(x) else result


class Plan:
    """How to run every call that differs only in its pixels and its matrix."""

    def __init__(
        self, x: Array, size: object, method: str, like: str | None, border: str, fill: object, layout: str | None
    ) -> None:
        self.options = options = read_options(x.shape, method, like, border, layout)
        if not all(x.shape[dim] for dim in options.dims):
            raise ArgumentValueError(f"x: got the shape {x.shape}, expected a height and a width of at least 1")
        self._size = read_size(options, x.shape, size)
        if not all(type(length) is int for length in self._size):
            raise ArgumentTypeError(f"size: got {size!r}, expected integers, as x is an array")
        lengths = dict(zip(options.dims, self._size, strict=True))
        self.shape = tuple(lengths.get(dim, length) for dim, length in enumerate(x.shape))
        dtype, channels = as_dtype(x.dtype, "the dtype of x"), options.channels(x.shape)
        self._fill = np.empty(channels, x.dtype)
        self._fill[:] = [fill_number(each, dtype) for each in fill_items(fill, channels)]
        # A few interleaved channels share vector lanes if their number is a constant. OpenCV's arithmetic needs it.
        is_constant = options.channel_dim == x.ndim - 1 and channels <= MOST_CHANNELS
        self._channels = channels if is_constant or like == "opencv" else None
        self._like = like
        self._kernels: dict[Hashable, tuple[Kernel, Hashable]] = {}

    def run(self, x: Array, coefficients: Rows, out: Any = None) -> Any:
        """`coefficients` are the profile's, and have been checked."""
        form = len(coefficients), self.options.profile.case(coefficients, self._size, self.options.method)
        target = new_result(self.shape, x.dtype, "size") if out is None else out
        table: Array = np.array(coefficients)
        kernel, key = self._kernels.get(form, (None, None))
        is_alike = type(target) is np.ndarray and target.dtype is x.dtype
        if kernel and is_alike and kernel._repeat(key, x, table, self._fill, target):
            return target
        array = _as_target(target, self.shape, x.dtype)
        if array.size:
            kernel = self._kernel(x.dtype, *form)
            arrays = x.copy() if np.may_share_memory(x, array) else x, table, self._fill, array
            kernel(*arrays)
            self._kernels[form] = kernel, tuple(part for each in arrays for part in (each.dtype, each.shape))
        return target

    def _kernel(self, dtype: np.dtype[Any], rows: int, case: str | None) -> Kernel:
        profile, *algorithm = self.options
        name = f"warp ({self.options.method}, like {profile.name})"
        return kernels.kernel_for(name, _function, self._like, tuple(algorithm), dtype, self._channels, rows, case)


_plans = Memo[Plan]()


def plan_for(
    x: Array, size: object, method: str, like: str | None, border: str, fill: object, layout: str | None
) -> Plan:
    """It is remembered, as on a small image reading the arguments would take longer than the work."""
    if not (_is_plain(size) and _NUMBERS.issuperset(map(type, fill if type(fill) is tuple else (fill,)))):
        return Plan(x, size, method, like, border, fill, layout)
    call = x.shape, x.dtype, size, method, like, border, repr(fill), layout  # 0.0 equals -0.0.
    try:
        return _plans[call]
    except (KeyError, TypeError):  # An argument that cannot be hashed is about to be refused.
        pass
    return _plans.keep(call, Plan(x, size, method, like, border, fill, layout))


def _is_plain(size: object) -> bool:
    """Whether an equal size surely means the same. A length of 2.0 or of True equals an integer, but is refused."""
    return size is None or (type(size) is tuple and len(size) == 2 and type(size[0]) is int is type(size[1]))


def _function(
    like: str | None,
    algorithm: tuple[Any, ...],
    dtype: np.dtype[Any],
    channels: int | None,
    rows: int,
    case: str | None,
) -> PrimFunc:
    options = Options(warp_profile_named(like), *algorithm)
    names = {options.dims[0]: "H", options.dims[1]: "W", options.channel_dim: channels or "C"}
    x = kernels.symbolic([names.get(dim, "N") for dim in range(options.ndim)], dtype, "x")
    coefficients = kernels.symbolic((rows, 3), "float64", "coefficients")
    fill = kernels.symbolic([options.channels(x.shape)], dtype, "fill")
    request = Warp(options.source(x, fill), coefficients, (te.var("OH"), te.var("OW")), options.method, case)
    return te.create_prim_func([x, coefficients, fill, options.profile.warp(request)])
