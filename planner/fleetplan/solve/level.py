"""What the engines share while they work on one rank."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import Objective, packing_objective
from fleetplan.problem.primitives import Ints
from fleetplan.solve.bounds.cuts import Cuts, volume_cuts
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.params import DEFAULT_PARAMS, SearchParams
from fleetplan.solve.presolve.master_size import suits_patterns
from fleetplan.solve.presolve.residual import Residual, residual

# An engine does a short piece of work at each step, and ends when it has no more to offer.
Engine = Iterator[None]
# The counted work of building the residual problem.
_RESIDUAL_SECONDS, _RESIDUAL_SECONDS_PER_WORKLOAD = 2e-3, 5e-6
_SEEDS = 2**63
# Dives may come faster than the local search takes them, so only the latest wait.
_MOST_WAITING = 8


class PatternSolution(NamedTuple):
    """A rounded solution of column generation: each machine's class, and the shapes of its replicas."""

    classes: Ints
    columns: list[Ints]


class Level:
    """One level of the lexicographic minimisation: lower a rank's objective, with the ranks before it held.

    While there is no valid layout, the level is `seeking`: it lasts until one is found, and packs to that end.

    Attributes:
        objective: What the engines minimise.
        held: The most that each earlier rank may be.
        ceilings: Those limits, together with the problem's own.
        pattern_solutions: Left by column generation for the local search to fill in.
        pattern_solutions_made: How many were ever left there.
    """

    def __init__(
        self, incumbent: Incumbent, rank: int, clock: Clock, seed: int, params: SearchParams = DEFAULT_PARAMS
    ) -> None:
        """Hold the earlier ranks at the incumbent's values.

        Args:
            incumbent: Where the engines report.
            rank: The position of the rank to lower.
            clock: The time for this level.
            seed: Decides every generator that `random` returns.
            params: The engines' tuning.
        """
        self.incumbent = incumbent
        self.problem = incumbent.problem
        self.rank = rank
        self.clock = clock
        self.params = params
        found = incumbent.solution
        self.seeking = found is None
        self.held = incumbent.held(rank)
        self.objective: Objective = incumbent.objectives[rank] if found else packing_objective(self.problem)
        self.ceilings = Ceilings(self.problem, self.held)
        self.pattern_solutions: deque[PatternSolution] = deque(maxlen=_MOST_WAITING)
        self.pattern_solutions_made = 0
        self._seeds = np.random.SeedSequence([seed % _SEEDS, rank])

    def random(self) -> np.random.Generator:
        """Return a new generator, independent of those returned before."""
        return np.random.default_rng(self._seeds.spawn(1)[0])

    def take_pattern_solution(self) -> PatternSolution | None:
        """Several threads look for one, so looking and taking must be a single step."""
        try:
            return self.pattern_solutions.pop()
        except IndexError:
            return None

    @cached_property
    def residual(self) -> Residual:
        """What is left to decide within the ceilings."""
        self.clock.charge(_RESIDUAL_SECONDS + _RESIDUAL_SECONDS_PER_WORKLOAD * len(self.problem.workloads))
        detailed, master = residual(self.problem, self.held), self.params.column_generation.master
        if not self.objective.suits_columns or suits_patterns(detailed, master):
            return detailed
        # Column generation is worth more than the detail.
        coarse = residual(self.problem, self.held, coarse=True)
        return coarse if suits_patterns(coarse, master) else detailed

    @cached_property
    def cuts(self) -> Cuts:
        """Inequalities that every packing of the residual problem meets."""
        return volume_cuts(self.residual)

    @property
    def over(self) -> bool:
        """Whether the rank is proved, or an earlier one has improved, so that `held` is out of date."""
        if self.incumbent.solution is None:
            return self.incumbent.infeasible
        return self.seeking or self.incumbent.proved(self.rank) or self.incumbent.held(self.rank) != self.held
