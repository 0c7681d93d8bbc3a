"""Search a problem whose ranges allow more replicas than there is time to write a plan for."""

from collections.abc import Callable

from fleetplan.problem.problem import Problem
from fleetplan.solve.bounds.simple import prove_simple_bounds
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.params import SearchParams
from fleetplan.solve.presolve.narrowing import narrowed


def _writable_replicas(problem: Problem, seconds: float, params: SearchParams) -> int:
    """Return how many optional replicas a plan may have. Each may need a machine, if machines can be bought."""
    finishing = params.finishing
    each = finishing.seconds_per_replica + finishing.seconds_per_start
    if problem.fleet.offers:
        each += finishing.seconds_per_machine
    return int(finishing.optional_share * seconds / each)


def search_in_time(incumbent: Incumbent, run: Callable[[Incumbent], None], params: SearchParams) -> None:
    """Search for layouts within narrower ranges if need be, and prove bounds on the whole problem.

    Args:
        incumbent: Has the problem and the clock, and takes what is found.
        run: Searches the problem of the incumbent that it is given.
        params: Tuning.
    """
    problem, clock = incumbent.problem, incumbent.clock
    narrow = narrowed(problem, _writable_replicas(problem, clock.left, params))
    if narrow is None:
        run(incumbent)
        return

    def pass_on(solution: Solution) -> None:
        incumbent.offer(solution.layout)
        prove_simple_bounds(incumbent, solution.objectives)

    inner = Incumbent(narrow, clock.share(params.schedule.narrowed_share), incumbent.excluded)
    inner.observers.append(pass_on)
    run(inner)
    found = incumbent.solution
    if found is None:
        run(incumbent)
        return

    was_held_back = ((problem.totals(found.layout.workload) == narrow.high) & (narrow.high < problem.high)).any()
    if inner.finished and not was_held_back:
        run(incumbent)
    else:
        from fleetplan.solve.portfolio.engines import bound_open_levels

        bound_open_levels(incumbent, clock, params)
