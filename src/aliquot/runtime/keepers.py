"""The memory in which calls of the same sizes keep their tables, and the bound on all of it."""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Callable

import numpy as np

from aliquot.codegen import abi
from aliquot.ir.vector import OVERREAD
from aliquot.target import LINE_BYTES

MOST_BYTES = 32 << 20
"""Of all kernels together. The oldest tables make room, and those larger than a quarter of this are not kept."""

_LEAST_COUNTED = 64 << 10
"""This also bounds their number."""

_kept: deque[tuple[int, Callable[[], object]]] = deque()


class Keeper:
    """With no `size` it keeps nothing, and learns from a call how much room it would need."""

    def __init__(self, size: int = 0) -> None:
        memory = np.empty(2 * LINE_BYTES + (size and size + OVERREAD), np.uint8)
        skipped = -memory.ctypes.data % LINE_BYTES
        self._words = memory[skipped : skipped + LINE_BYTES].view(np.int64)
        self._words[:2] = abi.KEEPER_EMPTY if size else abi.KEEPER_BUSY, 0
        self.argument = struct.pack("P", self._words.ctypes.data)

    def with_room(self, forget: Callable[[], object]) -> Keeper:
        """A keeper for the tables that the calls so far have made. `forget` is called when it must be let go."""
        size = int(self._words[1])
        if not 0 < size <= MOST_BYTES // 4:
            return self
        _kept.append((max(size + OVERREAD, _LEAST_COUNTED), forget))
        excess = sum(each for each, _ in tuple(_kept)) - MOST_BYTES
        while excess > 0 and _kept:
            freed, drop = _kept.popleft()
            excess -= freed
            drop()
        return Keeper(size)
