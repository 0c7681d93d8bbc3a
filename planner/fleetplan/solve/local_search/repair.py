"""Make an assignment feasible, opening more machines where moving replicas is not enough."""

import math
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Floats
from fleetplan.solve.clock import Clock
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.assignment import NO_HOME, Assignment
from fleetplan.solve.local_search.opening import with_more_machines
from fleetplan.solve.local_search.scalarisation import Scalarisation
from fleetplan.solve.local_search.search import SEEDS, LocalSearch, Slots
from fleetplan.solve.presolve.sizes import sizes


class Attempt(NamedTuple):
    """An assignment to repair, and the effort that it is worth.

    Attributes:
        start: The assignment.
        patience: Scales how long the search may go without progress.
        rounds: How many times the search may start, with more machines each time.
        slots: Where its unassigned replicas should go, if it comes from a rounded pattern solution.
    """

    start: Assignment
    patience: float
    rounds: int = 1
    slots: Slots | None = None

    def gives_way(self, level: Level) -> bool:
        """Return whether a rounded pattern solution is waiting, which promises more than any other start."""
        return bool(level.pattern_solutions) and self.slots is None


class Repair:
    """Greedy insertion, and then local search for as long as the infeasibility keeps falling.

    Args:
        level: Gives the clock and the tuning.
        scalarisation: What the result must keep to.
        random: Seeds each search.
    """

    def __init__(self, level: Level, scalarisation: Scalarisation, random: np.random.Generator) -> None:
        self._level = level
        self._params = level.params.local_search.repair
        self._scalarisation = scalarisation
        self._random = random

    def run(
        self, attempt: Attempt, promising: Callable[[Assignment], bool] = lambda _: True
    ) -> Generator[None, None, Assignment | None]:
        """Return a feasible assignment, or None once the rounds run out.

        Args:
            attempt: What to repair.
            promising: Says whether an assignment with more machines is still worth repairing.
        """
        level, start, slots = self._level, attempt.start, attempt.slots
        if attempt.rounds == 1 and self._displaces_too_many(start):
            return None
        for done in range(attempt.rounds):
            search = LocalSearch(start, self._scalarisation, level.clock, self._random)
            search.set_prices(self._params.price, level.params.local_search.prices.held)
            search.insert(self._params.insertion_tries, slots)
            is_last = done + 1 == attempt.rounds
            clock = level.clock if is_last or level.seeking else level.clock.share(self._params.round_share)
            yield from self._search_until_stalled(search, attempt, clock)
            if search.found:
                return search.best()
            if is_last or not level.clock.left or attempt.gives_way(level):
                break
            wider = self._widened(search, done)
            if wider is None or not promising(wider):
                break
            start, slots = wider, None
        return None

    def _displaces_too_many(self, start: Assignment) -> bool:
        most, homes = self._level.ceilings.most_displaced, start.home_machine
        return most is not None and int(np.count_nonzero(~start.open[homes[homes != NO_HOME]])) > most

    def _search_until_stalled(self, search: LocalSearch, attempt: Attempt, clock: Clock) -> Generator[None, None, None]:
        params, replicas = self._params, len(attempt.start.machine)
        allowance = attempt.patience * (params.stall_seconds + params.stall_seconds_per_replica * replicas)
        step = min(params.longest_step_seconds, allowance / params.checks_per_stall)
        least, stalled = math.inf, 0.0
        while stalled < allowance and self._level.clock.left:
            search.run(step, until_feasible=True)
            if search.found or not search.core.can_move or attempt.gives_way(self._level):
                return
            if not clock.left:
                return
            infeasibility = search.core.infeasibility()
            if infeasibility < params.progress * least:
                least, stalled = infeasibility, 0.0
            else:
                stalled += step
            yield

    def _missing_room(self, search: LocalSearch, current: Assignment) -> Floats:
        """Where rules fill machines before resources do, a misplaced replica needs its share of all the room."""
        size = sizes(self._level.problem)
        # A transient resource's shortfall is left out: a new machine has all of that to spare.
        by_size = search.core.missing_room()[: len(size.names)]
        misplaced = search.core.infeasibility()
        ratio = misplaced / max(1.0, np.count_nonzero(current.placed) - misplaced)
        all_room = size.room[current.open_candidates].sum(axis=0, dtype=np.float64)
        if ratio < self._params.least_misplaced:
            return by_size
        missing: Floats = np.maximum(by_size, min(ratio, self._params.most_misplaced) * all_room)
        return missing

    def _widened(self, search: LocalSearch, rounds_done: int) -> Assignment | None:
        current, needy = search.current(), search.core.conflicted_replicas(int(self._random.integers(SEEDS)))
        share = self._params.first_room_share * self._params.room_growth**rounds_done
        return with_more_machines(
            self._level, current, needy, share * self._missing_room(search, current), self._random
        )
