"""Arrays that lie against inaccessible pages, so that touching a byte beyond them ends the process."""

import ctypes
import mmap

import numpy as np

_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_FENCE = 4 * mmap.PAGESIZE


def protect(pages, access):
    assert _mprotect(pages.ctypes.data, pages.nbytes, access) == 0


def fenced(array, side):
    """A copy of `array` whose "start" or "end" touches the fence."""
    room = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * _FENCE), np.uint8)
    for offset in (0, _FENCE + room):
        protect(memory[offset : offset + _FENCE], 0)
    first = _FENCE + (room - array.nbytes if side == "end" else 0)
    copy = memory[first : first + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
