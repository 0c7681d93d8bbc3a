"""Where scenarios are solved. A lane takes one job at a time: in a child process, in this one, or on Dask."""

import pickle
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Lock
from typing import Any, Protocol

from fleetplan.operations.whatif.job import Job, solve_job
from fleetplan.operations.whatif.options import SweepOptions
from fleetplan.solve.clock import Clock
from fleetplan.solve.cores import available_cores
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.extras import require_extra

_CONNECT_SECONDS = 10
# How long a job waits on a cluster that has lost every worker.
_ORPHAN_SECONDS = 60
# How often a job on a cluster looks whether it or the sweep has ended, and whether the cluster has a worker.
_POLL_SECONDS = 0.05
_CENSUS_SECONDS = 5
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


class _DaskLane:
    """Submits to a cluster, whose scheduler reruns the jobs of a dead worker."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._closed = Event()

    def _wait(self, future: Any, seconds: float) -> str | None:
        """Return a future's result, or None if it has none within these seconds."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if self._closed.is_set():
                raise InterruptedError(_ENDED)
            if future.done():
                # Its worker may die before the result is fetched, and then the job is run again.
                with suppress(TimeoutError):
                    return str(future.result(timeout=_CENSUS_SECONDS))
            self._closed.wait(_POLL_SECONDS)
        return None

    def solve(self, job: Job) -> str:
        # As bytes, so that Dask does not search a whole fleet for tasks.
        future = self._client.submit(_solve_pickled, pickle.dumps(job), pure=False)
        worker_seen = time.monotonic()
        while time.monotonic() - worker_seen < _ORPHAN_SECONDS:
            if answer := self._wait(future, _CENSUS_SECONDS):
                return answer
            if self._client.nthreads():
                worker_seen = time.monotonic()
        raise ChildProcessError(f"the cluster has had no worker for {_ORPHAN_SECONDS} s")

    def close(self) -> None:
        self._closed.set()


def _connect(address: str) -> Any:
    distributed = require_extra("distributed", "dask")
    try:
        if not address.strip():
            raise ValueError("it is empty")
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(Diagnostic(field="scheduler", message=f"cannot reach {address!r}: {error}")) from None


@contextmanager
def dask_lanes(address: str, workers: int) -> Iterator[Sequence[Lane]]:
    """Yield a lane for every `workers` threads of the cluster at `address`."""
    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(Diagnostic(field="scheduler", message=f"{address!r} has no workers")) from None
        threads = sum(client.nthreads().values())
        yield [_DaskLane(client) for _ in range(max(1, threads // workers))]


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
        with dask_lanes(options.scheduler, workers or 1) as lanes:
            yield lanes, workers or 1
    elif own_rules:
        yield [LocalLane()], share_cores(jobs, 1, workers)[1]
    else:
        processes, threads = share_cores(jobs, options.processes, workers)
        yield child_lanes(processes), threads


def _solve_pickled(job: bytes) -> str:
    return solve_job(pickle.loads(job))
