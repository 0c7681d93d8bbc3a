"""CP-SAT on one rank of a whole problem."""

from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.model import RegionModel
from fleetplan.solve.cpsat.region import Region
from fleetplan.solve.cpsat.sat import Answer, Values, solve
from fleetplan.solve.incumbent import Incumbent, Solution


class WholeSearch:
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
        """Solve until `clock` ends, with this `seed` and so many `workers`."""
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
