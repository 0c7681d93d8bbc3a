"""The most that a fleet could offer, for the counting arguments that prove a shortage."""

from typing import NamedTuple

import numpy as np

from fleetplan.problem.placement.net_room import net_sizes
from fleetplan.problem.primitives import Bools, Floats, Ints, Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.supply import purchase_limits

# The share by which a sum in floating point may be off.
_ROUNDING = 1e-12


class Shortage(NamedTuple):
    """A proof that no layout is valid.

    Attributes:
        source: The rule that runs out.
        workloads: The proof holds even if only these and the daemons have to run.
        message: The proof in words.
        candidates: Where it is a resource that runs out: on which candidates.
        resource: Which resource that is.
        missing: How much is lacking, of that resource or of places for replicas.
    """

    source: Source
    workloads: tuple[int, ...]
    message: str
    candidates: Bools | None = None
    resource: str | None = None
    missing: int = 0


def exceeds(wanted: Floats | float, supply: Floats | float) -> Bools:
    """Compare sums that were made in floating point, leaving room for their rounding."""
    return np.greater(wanted, np.multiply(supply, 1 + _ROUNDING))


def fewest(demands: Floats, supply: float) -> tuple[int, ...]:
    """Return the largest workloads, as many as it takes to pass a supply.

    Args:
        demands: What each workload asks for in all.
        supply: What there is.
    """
    largest_first = np.argsort(-demands, kind="stable")
    fitting = np.count_nonzero(~exceeds(demands[largest_first].cumsum(), supply))
    return tuple(sorted(largest_first[: fitting + 1].tolist()))


class FleetCapacity:
    """Sizes net of daemons, with GPUs as one more resource, and how many machines each candidate stands for.

    Attributes:
        names: Each resource's name.
        sources: Each resource's rule.
        demand: By workload and resource.
        room: By candidate and resource.
        unlimited: By candidate and resource: whether no amount is too much.
        usable: The candidates that are overfull in nothing. The others can host nothing.
        copies: By candidate: 1 for a machine, and for an offer its tightest purchase limit or infinity.
    """

    def __init__(self, problem: Problem) -> None:
        net = net_sizes(problem)
        self.names = net.names
        self.sources = net.sources
        self.demand = net.demand
        self.room = net.room
        self.unlimited = net.unlimited
        self.usable: Bools = np.asarray((self.room >= 0).all(axis=1))

        self._declared = problem.declared
        loosest_first = sorted(purchase_limits(problem), key=lambda limit: -limit.ceiling)
        # The first ceiling is for the offers under no limit.
        self._ceilings = np.array([np.inf, *(limit.ceiling for limit in loosest_first)])
        tightest = np.zeros(len(problem.candidates), dtype=np.int64)
        for number, limit in enumerate(loosest_first, start=1):
            tightest[list(limit.candidates)] = number
        self._ceiling_of_offer = tightest[problem.declared :]
        self.copies: Floats = np.concatenate([np.ones(problem.declared), self._ceilings[self._ceiling_of_offer]])

    def each(self, amounts: Floats | Ints) -> Floats:
        """Return what all the machines of each candidate could give, given what one does."""
        return np.multiply(np.where(amounts > 0, self.copies, 0), amounts, dtype=np.float64)

    def total(self, amounts: Floats | Ints) -> float:
        """Return the most that all machines together could give, given what one of each candidate does."""
        declared = float(amounts[: self._declared].sum(dtype=np.float64))
        if not len(self._ceiling_of_offer):
            return declared
        # Offers under one limit share it, so it is all spent on the best of them.
        best = np.zeros(len(self._ceilings))
        np.maximum.at(best, self._ceiling_of_offer, amounts[self._declared :].astype(np.float64))
        return declared + float(best[best > 0] @ self._ceilings[best > 0])
