"""Share some threads between the engines of one lexicographic level."""

import logging
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Condition, Thread

from fleetplan.solve.incumbent import Solution
from fleetplan.solve.level import Engine, Level
from fleetplan.solve.portfolio.log import values_of

_log = logging.getLogger(__package__)
_EXHAUSTED = object()
# An idle thread looks at the clock this often.
_IDLE_SECONDS = 0.05
# Added to every engine's time, so that weights also order the engines that have not run yet.
_FIRST_STEP_SECONDS = 0.01
# In a repeatable run, each step counts as at least this much work.
_SECONDS_PER_STEP = 1e-3


@dataclass(eq=False)
class Job:
    """An engine, with its claim on the threads and the record of its work.

    Attributes:
        name: What the log calls it.
        engine: Does one short step at each `next`.
        weight: Its share of the time, which may change as it runs.
        handicap_seconds: Time that it counts as having spent already.
        seconds: The time that it has spent.
        steps: How many steps it has taken.
        improvements: How many of its solutions became the incumbent.
        best: The last of those.
    """

    name: str
    engine: Engine
    weight: Callable[[], float]
    handicap_seconds: float = 0.0
    seconds: float = 0.0
    steps: int = 0
    improvements: int = 0
    best: Solution | None = None

    def virtual_time(self) -> float:
        """Return the time that it has spent for each unit of its weight."""
        return (self.handicap_seconds + self.seconds + _FIRST_STEP_SECONDS) / self.weight()


_current_job: ContextVar[Job | None] = ContextVar("current_job", default=None)


class Scheduler:
    """Weighted fair queuing: a free thread steps the idle engine that has had the least time for its weight.

    Args:
        level: What the engines work on. Its clock is stopped once it is over.
        jobs: The engines. Of two with equal claims, the earlier steps first.
        has_stagnated: Asked after each step whether the level should end, though it is not over.
    """

    def __init__(self, level: Level, jobs: Sequence[Job], has_stagnated: Callable[[], bool] = lambda: False) -> None:
        self._level = level
        self._clock = level.clock
        self._has_stagnated = has_stagnated
        self._unfinished = list(jobs)
        self._busy: set[Job] = set()
        self._changed = Condition()
        self._failures: list[BaseException] = []

    def run(self, threads: int) -> None:
        """Step the engines until the level is over, its time is up, or none has more to offer.

        If one raises, the others are stopped and joined, and then its error is raised here.

        Args:
            threads: How many step at once. The caller's is one of them.
        """
        observers = self._level.incumbent.observers
        observers.append(self._credit)
        helpers: list[Thread] = []
        try:
            for number in range(1, min(threads, len(self._unfinished))):
                helper = Thread(target=self._work, name=f"fleetplan-engine-{number}", daemon=True)
                helper.start()
                helpers.append(helper)
            self._work()
        finally:
            self._clock.stop()
            for helper in helpers:
                helper.join()
            observers.remove(self._credit)
        if self._failures:
            raise self._failures[0]

    def _work(self) -> None:
        try:
            while job := self._claim():
                self._step(job)
        except BaseException as error:
            self._failures.append(error)
            self._clock.stop()

    def _claim(self) -> Job | None:
        with self._changed:
            while self._unfinished and self._clock.left:
                if idle := [job for job in self._unfinished if job not in self._busy]:
                    job = min(idle, key=Job.virtual_time)
                    self._busy.add(job)
                    return job
                self._changed.wait(_IDLE_SECONDS)
        return None

    def _step(self, job: Job) -> None:
        began = self._clock.now
        _current_job.set(job)
        exhausted = next(job.engine, _EXHAUSTED) is _EXHAUSTED
        _current_job.set(None)
        self._clock.charge(_SECONDS_PER_STEP)
        if self._level.over or self._has_stagnated():
            self._clock.stop()
        with self._changed:
            job.seconds += self._clock.now - began
            job.steps += 1
            self._busy.remove(job)
            if exhausted:
                self._unfinished.remove(job)
            self._changed.notify_all()

    def _credit(self, solution: Solution) -> None:
        """An observer runs on the thread that offered the solution, and so within its engine's step."""
        if job := _current_job.get():
            job.improvements += 1
            job.best = solution
            _log.debug("%s found %s", job.name, values_of(self._level.incumbent, solution))
