"""A suite of many cases as Markdown: for each kind its mean and its worst ratio, then each case under its floor."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from bench.markdown import milliseconds, ratio, table, threads_text
from bench.model import OURS, Result


def ratio_of(result: Result) -> float | None:
    """Over the fastest library, or else over another spelling."""
    return result.speedup(result.fastest("library") or result.fastest("compiler"))


def report(title: str, results: Sequence[Result], apart: float = 0) -> str:
    """Cases that take the peer less than `apart` seconds are a kind of their own, and not part of the whole."""
    sections = []
    for threads in dict.fromkeys(result.threads for result in results):
        timed = {each: value for each in results if each.threads == threads and (value := ratio_of(each))}
        short = {each: value for each, value in timed.items() if value * each.seconds[OURS] < apart}
        rest = {each: value for each, value in timed.items() if each not in short}
        kinds = {
            kind: {each: rest[each] for each in rest if each.family == kind}
            for kind in dict.fromkeys(each.family for each in rest)
        }
        rows = [_row(kind, ratios, f"{next(iter(ratios)).target:g}x") for kind, ratios in kinds.items()]
        libraries = {each: value for each, value in rest.items() if each.fastest("library")}
        rows += [_row("**All with a library**", libraries, "-")] if libraries else []
        rows += [_row(f"Under {apart * 1e6:g} µs in the library", short, "-")] if short else []
        sections.append(f"### {title}, {threads_text(threads)}")
        sections.append(table(["Kind", "Cases", "Geometric mean", "Median", "Worst", "Floor"], rows))
        if behind := sorted((each for each, value in rest.items() if value < (each.target or 0)), key=rest.__getitem__):
            rows = [[_name(each), milliseconds(each.seconds[OURS]), _peer(each), ratio(rest[each])] for each in behind]
            sections.append(table(["Under its floor", "Aliquot (ms)", "Peer (ms)", "Ratio"], rows))
    return "\n\n".join(sections)


def _row(kind: str, ratios: dict[Result, float], floor: str) -> list[str]:
    worst = min(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    return [
        kind,
        str(len(ratios)),
        ratio(mean),
        ratio(statistics.median(ratios.values())),
        f"{ratio(ratios[worst])} ({_name(worst)})",
        floor,
    ]


def _name(result: Result) -> str:
    return f"{result.workload}, {result.description}"


def _peer(result: Result) -> str:
    name = result.fastest("library") or result.fastest("compiler")
    return f"{name} {milliseconds(result.seconds[name or ''])}"
