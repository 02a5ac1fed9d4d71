"""In-place updates, for tensors that never change: a write makes a new tensor, which every view then reads.

`y[..., 0] -= 1` becomes `y2[i, j, c] = select(c == 0, y[i, j, 0] - 1, y[i, j, c])`.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aliquot import te
from aliquot.arith.facts import Facts
from aliquot.frontend.jit.operands import as_tensor, owner_of
from aliquot.frontend.jit.tracer import caution, current, escaped, unsupported, users_line
from aliquot.ir.dtype import MAX_RANK
from aliquot.ir.expr import ONE, ZERO, Expr, Load, Var
from aliquot.ir.ops import all_of, select
from aliquot.ir.visit import substitute, substituter
from aliquot.te import Tensor
from aliquot.te.tensor import Computed

_AXES = tuple(Var(f"i{dim}") for dim in range(MAX_RANK))


@dataclass(frozen=True, eq=False)
class View:
    """Where the elements of an array lie in its memory.

    Slices, flips and transposes read each axis of the memory at `first + step * i`, where `i` is an axis of their own,
    or at a fixed place. That is a form which can be inverted.
    """

    shape: tuple[Expr, ...]
    indices: tuple[Expr, ...]
    """For each axis of the memory, a formula in `_AXES`."""

    @classmethod
    def of(cls, part: Tensor, whole: Tensor) -> View:
        """The view that `part` is, which comes from `whole` by stages that only read an element."""
        read = part(*_AXES[: part.ndim])
        while read.buffer is not whole.buffer:
            assert isinstance(read.buffer, Computed)
            stage = read.buffer.stage
            earlier = substitute(stage.values[0], dict(zip(stage.axes, read.indices, strict=True)))
            assert isinstance(earlier, Load)
            read = earlier
        return cls(part.buffer.shape, read.indices)

    def is_same(self, other: View) -> bool:
        mine, others = (*self.shape, *self.indices), (*other.shape, *other.indices)
        return len(mine) == len(others) and all(map(operator.is_, mine, others))

    def read(self, whole: Tensor) -> Tensor:
        def element(*at: Expr) -> Expr:
            return whole(*map(substituter(dict(zip(_AXES, at, strict=False))), self.indices))

        return te.compute(self.shape, element, "view")

    def write(self, whole: Tensor, new: Tensor) -> Tensor:
        """`whole`, with the elements of `new` in the places of this view."""

        def element(*at: Expr) -> Expr:
            inside, position = [], list[Expr]([ZERO] * len(self.shape))
            for index, place in zip(self.indices, at, strict=True):
                dim = next((dim for dim, axis in enumerate(_AXES) if axis in index.variables), None)
                if dim is None:
                    inside.append(place.equal(index))
                    continue
                first, second = (substitute(index, {_AXES[dim]: each}) for each in (ZERO, ONE))
                step = int(Facts().simplify(second - first))
                offset, stride = Facts().simplify(place - first if step > 0 else first - place), abs(step)
                inside += [offset >= 0, offset <= (self.shape[dim] - 1) * stride, (offset % stride).equal(0)]
                position[dim] = offset // stride
            return select(all_of(inside), new[position], whole[at])

        return te.compute(whole.shape, element, "assign")


@dataclass
class _Writes:
    """The writes to some memories that may be one."""

    check: Callable[[], None] = lambda: None
    """Called before each."""
    count: int = 0
    last_line: str = ""


def _refuse_write_to_argument() -> None:
    raise unsupported("changing an argument in place", "work on its .copy(), or write `x = x + y`")


class Memory:
    """The elements that an array shares with its views."""

    def __init__(self, tensor: Tensor, writes: _Writes | None = None) -> None:
        self.tensor, self._writes, self._tracer = tensor, writes or _Writes(), current()
        self._writes_seen = self._writes.count

    @classmethod
    def of_argument(cls, placeholder: Tensor) -> Memory:
        return cls(placeholder, _Writes(_refuse_write_to_argument))

    def view_or_copy(self, tensor: Tensor) -> Memory:
        """The memory of a reshape, which NumPy shares or not by the strides. A write to one voids the other."""
        return Memory(tensor, self._writes)

    def read(self) -> Tensor:
        if self._tracer is not current():
            raise escaped()
        if self._writes_seen != self._writes.count:
            raise unsupported(
                f"using an array that may or may not share the change at {self._writes.last_line},",
                "a reshape is a view or a copy by the layout in memory, so .copy() it, or change it before reshaping",
            )
        return self.tensor

    def write(self, tensor: Tensor) -> None:
        self._writes.check()
        self.tensor = tensor
        self._writes_seen = self._writes.count = self._writes.count + 1
        self._writes.last_line = users_line()


class BorrowedMemory(Memory):
    """That of `np.asarray(real, like=x)`, which NumPy shares with the real array. A kernel cannot write to that one."""

    def __init__(self, tensor: Tensor, real: np.ndarray[Any, Any]) -> None:
        super().__init__(tensor, _Writes(self._part_from_real))
        self._real: np.ndarray[Any, Any] | None = real
        self._bytes_seen = real.tobytes()

    def read(self) -> Tensor:
        if self._real is not None and self._tracer is current():
            latest = as_tensor(self._real)
            if (now := self._real.tobytes()) != self._bytes_seen:
                self.tensor, self._bytes_seen = latest, now
        return super().read()

    def _part_from_real(self) -> None:
        if self._real is None:
            return
        owner, self._real = weakref.ref(owner_of(self._real)), None
        if owner() is not None:  # Else it was a temporary, and nothing can tell.
            self._tracer.overwritten.append((owner, users_line()))
            caution(
                f"the write at {users_line()} does not reach the real array behind np.asarray(..., like=)",
                "use np.array(..., like=), which copies",
            )
