"""A seeded sample of the resizes that `like=` covers, to find where the speed does not hold."""

from __future__ import annotations

import itertools
import random
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bench.data import photo
from bench.image_cases import imitation
from bench.markdown import milliseconds, ratio, table
from bench.model import OURS, Case, Result, Trial, Workload
from bench.peers.resizers import IMITATED, Resize

_ALL_DTYPES = ("uint8", "uint16", "float32")
_PILLOW = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
_OPENCV = ("nearest", "nearest-exact", "bilinear", "bilinear-exact", "area", "bicubic", "lanczos")
_TORCH = ("nearest", "nearest-exact", "bilinear", "bicubic", "lanczos")

FILTERS = [
    *itertools.product(["pillow"], _PILLOW, _ALL_DTYPES),
    *itertools.product(["opencv"], _OPENCV, _ALL_DTYPES),
    *itertools.product(["torch"], _TORCH, ("uint8", "float32")),
    ("torch", "area", "float32"),
]
"""Every profile, method and dtype that the imitated library has."""
CHANNELS = (1, 3, 4)
RATIOS = (1 / 16, 1 / 7, 1 / 3, 1 / 2, 0.8, 1.5, 2, 4)
LONG_SIDES = (64, 256, 640, 1600, 4000)
"""Of the larger of input and output."""
PORTRAIT = (False, True)
GRID_SIZE = len(FILTERS) * len(CHANNELS) * len(RATIOS) * len(LONG_SIDES) * len(PORTRAIT)


@dataclass(frozen=True)
class Cell:
    like: str
    method: str
    dtype: str
    channels: int
    ratio: float
    long_side: int
    portrait: bool

    def sizes(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """Of the input and the output, as (width, height)."""
        width, height = self.long_side, self.long_side * 3 // 4
        large = (height, width) if self.portrait else (width, height)
        shrink = min(self.ratio, 1 / self.ratio)
        small = round(large[0] * shrink), round(large[1] * shrink)
        return (large, small) if self.ratio < 1 else (small, large)


def sample(count: int, seed: int) -> list[Cell]:
    """Different cells in which the values of each factor come up equally often, so that few cells cover them all."""
    generator = random.Random(seed)

    def dealt(values: Sequence[Any]) -> Iterator[Any]:
        while True:
            yield from generator.sample(values, len(values))

    draws = zip(*map(dealt, (FILTERS, CHANNELS, RATIOS, LONG_SIDES, PORTRAIT)), strict=True)
    cells: dict[Cell, None] = {}
    while len(cells) < min(count, GRID_SIZE):
        method, *rest = next(draws)
        cells[Cell(*method, *rest)] = None
    return list(cells)


def make_case(cell: Cell) -> Case:
    source, size = cell.sizes()
    antialias = cell.like != "opencv"
    job = Resize([photo(*source, cell.channels, cell.dtype)], size, cell.method, cell.like, antialias)
    return imitation(job, f"{cell.dtype} x{cell.channels}, {source[0]}x{source[1]} to {size[0]}x{size[1]}")


def as_trials(cells: Sequence[Cell]) -> list[Trial]:
    """Each is named after the library that it imitates."""
    return [Trial(Workload(IMITATED[cell.like], "Sweep", 1.0, make_case, ()), (cell,)) for cell in cells]


def report(results: Sequence[Result], seed: int) -> str:
    by_threads = {threads: list(group) for threads, group in itertools.groupby(results, lambda each: each.threads)}
    cells = max(map(len, by_threads.values()))
    sections = [
        "### Sweep",
        f"A sample of {cells} of the grid's {GRID_SIZE:,} cells, drawn with seed {seed}. A ratio is the peer's time "
        "over Aliquot's. torch antialiases where it can.",
    ]
    summary, slowest = [], []
    for threads, group in by_threads.items():
        imitated = [(each.speedup(each.workload), each) for each in group]
        fastest = [(each.speedup(each.fastest("library")), each) for each in group]
        for label, ratios in (("the library imitated", imitated), ("the fastest library", fastest)):
            if ranked := sorted(((value, each) for value, each in ratios if value), key=lambda pair: pair[0]):
                summary.append([str(threads), label, *_spread(ranked)])
        slowest += sorted((each for value, each in imitated if value and value < 1), key=_over_imitated)
    if summary:
        sections.append(table(["Threads", "Against", "Worst", "Median", "Best", "Cells behind"], summary))
    if slowest:
        header = ["Behind the library imitated", "Threads", "Aliquot (ms)", "Library (ms)", "Ratio"]
        sections.append(table(header, list(map(_behind_row, slowest))))
    return "\n\n".join(sections)


def _over_imitated(result: Result) -> float:
    return result.seconds[result.workload] / result.seconds[OURS]


def _spread(ranked: Sequence[tuple[float, Result]]) -> list[str]:
    worst, best = (f"{ratio(value)} ({result.description})" for value, result in (ranked[0], ranked[-1]))
    values = [value for value, _ in ranked]
    return [worst, ratio(statistics.median(values)), best, f"{sum(value < 1 for value in values)} of {len(values)}"]


def _behind_row(result: Result) -> list[str]:
    times = (milliseconds(result.seconds[name]) for name in (OURS, result.workload))
    return [result.description, str(result.threads), *times, ratio(_over_imitated(result))]
