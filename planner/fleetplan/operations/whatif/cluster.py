"""Lanes on a Dask cluster. No wait on its scheduler is without a limit."""

import asyncio
import pickle
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event
from typing import Any

from fleetplan.operations.whatif.job import Job, solve_job
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.extras import require_extra

_CONNECT_SECONDS = 10
_LEAST_SECONDS = 0.1
# How long a job waits on a cluster that has lost every worker.
_ORPHAN_SECONDS = 60
# How often a job looks whether it or the sweep has ended, and whether the cluster has a worker.
_POLL_SECONDS = 0.05
_CENSUS_SECONDS = 5


def _patience(deadline: float) -> float:
    """Return how long one call to the scheduler may take."""
    return max(_LEAST_SECONDS, min(_CONNECT_SECONDS, deadline - time.monotonic()))


def _solve_pickled(job: bytes) -> str:
    return solve_job(pickle.loads(job))


class DaskLane:
    """Submits to a cluster, whose scheduler reruns the jobs of a dead worker.

    Args:
        client: The connection to the scheduler.
        deadline: When the sweep ends, on the monotonic clock.
    """

    def __init__(self, client: Any, deadline: float) -> None:
        self._client = client
        self._deadline = deadline
        self._closed = Event()

    def _wait(self, future: Any, seconds: float) -> str | None:
        """Return a future's result, or None if it has none within these seconds."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if self._closed.is_set():
                raise InterruptedError("the sweep has ended")
            if future.done():
                # Its worker may die before the result is fetched, and then the job is run again.
                with suppress(TimeoutError):
                    return str(future.result(timeout=_patience(self._deadline)))
            self._closed.wait(_POLL_SECONDS)
        return None

    def solve(self, job: Job) -> str:
        """Return a job's Answer as JSON."""
        # As bytes, so that Dask does not search a whole fleet for tasks.
        future = self._client.submit(_solve_pickled, pickle.dumps(job), pure=False)
        worker_seen = time.monotonic()
        while time.monotonic() - worker_seen < _ORPHAN_SECONDS:
            if answer := self._wait(future, _CENSUS_SECONDS):
                return answer
            with suppress(TimeoutError):
                if self._client.nthreads(callback_timeout=_patience(self._deadline)):
                    worker_seen = time.monotonic()
        raise ChildProcessError(f"the cluster has had no worker for {_ORPHAN_SECONDS} s")

    def close(self) -> None:
        """Make a `solve` on another thread end soon."""
        self._closed.set()


async def _greet(distributed: Any, address: str, seconds: float) -> None:
    """Dask's client puts no limit on its handshake, so it would wait for ever on a port that accepts and is silent."""
    security = distributed.Security().get_connection_args("client")
    async with asyncio.timeout(seconds), distributed.rpc(address, connection_args=security) as scheduler:
        await scheduler.identity()


def _connect(address: str, deadline: float) -> Any:
    distributed = require_extra("distributed", "dask")
    seconds = _patience(deadline)
    try:
        if not address.strip():
            raise ValueError("it is empty")
        # On a thread of its own, since a notebook already runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _greet(distributed, address, seconds)).result()
        return distributed.Client(address, timeout=_patience(deadline), set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error) or f"no scheduler answered within {seconds:.1f} s"
        raise InputError(Diagnostic(field="scheduler", message=f"cannot reach {address!r}: {cause}")) from None


@contextmanager
def dask_lanes(address: str, workers: int, deadline: float) -> Iterator[Sequence[DaskLane]]:
    """Yield lanes on a cluster.

    Args:
        address: That of its scheduler.
        workers: How many of its threads make one lane.
        deadline: When the sweep ends, on the monotonic clock.
    """
    client = _connect(address, deadline)
    try:
        try:
            client.wait_for_workers(1, timeout=_patience(deadline))
            threads = sum(client.nthreads(callback_timeout=_patience(deadline)).values())
        except TimeoutError:
            raise InputError(Diagnostic(field="scheduler", message=f"{address!r} has no workers")) from None
        yield [DaskLane(client, deadline) for _ in range(max(1, threads // workers))]
    finally:
        with suppress(TimeoutError):
            client.close(timeout=_patience(deadline))
