"""Improve a layout by solving a few machines of it exactly, again and again."""

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.occupancy import busy_machines
from fleetplan.problem.placement.ordering import bulk
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.staying import match_running
from fleetplan.solve.cpsat.model import RegionModel
from fleetplan.solve.cpsat.region import Region, neighbourhood
from fleetplan.solve.cpsat.sat import SEEDS, solve
from fleetplan.solve.incumbent import Solution
from fleetplan.solve.level import Engine, Level
from fleetplan.solve.presolve.offers import useful_offers

# The counted work of cutting a region and building its model.
_BUILD_SECONDS, _BUILD_SECONDS_PER_REPLICA = 5e-3, 2e-6


class _LargeNeighbourhoodSearch:
    """Large neighbourhood search with CP-SAT as the repair, and a size that adapts to what CP-SAT can finish."""

    def __init__(self, level: Level) -> None:
        self._level = level
        self._problem = level.problem
        self._params = level.params.neighbourhood
        self._random = level.random()
        self._size = self._params.first_size

    def step(self, start: Solution) -> None:
        level, params = self._level, self._params
        model = RegionModel(self._choose_region(start.layout), start.objectives[: level.rank + 1])
        model.objectives.minimise(level.objective)
        model.hint(start.layout)
        level.clock.charge(_BUILD_SECONDS + _BUILD_SECONDS_PER_REPLICA * len(start.layout.machine))

        seed = int(self._random.integers(SEEDS))
        answer = solve(model.model, level.clock.part(params.seconds), seed=seed, presolve=model.safe_to_presolve)
        if answer.status in ("optimal", "feasible"):
            level.incumbent.offer(model.layout(answer.value))
        if answer.status in ("optimal", "infeasible"):
            self._size = min(params.most_size, self._size * params.growth)
        else:
            self._size = max(params.least_size, self._size * params.shrinkage)

    def _choose_region(self, layout: Layout) -> Region:
        problem, params, random = self._problem, self._params, self._random
        home = match_running(problem, layout.workload, layout.machine, layout.devices)
        must_stay = np.isin(home, np.flatnonzero(self._level.ceilings.staying.replicas))
        movable = ~must_stay & ~problem.is_daemon[layout.workload]

        order = self._emptier_first(layout)
        machines = self._first_machines(layout, order, movable)
        away = movable & (home < 0) & np.isin(layout.machine, machines)
        machines = np.concatenate([machines, self._homes_of(layout.workload[away], machines)])
        lifted = self._lift(layout, order, movable & np.isin(layout.machine, machines))

        offers = random.permutation(useful_offers(problem))[: params.offers]
        below_most = np.flatnonzero(problem.totals(layout.workload) < problem.high)
        growing = random.permutation(below_most)[: params.growing_workloads]
        return neighbourhood(problem, layout, np.sort(machines), lifted, offers, growing)

    def _emptier_first(self, layout: Layout) -> Ints:
        """Return all machines in a random order, in which the emptier tend to come first."""
        fill = np.bincount(layout.machine, bulk(self._problem)[layout.workload], len(layout.candidates))
        return np.argsort(self._random.random(len(fill)) * (fill + self._params.base_fill))

    def _first_machines(self, layout: Layout, order: Ints, movable: Bools) -> Ints:
        """Take machines with replicas that may move, half as many other busy ones, and a few that are empty."""
        size = int(self._size)
        has_movable = np.isin(order, layout.machine[movable])
        is_busy = busy_machines(self._problem, layout)[order]
        sources = order[has_movable][:size]
        targets = order[is_busy & ~has_movable][: size // 2]
        return np.concatenate([sources, targets, order[~is_busy][: self._params.empty_machines]])

    def _homes_of(self, workloads: Ints, taken: Ints) -> Ints:
        """Return some further machines on which these workloads run, so that a move can be undone."""
        problem = self._problem
        homes = np.setdiff1d(problem.running_machine[np.isin(problem.running_workload, workloads)], taken)
        return self._random.permutation(homes)[: int(self._size) // 2]

    def _lift(self, layout: Layout, order: Ints, eligible: Bools) -> Bools:
        """Choose the replicas that may change. Whole machines are lifted in order, so that one can be emptied."""
        replicas = np.flatnonzero(eligible)
        turn = np.argsort(order)[layout.machine[replicas]]
        lifted = np.zeros_like(eligible)
        lifted[replicas[np.argsort(turn, kind="stable")[: self._params.most_lifted]]] = True
        return lifted


def large_neighbourhood_engine(level: Level) -> Engine:
    """Solve one region of the incumbent at each step of a level."""
    search = _LargeNeighbourhoodSearch(level)
    while found := level.incumbent.solution:
        search.step(found)
        yield
