"""Every lock of the package, in the order in which a thread may take them.

1. `file_lock`, on one entry of the disk cache, while that entry is compiled.
2. `COMPILER_LOCK`, around the compiler, any use of llvmlite, and imports that are put off until first use.
3. `INNERMOST_LOCK`, for a few steps that must not be interleaved. Nothing is waited for under it.

None is held while a user's code runs, be it a traced function or a handler of the log. A fork takes the last two, so
the child finds them free. The first stays the parent's, and the child waits for it as any other process would.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

import filelock

COMPILER_LOCK = threading.RLock()
INNERMOST_LOCK = threading.RLock()

for _lock in (INNERMOST_LOCK, COMPILER_LOCK):  # A fork calls `before` in the opposite order, and then filelock's.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

MOST_SECONDS_WAITED = 60.0
"""For a process that holds a file lock. One that is killed lets go at once, but one that is stopped never does."""


@contextlib.contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Keeps other processes and threads out, if it can. It only saves work, so where it cannot, the work goes ahead."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, NotImplementedError):  # A timeout is an OSError.
            held.enter_context(filelock.FileLock(path).acquire(MOST_SECONDS_WAITED, poll_interval=0.01))
            held.callback(_remove, path)
        yield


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
