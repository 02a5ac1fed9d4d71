"""Remembering how to run the calls that were seen lately."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TypeVar

MOST_ENTRIES = 1024

_Plan = TypeVar("_Plan")


class Memo(dict[Hashable, _Plan]):
    """A dict that starts afresh when it is full. A hit is a plain lookup, which an LRU's bookkeeping would double."""

    def keep(self, key: Hashable, plan: _Plan) -> _Plan:
        if len(self) >= MOST_ENTRIES:
            self.clear()
        self[key] = plan
        return plan
