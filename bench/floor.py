"""The floor: reading every input byte and writing every output byte once. It is the fastest of three ways to do so."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bench.model import FLOOR, Array, Contender, Runner, thread_count

LINE = 64
BLOCK_LINES = 64

Traffic = Sequence[tuple[Sequence[Array], Array]]
"""The inputs and the output of each call."""


def floors(traffic: Traffic) -> list[Contender]:
    flat = [([_bytes(x) for x in inputs], _bytes(output)) for inputs, output in traffic]
    return [Contender(FLOOR, "floor", partial(way, flat)) for way in (with_numpy, with_torch, with_halide)]


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def with_numpy(traffic: Traffic) -> Runner:
    """Writes with memset, which on some CPUs does not fetch the lines that it overwrites."""
    threads = thread_count()

    def share(array: Array, thread: int) -> Array:
        return np.array_split(array, threads)[thread]

    def stream(part: Traffic) -> None:
        for inputs, output in part:
            output.fill(max(x.max(initial=0) for x in inputs))

    parts = [[([share(x, t) for x in inputs], share(output, t)) for inputs, output in traffic] for t in range(threads)]
    helpers = ThreadPoolExecutor(threads)

    def run() -> None:
        pending = [helpers.submit(stream, part) for part in parts[1:]]
        stream(parts[0])
        for each in pending:
            each.result()

    return Runner(run, lambda: [output for _, output in traffic])


def with_torch(traffic: Traffic) -> Runner:
    """Its threads start sooner than Python's."""
    import torch

    torch.set_num_threads(thread_count())
    tensors = [(list(map(torch.from_numpy, inputs)), torch.from_numpy(output)) for inputs, output in traffic]

    def run() -> None:
        for inputs, output in tensors:
            output.fill_(max(x.amax().item() for x in inputs))

    return Runner(run, lambda: [output for _, output in traffic])


def with_halide(traffic: Traffic) -> Runner:
    """Reads and writes overlap, as in a kernel: each block of the output is filled from its share of the inputs."""
    import halide as hl

    byte, line, block, inner, task = (hl.Var(name) for name in ("byte", "line", "block", "inner", "task"))
    sources = [hl.ImageParam(hl.UInt(8), 2) for _ in traffic[0][0]]
    seen, result = hl.Func("seen"), hl.Func("result")
    blocks = hl.Param(hl.Int(32), "blocks")
    seen[byte, block] = hl.u8(0)
    for number, source in enumerate(sources):
        lines = source.dim(1).extent()
        span = (lines + blocks - 1) // blocks
        step = hl.RDom([(0, span)])
        first = hl.clamp(hl.i32(hl.i64(block) * lines // blocks), 0, lines - span)
        seen[byte, block] = seen[byte, block] | source[byte, first + step.x]
        seen.update(number).vectorize(byte, LINE)
    result[byte, line] = seen[byte, line // BLOCK_LINES]
    result.bound(byte, 0, LINE).vectorize(byte, LINE).output_buffer().dim(1).set_min(0)
    result.split(line, block, inner, BLOCK_LINES, hl.TailStrategy.GuardWithIf)
    seen.compute_at(result, block).vectorize(byte, LINE)
    if thread_count() > 1:
        result.split(block, task, block, 32, hl.TailStrategy.GuardWithIf).parallel(task)
    kernel = result.compile_to_callable([*sources, blocks])

    def whole_lines(array: Array) -> hl.Buffer:
        return hl.Buffer(array[: array.size // LINE * LINE].reshape(-1, LINE))

    calls = [
        (*map(whole_lines, inputs), -(-(output.size // LINE) // BLOCK_LINES), whole_lines(output))
        for inputs, output in traffic
    ]
    return Runner(lambda: [kernel(*call) for call in calls], lambda: [output for _, output in traffic])
