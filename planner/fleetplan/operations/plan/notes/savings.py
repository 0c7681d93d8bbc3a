"""Notes on what a plan could save: with more moves, or without one of its safeguards."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from fleetplan.operations.plan.notes.outlook import bounded, has_time_to_bound, ranks_through_cost, searched
from fleetplan.operations.plan.notes.safeguards import Safeguard, safeguards
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.audit import audit
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.layout import Layout, with_only
from fleetplan.problem.problem import Problem
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.plan import Note, Plan
from fleetplan_models.text import amount_of_money, percent

# A plan's bounds are floats, so a bill this near one is not taken to be below it.
_ROUNDING = 1 - Fraction(1, 10**9)


def moves_outrank_cost(problem: Problem) -> bool:
    """Tell whether `problem` has replicas that could move, and would give up any saving to leave them be."""
    earlier = ranks_through_cost(problem)[:-1]
    may_move = bool(problem.keepable[~problem.pinned].any())
    return may_move and any(rank.goals == ("moves",) for rank in earlier) and Objective.of("cost").can_vary(problem)


class Savings:
    """Works out the notes on one plan.

    Args:
        problem: What was planned.
        layout: The plan's end state.
        plan: The plan.
        run: The time for the notes.
    """

    def __init__(self, problem: Problem, layout: Layout, plan: Plan, run: PlanRun) -> None:
        self._problem = problem
        self._layout = layout
        self._run = run
        self._bill = problem.pricing.cost(layout.candidates[layout.on], layout.commit)
        self._proved_bill = Fraction(plan.bounds.get("cost", 0)) * _ROUNDING
        self._is_optimal = plan.status == "optimal"

    def notes(self) -> Iterator[Note]:
        """Yield each note that there is time to work out."""
        if not self._bill:
            return
        if moves_outrank_cost(self._problem):
            yield from self._repacking()
        for safeguard in safeguards(self._problem):
            if has_time_to_bound(self._problem, self._run):
                yield from self._held_back(safeguard)

    def _money(self, hourly: Fraction) -> str:
        monthly = hourly * HOURS_PER_MONTH
        amount = amount_of_money(Decimal(monthly.numerator) / monthly.denominator)
        currency = self._problem.fleet.spec.currency
        return f"{' '.join(filter(None, (amount, currency)))} a month ({percent(hourly / self._bill)})"

    def _repacking(self) -> Iterator[Note]:
        first = [rank for rank in self._problem.ranks[:1] if rank.goals == ("risk",)]
        least = Fraction(0)
        if has_time_to_bound(self._problem, self._run):
            variant = self._problem.derive(goals=[*first, "cost"])
            outlook = searched(variant, self._layout, self._run)
            if outlook is None or not outlook.settled:
                least = bounded(variant, self._layout, self._run).bound or least
            least = max(least, outlook.bound or least) if outlook else least
        if least < self._bill:
            how_much = f"at most {self._money(self._bill - least)}" if least else "an amount there was no time to bound"
            message = f"Moves rank before cost. Repacking could save {how_much}: see --goals cost,moves or --save."
            yield Note(kind="repacking", message=message)

    def _held_back(self, safeguard: Safeguard) -> Iterator[Note]:
        variant = safeguard.lifted()
        if how_much := self._saving_in(variant):
            yield Note(kind=safeguard.kind, message=f"{safeguard.what} {how_much}. {safeguard.remedy}")

    def _saving_in(self, variant: Problem) -> str | None:
        """Say what a variant saves that this problem cannot. A longer search of either alone proves nothing."""
        outlook = searched(variant, self._layout, self._run)
        if outlook and outlook.found is not None:
            if outlook.found < (self._bill if self._is_optimal else self._proved_bill):
                at_least = "" if outlook.settled else "at least "
                return f"holds back a saving of {at_least}{self._money(self._bill - outlook.found)}"
            if outlook.settled and outlook.found >= self._bill:
                return None
        if released := self._saved_by_releases(variant):
            return f"holds back a saving of at least {self._money(released)}"
        least = bounded(variant, self._layout, self._run).bound
        if least is not None and least < self._own_bound * Fraction(1 - self._run.params.notes.least_gain):
            return f"may hold back a saving of up to {self._money(self._bill - least)}"
        return None

    def _saved_by_releases(self, variant: Problem) -> Fraction:
        """Return what it saves to release the empty machines that only the variant may."""
        layout = self._layout
        if self._problem.survival or (variant.releasable == self._problem.releasable).all():
            return Fraction(0)
        stays_on = layout.on & self._problem.releasable[layout.candidates]
        fewer = with_only(variant, layout, np.ones(len(layout.workload), dtype=np.bool_), keep_on=stays_on)
        if audit(variant, fewer).broken:
            return Fraction(0)
        return max(Fraction(0), self._bill - variant.pricing.cost(fewer.candidates[fewer.on], fewer.commit))

    @cached_property
    def _own_bound(self) -> Fraction:
        """The bound on this problem by the same method as a variant's, so that the two compare."""
        own = self._problem.derive(goals=ranks_through_cost(self._problem))
        return bounded(own, self._layout, self._run).bound or Fraction(0)
