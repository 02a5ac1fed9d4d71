"""The workloads' results as Markdown."""

from __future__ import annotations

from collections.abc import Sequence

from bench.markdown import MISSING, milliseconds, ratio, significant, table, threads_text
from bench.model import EXACT, FLOOR, OURS, Result, Role

_COLUMN_ORDER: Sequence[Role] = ("ours", "exact", "library", "compiler", "floor")

_LEGEND = (
    "Times are medians, in milliseconds. A ratio is the peer's time over Aliquot's. The floor is the time to read the "
    "input and write the output once. In brackets is a result's largest difference from the reference: the library "
    "imitated, or else float64. The exact-mode column of mitchell is the built-in bicubic, whose windows are as long."
)


def workloads(results: Sequence[Result]) -> str:
    labels = label_workloads(results)
    listed = [[label, description] for (_, description), label in labels.items()]
    sections = ["### Workloads", table(["Workload", "What"], listed), _LEGEND]
    for threads in dict.fromkeys(result.threads for result in results):
        rows = {labels[each.workload, each.description]: each for each in results if each.threads == threads}
        sections.append(f"### {threads_text(threads)}")
        if any(result.verdict() for result in rows.values()):
            sections.append(_summary(rows))
        for family in dict.fromkeys(result.family for result in rows.values()):
            sections.append(_times(family, {label: each for label, each in rows.items() if each.family == family}))
    return "\n\n".join(sections)


def label_workloads(results: Sequence[Result]) -> dict[tuple[str, str], str]:
    """A workload's name for its first shape, and the name with a number for each further one."""
    labels: dict[tuple[str, str], str] = {}
    for name, description in dict.fromkeys((result.workload, result.description) for result in results):
        earlier = sum(other == name for other, _ in labels)
        labels[name, description] = f"{name} #{earlier + 1}" if earlier else name
    return labels


def failures(results: Sequence[Result]) -> str:
    lines = [
        f"- {name} on {result.description}, with {threads_text(result.threads)}: " + reason.partition("\n")[0]
        for result in results
        for name, reason in result.failures.items()
    ]
    return "\n\n".join(["### Failed, and not timed", "\n".join(lines)]) if lines else ""


def _summary(rows: dict[str, Result]) -> str:
    def peer(result: Result, role: Role) -> list[str]:
        name = result.fastest(role)
        return [f"{name} {milliseconds(result.seconds[name])}" if name else MISSING, ratio(result.speedup(name))]

    header = ["Workload", OURS, "Exact mode", "Floor", "Fastest library", "Ratio", "Expert's schedule", "Ratio"]
    body = [
        [
            label,
            *(milliseconds(result.seconds.get(name)) for name in (OURS, EXACT, FLOOR)),
            *peer(result, "library"),
            *peer(result, "compiler"),
            "the floor" if result.target is None else f"{result.target:g}x" if result.target else MISSING,
            result.verdict() or MISSING,
        ]
        for label, result in rows.items()
    ]
    return table([*header, "Target", "Verdict"], body)


def _times(family: str, rows: dict[str, Result]) -> str:
    roles = {name: role for result in rows.values() for name, role in result.roles.items()}
    names = sorted(roles, key=lambda name: _COLUMN_ORDER.index(roles[name]))
    return table([family, *names], [[label, *(_cell(each, name) for name in names)] for label, each in rows.items()])


def _cell(result: Result, name: str) -> str:
    if name not in result.seconds:
        return "failed" if name in result.failures else MISSING
    time = milliseconds(result.seconds[name])
    if name not in result.differences:
        return time
    difference = result.differences[name]
    return f"{time} ({f'{difference:.0e}' if 0 < difference < 0.01 else f'{float(significant(difference, 2)):g}'})"
