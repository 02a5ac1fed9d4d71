"""An everyday program, and the case that it makes at one shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench.data import noise
from bench.model import OURS, Array, Case, Contender, Reference, Runner, Shape, thread_count

PLAIN = "NumPy"
RESPELT = "Aliquot, respelt"

FLOORS = {
    "last-axis": 0.8,
    "first-axis": 0.8,
    "normalising": 0.8,
    "transposes": 0.8,
    "lookups": 0.8,
    "filters": 0.8,
    "stencils": 0.8,
    "products": 0.6,
    "pointwise": 0.8,
    "cliffs": 0.8,
}
"""For each kind, the least ratio to the fastest library. A cliff's is to the spelling that was always fast."""

GREY = ((1080, 1920), (1333, 1001), (900, 1601))
RGB = tuple((*shape, 3) for shape in GREY)

Inputs = Callable[[Shape], Sequence[Array]]


@dataclass(frozen=True)
class Program:
    name: str
    kind: str
    shapes: Sequence[Shape]
    inputs: Inputs
    numpy: Callable[..., Any]
    """What the program computes. It is a peer, and unless there is a `te` or an `ours` it is what is jitted."""
    opencv: Callable[..., Any] | None = None
    """Takes the module, then the arrays."""
    torch: Callable[..., Any] | None = None
    """Takes the module, then tensors."""
    te: Callable[..., Any] | None = None
    """The same, from te tensors to one."""
    ours: Callable[[], Callable[..., Any]] | None = None
    """Makes the function to time, where that is neither."""
    respelt: Callable[[], Callable[..., Any]] | None = None
    """Makes another way to have Aliquot compute it."""
    symbolic: bool = False
    """Whether the lengths of the first input, but for a few channels, are known only at run time."""
    fast_math: bool = False
    tolerance: float = 2e-5
    """As a share of the largest result. Integers must be equal."""


def of(*dtypes: str) -> Inputs:
    """Arrays of noise that all have the program's shape."""
    return lambda shape: [np.roll(noise(shape, dtype), number) for number, dtype in enumerate(dtypes)]


def make_case(program: Program, shape: Shape) -> Case:
    arrays = program.inputs(shape)
    wide = [each.astype(np.float64) if each.dtype.kind == "f" else each for each in arrays]
    expected = _as_arrays(program.numpy(*(arrays if program.kind == "cliffs" else wide)))
    scale = max(1.0, *(float(abs(each.astype(np.float64)).max()) for each in expected))
    is_exact = all(each.dtype.kind != "f" for each in expected)
    contenders = [Contender(OURS, "ours", partial(_ours, program, shape, arrays))]
    if program.respelt:
        contenders.append(Contender(RESPELT, "compiler", lambda: _runner(program.respelt(), arrays)))
    else:
        contenders.append(Contender(PLAIN, "library", partial(_runner, program.numpy, arrays)))
    if program.opencv:
        contenders.append(Contender("OpenCV", "library", partial(_opencv, program, arrays)))
    if program.torch:
        contenders.append(Contender("torch", "library", partial(_torch, program, arrays)))
    reference = Reference(lambda: expected, 0 if is_exact else program.tolerance * scale, scale)
    return Case("x".join(map(str, shape)), reference, contenders)


def _as_arrays(result: Any) -> list[Array]:
    return [np.asarray(each) for each in (result if isinstance(result, tuple | list) else [result])]


def _runner(function: Callable[..., Any], arguments: Sequence[Any]) -> Runner:
    run = partial(function, *arguments)
    return Runner(run, lambda: _as_arrays(run()))


def _ours(program: Program, shape: Shape, arrays: Sequence[Array]) -> Runner:
    import aliquot as aq
    from aliquot import te

    varying = [dim for dim, length in enumerate(shape) if program.symbolic and length > 4]
    if program.ours:
        return _runner(program.ours(), arrays)
    if program.te is None:
        jitted = aq.jit(program.numpy)
        if varying:  # An axis becomes symbolic once it has had two lengths.
            jitted.prim_func(*program.inputs(tuple(length + (dim in varying) for dim, length in enumerate(shape))))
        return _runner(jitted, arrays)
    first = [te.var(f"n{dim}") if dim in varying else length for dim, length in enumerate(arrays[0].shape)]
    tensors = [te.placeholder(each.shape if number else first, each.dtype) for number, each in enumerate(arrays)]
    func = te.create_prim_func([*tensors, program.te(*tensors)])
    return _runner(aq.build(func, fast_math=True) if program.fast_math else aq.build(func), arrays)


def _opencv(program: Program, arrays: Sequence[Array]) -> Runner:
    import cv2

    cv2.setNumThreads(thread_count())
    cv2.ipp.setUseIPP(True)
    return _runner(program.opencv, [cv2, *arrays])


def _torch(program: Program, arrays: Sequence[Array]) -> Runner:
    import torch

    torch.set_num_threads(thread_count())
    return _runner(program.torch, [torch, *map(torch.from_numpy, arrays)])
