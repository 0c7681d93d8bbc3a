"""Share some threads between engines, each getting time in proportion to its weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Condition, Thread

from fleetplan.solve.level import Engine, Level

_EXHAUSTED = object()


@dataclass
class Job:
    engine: Engine
    weight: Callable[[], float]
    # Whether the engine can take a step now.
    ready: Callable[[], bool] = lambda: True
    spent: float = 0.0
    busy: bool = False


def run_portfolio(level: Level, jobs: Sequence[Job], threads: int) -> None:
    """Step the engines until the stage is over, its time is up, or none has more to offer."""
    left, turn, clock = list(jobs), Condition(), level.clock
    failures: list[BaseException] = []

    def claim() -> Job | None:
        with turn:
            while left and clock.left:
                if idle := [job for job in left if not job.busy and job.ready()]:
                    job = min(idle, key=lambda job: (job.spent + 0.01) / job.weight())
                    job.busy = True
                    return job
                turn.wait(0.05)
        return None

    def work() -> None:
        while job := claim():
            began = clock.now
            try:
                ended = next(job.engine, _EXHAUSTED) is _EXHAUSTED
            except BaseException as error:
                failures.append(error)
                ended = True
            clock.charge(1e-3)
            if failures or level.over:
                clock.stop()
            with turn:
                job.spent, job.busy = job.spent + clock.now - began, False
                left[:] = [each for each in left if not (ended and each is job)]
                turn.notify_all()

    helpers = [Thread(target=work, daemon=True) for _ in range(min(threads, len(jobs)) - 1)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
