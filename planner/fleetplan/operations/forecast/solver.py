"""Plan each distinct fleet once, on a sweep's lanes, and keep the answers so that a forecast can resume."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from queue import SimpleQueue
from threading import Lock

from fleetplan.operations.whatif.job import Answer, Job
from fleetplan.operations.whatif.journal import Journal, digest
from fleetplan.operations.whatif.lanes import Lane
from fleetplan.solve.options import SearchOptions
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

# With less than this, a search does not reach its solvers.
_LEAST_SECONDS = 0.7
# A period with no answer is tried again, each time for so much longer, since without it there is no total.
_RETRIES = 2
_RETRY_FACTOR = 4
_MOST_RETRY_SHARE = 0.5


class PeriodSolver:
    """Solves on as many lanes as there are, until a deadline. Closing it ends the lanes and joins its threads.

    Args:
        lanes: Where to solve.
        search: The seed, the threads of each solve, and the whole forecast's time limit.
        deadline: When the last answer must be in, on the monotonic clock.
        journal: Where answers are kept.
    """

    def __init__(self, lanes: Sequence[Lane], search: SearchOptions, deadline: float, journal: Journal | None) -> None:
        self.lanes, self._search, self._deadline, self._journal = lanes, search, deadline, journal
        self.repeatable = search.repeatable
        self._idle: SimpleQueue[Lane] = SimpleQueue()
        for lane in lanes:
            self._idle.put(lane)
        self._threads = ThreadPoolExecutor(len(lanes), thread_name_prefix="fleetplan-lane")
        self._asked: dict[str, Future[Plan]] = {}
        self._lock = Lock()

    @property
    def _left(self) -> float:
        return math.inf if self.repeatable else self._deadline - time.monotonic()

    def submit(self, fleet: Fleet, seconds: float) -> Future[Plan]:
        """Start to plan a fleet, unless an equal one has been asked for."""
        key = digest(Job(fleet, (), self._search))
        with self._lock:
            if key not in self._asked:
                self._asked[key] = self._threads.submit(self._plan, key, fleet, max(seconds, _LEAST_SECONDS))
            return self._asked[key]

    def _plan(self, key: str, fleet: Fleet, seconds: float) -> Plan:
        kept = self._journal.read(key) if self._journal else None
        if kept is not None and kept.plan is not None:
            return kept.plan
        plan = self._try(fleet, seconds)
        for _ in range(_RETRIES):
            if plan.status == "unknown":
                seconds = min(seconds * _RETRY_FACTOR, _MOST_RETRY_SHARE * self._left)
                plan = self._try(fleet, seconds)
        if self._journal and plan.status != "unknown":
            self._journal.write(key, Answer(plan=plan))
        return plan

    def _try(self, fleet: Fleet, seconds: float) -> Plan:
        if self._left <= 0:
            return Plan(status="unknown")
        lane = self._idle.get()
        try:
            options = replace(self._search, time_limit=min(seconds, self._left), started=None)
            answer = Answer.model_validate_json(lane.solve(Job(fleet, (), options)))
        finally:
            self._idle.put(lane)
        if answer.plan is None:
            raise RuntimeError(f"a period of the forecast could not be planned: {answer.error}")
        return answer.plan

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for lane in self.lanes:
            lane.close()
        self._threads.shutdown()
