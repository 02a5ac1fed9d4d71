"""TVM's arrays and its CPU device, so that code which calls TVM's kernels can call ours. An array wraps NumPy's."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.evaluate import Array
from aliquot.runtime.arrays import as_array, new_result, require_unmasked
from aliquot.te.scalar import element_type


@dataclass(frozen=True)
class Device:
    """The CPU. There is no other device."""

    def sync(self) -> None:
        """Nothing is left to wait for: a call returns when its kernel is done."""


def cpu(dev_id: int = 0) -> Device:
    return Device()


def device(dev_type: Any, dev_id: int = 0) -> Device:
    """The device of "cpu", or of a target that starts "llvm"."""
    if not isinstance(dev_type, str) or dev_type.split()[:1] not in (["cpu"], ["llvm"]):
        raise ArgumentValueError(f'dev_type: got {dev_type!r}, expected "cpu" or "llvm"; there is no other device')
    return Device()


class Tensor:
    """An array that a kernel reads or fills in place."""

    device = Device()

    def __init__(self, array: Array) -> None:
        self._array = array

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> str:
        return self._array.dtype.name

    def numpy(self) -> Array:
        """A copy of its elements."""
        return self._array.copy()

    def copyfrom(self, source_array: Any) -> Tensor:
        """Takes the elements of an array of its own shape, converted to its dtype."""
        source = _as_numbers(source_array, "source_array")
        if source.shape != self.shape:
            raise ArgumentValueError(f"source_array: got the shape {list(source.shape)}, expected {list(self.shape)}")
        self._array[...] = source
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._array, dtype) if copy is None else np.array(self._array, dtype, copy=copy)

    def __aliquot_array__(self) -> Array:
        return self._array  # Through DLPack, an older NumPy would give it read-only.

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def __repr__(self) -> str:
        return f"<Tensor {self.dtype}{list(self.shape)}>\n{self._array!r}"

    def __str__(self) -> str:
        return str(self._array)


def tensor(arr: Any, device: Device | None = None) -> Tensor:
    """A copy of an array, or of nested lists of numbers."""
    source = _as_numbers(arr, "arr")
    return empty(source.shape, source.dtype.name, device).copyfrom(source)


def empty(shape: Any, dtype: Any = "float32", device: Device | None = None) -> Tensor:
    """An array whose elements are yet to be written."""
    if not isinstance(device, Device | None):
        raise ArgumentTypeError(f"device: got {device!r}, expected aliquot.cpu(); there is no other")
    try:
        lengths = [operator.index(each) for each in (shape if isinstance(shape, tuple | list) else [shape])]
    except TypeError:
        lengths = [-1]
    if min(lengths, default=0) < 0:
        raise ArgumentValueError(f"shape: got {shape!r}, expected integers from 0 up")
    return Tensor(new_result(lengths, element_type(dtype).numpy, "shape"))


def _as_numbers(value: Any, name: str) -> Array:
    if isinstance(value, list | tuple | int | float):
        require_unmasked(value, name)
        try:
            value = np.array(value)
        except ValueError:
            raise ArgumentValueError(f"{name}: got lists of different lengths, expected an array") from None
    if (array := as_array(value, name)).dtype.kind not in "biuf":
        raise ArgumentTypeError(f"{name}: got the dtype {array.dtype}, expected booleans, integers or floats")
    return array
