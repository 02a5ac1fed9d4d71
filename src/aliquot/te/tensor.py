"""Tensors, and the stages that compute them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike

from aliquot.arith.analyzer import Range
from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import BOOL, MAX_RANK, MAX_SIZE, DType, as_dtype
from aliquot.ir.expr import FALSE, TRUE, Buffer, Const, Expr, ExprLike, Load, Reduce, Var
from aliquot.ir.ops import as_index
from aliquot.ir.stmt import Check
from aliquot.ir.visit import loads_in
from aliquot.locks import cached_property
from aliquot.te.limits import require_few_operations, require_few_stages
from aliquot.te.reduction import ReduceAxis
from aliquot.te.scalar import as_element, as_name, element_type


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    """One `compute`: at each point of `shape`, named by `axes`, a value for each of its tensors."""

    name: str
    shape: tuple[Expr, ...]
    axes: tuple[Var, ...]
    values: tuple[Expr, ...]
    outputs: list[Buffer] = field(default_factory=list)
    requirements: list[Check] = field(default_factory=list)
    """Conditions on arguments without which the stage makes no sense, such as that two lengths are equal."""
    aliases: list[str] = field(default_factory=list)
    """The name of its block in TVM, where that is another."""

    @cached_property
    def chain_length(self) -> int:
        """The number of stages on the longest way from an input to this one."""
        read = (buffer for value in self.values for buffer in value.buffers if isinstance(buffer, Computed))
        return 1 + max((buffer.stage.chain_length for buffer in read), default=0)


@dataclass(frozen=True, eq=False, repr=False)
class Computed(Buffer):
    """A buffer that knows its stage, so that an expression leads to everything that it depends on."""

    stage: Stage = field(kw_only=True)


def _operator(name: str, *, swap: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def apply(self: Tensor, other: Any) -> Tensor:
        import aliquot.te.elementwise as elementwise  # The one seam of this package: that module is built on this one.

        operation: Callable[[Any, Any], Tensor] = getattr(elementwise, name)
        return operation(other, self) if swap else operation(self, other)

    return apply


class Tensor:
    """An array that a kernel takes or computes. `tensor[i, j]` is the expression for one element."""

    __iter__ = None  # Python would otherwise iterate by indexing, for ever.
    __array_ufunc__ = None  # NumPy scalars then defer to the reflected operators.

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
        self.name: str = buffer.name
        self.dtype: DType = buffer.dtype
        self.shape: tuple[Any, ...] = tuple(int(n) if isinstance(n, Const) else n for n in buffer.shape)
        """An int for each constant length, an expression for each other."""
        self.ndim: int = len(buffer.shape)

    def __getitem__(self, indices: Any) -> Expr:
        given = tuple(indices) if isinstance(indices, tuple | list) else (indices,)
        return _PartialRead(self, given) if len(given) < self.ndim else self(*given)

    def __call__(self, *indices: Any) -> Load:
        if len(indices) != self.ndim:
            raise _wrong_rank(self, len(indices))
        for index in indices:
            if not isinstance(index, Expr | int | np.integer):
                raise ArgumentTypeError(f"{self.name}: got the index {index!r}, expected an integer or an expression")
        return Load(self.buffer, tuple(map(as_index, indices)))

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swap=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swap=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swap=True)

    def __neg__(self) -> Tensor:
        return also_named(map_elements(self, lambda element: -element), "T_multiply")

    def astype(self, dtype: Any) -> Tensor:
        known = element_type(dtype)
        return map_elements(self, lambda element: element.astype(known))

    @property
    def op(self) -> Operation:
        return Operation(tuple(self.buffer.stage.outputs) if isinstance(self.buffer, Computed) else (self.buffer,))

    def __eq__(self, other: object) -> bool:
        return self.buffer is other.buffer if isinstance(other, Tensor) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.buffer)

    def __repr__(self) -> str:
        return f"Tensor({self.name}, {self.dtype}, {list(self.shape)})"


class IterVar(NamedTuple):
    """An axis of a compute. Each counts from 0, even a reducing one that was declared with another start."""

    var: Var
    dom: Range


@dataclass(frozen=True)
class Operation:
    """What made some tensors, as TVM shows it: a compute, or a placeholder."""

    _outputs: tuple[Buffer, ...]

    @property
    def name(self) -> str:
        first = self._outputs[0]
        return first.stage.name if isinstance(first, Computed) else first.name

    @property
    def input_tensors(self) -> tuple[Tensor, ...]:
        first = self._outputs[0]
        loads = loads_in(*first.stage.values) if isinstance(first, Computed) else []
        return tuple(dict.fromkeys(Tensor(load.buffer) for load in loads))

    @property
    def axis(self) -> tuple[IterVar, ...]:
        first = self._outputs[0]
        return tuple(map(IterVar, first.stage.axes, map(Range, first.shape))) if isinstance(first, Computed) else ()

    @property
    def reduce_axis(self) -> tuple[IterVar, ...]:
        """Those of the reduction that is the whole formula, if there is one."""
        first = self._outputs[0]
        fold = first.stage.values[0] if isinstance(first, Computed) else None
        return tuple(map(IterVar, fold.axes, map(Range, fold.extents))) if isinstance(fold, Reduce) else ()

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    def output(self, index: int) -> Tensor:
        if not isinstance(index, int | np.integer) or not 0 <= index < self.num_outputs:
            raise ArgumentValueError(f"index: got {index!r}, expected an integer below {self.num_outputs}")
        return Tensor(self._outputs[index])


class _PartialRead(Expr):
    """`x[i]` on its way to `x[i][j]`. Any other use asks for its type, and so reports the missing indices."""

    tensor: Tensor
    indices: tuple[Any, ...]

    def __init__(self, tensor: Tensor, indices: tuple[Any, ...]) -> None:
        vars(self).update(tensor=tensor, indices=indices)

    def __getitem__(self, indices: Any) -> Expr:
        return self.tensor[(*self.indices, *(indices if isinstance(indices, tuple | list) else (indices,)))]

    def __getattr__(self, name: str) -> NoReturn:
        if name in Expr.__annotations__:
            raise _wrong_rank(self.tensor, len(self.indices))
        raise AttributeError(name)

    def __repr__(self) -> str:
        return f"{self.tensor.name}{list(self.indices)}"


def _wrong_rank(tensor: Tensor, count: int) -> ArgumentValueError:
    return ArgumentValueError(
        f"{tensor.name}: got {count} indices, expected {tensor.ndim}, one for each axis of {list(tensor.shape)}"
    )


def as_tensor(value: object, argument: str) -> Tensor:
    if not isinstance(value, Tensor):
        raise ArgumentTypeError(
            f"{argument}: got {type(value).__name__}, expected a tensor from te.placeholder, te.compute or topi"
        )
    return value


def as_shape(shape: Any, argument: str = "shape") -> tuple[Expr, ...]:
    """The lengths, simplified. A single length stands for a shape of one axis."""
    lengths = []
    for given in shape if isinstance(shape, Sequence | np.ndarray) and not isinstance(shape, str) else (shape,):
        integer = isinstance(given, Expr | int | np.integer) and not isinstance(given, bool)
        if not integer or (isinstance(given, Expr) and not given.dtype.is_integer):
            raise ArgumentTypeError(f"{argument}: got {shape!r}, expected integers, or formulas in te.var sizes")
        length = as_index(given)
        if not length.is_static:
            raise ArgumentValueError(
                f"{argument}: the length `{length}` uses a tensor's values or a loop variable, "
                "expected a formula in constants and te.var sizes"
            )
        if not isinstance(length, Const | Var):
            length = Facts().simplify(length)
        if isinstance(length, Const) and not 1 <= length.value <= MAX_SIZE:
            raise ArgumentValueError(f"{argument}: got {shape!r}, expected every length in 1..{MAX_SIZE}")
        lengths.append(length)
        if len(lengths) > MAX_RANK:
            raise ArgumentValueError(f"{argument}: got {len(shape)} axes, expected at most {MAX_RANK}")
    return tuple(lengths)


def placeholder(shape: Any, dtype: Any = None, name: str = "placeholder") -> Tensor:
    """An input of a kernel; float32 unless `dtype` says otherwise."""
    lengths = as_shape(shape, f"the shape of {as_name(name)}")
    return Tensor(Buffer(name, lengths, element_type("float32" if dtype is None else dtype)))


def constant(array: ArrayLike, name: str = "constant") -> Tensor:
    """A copy of `array` that becomes part of the kernel."""
    given = np.asarray(array)
    dtype = as_dtype(given.dtype, f"the dtype of {as_name(name)}")
    shape = as_shape(given.shape, f"the shape of {name}")
    data = np.array(given != 0 if dtype is BOOL else given, dtype.numpy, order="C")
    data.flags.writeable = False
    return Tensor(Buffer(name, shape, dtype, data=data))


@overload
def compute(
    shape: Any, fcompute: Callable[..., ExprLike], name: str = ..., tag: str = ..., attrs: object = ...,
    varargs_names: Sequence[str] | None = ...,
) -> Tensor: ...  # fmt: skip
@overload
def compute(
    shape: Any, fcompute: Callable[..., Sequence[ExprLike]], name: str = ..., tag: str = ..., attrs: object = ...,
    varargs_names: Sequence[str] | None = ...,
) -> tuple[Tensor, ...]: ...  # fmt: skip
def compute(
    shape: Any,
    fcompute: Callable[..., Any],
    name: str = "compute",
    tag: str = "",
    attrs: object = None,
    varargs_names: Sequence[str] | None = None,
) -> Any:
    """The tensor whose element at `indices` is `fcompute(*indices)`; a tuple of tensors if that gives a tuple.

    The loops are named after the arguments of `fcompute`. `tag` and `attrs` steer TVM's schedulers, and are unused.
    """
    lengths = as_shape(shape, f"the shape of {as_name(name)}")
    axes = tuple(map(Var, _axis_names(fcompute, len(lengths), name, varargs_names)))
    result = fcompute(*axes)
    results = result if isinstance(result, tuple | list) else (result,)
    if not results or not all(isinstance(each, Expr | int | float | np.generic) for each in results):
        raise ArgumentTypeError(f"{name}: fcompute returned {result!r}, expected a scalar expression or several")
    stage = Stage(name, lengths, axes, tuple(map(as_element, results)))
    _require_bound_variables(stage)
    require_few_operations(name, stage.values)
    require_few_stages(stage.chain_length)  # So that a long Python loop is stopped at once.
    for position, value in enumerate(stage.values):
        output_name = name if len(results) == 1 else f"{name}_v{position}"
        stage.outputs.append(Computed(output_name, lengths, value.dtype, stage=stage))
    tensors = tuple(map(Tensor, stage.outputs))
    return tensors[0] if len(tensors) == 1 else tensors


def map_elements(tensor: Tensor, change: Callable[[Expr], Expr]) -> Tensor:
    return compute(tensor.shape, lambda *indices: change(tensor[indices]))


def also_named(tensor: Tensor, alias: str) -> Tensor:
    """Lets a schedule find the block of a compute that was just made by TVM's name for it too."""
    assert isinstance(tensor.buffer, Computed)
    tensor.buffer.stage.aliases.append(alias)
    return tensor


