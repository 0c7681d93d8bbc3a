"""Where scenarios are solved. A lane takes one job at a time: in a child process, in this one, or on Dask."""

import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Lock
from typing import Any

from fleetplan.operations.whatif.job import Job, solve_job
from fleetplan.solve.cores import available_cores
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.extras import require_extra

Lane = Callable[[Job], str]
_CONNECT_SECONDS = 10
# How long a job waits on a cluster that has lost every worker.
_ORPHAN_SECONDS = 60


def share_cores(jobs: int, processes: int | None, workers: int | None, cores: int | None = None) -> tuple[int, int]:
    """Return how many processes to run and how many solver threads each gets, their product within the cores."""
    cores = cores or available_cores()
    threads = min(workers or 1, cores)
    count = max(1, min(processes or cores, jobs, cores // threads))
    return count, threads if workers else cores // count


class _Child:
    """A process of its own for each lane, started again if it dies.

    A multiprocessing pool would fail every job when one process is killed, and would run the caller's script again.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed, self._lock = False, Lock()

    def __call__(self, job: Job) -> str:
        with self._lock:
            if self._closed:
                raise ChildProcessError("the sweep has ended")
            # In a group of its own, so that Ctrl-C reaches only the parent, which ends it.
            process = self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", "fleetplan.operations.whatif.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                process_group=0,
            )
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError):
            process.stdin.write(pickle.dumps(job))
            process.stdin.flush()
        if (line := process.stdout.readline()).endswith(b"\n"):
            return line.decode()
        status = process.wait()
        self._end()
        raise ChildProcessError(
            f"its process was killed by signal {-status}" if status < 0 else f"exit status {status}"
        )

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


@contextmanager
def child_lanes(count: int) -> Iterator[Sequence[Lane]]:
    with ExitStack() as stack:
        yield [stack.enter_context(closing(_Child())) for _ in range(count)]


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
    """Yield a lane for every `workers` threads of a cluster. Its scheduler reruns the jobs of a dead worker."""
    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(Diagnostic(field="scheduler", message=f"{address!r} has no workers")) from None

        def lane(job: Job) -> str:
            # As bytes, so that Dask does not search a whole fleet for tasks.
            future, seen = client.submit(_solve_pickled, pickle.dumps(job), pure=False), time.monotonic()
            while time.monotonic() - seen < _ORPHAN_SECONDS:
                with suppress(TimeoutError):
                    return str(future.result(timeout=5))
                if client.nthreads():
                    seen = time.monotonic()
            raise ChildProcessError(f"the cluster has had no worker for {_ORPHAN_SECONDS} s")

        yield [lane] * max(1, sum(client.nthreads().values()) // workers)


def _solve_pickled(job: bytes) -> str:
    return solve_job(pickle.loads(job))
