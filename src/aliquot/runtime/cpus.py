"""How many CPUs this process may use."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_cpus(root: Path = Path("/")) -> int:
    """The number of CPUs in the affinity mask, or fewer if a control group limits time. `root` holds /proc and /sys."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([allowed, *map(math.ceil, _quotas(root))]))


def _quotas(root: Path) -> Iterator[float]:
    """The limit, in CPUs, of each control group around this process that sets one."""
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for membership in memberships:
        controllers, _, group = membership.partition(":")[2].partition(":")
        if not controllers:  # Version 2.
            mount, names = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, names = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        path = PurePosixPath(group.lstrip("/"))
        for level in (path, *path.parents):
            with contextlib.suppress(OSError, ValueError):  # No such file, or the quota is "max".
                quota, period = (int(word) for name in names for word in (mount / level / name).read_text().split())
                if quota > 0:
                    yield quota / period
