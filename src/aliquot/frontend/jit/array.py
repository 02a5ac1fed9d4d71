"""The stand-in for an array that a jitted function is run on."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from aliquot.frontend.jit import functions, indexing, operators, rearranging, ufuncs
from aliquot.frontend.jit.memory import BorrowedMemory, Memory, View
from aliquot.frontend.jit.operands import Traced, as_operand, broadcast_operand, dtype_of, require_castable, shape_of
from aliquot.frontend.jit.scalar import Scalar, as_length, as_scalar, is_number
from aliquot.frontend.jit.tracer import Overloads, caution, holds, missing_attribute, pin, unsupported, users_line
from aliquot.ir.ops import product
from aliquot.resample.arguments import is_sequence
from aliquot.te import Tensor


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **keywords: apply_function(function, (self, *args), keywords)


def _variadic_method(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method that takes a tuple, or its items as separate arguments."""
    return lambda self, *items, **keywords: function(self, items[0] if len(items) == 1 else items or None, **keywords)


class Array(Traced, np.lib.mixins.NDArrayOperatorsMixin):
    """Behaves as a NumPy array, but has no values: each operation on it adds a stage to the kernel."""

    def __init__(self, tensor: Tensor, memory: Memory | None = None, *, is_writable: bool = True) -> None:
        self._memory, self._is_writable = memory or Memory(tensor), is_writable
        self._tensor, self._whole = tensor, self._memory.tensor
        """Its elements, and those of its memory that they were read from."""

    @classmethod
    def argument(cls, placeholder: Tensor) -> Array:
        return cls(placeholder, Memory.of_argument(placeholder))

    @property
    def tensor(self) -> Tensor:
        """The te.Tensor, for use in a te.compute."""
        if (whole := self._memory.read()) is not self._whole:
            self._tensor = whole if self._tensor is self._whole else self._place().read(whole)
            self._whole = whole
        return self._tensor

    def _place(self) -> View:
        return View.of(self._tensor, self._whole)

    def _view(self, tensor: Tensor, *, is_writable: bool = True) -> Array:
        """The array for `tensor`, which was made from `self.tensor` by slicing, flipping and transposing."""
        return Array(tensor, self._memory, is_writable=self._is_writable and is_writable)

    def _view_or_copy(self, tensor: Tensor) -> Array:
        return Array(tensor, self._memory.view_or_copy(tensor))

    def _overwrite(self, value: Any) -> None:
        """`self[...] = value`."""
        if not self._is_writable:
            raise unsupported("changing a broadcast array, which is read-only,", "work on its .copy()")
        old = self.tensor
        if isinstance(value, Array) and value._memory is self._memory and value._place().is_same(self._place()):
            return  # As in the last step of `y[key] += 1`.
        new = broadcast_operand(as_operand(value), old.buffer.shape, old.dtype, "assignment")
        whole = new if old is self._whole else self._place().write(self._whole, new)
        self._memory.write(whole)

    @property
    def shape(self) -> tuple[Any, ...]:
        """An int for each length that has been the same in every call, and a symbolic number for each other."""
        return tuple(map(as_length, self._tensor.buffer.shape))

    @shape.setter
    def shape(self, shape: object) -> NoReturn:
        raise unsupported("setting an array's shape", "write `x = x.reshape(shape)`")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._tensor.dtype.numpy

    @dtype.setter
    def dtype(self, dtype: object) -> NoReturn:
        raise unsupported("setting an array's dtype", "take the .view() outside the function")

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        """What `isinstance` falls back on, so type tests go as they would for the real thing."""
        return np.ndarray

    def __getattr__(self, name: str) -> NoReturn:
        if name == "_data":  # It is the first thing that np.ma asks of an operand.
            raise unsupported("arithmetic with masked arrays", "use their .filled(), and np.where with their masks")
        if name.startswith("_"):
            raise AttributeError(name)
        raise unsupported(f"`.{name}`") if hasattr(self.__class__, name) else missing_attribute(self.__class__, name)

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
    astype, clip, round = _method(np.astype), _method(np.clip), _method(np.round)
    repeat, take, dot = _method(np.repeat), _method(np.take), _method(np.dot)
    sum, prod, mean, var, std = map(_method, (np.sum, np.prod, np.mean, np.var, np.std))
    min, max, argmin, argmax, all, any = map(_method, (np.min, np.max, np.argmin, np.argmax, np.all, np.any))

    def copy(self, order: str = "C") -> Array:
        return type(self)(self.tensor)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def __pow__(self, exponent: Any) -> Any:
        """`self ** exponent`. NumPy's operator squares by np.square, which gives bools another dtype than np.power."""
        is_int = is_number(exponent) and as_scalar(exponent).kind is int
        return np.square(self) if self.dtype == bool and is_int and exponent == 2 else np.power(self, exponent)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __getitem__(self, key: Any) -> Array:
        item, parts = indexing.getitem(self.tensor, key), indexing.as_tuple(key)
        if not item.ndim and not any(part is Ellipsis for part in parts):
            return Element(item)
        if any(is_sequence(part) or _is_array(part) for part in parts):
            return Array(item)
        # A write could not be checked against the bounds where a place is computed from values.
        return self._view(item) if indexing.is_basic(key) else self._view_or_copy(item)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not indexing.is_basic(key):
            self._overwrite(indexing.where_masked(self.tensor, key, as_operand(value)))
            return
        target, new = self._view(indexing.getitem(self.tensor, key)), as_operand(value)
        if (extra := len(shape_of(new)) - target.ndim) > 0 and all(holds(n.equal(1)) for n in shape_of(new)[:extra]):
            value = rearranging.squeeze(new, range(extra))  # An assignment drops leading axes of length 1.
        target._overwrite(value)

    def fill(self, value: Any) -> None:
        self[...] = value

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

    @classmethod
    def __torch_function__(cls, function: Any, types: object, args: Any = (), keywords: Any = None) -> NoReturn:
        raise unsupported(f"torch's {function.__name__}", "write it in NumPy, or call it outside the function")

    def __repr__(self) -> str:
        return f"Array({self.dtype}, {self._tensor.shape})"

    def __str__(self) -> str:
        caution(f"the text of an array has no values in a jitted function, at {users_line()}", "return the array")
        return repr(self)

    def __format__(self, specification: str) -> str:
        if specification:
            raise unsupported("formatting an array's value", "return it, and format it outside")
        return str(self)


