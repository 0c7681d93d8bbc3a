"""How many threads a search may use."""

import os
import platform
import sys


def available_cores() -> int:
    """Return the cores that this process may use, within its affinity and its container's CPU quota."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cpsat_workers(workers: int) -> int:
    """Return how many of a search's workers one CP-SAT call may use.

    On Apple silicon, the ortools wheel deadlocks with two or more once another copy of Abseil is loaded, as pyarrow's
    is by way of pandas (or-tools issues 5119 and 5301). No time limit ends that.

    Args:
        workers: The threads that the search has.
    """
    on_apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    return 1 if on_apple_silicon else workers
