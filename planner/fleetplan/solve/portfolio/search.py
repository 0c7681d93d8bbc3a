"""The anytime search: it always holds an incumbent, and stops when that is proved optimal or time is up."""

from collections.abc import Callable, Sequence

from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.cores import available_cores
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.params import DEFAULT_PARAMS, SearchParams
from fleetplan.solve.portfolio.strategy import Strategy
from fleetplan.solve.portfolio.supervisor import Supervisor
from fleetplan.solve.portfolio.wide_ranges import search_in_time
from fleetplan_models.plan import Progress

Enough = Callable[[Incumbent], bool]
Reserve = Callable[[Layout | None], float]


def _keep_back(reserve: Reserve, incumbent: Incumbent, deadline: float) -> None:
    """End the search early enough for what the caller needs, which changes with each incumbent."""
    clock = incumbent.clock
    clock.end_at(deadline - reserve(None))
    incumbent.observers.append(lambda solution: clock.end_at(deadline - reserve(solution.layout)))


def search(
    problem: Problem,
    clock: Clock,
    *,
    seed: int = 0,
    workers: int | None = None,
    params: SearchParams = DEFAULT_PARAMS,
    start: Sequence[Layout] = (),
    exclude: Sequence[Layout] = (),
    reserve: Reserve | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    exact: bool = True,
    enough: Enough | None = None,
) -> Incumbent:
    """Find the best layout under a problem's goals; with no goals, any valid one.

    Its threads are joined before it returns or raises: see `Supervisor`. Ctrl-C ends the search, not the caller: see
    `clock.interrupted`.

    Args:
        problem: What to solve.
        clock: The time that the search may take.
        seed: Seeds every random choice.
        workers: How many threads search; one for each available core if None, and one under a repeatable clock.
        params: Tuning and the time schedule.
        start: Layouts to begin from. The earlier wins a tie.
        exclude: Layouts that may not be the answer, so that bounds and `infeasible` speak of the rest.
        reserve: Says how many of the clock's seconds the caller will need, given the incumbent's layout or None.
        on_progress: Called on this thread as the incumbent or its bound improves.
        exact: Whether CP-SAT may be given the whole problem. If not, a small problem takes the path of a large one.
        enough: Asked at each new incumbent whether the search may end there.
    """
    incumbent = Incumbent(problem, clock.part(clock.left), exclude)
    if reserve:
        _keep_back(reserve, incumbent, clock.now + clock.left)
    if enough:
        incumbent.observers.append(lambda _: incumbent.clock.stop() if enough(incumbent) else None)
    threads = 1 if clock.repeatable else workers or available_cores()

    def run(on: Incumbent) -> None:
        Strategy(on, on.clock, seed=seed, workers=threads, params=params, exact=exact).run(start)

    def work() -> None:
        if reserve:
            search_in_time(incumbent, run, params)
        else:
            run(incumbent)

    Supervisor(incumbent, work, on_progress).run()
    return incumbent
