"""First fit on a ledger, with partners brought along and every step undoable."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import OPEN
from fleetplan.problem.tallies import AffinityRow

# Partners that need partners are followed this far. A longer chain is left to the search.
_LONGEST_CHAIN = 100


class FirstFit:
    """Places replicas on the candidates in `allowed`, buying only if `buy`. `placed` lists them in order.

    `arrange` may reorder or narrow the machines that one replica of a workload tries, and `vetoes` may refuse one.
    With `yields`, which says by candidate how much one machine would hold, offers are bought by price for that.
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
        self.ledger, self.problem, self.buy = ledger, ledger.problem, buy
        self.allowed = np.ones(len(self.problem.candidates), dtype=np.bool_) if allowed is None else allowed
        self.placed: list[Replica] = []
        self._arrange, self._vetoes, self._yields = arrange, vetoes, yields
        self._first_bought, self._depth = len(ledger.candidates), 0

    def undo(self, keep: int = 0) -> None:
        """Take back all but the first `keep` replicas, and the machines bought for them."""
        while len(self.placed) > keep:
            self.ledger.remove(*self.placed.pop())
        while (
            len(self.ledger.candidates) > self._first_bought and self.problem.is_daemon[[*self.ledger.guests[-1]]].all()
        ):
            self.ledger.pop_machine()

    def fill(self, workload: int) -> int | None:
        """Bring a workload and its partners to their minimum. Return the workload that found no place, if any."""
        start, wanting = len(self.placed), [workload]
        while wanting:
            current = wanting.pop(0)
            while self.ledger.totals[current] < self.problem.low[current]:
                if not self.place_one(current):
                    return current
            wanting += dict.fromkeys(each for each, _, _ in self.placed[start:] if each != current)
            start = len(self.placed)
        return None

    def place_one(self, workload: int) -> bool:
        # A partner goes past its minimum only when nothing else will do.
        ceilings = (
            [self.problem.low, self.problem.high] if self.ledger.rows[workload].affinities else [self.problem.low]
        )
        for most in ceilings:
            if any(self._try(workload, machine, most) for machine in self._machines(workload)):
                return True
        return self.buy and any(self._try_offer(workload, candidate) for candidate in self.offers(workload))

    def _machines(self, workload: int) -> Iterable[int]:
        machines = self.ledger.open_machines(workload)
        machines = machines[self.allowed[self.ledger.candidates[machines]]]
        return self._arrange(workload, machines) if self._arrange else map(int, machines)

    def _try(self, workload: int, machine: int, most: Ints) -> bool:
        """Add a replica and the partners that it lacks here, or nothing."""
        lacking = []
        for blocker in self.ledger.blockers(workload, machine):
            if not isinstance(blocker, AffinityRow):
                return False
            lacking.append(blocker)
        if self._vetoes and self._vetoes(workload, machine):
            return False
        mark = len(self.placed)
        self.placed.append(self.ledger.add(workload, machine))
        if all(self._bring_partner(need, machine, most) for need in lacking):
            return True
        while len(self.placed) > mark:
            self.ledger.remove(*self.placed.pop())
        return False

    def _bring_partner(self, need: AffinityRow, machine: int, most: Ints) -> bool:
        ledger = self.ledger
        if ledger.count(need.partners, machine):
            return True
        if self._depth >= _LONGEST_CHAIN:
            return False
        self._depth += 1
        brought = self._bring_any(need, machine, most)
        self._depth -= 1
        return brought

    def _bring_any(self, need: AffinityRow, machine: int, most: Ints) -> bool:
        ledger = self.ledger
        for partner in need.rule.partners:
            if ledger.totals[partner] < most[partner]:
                bucket = ledger.bucket(need.partners, machine)
                near = (other for other in self._machines(partner) if ledger.bucket(need.partners, other) == bucket)
                if any(
                    self._try(partner, other, most) for other in ([machine] if need.rule.over == "machine" else near)
                ):
                    return True
        return False

    def offers(self, workload: int) -> Iterator[int]:
        """Yield the offers that could hold one replica, by what each would add to the bill, least first."""
        problem, ledger = self.problem, self.ledger
        mask = self.allowed & (problem.access[problem.profile[workload]] == OPEN)
        mask &= (problem.room >= problem.demand[workload]).all(axis=1)
        mask[: problem.declared] = False
        candidates = np.flatnonzero(mask)
        added = self._list_prices[candidates]
        if problem.fleet.spec.commitments:
            on = ledger.candidates[ledger.on]
            added = np.array([float(problem.pricing.cost(np.append(on, candidate))) for candidate in candidates])
            added -= float(problem.pricing.cost(on))
        if self._yields is not None:
            added = added / self._yields[candidates]
        return map(int, candidates[np.lexsort((self._list_prices[candidates], added))])

    @cached_property
    def _list_prices(self) -> Floats:
        return self.problem.pricing.list_price

    def within_budget(self) -> bool:
        budget = self.problem.ceilings.get("cost")
        return budget is None or self.problem.pricing.cost(self.ledger.candidates[self.ledger.on]) <= budget

    def _try_offer(self, workload: int, candidate: int) -> bool:
        if not self.ledger.may_buy(candidate):
            return False
        machine = self.ledger.append_machine(candidate)
        if self.ledger.switch_on(machine) and self.within_budget() and self._try(workload, machine, self.problem.high):
            return True
        self.ledger.pop_machine()
        return False
