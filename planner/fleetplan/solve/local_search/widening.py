"""Choose the machines for a level that cares where replicas are, within what the earlier ranks allow."""

import math

import numpy as np

from fleetplan._core import LEFT_OUT
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.assignment import Assignment, assignment_of
from fleetplan.solve.local_search.exchanges import Exchanges
from fleetplan.solve.local_search.lp_restart import rounded_up, solve_relaxation, with_slack
from fleetplan.solve.local_search.machine_counts import (
    attachment,
    excess_of_machines,
    open_counts,
    score_counts,
    with_counts,
)
from fleetplan.solve.local_search.model import terms_of
from fleetplan.solve.local_search.opening import with_more_machines
from fleetplan.solve.local_search.path_relinking import relinked
from fleetplan.solve.presolve.sizes import sizes


def _is_affordable(level: Level, assignment: Assignment) -> bool:
    return not excess_of_machines(level, assignment.open_candidates)


def _machines_are_dear(level: Level) -> bool:
    return level.objective.pays_for_machines or level.ceilings.limit_machines


def widest(level: Level, layout: Layout) -> Assignment:
    """Return a layout as an assignment, with every further machine open that costs a level's ranks nothing."""
    problem = level.problem
    assignment = assignment_of(problem, layout)
    usable = sizes(problem).usable[assignment.candidates]
    on_anyway = usable & ~problem.releasable[assignment.candidates]
    for more in (on_anyway,) if level.objective.pays_for_machines else (usable, on_anyway):
        wider = assignment.with_machines(assignment.open | more)
        if _is_affordable(level, wider):
            return wider
    return assignment


def _needy_replicas(level: Level, start: Assignment) -> Ints:
    """Return the replicas that another machine might serve better."""
    terms = terms_of(level.problem, level.objective)
    if terms.left_out is not None:
        return np.flatnonzero(start.machine == LEFT_OUT)
    if terms.assignment and len(paying := start.paying(terms.assignment)):
        return paying
    return np.flatnonzero(start.placed)[:: level.params.local_search.annealing.sample_stride]


def on_more_machines(level: Level, start: Assignment, random: np.random.Generator) -> Assignment:
    """Return an assignment with more machines open for some replicas, or as it is if there are none to be had.

    Args:
        level: Gives the objective, and the ceilings that the machines must keep to.
        start: The assignment.
        random: Varies the choice.
    """
    params = level.params.local_search.annealing
    if not _machines_are_dear(level) and not level.problem.fleet.offers:
        return start
    needy = _needy_replicas(level, start)
    if _machines_are_dear(level):
        share = random.random() ** params.thrift
        needy = random.permutation(needy)[: math.ceil(share * len(needy))]
    demand = sizes(level.problem).demand[start.workload[needy]].sum(axis=0, dtype=np.float64)
    wider = with_more_machines(level, start, needy, params.room_margin * demand, random)
    return wider if wider and _is_affordable(level, wider) else start


class LpMachines:
    """LP-guided choice of machines, where having more of them costs the level itself or an earlier one.

    Less slack promises more and is harder to pack. So it shrinks after a feasible round, and grows after any other.

    Args:
        level: Gives the objective and the ceilings.
        random: Varies the choice.

    Attributes:
        apply: Whether the level has such a choice to make.
    """

    def __init__(self, level: Level, random: np.random.Generator) -> None:
        self._level = level
        self._params = level.params.local_search.lp
        self._random = random
        self._share = self._params.first_share
        self._most_slack: float | None = None
        self.apply = level.objective.in_relaxation and _machines_are_dear(level)

    def _cuts(self, in_use: Ints, slack: float) -> Cuts:
        """A program makes cuts tight for the least gain, and each is one more to pack for. So loose ones stay loose."""
        cuts, loosest = with_slack(self._level, slack), self._params.slack_range[1]
        need = self._level.cuts.need[: len(cuts.need)]
        kept = np.minimum(loosest * need, self._params.kept_spare * (cuts.supply @ in_use - need))
        return cuts._replace(need=np.maximum(cuts.need, need + kept))

    def _find_most_slack(self, in_use: Ints) -> float:
        """Bisect, on a logarithmic scale, for the most slack that the ceilings allow."""
        allowed, too_much = self._params.slack_range
        if solve_relaxation(self._level, self._cuts(in_use, too_much), in_use, self._random):
            return too_much
        for _ in range(self._params.bisections):
            middle = math.sqrt(allowed * too_much)
            if solve_relaxation(self._level, self._cuts(in_use, middle), in_use, self._random):
                allowed = middle
            else:
                too_much = middle
        return allowed

    def propose(self, start: Assignment) -> Assignment | None:
        """Return an assignment on the relaxation's machines, unless they break a ceiling or promise no gain."""
        level, random = self._level, self._random
        in_use = open_counts(level.residual, start)
        if self._most_slack is None:
            self._most_slack = self._find_most_slack(in_use)
        slack = self._share * self._most_slack
        cuts = self._cuts(in_use, slack)
        relaxed = solve_relaxation(level, cuts, in_use, random)
        if relaxed is None:
            return None
        need = relaxed.need(with_slack(level, self._params.kept_slack * slack))
        counts = rounded_up(level, relaxed, cuts, Exchanges(level, random))
        if (cuts.supply @ counts < need[: len(cuts.need)]).any() or score_counts(level, counts).excess:
            counts = relinked(level, in_use, relaxed.counts, need)
        proposed = with_counts(level.residual, start, counts, attachment(start, random))
        return proposed if _is_affordable(level, proposed) else None

    def learn(self, *, feasible: bool) -> None:
        """Take note of whether the last machines could be packed."""
        change = self._params.share_change
        self._share = self._share / change if feasible else min(1.0, self._share * math.sqrt(change))
