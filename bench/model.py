"""What a benchmark is made of: a workload has a case for each shape, and a case has contenders."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Role = Literal["ours", "exact", "library", "compiler", "floor"]

OURS = "Aliquot"
EXACT = "Aliquot, exact"
FLOOR = "floor"
NEAR_FLOOR = 1.25
NO_TARGET = 0.0


@dataclass(frozen=True)
class Runner:
    run: Callable[[], object]
    """One call of the work. Only this is timed."""
    outputs: Callable[[], Sequence[Array]]
    """What the last call made, as NumPy arrays."""


@dataclass(frozen=True)
class Reference:
    outputs: Callable[[], Sequence[Array]]
    tolerance: float = 0
    """How far any element of our result may be from these."""
    scale: float | None = None
    """What a peer's error is a share of. By default the full scale of the dtype."""


@dataclass(frozen=True)
class Contender:
    name: str
    """Contenders that share a name are several ways to use one peer, and the fastest is reported."""
    role: Role
    prepare: Callable[[], Runner]
    """Imports, compiles, plans and allocates."""
    reference: Reference | None = None
    """Replaces the case's, for a contender that is meant to give other values."""


@dataclass(frozen=True)
class Case:
    description: str
    reference: Reference
    contenders: Sequence[Contender]


@dataclass(frozen=True)
class Workload:
    name: str
    family: str
    """Workloads of one family have the same peers, and share a table."""
    target: float | None
    """The fastest library's time over ours. None asks for the floor."""
    make_case: Callable[..., Case]
    shape: tuple[Any, ...]
    """The arguments of `make_case`."""
    neighbours: Sequence[tuple[Any, ...]] = ()
    """Nearby arguments, which show whether the speed holds for more than one shape."""

    def trials(self, *, neighbours: bool = False) -> list[Trial]:
        return [Trial(self, shape) for shape in (self.shape, *(self.neighbours if neighbours else ()))]


@dataclass(frozen=True)
class Trial:
    """A workload at one shape. Unlike its case, it can be sent to another process."""

    workload: Workload
    shape: tuple[Any, ...]

    def make_case(self) -> Case:
        return self.workload.make_case(*self.shape)

    def new_result(self, description: str, threads: int) -> Result:
        return Result(self.workload.name, self.workload.family, description, self.workload.target, threads)


@dataclass(eq=False)
class Result:
    workload: str
    family: str
    description: str
    target: float | None
    threads: int
    seconds: dict[str, float] = field(default_factory=dict)
    """The median time of each contender that passed its check."""
    roles: dict[str, Role] = field(default_factory=dict)
    differences: dict[str, float] = field(default_factory=dict)
    """Each contender's largest difference from its reference."""
    failures: dict[str, str] = field(default_factory=dict)

    def fastest(self, role: Role) -> str | None:
        names = [name for name in self.seconds if self.roles[name] == role]
        return min(names, key=self.seconds.__getitem__, default=None)

    def speedup(self, over: str | None, of: str = OURS) -> float | None:
        if over is None or over not in self.seconds or of not in self.seconds:
            return None
        return self.seconds[over] / self.seconds[of]

    def verdict(self) -> str | None:
        """None unless both we and a library were timed. At the floor, a tie with every peer is enough."""
        ratio, expert = self.speedup(self.fastest("library")), self.fastest("compiler")
        if ratio is None:
            return None
        if self.target == NO_TARGET:
            return "only reported"
        behind_expert = (self.speedup(expert) or 1) < 1
        if self.target is not None and ratio >= self.target:
            return f"met, but behind {expert}" if behind_expert else "met"
        at_floor = self.seconds[OURS] <= NEAR_FLOOR * self.seconds.get(FLOOR, 0)
        return "met, at the floor" if at_floor and ratio >= 1 and not behind_expert else "missed"


def thread_count() -> int:
    """How many threads every contender in this process gets."""
    return int(os.environ["ALIQUOT_NUM_THREADS"])


def aligned_zeros(shape: Shape, dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, as TVM demands, and whose pages are already mapped."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.full(size + 64, 0, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: Array) -> Array:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy
