"""Open more machines for the replicas that lack a good place."""

import math

import numpy as np

from fleetplan.problem.goals.objective import packing_objective
from fleetplan.problem.goals.search_terms import NO_ROW, AssignmentCost
from fleetplan.problem.primitives import UNLIMITED, Bools, Floats, Ints
from fleetplan.problem.problem import OPEN
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.assignment import Assignment
from fleetplan.solve.local_search.model import assignment_cost, terms_of
from fleetplan.solve.local_search.supply_limits import supply_limits
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.sizes import sizes

_TINY = 1e-9


def machine_prices(level: Level) -> Floats:
    """Return what using each candidate adds to a level's objective or, if that is blind to machines, in packing."""
    problem = level.problem
    objective = level.objective if level.objective.pays_for_machines else packing_objective(problem)
    prices = terms_of(problem, objective).machine
    assert prices is not None
    return prices


class _Opening:
    """Greedy set cover: each step opens the machine with the lowest price for the share of the need that it covers."""

    def __init__(self, level: Level, start: Assignment, random: np.random.Generator) -> None:
        self._problem = problem = level.problem
        self._size = sizes(problem)
        self._random = random
        self._noise = level.params.local_search.repair.price_noise
        self._price = machine_prices(level) + _TINY
        self._cost: AssignmentCost | None = assignment_cost(problem, {*level.ceilings.most, level.objective})
        self._candidates = start.candidates
        self._on_offer = np.zeros(len(problem.candidates), dtype=np.bool_)
        self._on_offer[useful_offers(problem)] = True
        self.open = start.open.copy()
        self.bought = start.candidates[:0]
        self.opened = 0

    def _suitable(self, workload: int) -> Bools:
        """Return the candidates that can take a replica and, of those, the ones where it costs least."""
        problem, size = self._problem, self._size
        suitable: Bools = size.usable & (problem.access[problem.profile[workload]] == OPEN)
        suitable &= (size.room >= size.demand[workload]).all(axis=1)
        if self._cost and self._cost.row[workload] != NO_ROW and suitable.any():
            cost = self._cost.cost[self._cost.row[workload]]
            suitable &= cost <= cost[suitable].min()
        return suitable

    def _available(self) -> Ints:
        """Return how many more machines of each candidate could be opened."""
        problem = self._problem
        available = np.where(self._on_offer, UNLIMITED, 0)
        available[: problem.declared] = ~self.open[: problem.declared]
        in_use = np.concatenate([self._candidates[self.open], self.bought])
        return np.minimum(available, supply_limits(problem).more_allowed(in_use))

    def _prices_for_cover(self, need: Floats) -> Floats:
        by_resource = np.where(need > 0, self._size.room / np.maximum(need, _TINY), 1)
        covered = by_resource.min(axis=1, initial=1).clip(_TINY)
        prices: Floats = self._price / covered * self._random.uniform(1, 1 + self._noise, len(covered))
        return prices

    def _open(self, candidate: int, copies: int) -> None:
        if candidate < self._problem.declared:
            self.open[candidate] = True
        else:
            self.bought = np.append(self.bought, np.full(copies, candidate))
        self.opened += copies

    def cover(self, workload: int, wanted: Floats, later: Floats, most: int) -> Floats:
        """Open up to `most` machines that suit a workload, until they have the room that is `wanted`.

        A large machine is worth more if room is wanted `later` too. Return what is still wanted.
        """
        suitable = self._suitable(workload)
        prices = self._prices_for_cover(np.maximum(wanted + later, self._size.demand[workload]))
        enough = self.opened + most
        while self.opened < enough:
            available = self._available()
            options = np.flatnonzero((available > 0) & suitable)
            if not len(options):
                break
            candidate = int(options[np.argmin(prices[options])])
            room = self._size.room[candidate]
            needed = math.ceil((wanted / np.maximum(1, room)).max(initial=1))
            copies = min(needed, int(available[candidate]), enough - self.opened)
            self._open(candidate, copies)
            wanted = wanted - float(copies) * room
            if (wanted <= 0).all():
                break
        return wanted


def with_more_machines(
    level: Level, start: Assignment, needy: Ints, room: Floats, random: np.random.Generator
) -> Assignment | None:
    """Return an assignment with more machines open, or None if there is none to open.

    Args:
        level: Gives the prices of machines, and what replicas cost on them.
        start: The assignment.
        needy: The replicas that the machines should suit. A sample of them is looked at.
        room: By resource: about what the machines should hold between them.
        random: Draws the sample.
    """
    start = start.compacted()
    opening = _Opening(level, start, random)
    sample = random.permutation(needy)[: level.params.local_search.repair.sampled_replicas]
    wanted = np.zeros_like(room)
    for done, workload in enumerate(start.workload[sample].tolist(), start=1):
        wanted = wanted + room / len(sample)
        if (wanted > 0).any() or not opening.opened:
            later = room * (1 - done / len(sample))
            wanted = opening.cover(workload, wanted, later, most=len(needy) // len(sample))
    if not opening.opened:
        return None
    return start.with_machines(opening.open, opening.bought)
