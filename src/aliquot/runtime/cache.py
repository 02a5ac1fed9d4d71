"""The disk cache: one checksummed file for each key. Whatever goes wrong with it costs a rebuild at most."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import aliquot
from aliquot.codegen import llvm
from aliquot.locks import COMPILER_LOCK, file_lock
from aliquot.target import Target

MAX_BYTES = 256 << 20
"""The most that the cache holds. Past this, the files that were used longest ago are removed."""

_DIGEST_BYTES = hashlib.sha256().digest_size
_OUR_FILE = re.compile(r"[0-9a-f]{64}\.(kernel|lock|[0-9a-f]{16}\.partial)")
_ABANDONED_SECONDS = 3600

counts = {"compiles": 0, "hits": 0, "failed stores": 0}


class CacheInfo(NamedTuple):
    compiles: int
    """How many kernels, or variants of one, LLVM has compiled in this process."""
    hits: int
    """How many were loaded from disk instead."""
    directory: Path


def cache_info() -> CacheInfo:
    """What this process has compiled and loaded, and where the cache is."""
    return CacheInfo(counts["compiles"], counts["hits"], directory())


def directory() -> Path:
    if chosen := os.environ.get("ALIQUOT_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    with COMPILER_LOCK:
        import platformdirs

    return platformdirs.user_cache_path("aliquot")


def key_for(target: Target, *texts: str) -> str:
    """A digest of everything that shapes the code: the compiler, the target, and `texts`."""
    parts = [_compiler_identity(), target.architecture, target.cpu, sorted(target.features), *texts]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


@functools.cache
def _compiler_identity() -> str:
    """The versions of Aliquot and LLVM, the host, and a digest of the sources, so that edits never find stale code."""
    root = Path(aliquot.__file__).parent
    digest = hashlib.sha256()
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith((".py", ".ll")):
                with contextlib.suppress(OSError), open(os.path.join(folder, name), "rb") as source:
                    digest.update(source.read())
    return f"{aliquot.__version__} {digest.hexdigest()} {llvm.version()} {llvm.host_triple()}"


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def load(key: str) -> bytes | None:
    """What was stored under `key`, if it is still there and intact."""
    try:
        path = directory() / f"{key}.kernel"
        content = path.read_bytes()
    except (OSError, RuntimeError):  # The latter is for a user who has no home.
        return None
    checksum, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    if checksum != _checksum(key, payload):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return payload


def store(key: str, payload: bytes) -> None:
    """Writes `payload` under `key` atomically: readers see the old file or the new one, never a part of it."""
    try:
        folder = _made_directory()
        partial = folder / f"{key}.{os.urandom(8).hex()}.partial"
        try:
            partial.write_bytes(_checksum(key, payload) + payload)
            partial.replace(folder / f"{key}.kernel")
        finally:
            partial.unlink(missing_ok=True)
        _trim(folder)
    except (OSError, RuntimeError):
        counts["failed stores"] += 1


@contextlib.contextmanager
def claiming(key: str) -> Iterator[None]:
    """Makes others who would compile what belongs under `key` wait, so that they find it there instead."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, RuntimeError):
            held.enter_context(file_lock(_made_directory() / f"{key}.lock"))
        yield


def _made_directory() -> Path:
    folder = directory()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _trim(folder: Path) -> None:
    """Removes what killed writers left and what is past the bound, but no file that is not the cache's own."""
    files = []
    for entry in os.scandir(folder):
        if _OUR_FILE.fullmatch(entry.name):
            with contextlib.suppress(OSError):  # Another process may be trimming too.
                files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    total, now = 0, time.time()
    for used, size, path in sorted(files, reverse=True):
        total += size
        if total > MAX_BYTES or (not path.endswith(".kernel") and now - used > _ABANDONED_SECONDS):
            with contextlib.suppress(OSError):
                os.unlink(path)
