"""Where scenarios are solved. A lane takes one job at a time: in a child process, in this one, or on Dask."""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Protocol

from fleetplan.operations.whatif.cluster import dask_lanes
from fleetplan.operations.whatif.job import Job, solve_job
from fleetplan.operations.whatif.options import SweepOptions
from fleetplan.solve.clock import Clock
from fleetplan.solve.cores import available_cores
from fleetplan_models.errors import InputError

_ENDED = "the sweep has ended"


class Lane(Protocol):
    """Solves one job at a time."""

    def solve(self, job: Job) -> str:
        """Return the job's Answer as JSON."""

    def close(self) -> None:
        """Take no more jobs, and make a `solve` on another thread end soon."""


def share_cores(jobs: int, processes: int | None, workers: int | None, cores: int | None = None) -> tuple[int, int]:
    """Return how many processes to run and how many solver threads each gets, their product within the cores."""
    cores = cores or available_cores()
    threads = min(workers or 1, cores)
    count = max(1, min(processes or cores, jobs, cores // threads))
    return count, threads if workers else cores // count


class LocalLane:
    """Solves in this process, which alone has the user's own rules."""

    def __init__(self) -> None:
        self._clock: Clock | None = None
        self._closed = False
        self._lock = Lock()

    def solve(self, job: Job) -> str:
        with self._lock:
            if self._closed:
                raise InterruptedError(_ENDED)
            clock = self._clock = job.options.start_clock()
        return solve_job(job, clock)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._clock is not None:
                self._clock.stop(interrupted=True)


class _ChildLane:
    """A process of its own, started with the first job and again if it dies.

    A multiprocessing pool would fail every job when one process is killed, and would run the caller's script again.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._lock = Lock()

    def _running(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._closed:
                raise InterruptedError(_ENDED)
            if self._process is None:
                # In a group of its own, so that Ctrl-C reaches only the parent, which ends it.
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "fleetplan.operations.whatif.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    process_group=0,
                )
            return self._process

    def solve(self, job: Job) -> str:
        process = self._running()
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError):
            process.stdin.write(pickle.dumps(job))
            process.stdin.flush()
        if (line := process.stdout.readline()).endswith(b"\n"):
            return line.decode()
        status = process.wait()
        self._end()
        if status < 0:
            raise ChildProcessError(f"its process was killed by signal {-status}")
        raise ChildProcessError(f"exit status {status}")

    def _end(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process is not None:
            # Leaving the block closes the pipes and waits.
            with suppress(BrokenPipeError), process:
                process.kill()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._end()


def child_lanes(count: int) -> list[Lane]:
    """Return `count` lanes that each solve in a process of their own."""
    return [_ChildLane() for _ in range(count)]


@contextmanager
def open_lanes(options: SweepOptions, jobs: int, *, own_rules: bool) -> Iterator[tuple[Sequence[Lane], int]]:
    """Yield where some jobs run, and the solver threads of each.

    Args:
        options: What the caller asks.
        jobs: The most that are solved at once.
        own_rules: Whether they have rules of the user's own, which exist only in this process.
    """
    workers = options.search.workers
    if options.scheduler is not None:
        if own_rules:
            raise InputError("rules of your own cannot be sent to a cluster; run this without a scheduler")
        with dask_lanes(options.scheduler, workers or 1, options.deadline) as lanes:
            yield lanes, workers or 1
    elif own_rules:
        yield [LocalLane()], share_cores(jobs, 1, workers)[1]
    else:
        processes, threads = share_cores(jobs, options.processes, workers)
        yield child_lanes(processes), threads
