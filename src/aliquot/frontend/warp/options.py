"""Reading the arguments of `warp`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.resize.options import default_layout
from aliquot.ir.dtype import MAX_SIZE, DType
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import Expr
from aliquot.resample.arguments import as_items, is_sequence, layout_axes, one_of
from aliquot.resample.warp.matrices import LARGEST_ENTRY, Rows, inverse, is_moderate
from aliquot.resample.warp.profiles import warp_profile_named
from aliquot.resample.warp.request import METHODS, WarpProfile
from aliquot.resample.warp.source import BORDERS, Source
from aliquot.runtime.arrays import as_array, is_torch_tensor, require_unmasked
from aliquot.te import Tensor
from aliquot.te.tensor import as_shape

MATRIX_SHAPES = (2, 3), (3, 3)
FINITE = f"finite numbers below {LARGEST_ENTRY:g}"
INVERTIBLE = "one that has an inverse; this one maps the image onto a line or a point, or nearly so"
_NO_HORIZON = "one whose horizon misses the result's top left corner, as Pillow divides by that; leave `like` out"


class Options(NamedTuple):
    """The arguments that choose an algorithm. None depends on a length."""

    profile: WarpProfile
    method: str
    border: str
    ndim: int
    dims: tuple[int, int]
    """The dimensions of the height and the width."""
    channel_dim: int | None

    def source(self, x: Tensor, fill: Tensor) -> Source:
        return Source(x, self.dims, self.channel_dim, self.border, fill)

    def channels(self, shape: Sequence[Any]) -> Any:
        return 1 if self.channel_dim is None else shape[self.channel_dim]


def read_options(shape: Sequence[object], method: object, like: object, border: object, layout: object) -> Options:
    profile = warp_profile_named(like)
    method, border = one_of(method, METHODS, "method"), one_of(border, BORDERS, "border")
    if border not in profile.borders:
        known = ", ".join(map(repr, profile.borders))
        raise ArgumentValueError(f"border: got {border!r}, but like={like!r} has only {known}")
    if len(shape) < 2:
        raise ArgumentValueError(f"x: got the shape {tuple(shape)}, expected a height and a width")
    letters = layout_axes(default_layout(shape, has_depth=False) if layout is None else layout, shape)
    if not {*"HW"} <= {*letters} <= {*"NCHW"}:
        raise ArgumentValueError(f"layout: got {layout!r}, expected the letters H and W, and perhaps N and C")
    dims = letters.index("H"), letters.index("W")
    return Options(profile, method, border, len(shape), dims, letters.index("C") if "C" in letters else None)


def read_size(options: Options, shape: Sequence[Any], size: object) -> tuple[Any, ...]:
    """The result's height and width: integers, or expressions."""
    if size is None:
        return tuple(shape[dim] for dim in options.dims)
    lengths = as_items(size, 2, "size", "(height, width)")
    if not all(isinstance(each, int | np.integer | Expr) and not isinstance(each, bool) for each in lengths):
        raise ArgumentTypeError(f"size: got {size!r}, expected (height, width) in integers")
    if not all(isinstance(each, Expr) or 0 < each <= MAX_SIZE for each in lengths):
        raise ArgumentValueError(f"size: got {size!r}, expected every length in 1..{MAX_SIZE}")
    return tuple(as_shape(each, "size")[0] if isinstance(each, Expr) else int(each) for each in lengths)


def read_matrix(matrix: Any, argument: str = "matrix", shapes: Sequence[tuple[int, int]] = MATRIX_SHAPES) -> Rows:
    """The entries, as finite Python floats."""
    if type(matrix) is not np.ndarray or matrix.dtype.char != "d":
        matrix = _as_floats(matrix, argument)
    if matrix.shape not in shapes:
        raise ArgumentValueError(f"{argument}: got the shape {matrix.shape}, expected {' or '.join(map(str, shapes))}")
    rows: Rows = matrix.tolist()
    if not is_moderate(rows):
        raise ArgumentValueError(f"{argument}: got {rows}, expected {FINITE}")
    return rows


def _as_floats(matrix: Any, argument: str) -> Array:
    if isinstance(matrix, Tensor):
        raise ArgumentTypeError(f"{argument}: got a te.Tensor, but x is an array; pass both as one or as the other")
    require_unmasked(matrix, argument)
    given = as_array(matrix, argument) if is_torch_tensor(matrix) else matrix
    try:
        array = np.asarray(given)
        if array.dtype.kind in "iuf" or all(isinstance(each, numbers.Real) for each in array.flat):
            return array.astype(np.float64)
    except (ValueError, OverflowError):
        pass
    raise ArgumentTypeError(f"{argument}: got {matrix!r}, expected rows of three real numbers")


def coefficients_of(profile: WarpProfile, matrix: Rows, argument: str = "matrix") -> Rows:
    coefficients = profile.invert(matrix)
    if not is_moderate(coefficients):
        expected = _NO_HORIZON if profile.name == "pillow" and is_moderate(inverse(matrix)) else INVERTIBLE
        raise ArgumentValueError(f"{argument}: got {matrix}, expected {expected}")
    return coefficients


def fill_items(fill: Any, channels: Any) -> tuple[Any, ...]:
    """One value for all channels, or one for each."""
    if is_torch_tensor(fill) or isinstance(fill, np.ndarray):
        fill = as_array(fill, "fill").tolist()
    if not is_sequence(fill):
        return (fill,)
    if not fill or (isinstance(channels, int) and len(fill) not in (1, channels)):
        raise ArgumentValueError(f"fill: got {fill!r}, expected one number, or one for each of {channels} channels")
    return tuple(fill)


def fill_number(value: Any, dtype: DType) -> Any:
    """A fill as a NumPy scalar. It may be rounded to a float type, but not cut to fit an integer one."""
    if not isinstance(value, numbers.Real | np.bool_):
        raise ArgumentTypeError(f"fill: got {value!r}, expected a number, or one for each channel")
    number: Any = value.item() if isinstance(value, np.generic) else value
    if dtype.is_float:
        if float(np.finfo(dtype.numpy).max) < abs(number) < math.inf:
            raise ArgumentValueError(f"fill: got {value}, expected a number that {dtype} holds")
        return dtype.numpy.type(number)
    low, high = dtype.limits
    if not (low <= number <= high and number == int(number)):
        raise ArgumentValueError(f"fill: got {value}, expected {whole_numbers(dtype)}")
    return dtype.numpy.type(int(number))


def whole_numbers(dtype: DType) -> str:
    return f"a whole number in {dtype.limits[0]}..{dtype.limits[1]}, as x is {dtype}"
