"""Every lock of the package, in the order in which a thread may take them.

1. `file_lock`, on one entry of the disk cache, while that entry is compiled.
2. `COMPILER_LOCK`, around the compiler, any use of llvmlite, and imports that are put off until first use.
3. `INNERMOST_LOCK`, for a few steps that must not be interleaved. Nothing is waited for under it.

None is held while a user's code runs, be it a traced function or a handler of the log. A fork takes the last two, so
the child finds them free. The first stays the parent's, and the child waits for it as any other process would.
"""

from __future__ import annotations

import contextlib
import logging  # noqa: F401  So that its hook for forks is older than those below, and runs after them.
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

if sys.platform == "win32":  # Here, as this is the first module that needs POSIX.
    raise ImportError("Aliquot does not support Windows, as it needs POSIX threads; run it under WSL")

import fcntl

COMPILER_LOCK = threading.RLock()
INNERMOST_LOCK = threading.RLock()

for _lock in (INNERMOST_LOCK, COMPILER_LOCK):  # A fork calls `before` in the opposite order.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

MOST_SECONDS_WAITED = 60.0
"""For a process that holds a file lock. One that is killed lets go at once, but one that is stopped never does."""


@contextlib.contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Keeps other processes out, if it can. It only saves work, so where it cannot, the work goes ahead.

    It is a POSIX record lock, which no child inherits. The package filelock would make `os.fork` raise from Python 3.12
    on, whenever two threads fork at once.
    """
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            file, deadline = held.enter_context(path.open("ab")), time.monotonic() + MOST_SECONDS_WAITED
            while not _took(file.fileno()) and time.monotonic() < deadline:
                time.sleep(0.01)
            held.callback(_remove, path)
        yield


def _took(descriptor: int) -> bool:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


_Value = TypeVar("_Value")


class cached_property(Generic[_Value]):
    """That of `functools`, without the lock that Python 3.11 gives it. Of threads that race, the first one wins."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: object = None) -> _Value:
        found = self if instance is None else vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return found  # type: ignore[return-value]
