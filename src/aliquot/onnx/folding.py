"""Shape arithmetic. It is traced like any other operator, and folded to formulas in the sizes where a length is due."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from aliquot import te
from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import INDEX, INT32, INT64, DType
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Buffer, Cast, Compare, Const, Expr, Load, Reduce, Select, Var
from aliquot.ir.ops import as_index, cast, const, flat_position, operate, select
from aliquot.onnx.context import Sizes
from aliquot.te import Tensor
from aliquot.te.tensor import Computed

MOST_ITEMS = 64
"""The most elements that a tensor of lengths, scales or axes may have."""
_MOST_STEPS = 100_000

_LENGTH_TYPES = (INT32, INT64, INDEX)
"""The types that are folded as INDEX, whose arithmetic the simplifier and the bounds analysis understand."""


class ReadsDataError(ArgumentValueError):
    """A tensor that was to be folded depends on the elements of an input array."""


def tensor_of(items: Sequence[Expr], shape: Sequence[int], dtype: DType, name: str) -> Tensor:
    """The tensor that holds these formulas, in row-major order."""

    def element(*at: Expr) -> Expr:
        position, value = flat_position(at, list(map(as_index, shape))), cast(items[-1], dtype)
        for number, item in reversed(list(enumerate(items[:-1]))):
            value = select(position.equal(number), cast(item, dtype), value)
        return value

    return te.compute(shape, element, name)


class ShapeFolder:
    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        self._elements: dict[tuple[Buffer, tuple[int, ...]], Expr] = {}
        self._steps = 0

    def items(self, tensor: Tensor, argument: str) -> list[Expr]:
        """The elements in row-major order, as constants or as formulas in the function's variables."""
        shape = self._sizes.integers(tensor.shape, f"the shape of {argument}")
        if math.prod(shape) > MOST_ITEMS:
            raise ArgumentValueError(f"{argument}: got the shape {shape}, expected at most {MOST_ITEMS} numbers")
        self._steps = 0
        try:
            return [self._element(tensor.buffer, at) for at in itertools.product(*map(range, shape))]
        except ReadsDataError as error:
            raise ReadsDataError(
                f"{argument}: depends on the elements of the input {error}, expected constants, shapes, "
                f"and inputs of at most {MOST_ITEMS} numbers"
            ) from None
        except RecursionError:
            raise ArgumentValueError(f"{argument}: takes too much arithmetic to work out") from None

    def _element(self, buffer: Buffer, at: tuple[int, ...]) -> Expr:
        if (buffer, at) not in self._elements:
            self._elements[buffer, at] = self._read(buffer, at)
        return self._elements[buffer, at]

    def _read(self, buffer: Buffer, at: tuple[int, ...]) -> Expr:
        if buffer.data is None and not isinstance(buffer, Computed):
            raise ReadsDataError(buffer.name)
        for index, length in zip(at, buffer.shape, strict=True):
            self._sizes.require((as_index(index) >= 0) & (length > index), f"reads element {index} of only {length}")
        if isinstance(buffer, Computed):
            stage = buffer.stage
            bound: dict[Expr, Expr] = dict(zip(stage.axes, map(as_index, at), strict=True))
            value = self._value(stage.values[stage.outputs.index(buffer)], bound)
            return Facts().simplify(value) if value.variables and not value.dtype.is_float else value
        assert buffer.data is not None
        return self._value(const(buffer.data[at], buffer.dtype), {})

    def _value(self, expr: Expr, known: dict[Expr, Expr]) -> Expr:
        """`expr`, folded. `known` starts with the loop variables, and gathers each node's value."""
        if expr not in known:
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise RecursionError
            value = self._derive(expr, known)
            # A quotient is left standing, as it may be a scale whose exact value matters.
            if not (value.variables or isinstance(value, Const) or (isinstance(value, Binary) and value.op == "/")):
                value = const(evaluate(value, {}).item(), value.dtype)
            known[expr] = value
        return known[expr]

    def _derive(self, expr: Expr, known: dict[Expr, Expr]) -> Expr:
        match expr:
            case Var():
                return expr
            case Const(number, dtype):
                return const(number, INDEX) if dtype in _LENGTH_TYPES else expr
            case Load(buffer, indices):
                at = self._sizes.integers([self._value(index, known) for index in indices], "an index")
                return self._element(buffer, tuple(at))
            case Select(condition, if_true, if_false):
                test = self._value(condition, known)
                if isinstance(test, Const):  # The other arm may read outside its tensor.
                    return self._value(if_true if test else if_false, known)
                return select(test, self._value(if_true, known), self._value(if_false, known))
            case Cast(dtype, operand):
                value = self._value(operand, known)
                if dtype not in _LENGTH_TYPES:
                    return cast(value, dtype)
                if not value.variables:
                    return as_index(cast(value, dtype))
                return as_index(cast(value, INT32) if value.dtype.is_float else value)  # INT32 holds any length.
            case Binary(op, a, b) | Compare(op, a, b):
                return operate(op, self._value(a, known), self._value(b, known))
            case Reduce():
                return self._unrolled(expr, known)
        return expr.map_children(lambda child: self._value(child, known))

    def _unrolled(self, fold: Reduce, known: dict[Expr, Expr]) -> Expr:
        extents = self._sizes.integers([self._value(extent, known) for extent in fold.extents], "a reduced length")
        if math.prod(extents) > _MOST_STEPS:
            raise RecursionError
        states = [self._value(init, known) for init in fold.inits]
        for at in itertools.product(*map(range, extents)):
            step = known | dict(zip((*fold.axes, *fold.accumulators), (*map(as_index, at), *states), strict=True))
            states = [self._value(update, step) for update in fold.updates]
        return states[fold.pick]
