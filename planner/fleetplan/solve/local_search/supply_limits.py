"""The limits on purchases and pools as one table, to hold many sets of machines against."""

from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import int_rows, sum_by
from fleetplan.problem.primitives import UNLIMITED, Ints, PoolLimit, PurchaseLimit
from fleetplan.problem.problem import Problem


class SupplyLimits(NamedTuple):
    """Each entry says that one machine of a `candidate` takes `size` of a `limit`.

    Attributes:
        left: By limit: its ceiling, less what the machines that are on anyway take. Those have no entries.
        candidates: How many candidates there are.
    """

    limit: Ints
    candidate: Ints
    size: Ints
    left: Ints
    candidates: int

    def _spare(self, in_use: Ints) -> Ints:
        machines = np.bincount(in_use, minlength=self.candidates)
        return self.left - sum_by(self.limit, self.size * machines[self.candidate], len(self.left))

    def excess(self, in_use: Ints) -> int:
        """Return how far the machines in use, given by their candidates, are past all limits together."""
        return int((-self._spare(in_use)).clip(0).sum()) if len(self.left) else 0

    def more_allowed(self, in_use: Ints) -> Ints:
        """Return how many more machines of each candidate, by itself, may join those in use."""
        allowed = np.full(self.candidates, UNLIMITED)
        np.minimum.at(allowed, self.candidate, self._spare(in_use).clip(0)[self.limit] // self.size)
        return allowed


@per_object
def supply_limits(problem: Problem) -> SupplyLimits:
    """Return a problem's limits on purchases and pools."""
    limits = [(rule.ceiling, dict.fromkeys(rule.candidates, 1).items()) for rule in problem.all(PurchaseLimit)]
    for rule in problem.all(PoolLimit):
        limits.append((rule.ceiling, dict(zip(rule.candidates.tolist(), rule.sizes.tolist(), strict=True)).items()))
    entries = [(number, *entry) for number, (_, sizes) in enumerate(limits) for entry in sizes]
    limit, candidate, size = int_rows(entries, 3).T
    on_anyway = ~problem.releasable[candidate]
    optional = ~on_anyway & (size > 0)
    left = np.array([ceiling for ceiling, _ in limits], dtype=np.int64)
    left -= sum_by(limit[on_anyway], size[on_anyway], len(limits))
    return SupplyLimits(limit[optional], candidate[optional], size[optional], left, len(problem.candidates))