def require(tensor: Tensor, condition: Expr, message: str) -> None:
    """Makes a condition on sizes part of a compute that was just made. It is tested now if it can be."""
    assert isinstance(tensor.buffer, Computed) and condition.is_static
    simplified = Facts().simplify(condition)
    if simplified is FALSE:
        raise ArgumentValueError(message)
    if simplified is not TRUE:
        tensor.buffer.stage.requirements.append(Check(simplified, message))


def _axis_names(fcompute: Callable[..., Any], rank: int, name: str, varargs_names: Sequence[str] | None) -> list[str]:
    if not callable(fcompute):
        raise ArgumentTypeError(f"{name}: got {fcompute!r} for fcompute, expected a function of {rank} indices")
    signature = inspect.signature(fcompute)
    try:
        signature.bind(*range(rank))
    except TypeError:
        raise ArgumentValueError(
            f"{name}: fcompute takes {signature}, expected {rank} indices, one for each axis of the shape"
        ) from None
    parameters = signature.parameters.values()
    named = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)][:rank]
    rest = [f"i{axis}" for axis in range(rank - len(named))]
    if varargs_names is not None and len(varargs_names) != len(rest):
        raise ArgumentValueError(f"varargs_names: got {len(varargs_names)} names, expected {len(rest)}")
    return named + (rest if varargs_names is None else list(map(as_name, varargs_names)))


def _require_bound_variables(stage: Stage) -> None:
    used = {var for value in stage.values for var in value.variables if var.kind == "local"}
    if stray := used.difference(stage.axes):
        var = min(stray, key=lambda each: each.serial)
        if isinstance(var, ReduceAxis):
            raise ArgumentValueError(
                f"{stage.name}: the reduce axis `{var}` is used outside a reduction over it; "
                f"write te.sum(..., axis={var}), and list an axis after those that its domain uses"
            )
        raise ArgumentValueError(
            f"{stage.name}: `{var}` is the index of another compute; use only the arguments of this one's fcompute"
        )