def _refusal(name: str) -> Any:
    def refuse(self: Array, *args: object, **keywords: object) -> NoReturn:
        raise unsupported(f"ndarray.{name}")

    return refuse if inspect.isroutine(getattr(np.ndarray, name)) else property(refuse, refuse)


for _name in dir(np.ndarray):
    if not _name.startswith("_") and not hasattr(Array, _name):
        setattr(Array, _name, _refusal(_name))


class Element(Array):
    """Stands for a NumPy scalar, such as `x[0]` or `x.sum()`. Unlike an array of no axes, it never changes."""

    __iter__ = __len__ = None  # type: ignore[assignment]

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        kind: type[Any] = self.dtype.type
        return kind

    def _view(self, tensor: Tensor, *, is_writable: bool = True) -> Array:
        return Array(tensor, is_writable=is_writable)

    def _view_or_copy(self, tensor: Tensor) -> Array:
        return Array(tensor)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise unsupported("assigning to a NumPy scalar", "assign to the array that it came from")


def _update(ufunc: np.ufunc) -> Callable[[Scalar, Any], Any]:
    """An in-place operator of a formula, which keeps its dtype."""
    return lambda self, other: _wrap(ufuncs.astype(ufunc(self, other), self.kind, casting="same_kind"), is_array=True)


class _ArrayOfFormula(Scalar):
    """An array of no axes that is made of sizes and numbers alone, as by np.where. It may still serve as a size."""

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        return np.ndarray

    __iadd__, __isub__, __imul__, __itruediv__ = map(_update, (np.add, np.subtract, np.multiply, np.divide))


def _is_array(value: object) -> bool:
    """Whether it is an array or stands for one, as opposed to a scalar."""
    return not isinstance(value, Element | Scalar | np.generic) and hasattr(value, "ndim")


def _wrap(result: Any, *, is_array: bool = False) -> Any:
    """What stands for a result that has memory of its own. One without axes is a scalar, unless `is_array`."""
    if isinstance(result, Scalar) and is_array:
        return _ArrayOfFormula(result.expr, result.kind)
    if isinstance(result, Scalar) and not result.expr.variables:
        return result.pinned()
    if not isinstance(result, Tensor):
        return result
    return Array(result) if result.ndim or is_array else Element(result)


def apply_function(function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if function is np.clip and keywords.get("out") is not None:
        return _store("np.clip", apply_function(function, args, {**keywords, "out": None}), keywords["out"])
    call = functions.bind(function, args, keywords)
    result = functions.FUNCTIONS[function](*call.args, **call.kwargs)
    source: Any = next(iter(call.arguments.values()), None)
    is_array = function in functions.GIVING_ARRAYS or (function in functions.KEEPING_ARRAYS and _is_array(source))

    if function in (np.asarray, np.array) and issubclass(type(source), np.ndarray):
        is_copy = functions.sharing(function, call.arguments, source.dtype) == "copy"
        return Array(result, None if is_copy else BorrowedMemory(result, source))

    def wrapped(part: Any) -> Any:
        if not isinstance(part, Tensor) or not (part.ndim or is_array) or not isinstance(source, Array):
            return _wrap(part, is_array=is_array)
        match functions.sharing(function, call.arguments, source.dtype):
            case "itself" if not isinstance(source, Element):
                return source
            case "view":
                return source._view(part, is_writable=function is not np.broadcast_to)
            case "view or copy":
                return source._view_or_copy(part)
        return Array(part)

    return list(map(wrapped, result)) if isinstance(result, list) else wrapped(result)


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
    if out is None or isinstance(out, Element):  # For a scalar, `total += x` rebinds the name.
        return _wrap(result)
    return _store(name, result, out)


def _store(name: str, result: Any, out: object) -> Array:
    if not isinstance(out, Array):
        raise unsupported(f"{name} into a real array", "write `x = x + y` for `x += y`")
    require_castable(dtype_of(as_operand(result)), out.tensor.dtype, "same_kind", name)
    out._overwrite(result)
    return out


OVERLOADS = Overloads(apply_ufunc, apply_function, apply_operator)
