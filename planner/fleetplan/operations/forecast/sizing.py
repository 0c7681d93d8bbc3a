"""Choose commitments and plans together, by column generation over whole passes.

A pass with no new commitment gives each period a first fleet. The master problem chooses commitments for the known
fleets. A pass that rents commitments at its dual prices proves a bound and finds new fleets, and a pass at the chosen
commitments makes the most of them. The two repeat until neither the total nor the bound moves.

Before the first rents, one linear program gives a bound and a guess at the commitments. Where time is short, the pass
at that guess gets all that is left.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

from fleetplan.operations.forecast.chain import Chain, Orders, Terms, Trajectory
from fleetplan.operations.forecast.loads import Loads, Usages
from fleetplan.operations.forecast.options import Options, Purchases
from fleetplan.operations.forecast.outlook import Outlook
from fleetplan.operations.forecast.periods import Period
from fleetplan.operations.forecast.solver import PeriodSolver
from fleetplan.problem.tariffs import Tariff
from fleetplan.solve.clock import Clock
from fleetplan.solve.commitments.covering import CoveringMaster
from fleetplan.solve.commitments.lagrangian import hourly_rents, most_profit
from fleetplan.solve.commitments.master import Choice, Master
from fleetplan_models.fleet import Fleet

_log = logging.getLogger(__package__)

# Shares of the time left: for the pass with no new commitment, for the one that follows the linear program, and for
# one at rents.
_FIRST_SHARE = 0.25
_GUESS_SHARE = 0.4
_RENT_SHARE = 0.5
# Time is short if the first pass ends further than this from its own bounds.
_AMPLE_GAP = 0.01
_MOST_CYCLES = 8
_MASTER_SECONDS = 5.0
# Totals that differ by less than this share are equal.
_TOLERANCE = 1e-7
# Rents are rounded, so a bound this near counts as a proof.
PROVED_GAP = 1e-5


class Stage(NamedTuple):
    """How far a forecast has come: the month that is being planned, of how many, and under which terms."""

    month: int
    months: int
    terms: str


class Sized(NamedTuple):
    """The outcome of the passes.

    Attributes:
        trajectory: The best plans.
        purchases: The commitments to make for them.
        passes: The plans of every pass, the best among them.
        bound: A lower bound on the total, if one is proved.
        interrupted: Whether Ctrl-C ended the passes.
    """

    trajectory: Trajectory
    purchases: Purchases
    passes: Sequence[Trajectory]
    bound: float | None
    interrupted: bool = False


class Sizing:
    """The passes of one forecast.

    Args:
        outlook: What it is asked.
        solver: Where its periods are planned.
        seconds: The time for all the passes.
        on_stage: Told each month of each pass as it is begun.
    """

    def __init__(
        self, outlook: Outlook, solver: PeriodSolver, seconds: float, on_stage: Callable[[Stage], None] | None = None
    ) -> None:
        self._outlook, self._solver, self._on_stage = outlook, solver, on_stage
        self._options = Options(outlook.fleet)
        self._clock = Clock(seconds, repeatable=solver.repeatable)
        self._last_pass_seconds = 0.0
        self._passes: list[Trajectory] = []
        share = _FIRST_SHARE if self._options.ranged else 1.0
        self._first = self._pass("with no new commitment", partial(self._holding, {}), share)
        self._loads = Loads(outlook, self._first)
        self._known: dict[Period, list[Counter[Tariff]]] = {period: [] for period in self._loads.periods}
        self._tried: list[Purchases] = [{}]
        self._best = Sized(self._first, {}, [self._first], None)
        # A bound holds only for plans with the same orders as those that it was proved for.
        self._bounds: dict[Orders, list[float]] = defaultdict(list)
        self._bound_at_rents = -math.inf
        # The best choice's total, with the months past the horizon and without them.
        self._judged = self._within_horizon = math.inf

    def run(self) -> Sized:
        """Return the best commitments and plans that are found in time, or before Ctrl-C."""
        if not (self._options.ranged and self._loads.periods):
            return self._best._replace(bound=self._sum_of_bounds(self._first))
        self._offer(self._first)
        try:
            self._improve()
        except KeyboardInterrupt:
            self._best = self._best._replace(interrupted=True)
        return self._best._replace(bound=self._bound(), passes=self._passes)

    def _improve(self) -> None:
        if (guess := self._relax(self._first)) and not self._is_settled():
            self._commit(guess, 1.0 if self._is_short_of_time() else _GUESS_SHARE)
        for _ in range(_MOST_CYCLES):
            before = self._judged, self._bound_at_rents
            if self._may_go_on():
                self._rent()
            if self._may_go_on():
                self._commit(self._known, 1.0)
            if before == (self._judged, self._bound_at_rents):
                break
        if self._bound() is None:
            self._relax(self._best.trajectory)

    def _bound(self) -> float | None:
        """Return the best bound for the best plans. One above their total was proved for other inheritances."""
        bounds = self._bounds[self._best.trajectory.orders()]
        return max((bound for bound in bounds if bound <= self._within_horizon * (1 + PROVED_GAP)), default=None)

    def _is_short_of_time(self) -> bool:
        plans = [self._first.periods[period].plan for period in self._loads.periods]
        return median(plan.gaps.get("cost", 0) for plan in plans) > _AMPLE_GAP

    def _may_go_on(self) -> bool:
        """Whether the total is still open, and there is time for a pass that is not far more hurried than the last."""
        return not self._is_settled() and self._clock.left > _RENT_SHARE * self._last_pass_seconds

    def _is_settled(self) -> bool:
        """The bound speaks only of the horizon, so it settles nothing about a term that outlasts it."""
        bound = self._bound()
        if bound is None or any(map(self._loads.horizon.is_outlasted_by, self._best.purchases)):
            return False
        return self._within_horizon * (1 - PROVED_GAP) <= bound

    def _pass(self, title: str, terms: Terms, share: float) -> Trajectory:
        def on_month(month: int) -> None:
            if self._on_stage:
                self._on_stage(Stage(month, self._outlook.spec.months, title))

        began, seconds = self._clock.now, share * self._clock.left
        trajectory = Chain(self._outlook, self._solver, terms).run(seconds, on_month)
        # Only a search that is not proved uses up its share.
        unproved = [each for each in trajectory.periods.values() if each.plan.status == "feasible"]
        self._clock.charge(seconds * len(unproved) / len(trajectory.periods))
        self._last_pass_seconds = self._clock.now - began
        _log.info("planned every month %s, in %.1f s", title, self._last_pass_seconds)
        self._passes.append(trajectory)
        return trajectory

    def _holding(self, purchases: Purchases, period: Period, fleet: Fleet) -> Fleet:
        held = self._options.held(purchases, period.future, period.month)
        return fleet.replace(commitments=(*held, *fleet.commitments))

    def _renting(self, rents: Mapping[Period, Sequence[float]], period: Period, fleet: Fleet) -> Fleet:
        if period not in rents:
            return self._holding({}, period, fleet)
        rented = self._options.rented(rents[period], period.month)
        # A budget binds the real bill, and rents are not that.
        return fleet.replace(commitments=(*rented, *fleet.commitments)).with_policy(budget=None)

    def _sum_of_bounds(self, trajectory: Trajectory) -> float | None:
        total = 0.0
        for period in self._loads.periods:
            if (bound := trajectory.periods[period].plan.bounds.get("cost")) is None:
                return None
            total += self._loads.hours(period) * bound
        return total

    def _choose(self, usages: Usages) -> Choice | None:
        loads = [*self._loads.within(usages), *self._loads.beyond(usages)]
        return Master(self._loads.horizon, loads, relaxed=False).choose(_MASTER_SECONDS)

    def _offer(self, trajectory: Trajectory) -> None:
        """Learn a pass's fleets, and keep it if its best commitments give the least total so far."""
        planned_before = (period for period, planned in self._first.periods.items() if planned.plan.succeeded)
        if not all(trajectory.periods[period].plan.succeeded for period in planned_before):
            return
        usages = {period: [trajectory.periods[period].usage()] for period in self._loads.periods}
        for period, (usage,) in usages.items():
            if usage not in self._known[period]:
                self._known[period].append(usage)
        choice = self._choose(usages)
        if choice is not None and choice.judged < self._judged * (1 - _TOLERANCE):
            self._judged, self._within_horizon = choice.judged, choice.within_horizon
            self._best = self._best._replace(trajectory=trajectory, purchases=self._options.purchases(choice.amounts))
            _log.info("the best total is %.2f", choice.within_horizon)

    def _prove(self, bound: float, trajectory: Trajectory) -> None:
        self._bounds[trajectory.orders()].append(bound)
        _log.info("proved a bound of %.2f", bound)

    def _relax(self, trajectory: Trajectory) -> Usages | None:
        """Bound the total by the covering relaxation of a pass's fleets, and return the machines that it would use."""
        clock, loads, residuals = self._clock.share(_RENT_SHARE), [], []
        for period in self._loads.periods:
            if not clock.left:
                return None
            load, residual = self._loads.relaxed(period, trajectory.periods[period])
            loads.append(load)
            residuals.append(residual)
        relaxed = CoveringMaster(self._loads.horizon, loads, residuals).relax(_MASTER_SECONDS)
        if relaxed is None:
            return None
        self._prove(relaxed.bound, trajectory)
        return {period: [usage] for period, usage in zip(self._loads.periods, relaxed.usages, strict=True)}

    def _rent(self) -> None:
        horizon, loads = self._loads.horizon, self._loads.within(self._known)
        rents = hourly_rents(horizon, loads, _MASTER_SECONDS)
        renting = partial(self._renting, dict(zip(self._loads.periods, rents, strict=True)))
        trajectory = self._pass("at rents", renting, _RENT_SHARE)
        if (bounds := self._sum_of_bounds(trajectory)) is not None:
            bound = bounds - most_profit(horizon, loads, rents)
            self._prove(bound, trajectory)
            if bound > self._bound_at_rents + _TOLERANCE * abs(bound):
                self._bound_at_rents = bound
        self._offer(trajectory)

    def _commit(self, usages: Usages, share: float) -> None:
        choice = self._choose(usages)
        purchases = self._options.purchases(choice.amounts) if choice else {}
        if purchases not in self._tried:
            self._tried.append(purchases)
            self._offer(self._pass("at the chosen commitments", partial(self._holding, purchases), share))
