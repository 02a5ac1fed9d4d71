"""The scheduler's decisions. Each takes its cheapest candidate, unless `tune` has measured a better one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

from aliquot.ir.expr import Const, Expr
from aliquot.schedule.auto.sizes import Holds

_Candidate = TypeVar("_Candidate")


class Choices:
    """`ranks` says for some decisions, by name, how many cheaper candidates to pass over."""

    def __init__(self, holds: Holds | None = None, ranks: Mapping[str, int] | None = None) -> None:
        self._holds, self.ranks = holds, dict(ranks or {})
        self.offered: dict[str, list[tuple[float, str]]] = {}
        """For each decision so far, the cycles and the description of each candidate, cheapest first."""

    def holds(self, condition: Expr, usual: bool = False) -> bool:
        """Whether a condition on sizes is true of the call at hand. With no call, it gets its `usual` answer."""
        if isinstance(condition, Const):
            return bool(condition)
        return usual if self._holds is None else self._holds(condition)

    def pick(self, decision: str, candidates: Iterable[tuple[float, _Candidate]]) -> _Candidate:
        ranked = sorted(candidates, key=lambda pair: pair[0])
        self.offered[decision] = [(cycles, str(candidate)) for cycles, candidate in ranked[:MOST_RANKS]]
        return ranked[min(self.ranks.get(decision, 0), len(ranked) - 1)][1]


MOST_RANKS = 12
