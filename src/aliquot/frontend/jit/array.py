"""The stand-in for an array that a jitted function is run on."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from aliquot.frontend.jit import functions, indexing, operators, ufuncs
from aliquot.frontend.jit.operands import Operand, Traced, as_tensor, dtype_of, require_castable
from aliquot.frontend.jit.scalar import Scalar, as_length, as_scalar, is_number
from aliquot.frontend.jit.tracer import Overloads, current, escaped, pin, unsupported, users_line
from aliquot.ir.dtype import as_dtype
from aliquot.ir.ops import product
from aliquot.te import Tensor


@dataclass
class _Memory:
    """What NumPy would share between an array and its views. Here a write reaches only the array written to."""

    is_argument: bool = False
    writes: int = 0
    last_write: str = ""


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **keywords: apply_function(function, (self, *args), keywords)


def _variadic_method(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method that takes a tuple, or its items as separate arguments."""
    return lambda self, *items, **keywords: function(self, items[0] if len(items) == 1 else items or None, **keywords)


class Array(Traced, np.lib.mixins.NDArrayOperatorsMixin):
    """Behaves as a NumPy array, but has no values: each operation on it adds a stage to the kernel."""

    def __init__(self, tensor: Tensor, memory: _Memory | None = None) -> None:
        self._tensor, self._memory, self._trace = tensor, memory or _Memory(), current()
        self._writes_seen = self._memory.writes

    @classmethod
    def argument(cls, placeholder: Tensor) -> Array:
        return cls(placeholder, _Memory(is_argument=True))

    @property
    def tensor(self) -> Tensor:
        """The te.Tensor, for use in a te.compute."""
        if self._trace is not current():
            raise escaped()
        if self._writes_seen != self._memory.writes:
            operation = f"using an array that was changed through another view of it, at {self._memory.last_write},"
            raise unsupported(operation, "write `x = x + y` or `x[key] = x[key] + y` there")
        return self._tensor

    @property
    def shape(self) -> tuple[Any, ...]:
        """An int for each length that has been the same in every call, and a symbolic number for each other."""
        return tuple(map(as_length, self._tensor.buffer.shape))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._tensor.dtype.numpy

    @property
    def ndim(self) -> int:
        return self._tensor.ndim

    @property
    def size(self) -> Any:
        return as_length(product(self._tensor.shape))

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def T(self) -> Array:
        transposed: Array = self.transpose()
        return transposed

    transpose, reshape = _variadic_method(np.transpose), _variadic_method(np.reshape)
    swapaxes, squeeze, ravel = _method(np.swapaxes), _method(np.squeeze), _method(np.ravel)
    copy, clip, round = _method(np.copy), _method(np.clip), _method(np.round)
    repeat, take, dot = _method(np.repeat), _method(np.take), _method(np.dot)
    sum, prod, mean, var, std = map(_method, (np.sum, np.prod, np.mean, np.var, np.std))
    min, max, argmin, argmax, all, any = map(_method, (np.min, np.max, np.argmin, np.argmax, np.all, np.any))

    def astype(self, dtype: Any, *args: Any, copy: bool = True, **keywords: Any) -> Any:
        if not copy and as_dtype(dtype) is self._tensor.dtype:
            return self
        return apply_function(np.astype, (self, dtype, *args), keywords)

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def __pow__(self, exponent: Any) -> Any:
        """`self ** exponent`. NumPy's operator squares by np.square, which gives bools another dtype than np.power."""
        is_int = is_number(exponent) and as_scalar(exponent).kind is int
        return np.square(self) if self.dtype == bool and is_int and exponent == 2 else np.power(self, exponent)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __getitem__(self, key: Any) -> Array:
        item = indexing.getitem(self.tensor, key)
        return Array(item, self._memory if item.ndim and indexing.is_basic(key) else None)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._overwrite(indexing.setitem(self.tensor, key, value))

    def _overwrite(self, value: Operand) -> None:
        if self._memory.is_argument:
            raise unsupported("changing an argument in place", "work on its .copy(), or write `x = x + y`")
        self._tensor = as_tensor(value)
        self._writes_seen = self._memory.writes = self._memory.writes + 1
        self._memory.last_write = users_line()

    def __len__(self) -> int:
        if not self.ndim:
            raise unsupported("len() of an array without axes", "index it with None to add one")
        return int(pin(self._tensor.buffer.shape[0]))

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise unsupported("testing an array's values with if, and, or or not", "use np.where, & and |")

    def _as_number(self, *args: object) -> NoReturn:
        raise unsupported("converting an array's value to a Python number", "keep it as an array, with .astype()")

    __int__ = __float__ = __index__ = __round__ = item = _as_number

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise unsupported(
            "converting a traced array to a real one",
            "it has no values yet, so drop np.asarray, np.array and np.ascontiguousarray (results are contiguous), "
            "write x.astype('float32') for np.float32(x), and call other libraries outside; "
            "to index or assign to a constant, use np.asarray(constant, like=x)",
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return apply_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(self, function: Callable[..., Any], types: object, args: Any, keywords: Any) -> Any:
        return apply_function(function, args, keywords)

    def __tensor_function__(self, function: Callable[..., Any], args: Any, keywords: Any) -> Any:
        return apply_operator(function, args, keywords)

    def __repr__(self) -> str:
        return f"Array({self.dtype}, {self.shape})"


def _refusal(name: str) -> Any:
    def refuse(self: Array, *args: object, **keywords: object) -> NoReturn:
        raise unsupported(f"ndarray.{name}")

    return refuse if inspect.isroutine(getattr(np.ndarray, name)) else property(refuse)


for _name in dir(np.ndarray):
    if not _name.startswith("_") and not hasattr(Array, _name):
        setattr(Array, _name, _refusal(_name))


def _wrap(result: Any, memory: _Memory | None = None) -> Any:
    if isinstance(result, Scalar) and not result.expr.variables:
        return result.pinned()
    if isinstance(result, list):
        return [_wrap(each, memory) for each in result]
    return Array(result, memory) if isinstance(result, Tensor) else result


def apply_function(function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    is_view = function in functions.VIEWS and args and isinstance(args[0], Array)
    return _wrap(functions.call(function, args, keywords), args[0]._memory if is_view else None)


def apply_operator(function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    return _wrap(operators.call(function, args, keywords))


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], keywords: dict[str, Any]) -> Any:
    name = f"np.{ufunc.__name__}"
    if method != "__call__":
        raise unsupported(f"{name}.{method}")
    (out, *_), dtype = keywords.pop("out", (None,)), keywords.pop("dtype", None)
    if keywords or (dtype is not None and ufunc is np.matmul):
        raise unsupported(f"{name} with {next(iter(keywords), 'dtype')}=", "use np.where and .astype()")
    result = functions.FUNCTIONS[ufunc](*inputs) if ufunc is np.matmul else ufuncs.apply(ufunc, inputs, dtype)
    if out is None:
        return _wrap(result)
    if not isinstance(out, Array):
        raise unsupported(f"{name} into a real array", "write `x = x + y` for `x += y`")
    if not out.ndim and out is inputs[0]:  # `total += x` rebinds the name, as NumPy's would be a scalar.
        return _wrap(result)
    require_castable(dtype_of(result), out.tensor.dtype, "same_kind", name)
    out._overwrite(functions.FUNCTIONS[np.full_like](out, result))
    return out


OVERLOADS = Overloads(apply_ufunc, apply_function, apply_operator)
