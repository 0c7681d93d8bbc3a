"""Cost against moves: the cheapest plan under each of a few caps on moves."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Unpack

from fleetplan.operations.plan.plan import plan_problem, with_overrides
from fleetplan.operations.plan.ranks import led_by
from fleetplan.problem.primitives import Ceiling, Source
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.solve.options import SearchKeywords, SearchOptions
from fleetplan_models.cost import CostReport
from fleetplan_models.fleet import Fleet
from fleetplan_models.frontier import Frontier, FrontierRow
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Plan

_log = logging.getLogger(__name__)
_MOST_CAPS = 5
_CAP = Source("max_moves", "--moves", "", "")
_FEWEST_MOVES: tuple[Goal, ...] = ("moves", "cost")
_LEAST_COST: tuple[Goal, ...] = ("cost", "moves")


def _moves(found: Plan) -> int:
    return int(found.goals["moves"])


def _cost(found: Plan) -> CostReport:
    assert found.cost is not None
    return found.cost


def caps_between(fewest: int, most: int) -> list[int]:
    """Return every count strictly between `fewest` and `most`.

    If those are many, return a few that double, since early moves save most.
    """
    span = most - fewest
    if span <= _MOST_CAPS + 1:
        return list(range(fewest + 1, most))
    caps = {fewest + span // 2**halvings for halvings in range(1, _MOST_CAPS + 1)} - {fewest}
    return sorted(caps | {most - span // 4} if len(caps) < _MOST_CAPS else caps)


def thinned(caps: list[int], most: int) -> list[int]:
    """Return at most `most` of the `caps`, evenly spaced, so that a short table still spans the range."""
    return caps if len(caps) <= most else [caps[(2 * n + 1) * len(caps) // (2 * most)] for n in range(most)]


def undominated(plans: Sequence[Plan]) -> list[Plan]:
    """Return those of the `plans` that cost less than every one with fewer moves, fewest moves first."""
    kept: list[Plan] = []
    for found in sorted(plans, key=lambda each: (_moves(each), _cost(each).monthly.after, not _proved(each))):
        if not kept or _cost(found).monthly.after < _cost(kept[-1]).monthly.after:
            kept.append(found)
    return kept


def _proved(found: Plan) -> bool:
    """Whether nothing with at most its moves costs less. Where moves rank first, that takes both proofs."""
    ranked = list(found.goals)
    return all(found.gaps.get(goal) == 0 for goal in ranked[: ranked.index("cost") + 1])


def _row(found: Plan, baseline: Decimal, largest_saving: Decimal) -> FrontierRow:
    cost = _cost(found)
    saving = baseline - cost.monthly.after
    return FrontierRow(
        moves=_moves(found),
        hourly=cost.hourly.after,
        monthly=cost.monthly.after,
        saving=saving,
        share=float(saving / largest_saving) if largest_saving else 0.0,
        proved=_proved(found),
        plan=found,
    )


def _tabulate(plans: Sequence[Plan], *, complete: bool, proved: bool = False) -> Frontier:
    kept = undominated(plans)
    first = _cost(kept[0]).monthly
    baseline = max(first.before, first.after)
    largest_saving = baseline - _cost(kept[-1]).monthly.after
    rows = tuple(_row(found, baseline, largest_saving) for found in kept)
    return Frontier(rows=rows, baseline=baseline, complete=complete, proved=proved)


class _EpsilonConstraint:
    """The epsilon-constraint method: plan the frontier's two ends, and then the least cost under caps on moves.

    Args:
        fleet: The user's fleet.
        options: How to search. All the plans share its time limit.
    """

    def __init__(self, fleet: Fleet, options: SearchOptions) -> None:
        self._clock = options.start_clock()
        self._options = options
        self._params = options.params.frontier
        self._fleet = fleet
        self._asked = with_overrides(fleet, None, options.max_moves)
        self._problem = compile_fleet(self._asked)
        # How long a plan takes however little time it is given: known only once one has overrun its share.
        self._least_seconds = 0.0
        # The plans that succeeded.
        self.plans: list[Plan] = []

    def trace(self, asked_caps: Sequence[int] | None) -> Frontier:
        """Return the frontier at `asked_caps`, or at a few caps of its own choice."""
        fewest = self._plan_fewest_moves()
        if not fewest.succeeded:
            return Frontier(failure=fewest)
        cheapest = self._plan_least_cost()
        if cheapest is None:
            return _tabulate(self.plans, complete=False)
        least, most = _moves(fewest), _moves(undominated(self.plans)[-1])
        caps = caps_between(least, most) if asked_caps is None else sorted(set(asked_caps))
        tried_all = self._plan_under([cap for cap in caps if least < cap < most])
        return _tabulate(self.plans, complete=tried_all and not self._clock.interrupted, proved=_proved(cheapest))

    @property
    def _left(self) -> float:
        """The seconds left for searching, less those that writing the rows will take."""
        seconds_per_row = self._params.seconds_per_replica * len(self._problem.running_machine)
        return self._clock.left - seconds_per_row * (len(self.plans) + 1)

    @property
    def _has_time(self) -> bool:
        return not self._clock.interrupted and self._left > self._least_seconds

    def _plan_fewest_moves(self) -> Plan:
        first_share, *retry_shares = self._params.fewest_moves_shares
        fewest = self._plan(_FEWEST_MOVES, first_share)
        for share in retry_shares:
            if fewest.status == "unknown" and self._has_time:
                fewest = self._plan(_FEWEST_MOVES, share)
        return fewest

    def _plan_least_cost(self) -> Plan | None:
        if not self._has_time:
            return None
        cheapest = self._plan(_LEAST_COST, self._params.least_cost_share)
        if not cheapest.succeeded:
            return None
        saves_nothing = len(undominated(self.plans)) == 1
        if saves_nothing and not _proved(cheapest) and self._has_time:
            # With no saving yet there are no caps to share the rest of the time.
            again = self._plan(_LEAST_COST, self._params.least_cost_retry_share)
            return again if again.succeeded else cheapest
        return cheapest

    def _plan_under(self, caps: list[int]) -> bool:
        """Go upwards, so that each search starts from the last one's plan. Return whether every cap was tried."""
        untried = len(caps)
        while caps and self._has_time:
            if self._least_seconds:
                caps = thinned(caps, max(1, int(self._left / self._least_seconds)))
            self._plan(_LEAST_COST, 1 / len(caps), caps[0])
            caps = caps[1:]
            untried -= 1
        return untried == 0

    def _variant(self, leading_goals: Sequence[Goal], cap: int | None) -> Problem:
        ceilings = [] if cap is None else [Ceiling(_CAP, "moves", Fraction(cap))]
        return self._problem.derive(add=ceilings, goals=led_by(self._asked.policy, leading_goals))

    def _cheapest_within(self, cap: int | None) -> Plan | None:
        within = [found for found in undominated(self.plans) if cap is None or _moves(found) <= cap]
        return within[-1] if within else None

    def _plan(self, leading_goals: Sequence[Goal], share: float, cap: int | None = None) -> Plan:
        began, seconds = self._clock.now, share * self._left
        _log.info("frontier: planning for %s in %.1f s; cap on moves: %s", leading_goals[0], seconds, cap)
        found = plan_problem(
            self._asked,
            self._variant(leading_goals, cap),
            self._clock.part(seconds),
            options=self._options if cap is None else replace(self._options, max_moves=cap),
            start_from=self._cheapest_within(cap),
            made_for=self._fleet,
        )
        taken = self._clock.now - began
        self._least_seconds = taken if taken > seconds else min(self._least_seconds, taken)
        if found.succeeded:
            self.plans.append(found)
        return found


def frontier(fleet: Fleet, *, moves: Sequence[int] | None = None, **keywords: Unpack[SearchKeywords]) -> Frontier:
    """Plan for the fewest moves, for the least cost, and under caps on moves in between.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        moves: The caps to try; by default a few that crowd towards the fewest moves.
        **keywords: Those of `plan`, but for `goals`. All the plans share `time_limit`.
    """
    method = _EpsilonConstraint(fleet, SearchOptions.from_keywords(keywords, SearchKeywords))
    try:
        return method.trace(moves)
    except KeyboardInterrupt:
        if not method.plans:
            raise
        return _tabulate(method.plans, complete=False)
