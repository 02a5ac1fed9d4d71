"""A panel of bars for each workload."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.markdown import milliseconds, threads_text
from bench.model import FLOOR, Result
from bench.report import label_workloads

_COLOURS = {"ours": "#c2410c", "exact": "#fb923c", "library": "#64748b", "compiler": "#2563eb", "floor": "#cbd5e1"}
_COLUMNS = 2


def draw(results: Sequence[Result], path: Path) -> None:
    """The suffix of `path` chooses the format."""
    from matplotlib.figure import Figure

    timed = [result for result in results if result.seconds]
    labels = label_workloads(timed)
    rows = max(1, -(-len(labels) // _COLUMNS))
    figure = Figure(figsize=(11, 2.6 * rows + 0.4), layout="constrained")
    counts = " and, paler, ".join(map(threads_text, dict.fromkeys(result.threads for result in timed)))
    figure.suptitle(f"Milliseconds with {counts}. Shorter is faster.", fontsize=11)
    for position, (key, label) in enumerate(labels.items(), start=1):
        axes = figure.add_subplot(rows, _COLUMNS, position)
        axes.set_title(f"{label}\n{textwrap.fill(key[1], 56)}", fontsize=9, loc="left")
        _panel(axes, [result for result in timed if (result.workload, result.description) == key])
    figure.savefig(path, dpi=110)


def _panel(axes: Any, results: Sequence[Result]) -> None:
    """One result for each thread count. A bar far longer than the others is cut, and its label tells its length."""
    first = results[0]
    names = sorted(first.seconds, key=lambda name: (name == FLOOR, first.seconds[name]))
    times = sorted(first.seconds.values())
    limit = min(times[-1], 3 * times[len(times) // 2])
    height = 0.84 / len(results)
    for number, result in enumerate(results):
        for row, name in enumerate(names):
            if (seconds := result.seconds.get(name)) is not None:
                colour, opacity = _COLOURS[result.roles[name]], 0.55**number
                bar = axes.barh(row + number * height, min(seconds, limit), height, color=colour, alpha=opacity)
                axes.bar_label(bar, [milliseconds(seconds) + (" (cut)" if seconds > limit else "")], padding=2, size=7)
    axes.set_yticks([row + (len(results) - 1) * height / 2 for row in range(len(names))], names, size=8)
    axes.set(xlim=(0, 1.15 * limit), xticks=[])
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
