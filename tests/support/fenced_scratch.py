"""Puts the scratch memory of generated code against inaccessible pages, as `fences` does for arrays."""

import contextlib
import ctypes
import mmap
import re
from dataclasses import replace
from unittest import mock

import numpy as np
from support.fences import protect

from aliquot.codegen import function
from aliquot.codegen.storage import Storage
from aliquot.codegen.values import literal
from aliquot.compiler import driver
from aliquot.ir.vector import OVERREAD
from aliquot.runtime import cache
from aliquot.target import LINE_BYTES

_PAGE = mmap.PAGESIZE
_READABLE = -(-OVERREAD // _PAGE) * _PAGE
_GAP = _READABLE + 4 * _PAGE
_JUNK = 0xFF
"""As a float it is NaN, and as an index it is negative."""


class Heap:
    """What kernels allocate from. `side` says which end of each allocation touches its fence."""

    def __init__(self):
        self.side, self.blocks = "end", []
        self.malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(lambda size: self._place(size, 1, 0))
        self.buffer = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)(
            lambda size, copies: self._place(size, copies, _READABLE)
        )

    def prepare(self, side):
        """Frees what earlier calls allocated."""
        self.side, self.blocks = side, []

    def _place(self, size, copies, readable):
        room = -(-size // _PAGE) * _PAGE
        memory = np.frombuffer(mmap.mmap(-1, _GAP + copies * (room + _GAP)), np.uint8)
        self.blocks.append(memory)
        protect(memory[:_GAP], 0)
        for start in range(_GAP, len(memory), room + _GAP):
            end = start + room
            memory[start : end + readable] = _JUNK
            protect(memory[end : end + readable], mmap.PROT_READ)
            protect(memory[end + readable : end + _GAP], 0)
        return memory.ctypes.data + _GAP + (room - size if self.side == "end" else 0)


class _SeparateStorage(Storage):
    """Each worker's copy of each buffer has its own fences. The padding after it can be read, but not written."""

    def allocate(self, workers, kept):
        b, block = self.b, super().allocate(workers, kept)
        kept.nests.clear()  # The tables below are new ones.
        for buffer in self.func.buffers:
            elements = self._dense_strides(buffer, padded=True)[0]
            size = self._round_up(b.op("mul", elements, buffer.dtype.bytes), LINE_BYTES)
            is_private, distance = buffer in self.func.private, b.op("add", self._round_up(size, _PAGE), _GAP)
            copies = workers if is_private else literal(1)
            pointer = b.call("buffer", "ptr", 0, size, copies)
            self.views[buffer] = replace(
                self.views[buffer], pointer=pointer, worker_bytes=distance if is_private else None
            )
            if buffer in self.func.zeroed:
                self._zero(pointer, size, distance, copies)
        return block


@contextlib.contextmanager
def fenced_scratch(arrangement):
    """Yields the Heap of each kernel that is compiled meanwhile, and must not be called afterwards.

    "together" fences the one block that holds all buffers, "apart" each buffer too, and "plain" leaves the code alone.
    """
    heap, emit = Heap(), driver.emit_function

    def callee(match):
        return f"call ptr inttoptr (i64 {ctypes.cast(getattr(heap, match[1]), ctypes.c_void_p).value} to ptr)("

    def emit_fenced(lowered, target, name, linked):
        text, count = re.subn(r"call ptr @(malloc|buffer)\(", callee, emit(lowered, target, name, linked))
        assert count or not lowered.buffers, "the scratch memory comes from elsewhere"
        return re.sub(r"call void @free\(.*\)", "", text)

    with contextlib.ExitStack() as patches:
        # The code holds this process's addresses, so it stays out of the cache.
        patches.enter_context(mock.patch.multiple(cache, load=lambda key: None, store=lambda key, payload: None))
        if arrangement != "plain":
            patches.enter_context(mock.patch.object(driver, "emit_function", emit_fenced))
        if arrangement == "apart":
            patches.enter_context(mock.patch.object(function, "Storage", _SeparateStorage))
        yield heap
