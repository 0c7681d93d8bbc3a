"""Hand jobs to lanes, and share out the time that is left."""

import math
import time
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Lock

from fleetplan.operations.whatif.job import Answer, Job
from fleetplan.operations.whatif.lanes import Lane

# What a job takes beyond its own limit: starting a process, and the way there and back.
_OVERHEAD_SECONDS = 1.0
_LEAST_SECONDS = 0.2


class _JobQueue:
    """The jobs that no lane has taken. Each is given, as it is taken, an equal share of the time left."""

    def __init__(self, jobs: Mapping[str, Job], lanes: int, deadline: float) -> None:
        self._waiting = deque(jobs.items())
        self._lanes = lanes
        self._deadline = deadline
        self._lock = Lock()

    def take(self) -> tuple[str, Job] | None:
        with self._lock:
            if not self._waiting:
                return None
            rounds = math.ceil(len(self._waiting) / self._lanes)
            key, job = self._waiting.popleft()
        # Counted work must not depend on the wall.
        if job.options.repeatable:
            return key, job
        share = (self._deadline - time.monotonic() - _OVERHEAD_SECONDS) / rounds
        seconds = min(job.options.seconds, max(share, _LEAST_SECONDS))
        return key, job._replace(options=replace(job.options, time_limit=seconds))

    def clear(self) -> None:
        with self._lock:
            self._waiting.clear()


def _serve(lane: Lane, queue: _JobQueue, answers: SimpleQueue[tuple[str, Answer]]) -> None:
    for key, job in iter(queue.take, None):
        try:
            answer = Answer.model_validate_json(lane.solve(job))
        except Exception as error:
            answer = Answer(error=str(error) or type(error).__name__)
        answers.put((key, answer))


def dispatch(
    jobs: Mapping[str, Job], lanes: Sequence[Lane], deadline: float
) -> Generator[tuple[str, Answer], None, None]:
    """Yield each job's key and answer as it comes. When this ends or is closed, so have its lanes and threads.

    Args:
        jobs: The jobs, by key.
        lanes: Where to solve them.
        deadline: When to give up on the rest, on the monotonic clock.
    """
    queue = _JobQueue(jobs, len(lanes), deadline)
    answers: SimpleQueue[tuple[str, Answer]] = SimpleQueue()
    with ThreadPoolExecutor(len(lanes), thread_name_prefix="fleetplan-lane") as threads:
        try:
            for lane in lanes:
                threads.submit(_serve, lane, queue, answers)
            for _ in jobs:
                yield answers.get(timeout=None if deadline == math.inf else max(0.0, deadline - time.monotonic()))
        except Empty:
            return
        finally:
            queue.clear()
            for lane in lanes:
                lane.close()
