"""The anytime search: it always holds its best valid layout, and stops when that is proved or time is up."""

import os
from collections.abc import Callable, Sequence
from threading import Event, Thread

from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.portfolio.strategy import Strategy
from fleetplan_models.plan import Progress

_POLL_SECONDS = 0.05
# How long an engine may overrun before the search goes on without it.
_GRACE_SECONDS = 0.3


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def search(
    problem: Problem,
    clock: Clock,
    *,
    seed: int = 0,
    workers: int | None = None,
    start: Sequence[Layout] = (),
    exclude: Sequence[Layout] = (),
    reserve: Callable[[Layout], float] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    exact: bool = True,
) -> Incumbent:
    """Find the best layout under `problem.goals`; with no goals, any valid one.

    `start` offers layouts to begin from, and `exclude` bars some, so that bounds and `infeasible` speak of the rest.
    `reserve` says how many of the clock's seconds the caller will need for a layout. Without `exact`, a small problem
    takes the path of a large one. Ctrl-C ends the search, not the caller: see `clock.interrupted`.
    """
    own = clock.part(clock.left)
    deadline = clock.now + clock.left
    incumbent = Incumbent(problem, own, exclude)
    if reserve:
        incumbent.observers.append(lambda found: own.end_at(deadline - reserve(found.layout)))
    strategy = Strategy(incumbent, own, seed, 1 if clock.repeatable else workers or available_cores(), exact)
    failures: list[BaseException] = []
    ended = Event()

    def work() -> None:
        try:
            strategy.run(start)
        except BaseException as error:
            failures.append(error)
        finally:
            ended.set()

    # The engines run in a thread so that this one can take Ctrl-C, report progress and outlive an overrun.
    thread = Thread(target=work, daemon=True)
    overdue, shown, started = 0.0, 0, False
    while not ended.is_set() and overdue < _GRACE_SECONDS:
        try:
            if not started:
                started = True
                thread.start()
            ended.wait(_POLL_SECONDS)
            if incumbent.finished and not clock.repeatable:
                own.stop()
            if not clock.repeatable or own.interrupted:
                own.halt_overdue()
                overdue += 0 if own.left else _POLL_SECONDS
            if on_progress and len(incumbent.progress) > shown:
                shown = len(incumbent.progress)
                on_progress(incumbent.progress[shown - 1])
        except KeyboardInterrupt:
            own.stop(interrupted=True)
    own.stop()
    incumbent.close()
    if failures:
        raise failures[0]
    return incumbent
