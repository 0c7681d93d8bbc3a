"""Solve a whole problem exactly, one rank after another."""

from fleetplan.solve.bounds.simple import prove_simple_bounds
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.model import RegionModel
from fleetplan.solve.cpsat.region import Region, whole_problem
from fleetplan.solve.cpsat.sat import Answer, Values, solve
from fleetplan.solve.incumbent import Incumbent, Solution


class _WholeSearch:
    """CP-SAT's branch and bound on one rank of a whole problem. Solutions and bounds go to the incumbent."""

    def __init__(self, incumbent: Incumbent, rank: int, region: Region, start: Solution | None) -> None:
        self._incumbent = incumbent
        self._rank = rank
        self._held = start.objectives[:rank] if start else ()
        self._model = RegionModel(region, self._held)
        for layout in incumbent.excluded:
            self._model.exclude(layout)
        if start:
            self._model.hint(start.layout)

    def run(self, clock: Clock, seed: int, workers: int) -> None:
        incumbent, rank = self._incumbent, self._rank
        scaled = self._model.objectives.minimise(incumbent.objectives[rank]) if incumbent.objectives else None
        answer = self._solve(clock, seed, workers)
        if answer.status == "infeasible":
            incumbent.prove_infeasible()
        elif scaled and answer.bound is not None:
            incumbent.prove(rank, scaled.objective_at(answer.bound), self._held)
            if answer.status == "optimal":
                self._close_rounding_gap(clock, seed, workers)

    def _close_rounding_gap(self, clock: Clock, seed: int, workers: int) -> None:
        """Where the objective was counted in coarse steps, ask for a lower one until there is none."""
        incumbent, rank = self._incumbent, self._rank
        asked = None
        while incumbent.solution and not incumbent.proved(rank):
            best = incumbent.solution.objectives[rank]
            if best == asked or not self._model.objectives.hold_below(incumbent.objectives[rank], best):
                return
            asked = best
            if self._solve(clock, seed, workers).status == "infeasible":
                incumbent.prove(rank, best, self._held)

    def _solve(self, clock: Clock, seed: int, workers: int) -> Answer:
        model = self._model
        presolve = model.safe_to_presolve
        return solve(model.model, clock, seed=seed, workers=workers, presolve=presolve, on_solution=self._offer)

    def _offer(self, value: Values) -> bool:
        """Report a solution, and return whether to stop."""
        self._incumbent.offer(self._model.layout(value))
        return not self._incumbent.objectives or self._incumbent.proved(self._rank)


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
        _WholeSearch(incumbent, rank, region, start).run(clock, seed, workers)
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
