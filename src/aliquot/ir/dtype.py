"""The types of values."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError


class DType(enum.StrEnum):
    """A scalar type. It equals its name, so `tensor.dtype == "int8"` works.

    INDEX is the type of loop variables and sizes. Its arithmetic is that of the mathematical integers: it is
    carried out in 64 bits, and a function checks before it starts that none of it can overflow. All the other
    integer types wrap. No tensor holds INDEX values.
    """

    BOOL = "bool"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"
    FLOAT16 = "float16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    INDEX = "index"

    def __init__(self, name: str) -> None:
        self.numpy: np.dtype[Any] = np.dtype("int64" if name == "index" else name)
        self.bytes: int = self.numpy.itemsize
        self.bits: int = 8 * self.bytes
        self.is_float: bool = self.numpy.kind == "f"
        self.is_integer: bool = self.numpy.kind in "iu"
        self.is_signed: bool = self.numpy.kind == "i"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer type, or of bool."""
        assert not self.is_float, "a float type's limits are infinite"
        if self is DType.BOOL:
            return 0, 1
        return (-(1 << self.bits - 1), (1 << self.bits - 1) - 1) if self.is_signed else (0, (1 << self.bits) - 1)

    def wrap(self, value: int) -> int:
        """`value` as this integer type holds it."""
        if self is DType.INDEX:
            return value
        low, high = self.limits
        return (value - low) % (high - low + 1) + low


BOOL, INDEX = DType.BOOL, DType.INDEX
INT8, INT16, INT32, INT64 = DType.INT8, DType.INT16, DType.INT32, DType.INT64
UINT8, UINT16, UINT32, UINT64 = DType.UINT8, DType.UINT16, DType.UINT32, DType.UINT64
FLOAT16, FLOAT32, FLOAT64 = DType.FLOAT16, DType.FLOAT32, DType.FLOAT64

MAX_RANK = 32
"""The most axes that a tensor may have."""

MAX_SIZE = 2**31 - 1
"""The longest axis. A product of two sizes therefore fits the 64 bits of INDEX."""


def integer_type(bits: int, *, signed: bool) -> DType:
    return DType(f"{'' if signed else 'u'}int{bits}")


def as_dtype(dtype: Any, argument: str = "dtype") -> DType:
    """The DType for a name or a NumPy dtype. `argument` names it in the error."""
    if isinstance(dtype, DType):
        return dtype
    try:
        if dtype is not None:
            return DType(np.dtype(dtype).name)
    except (TypeError, ValueError):
        pass
    known = ", ".join(each for each in DType if each is not INDEX)
    raise ArgumentTypeError(f"{argument}: got {dtype!r}, expected one of {known}")


def promote(a: DType, b: DType) -> DType:
    """The type in which TVM combines two operands: floats over integers, wide over narrow, unsigned over signed."""
    if a is b:
        return a
    if BOOL in (a, b):
        return b if a is BOOL else a
    a, b = (INT32 if each is INDEX else each for each in (a, b))
    return max(a, b, key=lambda each: (each.is_float, each.bits, not each.is_signed))
