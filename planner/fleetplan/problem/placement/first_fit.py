"""First fit on a ledger, with partners brought along and machines bought where that is allowed."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.ordering import in_placing_order
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import OPEN
from fleetplan.problem.tallies import AffinityRow

# Partners that need partners are followed this far. A longer chain is left to the search.
_LONGEST_CHAIN = 100


class FirstFit:
    """The first-fit heuristic: each replica goes to the first machine that breaks no rule.

    To take placements back, make them in a `Transaction`.

    Args:
        ledger: The placement to add to.
        allowed: The candidates that may be used. By default, all.
        buy: Whether to buy a machine for a replica that fits on none.
        arrange: Given a workload and the machines with room for it, returns those to try, in order.
        vetoes: Given a workload and a machine, says whether to refuse a replica that the rules allow.
        yields: By candidate, how much one machine would hold. Offers are then bought by price for that.

    Attributes:
        placed: The replicas added so far, in order.
    """

    def __init__(
        self,
        ledger: Ledger,
        *,
        allowed: Bools | None = None,
        buy: bool = False,
        arrange: Callable[[int, Ints], Iterable[int]] | None = None,
        vetoes: Callable[[int, int], bool] | None = None,
        yields: Floats | None = None,
    ) -> None:
        self.ledger = ledger
        self.problem = ledger.problem
        self.buy = buy
        self.allowed = np.ones(len(self.problem.candidates), dtype=np.bool_) if allowed is None else allowed
        self.placed: list[Replica] = []
        self._arrange = arrange
        self._vetoes = vetoes
        self._yields = yields
        self._chain_length = 0

    def add(self, workload: int, machine: int, devices: int | None = None) -> None:
        """Add a replica with no check, on the best-fitting devices unless they are given."""
        self.ledger.on_rollback(self._forget_from, len(self.placed))
        self.placed.append(self.ledger.add(workload, machine, devices))

    def _forget_from(self, position: int) -> None:
        del self.placed[position:]

    def fill(self, workload: int) -> int | None:
        """Bring a workload and its partners to their minimum. Return the workload that found no place, if any."""
        queue = [workload]
        while queue:
            current = queue.pop(0)
            first = len(self.placed)
            if not self.fill_to(current, self.ledger.minimum[current]):
                return current
            queue += dict.fromkeys(partner for partner, _, _ in self.placed[first:] if partner != current)
        return None

    def fill_to(self, workload: int, replicas: int) -> bool:
        """Place replicas until a workload has this many. Return False at the first that finds no place."""
        ledger = self.ledger
        if ledger.end_state and ledger.rows[workload].gangs and not ledger.totals[workload] and replicas > 1:
            return self._fill_gang(workload, replicas)
        while ledger.totals[workload] < replicas:
            if not self.place_one(workload):
                return False
        return True

    def _fill_gang(self, workload: int, replicas: int) -> bool:
        """Put a whole gang into the first domain that holds it. If none does, place nothing."""
        ledger, allowed = self.ledger, self.allowed
        scopes = [self.problem.tallies.all[gang.tally].scope for gang in ledger.rows[workload].gangs]
        if any(scope.per_machine for scope in scopes):
            domain = np.arange(len(allowed))
        else:
            _, domain = np.unique([scope.of_candidate for scope in scopes], axis=1, return_inverse=True)
        try:
            while True:
                with Transaction(ledger) as attempt:
                    if not self.place_one(workload):
                        return False
                    first = ledger.candidates[next(iter(ledger.machines_of[workload]))]
                    if self.fill_to(workload, replicas):
                        attempt.commit()
                        return True
                self.allowed = self.allowed & (domain != domain[first])
        finally:
            self.allowed = allowed

    def rehouse(self, removed: Iterable[Replica]) -> int | None:
        """Place replicas that were taken off the ledger, the hardest first. Daemons are skipped.

        Returns:
            The workload that found no place, if any. What was placed before it stays.
        """
        wanted: dict[int, int] = {}
        for workload, _, _ in removed:
            if not self.problem.is_daemon[workload]:
                wanted[workload] = wanted.get(workload, self.ledger.totals[workload]) + 1
        for workload in in_placing_order(self.problem, wanted):
            if not self.fill_to(workload, wanted[workload]):
                return workload
        return None

    def place_one(self, workload: int) -> bool:
        """Add one replica, with the partners that it lacks, or nothing. Return whether it found a place."""
        # A partner goes past its minimum only when nothing else will do.
        if self._place_anywhere(workload, self.ledger.minimum):
            return True
        if self.ledger.rows[workload].affinities and self._place_anywhere(workload, self.problem.high):
            return True
        return self.buy and any(self._place_on_new(workload, offer) for offer in self.offers(workload))

    def place_on(self, workload: int, machine: int) -> bool:
        """Add one replica on this machine, with the partners that it lacks there, or nothing."""
        return self._place(workload, machine, self.problem.high)

    def _machines(self, workload: int) -> Iterable[int]:
        machines = self.ledger.open_machines(workload)
        machines = machines[self.allowed[self.ledger.candidates[machines]]]
        return self._arrange(workload, machines) if self._arrange else map(int, machines)

    def _place_anywhere(self, workload: int, partner_counts: Sequence[int] | Ints) -> bool:
        return any(self._place(workload, machine, partner_counts) for machine in self._machines(workload))

    def _place(self, workload: int, machine: int, partner_counts: Sequence[int] | Ints) -> bool:
        """Add a replica and the partners that it lacks here, or nothing. No partner passes its count."""
        unmet = []
        for blocker in self.ledger.blockers(workload, machine):
            if not isinstance(blocker, AffinityRow):
                return False
            unmet.append(blocker)
        if self._vetoes and self._vetoes(workload, machine):
            return False
        if not unmet:
            self.add(workload, machine)
            return True
        with Transaction(self.ledger) as together:
            self.add(workload, machine)
            if met := all(self._meet(affinity, machine, partner_counts) for affinity in unmet):
                together.commit()
        return met

    def _meet(self, affinity: AffinityRow, machine: int, partner_counts: Sequence[int] | Ints) -> bool:
        """Bring a partner to this machine's domain, unless one has come meanwhile."""
        if self.ledger.count(affinity.partners, machine):
            return True
        if self._chain_length >= _LONGEST_CHAIN:
            return False
        self._chain_length += 1
        brought = any(
            self._place(partner, near, partner_counts)
            for partner in affinity.rule.partners
            if self.ledger.totals[partner] < partner_counts[partner]
            for near in self._same_domain(affinity, partner, machine)
        )
        self._chain_length -= 1
        return brought

    def _same_domain(self, affinity: AffinityRow, partner: int, machine: int) -> Iterable[int]:
        if affinity.rule.over == "machine":
            return [machine]
        bucket = self.ledger.bucket(affinity.partners, machine)
        return (other for other in self._machines(partner) if self.ledger.bucket(affinity.partners, other) == bucket)

    def offers(self, workload: int) -> Iterator[int]:
        """Yield the offers that could hold one replica, by what each would add to the bill, least first."""
        problem = self.problem
        suitable = self.allowed & (problem.access[problem.profile[workload]] == OPEN)
        suitable &= (problem.room >= problem.demand[workload]).all(axis=1)
        suitable[: problem.declared] = False
        offers = np.flatnonzero(suitable)
        added = self._added_cost(offers)
        if self._yields is not None:
            added = added / self._yields[offers]
        return map(int, offers[np.lexsort((problem.pricing.list_price[offers], added))])

    def _added_cost(self, offers: Ints) -> Floats:
        pricing = self.problem.pricing
        if not self.problem.fleet.spec.commitments:
            return np.take(pricing.list_price, offers)
        on = self.ledger.candidates[self.ledger.on]
        before = pricing.cost(on)
        return np.array([float(pricing.cost(np.append(on, offer)) - before) for offer in offers])

    def within_budget(self) -> bool:
        """Tell whether the machines that are on cost no more than the budget, if there is one."""
        budget = self.problem.ceilings.get("cost")
        return budget is None or self.problem.pricing.cost(self.ledger.candidates[self.ledger.on]) <= budget

    def _place_on_new(self, workload: int, offer: int) -> bool:
        if not self.ledger.may_buy(offer):
            return False
        with Transaction(self.ledger) as purchase:
            machine = self.ledger.append_machine(offer)
            if used := self.ledger.switch_on(machine) and self.within_budget() and self.place_on(workload, machine):
                purchase.commit()
        return used
