"""A first layout with no solver: keep what runs where it may, then first fit, the hardest replicas first."""

from collections.abc import Iterable

import numpy as np

from fleetplan.problem.audit import doubtful_workloads
from fleetplan.problem.layout import Layout, running_layout, with_only
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.placement.ordering import hardest_first, typical_room
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import anchors
from fleetplan.solve.clock import Clock
from fleetplan.solve.presolve.offers import useful_offers

# So few take no time worth saving, and are placed even where reading the fleet has used it all.
_FEW_REPLICAS = 200
# An unsized machine counts as this many typical ones.
_LARGEST_SIZE = 100
_SMALLEST_SIZE = 1e-3
_TINY = 1e-9
_LEAST_YIELD = 1e-12
# Lower than any price for size.
_IN_USE = -1.0
# Counted work, for a repeatable clock.
_SECONDS_TO_KEEP = 1e-5
_SECONDS_TO_PLACE = 1e-4


def _keep_running(problem: Problem) -> Ledger:
    """Keep the replicas that may stay: at once where their workload is beyond doubt, and else one by one."""
    standing = running_layout(problem)
    daemons = problem.is_daemon[standing.workload]
    # The running replicas come first in that layout, in their order.
    viable = np.zeros_like(daemons)
    viable[np.flatnonzero(anchors(problem).viable)] = True

    def standing_with(replicas: Bools) -> Layout:
        return with_only(problem, standing, replicas | daemons, keep_on=standing.on)

    doubtful = viable & doubtful_workloads(problem, standing_with(viable))[standing.workload]
    ledger = Ledger(problem, standing_with(viable & ~doubtful))
    rows = np.flatnonzero(doubtful)
    pinned_first = rows[np.argsort(~problem.pinned[standing.workload[rows]], kind="stable")]
    columns = np.column_stack([standing.workload, standing.machine, standing.devices])
    high = problem.high.tolist()
    for workload, machine, devices in columns[pinned_first].tolist():
        if ledger.totals[workload] < high[workload] and ledger.fits_with_partners(workload, machine, staying=True):
            ledger.add(workload, machine, devices)
    return ledger


def _missing(ledger: Ledger) -> Ints:
    """Return how many replicas each workload lacks of its minimum."""
    missing: Ints = (ledger.problem.low - ledger.totals).clip(0)
    return missing


def _yields(ledger: Ledger) -> Floats:
    """Return about the share of the missing replicas that one machine of each candidate could hold."""
    problem, missing = ledger.problem, _missing(ledger)
    demand = missing.astype(np.float64) @ problem.demand
    fewest_machines = (missing / np.maximum(1, machine_caps(problem))).max(initial=1)
    asked = demand > 0
    shares: Floats = (net_room(problem)[:, asked] / demand[asked]).min(axis=1, initial=1 / fewest_machines)
    return shares.clip(_LEAST_YIELD)


def _price_for_size(problem: Problem) -> Floats:
    """Return what using each candidate adds to the bill, for its size. Of equals, the larger is a little lower."""
    typical = typical_room(problem)
    size = (problem.room / typical).clip(0, _LARGEST_SIZE).sum(axis=1) + _TINY
    added = np.where(problem.releasable, problem.pricing.list_price / size, 0.0)
    return np.asarray(added + _TINY / size.clip(_SMALLEST_SIZE))


class _MachineOrder:
    """Puts preferred machines first. Then come those in use, those that stay on anyway, and the cheap for size."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._price = _price_for_size(ledger.problem)[ledger.candidates]
        for workload in np.flatnonzero(~ledger.problem.is_daemon):
            self.mark_in_use(ledger.machines_of[workload])

    def mark_in_use(self, machines: Iterable[int]) -> None:
        """Note that these machines cost nothing more."""
        self._cover_purchases()
        self._price[list(machines)] = _IN_USE

    def _cover_purchases(self) -> None:
        if (bought := len(self._ledger.candidates) - len(self._price)) > 0:
            self._price = np.append(self._price, np.full(bought, _IN_USE))

    def arrange(self, workload: int, machines: Ints) -> Iterable[int]:
        """Return these machines in the order in which a replica should try them."""
        self._cover_purchases()
        keys = [self._price[machines]]
        if preferences := self._ledger.problem.preferences.get(workload):
            candidates = self._ledger.candidates[machines]
            keys.append(np.sum([np.where(met[candidates], 0.0, float(weight)) for met, weight in preferences], axis=0))
        return map(int, machines[np.lexsort(keys)])


def first_layout(problem: Problem, clock: Clock) -> Layout:
    """Build a layout by first fit decreasing, around the running replicas that may stay.

    Args:
        problem: The problem. Only each workload's minimum is placed.
        clock: When it ends, what is not yet placed is left out.

    Returns:
        A layout that may lack replicas or break a rule, where first fit is not enough.
    """
    ledger = _keep_running(problem)
    order = _MachineOrder(ledger)
    worthwhile = np.arange(len(problem.candidates)) < problem.declared
    worthwhile[useful_offers(problem)] = True
    may_buy = bool(problem.fleet.offers)
    fit = FirstFit(ledger, allowed=worthwhile, buy=may_buy, arrange=order.arrange, yields=_yields(ledger))
    few = _missing(ledger).sum() <= _FEW_REPLICAS
    for workload in hardest_first(problem).tolist():
        if ledger.totals[workload] < problem.low[workload] and (few or clock.left):
            first = len(fit.placed)
            fit.fill(workload)
            order.mark_in_use(machine for _, machine, _ in fit.placed[first:])
    clock.charge(_SECONDS_TO_KEEP * len(problem.running_machine) + _SECONDS_TO_PLACE * len(fit.placed))
    return ledger.to_layout()
