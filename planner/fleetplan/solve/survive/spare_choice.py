"""Which machine to add as a spare: the most room for the money, for the replacements that lack it."""

from collections.abc import Iterator, Sequence
from itertools import islice, repeat

import numpy as np

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.net_room import net_room, net_sizes
from fleetplan.problem.placement.ordering import bulk
from fleetplan.problem.primitives import Bools, Floats, Ints, Survival
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.survive.replacement import Target

# A spare is judged by what it would hold of this many waiting replicas.
_LOOK_AHEAD = 60
# Spares this close to the best value count as equal, and go to the domain that has least.
_NEAR_BEST = 0.9
# These keep a replica that asks for nothing worth holding, and a free machine's value finite.
_LEAST_BULK = 1e-6
_LEAST_COST = 1e-9


class SpareChooser:
    """The greedy rule of weighted set cover: the machine that holds most of what waits, for what it adds to the bill.

    Args:
        problem: The rules.
        rule: Says what makes a domain.
    """

    def __init__(self, problem: Problem, rule: Survival) -> None:
        self._problem = problem
        self._per_machine = rule.over == "machine"
        # A spare's daemons must leave its headroom free. Replacements may then use it.
        self._usable: Bools = np.all(net_room(problem) >= 0, axis=1)
        self._sizes = net_sizes(problem, end_state=False)
        if self._per_machine:
            self._domain_of = np.arange(len(problem.candidates))
        else:
            self._domain_of = problem.tallies.scope(rule.over).of_candidate
        self._spent_by_domain = np.zeros(len(problem.candidates))

    def record(self, candidate: int) -> None:
        """Note that a spare was taken, so that the next of equal value goes to another domain."""
        if not self._per_machine:
            self._spent_by_domain[self._domain_of[candidate]] += self._problem.pricing.list_price[candidate]

    def _available(self, ledger: Ledger, lost: Sequence[int]) -> Ints:
        """Return the released machines and the offers that lie outside the lost domain."""
        declared = self._problem.declared
        available = self._usable.copy()
        available[:declared] &= ~ledger.on[:declared]
        # The loss of one bought machine leaves its offer open.
        if not self._per_machine or lost[0] < declared:
            available &= self._domain_of != self._domain_of[ledger.candidates[lost[0]]]
        return np.flatnonzero(available)

    def _added_cost(self, candidates: Ints, on: Ints) -> Floats:
        pricing = self._problem.pricing
        if not self._problem.fleet.spec.commitments:
            return pricing.list_price[candidates]
        _, first, tariff = np.unique(pricing.tariff_of_candidate[candidates], return_index=True, return_inverse=True)
        counts = pricing.counts(on)
        commit = pricing.choose_commit(counts)
        costs = [pricing.cost(np.append(on, candidate), commit) for candidate in candidates[first]]
        return (np.array(costs, dtype=np.float64) - float(pricing.bill(counts, commit).total))[tariff]

    def _waiting(self, ledger: Ledger, unmet: Sequence[Target]) -> Iterator[int]:
        """Yield the workload of each waiting replica that could share one machine."""
        caps = machine_caps(self._problem)
        for target in unmet:
            yield from repeat(target.workload, min(target.missing(ledger), caps[target.workload]))

    def _gain(self, ledger: Ledger, candidates: Ints, unmet: Sequence[Target]) -> Floats:
        """Return the bulk of the waiting replicas that each candidate would hold; 0 if it cannot hold the first."""
        problem = self._problem
        room = self._sizes.room[candidates].clip(0)
        gain = np.zeros(len(candidates))
        useful = np.ones(len(candidates), dtype=np.bool_)
        for workload in islice(self._waiting(ledger, unmet), _LOOK_AHEAD):
            demand = self._sizes.demand[workload]
            fits = useful & (problem.access[problem.profile[workload], candidates] == OPEN)
            fits &= (room >= demand).all(axis=1)
            room[fits] -= demand
            gain[fits] += bulk(problem)[workload] + _LEAST_BULK
            useful = gain > 0
            if not useful.any():
                break
        return gain

    def _may_add(self, ledger: Ledger, on: Ints, candidate: int) -> bool:
        problem = self._problem
        if problem.budget is not None and problem.pricing.cost(np.append(on, candidate)) > problem.budget:
            return False
        return candidate < problem.declared or ledger.may_buy(candidate)

    def choices(self, ledger: Ledger, lost: Sequence[int], unmet: Sequence[Target]) -> Iterator[int]:
        """Yield the released machines and the offers that could help, the most room for the money first.

        Args:
            ledger: The placement, with the lost machines off.
            lost: Those machines. They are paid for all the same.
            unmet: The targets that lack room. A spare must hold a replica of the first.
        """
        available = self._available(ledger, lost)
        gain = self._gain(ledger, available, unmet)
        candidates = available[gain > 0]
        on = np.concatenate([ledger.candidates[ledger.on], ledger.candidates[list(lost)]])
        value = gain[gain > 0] / np.maximum(self._added_cost(candidates, on), _LEAST_COST)
        near_best = value >= _NEAR_BEST * value.max(initial=0)
        spent = np.where(near_best, self._spent_by_domain[self._domain_of[candidates]], np.inf)
        for candidate in candidates[np.lexsort((-value, spent))].tolist():
            if self._may_add(ledger, on, candidate):
                yield candidate
