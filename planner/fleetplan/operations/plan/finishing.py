"""The time that a search must leave for what follows it."""

from itertools import count
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import lookup, membership
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.rollout.bulk import LEAST_MOVES, plain_workloads, suits_bulk
from fleetplan.rollout.order import order
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.params.finishing import FinishingParams


class _Running(NamedTuple):
    """What runs: its distinct pairs of machine and workload, as sorted numbers, and its count of outdated replicas."""

    pairs: Ints
    outdated: int


@per_object
def _running(problem: Problem) -> _Running:
    pairs = np.unique(problem.running_machine * len(problem.workloads) + problem.running_workload)
    return _Running(pairs, sum(len(workload.spec.outdated) for workload in problem.workloads))


def ordinary_replicas(problem: Problem, layout: Layout) -> int:
    """Count the replicas of `layout` but for the daemons of `problem`, which take little time."""
    return int(np.count_nonzero(~problem.is_daemon[layout.workload]))


def _starting(problem: Problem, layout: Layout) -> Ints:
    """Return the workload of each replica on a machine where that workload does not run yet."""
    running, ordinary = _running(problem).pairs, ~problem.is_daemon[layout.workload]
    workload = layout.workload[ordinary]
    pairs = layout.machine[ordinary] * len(problem.workloads) + workload
    return np.asarray(workload[lookup(running, np.ones_like(running), pairs) == 0])


def _is_ordered_in_bulk(problem: Problem, starting: Ints) -> bool:
    return len(starting) >= LEAST_MOVES and suits_bulk(len(starting), int(plain_workloads(problem)[starting].sum()))


def finishing_seconds(problem: Problem, layout: Layout, params: FinishingParams, *, ordered: bool = False) -> float:
    """Estimate how long it takes to turn an end state into a saved plan.

    Args:
        problem: What is being planned.
        layout: The end state.
        params: The estimate's coefficients.
        ordered: Whether its waves are ordered already.
    """
    outdated = _running(problem).outdated
    detours = params.detours_per_replacement * outdated
    ordinary, starting = ordinary_replicas(problem, layout), _starting(problem, layout)
    starts = len(starting) + outdated + detours
    moves = min(starts, len(problem.running_machine) + detours)
    is_quick = ordered or (moves and _is_ordered_in_bulk(problem, starting))
    return (
        params.fixed_seconds
        + params.seconds_per_machine * len(layout.candidates)
        + params.seconds_per_workload * len(problem.workloads)
        + params.seconds_per_replica * ordinary
        + params.seconds_per_daemon_replica * (len(layout.workload) - ordinary)
        + params.seconds_per_start * starts
        + params.seconds_per_membership * len(membership(problem).tally)
        + (params.seconds_per_ordered_move if is_quick else params.seconds_per_move) * moves
    )


class FinishingReserve:
    """Says how many seconds to keep back from a search, given its incumbent. Any engine's thread may ask.

    The 1st, 2nd, 4th, 8th... incumbents get a short trial rollout, and on a small fleet all do. A blocked one
    foretells further searches.

    Args:
        problem: What is being planned.
        seconds: The time for the search and all that follows it.
        without_layout: The seconds to keep while there is no incumbent.
        params: The estimate and its margins.
    """

    def __init__(self, problem: Problem, seconds: float, without_layout: float, params: FinishingParams) -> None:
        self._problem = problem
        self._seconds = seconds
        self._without_layout = without_layout
        self._params = params
        self._incumbents = count(1)
        self._blocked = False

    def __call__(self, layout: Layout | None) -> float:
        if layout is None:
            return self._without_layout
        if self._is_due_a_trial(layout) and self._trial_is_blocked(layout):
            self._blocked = True
        params = self._params
        reserve = finishing_seconds(self._problem, layout, params) + self._margin(layout)
        after_first_pass = self._seconds - params.first_pass_seconds_per_replica * ordinary_replicas(
            self._problem, layout
        )
        return max(min(reserve, after_first_pass), reserve - params.grace_seconds)

    def _is_due_a_trial(self, layout: Layout) -> bool:
        is_power_of_two = next(self._incumbents).bit_count() == 1
        most_replicas = self._params.trial_replicas if is_power_of_two else self._params.every_trial_replicas
        return not self._blocked and len(layout.workload) <= most_replicas and len(self._problem.running_machine) > 0

    def _trial_is_blocked(self, layout: Layout) -> bool:
        steps = count()
        trial = order(self._problem, layout, go_on=lambda: next(steps) < self._params.trial_steps, thorough=False)
        return isinstance(trial, RolloutState) and not trial.out_of_time

    def _margin(self, layout: Layout) -> float:
        params = self._params
        if self._blocked:
            return params.blocked_share * self._seconds
        for_retreats = min(params.blocked_share * self._seconds, self._retreat_seconds(layout))
        return max(for_retreats, min(params.overrun_seconds, params.overrun_share * self._seconds))

    def _retreat_seconds(self, layout: Layout) -> float:
        """Partners often block each other, and on a fleet too large for trials nothing would foretell that."""
        problem = self._problem
        if len(layout.workload) <= self._params.trial_replicas or not problem.tallies.affinities:
            return 0.0
        starting = _starting(problem, layout)
        moves = 0 if _is_ordered_in_bulk(problem, starting) else min(len(starting), len(problem.running_machine))
        return self._params.retreat_seconds_per_move * moves


def within_time(incumbent: Incumbent, best: Solution, clock: Clock, params: FinishingParams) -> Solution:
    """Return the best solution that can be made a plan nearly in time, or `best` if none can.

    Args:
        incumbent: Has the earlier solutions, which mostly have fewer moves.
        best: The search's result.
        clock: The time that is left.
        params: The estimate, and the overrun that is allowed.
    """
    allowed = clock.left + max(params.most_overrun_seconds, params.most_overrun_share * (clock.now + clock.left))
    solutions = (best, *reversed(incumbent.history))
    return next((one for one in solutions if finishing_seconds(incumbent.problem, one.layout, params) <= allowed), best)
