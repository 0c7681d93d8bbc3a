"""Spread a packed fleet over the domains. The less that one loss takes, the fewer spares it needs."""

from collections.abc import Iterator

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.ordering import bulk
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.survive.further_machines import further_candidates, may_add, switch_on
from fleetplan.solve.survive.replacer import KeepGoing

# How many twins are tried for one machine, those in the lightest domains first.
_MOST_TWINS = 3


def transplant(ledger: Ledger, machine: int, candidate: int) -> bool:
    """Move all that a machine runs to a released machine or an offer, and switch it off; or change nothing."""
    with Transaction(ledger) as exchange:
        guests = [guest for guest, _, _ in ledger.switch_off(machine) if not ledger.problem.is_daemon[guest]]
        if not may_add(ledger.problem, ledger.candidates[ledger.on], candidate):
            return False
        if (twin := switch_on(ledger, candidate)) is None:
            return False
        fit = FirstFit(ledger)
        for guest in guests:
            if not ledger.fits_with_partners(guest, twin):
                return False
            fit.add(guest, twin)
        exchange.commit()
    return True


class _Balancer:
    """Greedy load balancing: a machine on which nothing stays gives way to its twin in a lighter domain."""

    def __init__(self, problem: Problem, layout: Layout, key: str) -> None:
        self.ledger = Ledger(problem, layout)
        self._problem = problem
        scope = problem.tallies.scope(key)
        self._domain_of = scope.of_candidate
        self._load = np.bincount(layout.machine, bulk(problem)[layout.workload], len(layout.candidates))
        domains = self._domain_of[layout.candidates]
        inside = domains != OUTSIDE
        self._domain_load = np.bincount(domains[inside], self._load[inside], len(scope.names)).astype(np.float64)

    def movable(self) -> list[int]:
        """Return the machines that could be exchanged at no further move, the fullest first."""
        ledger, problem = self.ledger, self._problem
        running = zip(problem.running_workload.tolist(), problem.running_machine.tolist(), strict=True)
        free = ledger.on & problem.releasable[ledger.candidates] & (self._domain_of[ledger.candidates] != OUTSIDE)
        free[[machine for workload, machine in running if workload in ledger.guests[machine]]] = False
        return sorted(np.flatnonzero(free).tolist(), key=lambda machine: -self._load[machine])

    def _twins(self, machine: int) -> Iterator[int]:
        problem, own = self._problem, self.ledger.candidates[machine]
        price, load = problem.pricing.list_price, self._domain_load[self._domain_of]
        suitable = further_candidates(self.ledger) & (self._domain_of != OUTSIDE) & (price <= price[own])
        suitable &= (problem.room >= problem.room[own]).all(axis=1) & (load + self._load[machine] < load[own])
        for guest in self.ledger.guests[machine]:
            suitable &= problem.access[problem.profile[guest]] >= problem.access[problem.profile[guest], own]
        twins = np.flatnonzero(suitable)
        yield from twins[np.argsort(load[twins], kind="stable")][:_MOST_TWINS].tolist()

    def exchange(self, machine: int) -> bool:
        """Put a machine's replicas on a twin in a lighter domain. Return whether there was one."""
        for twin in self._twins(machine):
            if transplant(self.ledger, machine, twin):
                self._domain_load[self._domain_of[self.ledger.candidates[machine]]] -= self._load[machine]
                self._domain_load[self._domain_of[twin]] += self._load[machine]
                return True
        return False


def balance_domains(problem: Problem, layout: Layout, key: str, keep_going: KeepGoing) -> Layout | None:
    """Return a layout of no higher list price whose domains are more even, or None. It is not audited."""
    balancer = _Balancer(problem, layout, key)
    exchanged = [machine for machine in balancer.movable() if keep_going() and balancer.exchange(machine)]
    return balancer.ledger.to_layout(release_empty=False) if exchanged else None
