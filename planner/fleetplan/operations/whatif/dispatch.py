"""Hand jobs to lanes, and share out the time that is left."""

import math
import time
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from queue import Empty, SimpleQueue
from threading import Lock, Thread

from fleetplan.operations.whatif.job import Answer, Job
from fleetplan.operations.whatif.lanes import Lane

# What a job takes beyond its own limit: starting a process, and the way there and back.
_OVERHEAD_SECONDS = 1.0
_LEAST_SECONDS = 0.2


def dispatch(
    jobs: Mapping[str, Job], lanes: Sequence[Lane], deadline: float
) -> Generator[tuple[str, Answer], None, None]:
    """Yield each job's answer as it comes, until `deadline` on the monotonic clock."""
    waiting, lock = deque(jobs.items()), Lock()
    answers: SimpleQueue[tuple[str, Answer]] = SimpleQueue()

    def take() -> tuple[str, Job] | None:
        with lock:
            if not waiting:
                return None
            share = (deadline - time.monotonic() - _OVERHEAD_SECONDS) / math.ceil(len(waiting) / len(lanes))
            key, job = waiting.popleft()
        # Counted work must not depend on the wall.
        return key, job if job.repeatable else job._replace(seconds=min(job.seconds, max(share, _LEAST_SECONDS)))

    def work(lane: Lane) -> None:
        for key, job in iter(take, None):
            try:
                answers.put((key, Answer.model_validate_json(lane(job))))
            except Exception as error:
                answers.put((key, Answer(error=str(error) or type(error).__name__)))

    for lane in lanes:
        Thread(target=work, args=(lane,), daemon=True).start()
    try:
        for _ in jobs:
            yield answers.get(timeout=None if deadline == math.inf else max(0.0, deadline - time.monotonic()))
    except Empty:
        return
    finally:
        with lock:
            waiting.clear()
