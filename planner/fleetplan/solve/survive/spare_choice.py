"""Which machine to add as a spare: the most room for the money, for the replacements that lack it."""

from collections.abc import Iterator, Sequence
from itertools import islice, repeat

import numpy as np

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.net_room import net_sizes
from fleetplan.problem.placement.ordering import bulk
from fleetplan.problem.primitives import Floats, Ints, Loss
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.survive.further_machines import further_candidates, may_add
from fleetplan.solve.survive.replacer import Target

# A spare is judged by what it would hold of this many waiting replicas.
_LOOK_AHEAD = 400
# Spares this close to the best value count as equal, and go to the domain that has least.
_NEAR_BEST = 0.9
# These keep a replica that asks for nothing worth holding, and a free machine's value finite.
_LEAST_BULK = 1e-6
_LEAST_COST = 1e-9
# Noise scales each machine's value by a factor from this up to 1.
_LEAST_NOISE_FACTOR = 0.5


class SpareChooser:
    """The greedy rule of weighted set cover: the machine that holds most of what waits, for what it adds to the bill.

    Args:
        problem: The rules.
        obligations: Says what makes a domain, and which machines are no spares.
        noise: Perturbs each machine's value.
    """

    def __init__(self, problem: Problem, obligations: Obligations, noise: np.random.Generator | None = None) -> None:
        self._problem = problem
        self._obligations = obligations
        self._noise = noise
        # A spare's daemons must leave its headroom free. Replacements may then use it.
        self._sizes = net_sizes(problem, end_state=False)
        keys = [key for key in obligations.rule.keys if key != "machine"]
        self._domain_of = {key: problem.tallies.scope(key).of_candidate for key in keys}
        self._spent = {key: np.zeros(len(problem.candidates)) for key in obligations.rule.keys}

    def record(self, key: str, candidate: int) -> None:
        """Note that a spare was taken, so that the next of equal value goes to another domain of that key."""
        if (domain_of := self._domain_of.get(key)) is not None:
            self._spent[key][domain_of == domain_of[candidate]] += self._problem.pricing.list_price[candidate]

    def _available(self, ledger: Ledger, key: str, lost: Sequence[int], workload: int) -> Ints:
        """Return the released machines and the offers that lie outside the lost domain, and may stand by."""
        available = further_candidates(ledger)
        available[[machine for machine in lost if machine < self._problem.declared]] = False
        if (domain_of := self._domain_of.get(key)) is not None:
            available &= domain_of != domain_of[ledger.candidates[lost[0]]]
        if workload in self._obligations.off_spot_spares:
            available &= ~self._obligations.spot_spare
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

    def choices(self, ledger: Ledger, loss: Loss, lost: Sequence[int], unmet: Sequence[Target]) -> Iterator[int]:
        """Yield the released machines and the offers that could help, the most room for the money first.

        Args:
            ledger: The placement, with the lost machines off.
            loss: Their domain.
            lost: Those machines. They are paid for all the same.
            unmet: The targets that lack room. A spare must hold a replica of the first.
        """
        available = self._available(ledger, loss.key, lost, unmet[0].workload)
        gain = self._gain(ledger, available, unmet)
        candidates = available[gain > 0]
        on = np.concatenate([ledger.candidates[ledger.on], ledger.candidates[list(lost)]])
        value = gain[gain > 0] / np.maximum(self._added_cost(candidates, on), _LEAST_COST)
        if self._noise:
            value *= self._noise.uniform(_LEAST_NOISE_FACTOR, 1, len(value))
        near_best = value >= _NEAR_BEST * value.max(initial=0)
        spent = np.where(near_best, self._spent[loss.key][candidates], np.inf)
        for candidate in candidates[np.lexsort((-value, spent))].tolist():
            if may_add(self._problem, on, candidate):
                yield candidate
