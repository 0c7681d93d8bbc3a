"""Solve a whole problem exactly, one rank after another."""

from fleetplan.solve.bounds.simple import prove_simple_bounds
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.region import whole_problem
from fleetplan.solve.incumbent import Incumbent


def prove_rank(incumbent: Incumbent, rank: int, clock: Clock, most_pairs: int, seed: int, workers: int) -> bool:
    """Improve and bound one rank, holding those before it. Return False if the model would be too large.

    Args:
        incumbent: Has the problem, and takes what is found.
        rank: The rank's position.
        clock: The time to take.
        most_pairs: The largest model, in pairs of workload and machine.
        seed: CP-SAT's seed.
        workers: Its threads.
    """
    with incumbent.lowering(rank):
        start = incumbent.solution
        region = whole_problem(incumbent.problem, rank, start.objectives if start else (), most_pairs)
        if region is None:
            return False
        # Loading CP-SAT takes a quarter of a second, which a problem that is too large for it need not pay.
        from fleetplan.solve.cpsat.whole_search import WholeSearch

        WholeSearch(incumbent, rank, region, start).run(clock, seed, workers)
    if incumbent.solution:
        prove_simple_bounds(incumbent, incumbent.solution.objectives)
    return True


def prove_whole(incumbent: Incumbent, clock: Clock, most_pairs: int, seed: int, workers: int) -> None:
    """Prove the ranks in order, until one is too large or too hard for the time. See `prove_rank` for the arguments."""
    while not incumbent.finished and clock.left:
        rank = incumbent.open_rank or 0
        small_enough = prove_rank(incumbent, rank, clock, most_pairs, seed, workers)
        if not small_enough or incumbent.finished or not incumbent.objectives or not incumbent.proved(rank):
            return
