"""Which machine to add as a spare: the most room for the money, for the replicas that lack it."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Bools, Floats, Ints, Survival
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.survive.refill import Want, shapes
from fleetplan_models.quantities import WHOLE_GPU

# A spare is judged by what it would hold of this many waiting replicas.
_LOOK_AHEAD = 60
# Spares this close to the best value count as equal, and go to the domain that has least.
_NEAR_BEST = 0.9


class Market:
    def __init__(self, problem: Problem, rule: Survival) -> None:
        self._problem, self._rule = problem, rule
        daemons = np.zeros_like(problem.capacity)
        for daemon, reach in problem.daemons.items():
            daemons[reach] += problem.demand[daemon]
        # A spare's daemons must leave its headroom free. Replacements may then use it.
        self._usable: Bools = np.all(daemons <= problem.room, axis=1)
        self._room = problem.capacity - daemons
        machines = np.arange(len(problem.candidates))
        self._domain_of = machines if rule.over == "machine" else problem.tallies.scope(rule.over).of_candidate
        self._spent = np.zeros(len(problem.candidates))

    def take(self, candidate: int) -> None:
        self._spent[self._domain_of[candidate]] += self._problem.pricing.list_price[candidate]

    def _added_cost(self, candidates: Ints, on: Ints) -> Floats:
        pricing = self._problem.pricing
        if not self._problem.fleet.spec.commitments:
            return pricing.list_price[candidates]
        _, first, tariff = np.unique(pricing.tariff_of_candidate[candidates], return_index=True, return_inverse=True)
        counts = pricing.counts(on)
        commit = pricing.choose_commit(counts)
        costs = [pricing.cost(np.append(on, candidate), commit) for candidate in candidates[first]]
        return (np.array(costs, dtype=np.float64) - float(pricing.bill(counts, commit).total))[tariff]

    def _gain(self, ledger: Ledger, candidates: Ints, unmet: Sequence[Want]) -> Floats:
        """Return the bulk of the waiting replicas that each candidate would hold; 0 if it cannot hold the first."""
        problem, bulk = self._problem, shapes(self._problem).bulk
        waiting = (
            want.workload
            for want in unmet
            for _ in range(
                min(
                    want.replicas - ledger.totals[want.workload],
                    problem.workloads[want.workload].per_machine or _LOOK_AHEAD,
                )
            )
        )
        room, gpus, gain = self._room[candidates], problem.gpu_count[candidates] * WHOLE_GPU, np.zeros(len(candidates))
        for position, workload in enumerate(islice(waiting, _LOOK_AHEAD)):
            fits = (problem.access[problem.profile[workload], candidates] == OPEN) & (
                gpus >= problem.gpu_need[workload]
            )
            fits &= (room >= problem.demand[workload]).all(axis=1) & ((gain > 0) | (position == 0))
            if not position and not fits.any():
                break
            room[fits] -= problem.demand[workload]
            gpus[fits] -= problem.gpu_need[workload]
            gain[fits] += bulk[workload] + 1e-6
        return gain

    def choices(self, ledger: Ledger, lost: Sequence[int], unmet: Sequence[Want]) -> Iterator[int]:
        """Yield the released machines and the offers that could help, the most room for the money first."""
        problem = self._problem
        free = self._usable.copy()
        free[: problem.declared] &= ~ledger.on[: problem.declared]
        if self._rule.over != "machine" or lost[0] < problem.declared:
            free &= self._domain_of != self._domain_of[ledger.candidates[lost[0]]]
        candidates = np.flatnonzero(free)
        gain = self._gain(ledger, candidates, unmet)
        candidates, gain = candidates[gain > 0], gain[gain > 0]
        on = np.concatenate([ledger.candidates[ledger.on], ledger.candidates[list(lost)]])
        cost, budget = self._added_cost(candidates, on), problem.ceilings.get("cost")
        value = gain / np.maximum(cost, 1e-9)
        near = value >= _NEAR_BEST * value.max(initial=0)
        spent = self._spent[self._domain_of[candidates]] * (self._rule.over != "machine")
        for candidate in candidates[np.lexsort((-value, np.where(near, spent, np.inf)))].tolist():
            affordable = budget is None or problem.pricing.cost(np.append(on, candidate)) <= budget
            if affordable and (candidate < problem.declared or ledger.may_buy(candidate)):
                yield candidate
