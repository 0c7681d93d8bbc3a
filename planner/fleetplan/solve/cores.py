"""How many threads a search may use."""

import math
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# How cgroup v2 and v1 spell "no quota".
_UNLIMITED = ("max", "-1")


def _cpu_cgroups(membership: Path, mount: Path) -> Iterator[Path]:
    """Yield the folders of this process's CPU cgroup and of its ancestors, since the quota of each one binds.

    A container may see its own cgroup at the mount, under its path on the host. Then only the last folder exists.
    """
    try:
        lines = membership.read_text(encoding="utf-8", errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        # The one hierarchy of v2 names no controller, and is at the mount itself.
        if not controllers or "cpu" in controllers.split(","):
            hierarchy = mount / "cpu" if controllers else mount
            own = PurePosixPath(path.lstrip("/"))
            yield from (hierarchy / group for group in (own, *own.parents))


def _quota(cgroup: Path) -> float:
    """Return the cores' worth of time that one cgroup may use."""
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((cgroup / name).read_text(encoding="ascii") for name in files).split()
        except (OSError, ValueError):
            continue
        return math.inf if quota in _UNLIMITED else int(quota) / int(period)
    return math.inf


def available_cores() -> int:
    """Return the cores that this process may use, within its affinity and its CPU quota, which is rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min([cores, *map(_quota, _cpu_cgroups(_MEMBERSHIP, _CGROUPS))]))


def cpsat_workers(workers: int) -> int:
    """Return how many of a search's workers one CP-SAT call may use.

    On Apple silicon, the ortools wheel deadlocks with two or more once another copy of Abseil is loaded, as pyarrow's
    is by way of pandas (or-tools issues 5119 and 5301). No time limit ends that.

    Args:
        workers: The threads that the search has.
    """
    on_apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    return 1 if on_apple_silicon else workers
