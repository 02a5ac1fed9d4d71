"""The native code that all kernels share: the entry from Python, and the thread pool with its settings."""

from __future__ import annotations

import contextlib
import ctypes
import numbers
import os
from collections.abc import Callable, Iterator

from aliquot.codegen import llvm
from aliquot.codegen.entry import shared_entry
from aliquot.codegen.llvm_targets import host_target
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.locks import COMPILER_LOCK
from aliquot.runtime import cache
from aliquot.runtime.cpus import usable_cpus
from aliquot.target import BASELINES

MAX_THREADS = 1024
"""The number of workers that pool.ll has room for."""

_settings = {"least_nanoseconds": 100_000}
"""Values for the globals of entry.ll, kept here so that setting one does not load LLVM."""
_library: llvm.Library | None = None
_MARK_SWAPPER = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)


def set_num_threads(n: int) -> None:
    """Lets each later kernel call use up to `n` threads, the caller's included. Results do not depend on it."""
    if isinstance(n, bool) or not isinstance(n, numbers.Integral):
        raise ArgumentTypeError(f"n: got {type(n).__name__} {n!r}, expected an integer")
    if not 1 <= n <= MAX_THREADS:
        raise ArgumentValueError(f"n: got {n}, expected a number of threads in 1..{MAX_THREADS}")
    _set("threads", int(n))


def num_threads() -> int:
    if "threads" not in _settings:
        _settings.setdefault("threads", _default_threads())
    return _settings["threads"]


def set_least_nanoseconds(nanoseconds: int) -> int:
    """Sets the least work for which a sleeping thread is woken, and returns what it was. At 0 every loop is shared."""
    before = _settings["least_nanoseconds"]
    _set("least_nanoseconds", nanoseconds)
    return before


def _default_threads() -> int:
    text = os.environ.get("ALIQUOT_NUM_THREADS", "").strip()
    if not text:
        return min(usable_cpus(), MAX_THREADS)
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_THREADS):
        raise ArgumentValueError(f"ALIQUOT_NUM_THREADS: got {text!r}, expected an integer in 1..{MAX_THREADS}")
    return int(text)


def _set(name: str, value: int) -> None:
    with COMPILER_LOCK:
        _settings[name] = value
        if _library is not None:
            ctypes.c_int32.from_address(_library.addresses[name]).value = value


@contextlib.contextmanager
def working_alone() -> Iterator[bool]:
    """Keeps this thread's kernel calls off the pool, as its caller has given the other CPUs work of their own.

    It yields whether that was so already.
    """
    swap = _MARK_SWAPPER((_library or _load()).addresses["swap_alone"])
    before = swap(1)
    try:
        yield bool(before)
    finally:
        swap(before)


def launcher() -> Callable[..., int]:
    """A `launch` function of entry.ll."""
    launch: Callable[..., int] = ctypes.PYFUNCTYPE(ctypes.py_object)(_load().addresses["make_launch"])()
    return launch


def _load() -> llvm.Library:
    global _library
    with COMPILER_LOCK:
        if _library is None:
            num_threads()
            # Never freed, since a worker may be spinning in it.
            symbols = "make_key", "swap_alone", "make_launch", "forget_workers"
            library = llvm.Library(_shared_object(), *symbols, *_settings)
            ctypes.PYFUNCTYPE(None)(library.addresses["make_key"])()
            os.register_at_fork(after_in_child=ctypes.PYFUNCTYPE(None)(library.addresses["forget_workers"]))
            _library = library
            for name, value in _settings.items():
                _set(name, value)
        return _library


def _shared_object() -> bytes:
    target = BASELINES[host_target().architecture]
    key = cache.key_for(target, "entry")
    code = cache.load(key)
    if code is None:
        code = llvm.compile_object(shared_entry(), target)
        cache.store(key, code)
    return code
