"""The most that a fleet could offer, for the counting arguments that prove a shortage."""

from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import UNLIMITED, Bools, Floats, Ints, Source
from fleetplan.problem.problem import Problem
from fleetplan_models.quantities import WHOLE_GPU


class Shortage(NamedTuple):
    """A proof that no layout is valid. It holds even if only `workloads` and the daemons have to run."""

    # The rule that runs out.
    source: Source
    workloads: tuple[int, ...]
    message: str
    # Where it is a resource that runs out: on which candidates, which one, and by how much.
    candidates: Bools | None = None
    resource: str | None = None
    missing: int = 0


def exceeds(wanted: Floats | float, supply: Floats | float) -> Bools:
    """Compare sums that were made in floating point, leaving room for their rounding."""
    return np.greater(wanted, np.multiply(supply, 1 + 1e-12))


def fewest(demands: Floats, supply: float) -> tuple[int, ...]:
    """Return the largest workloads, as many as it takes to pass the supply."""
    order = np.argsort(-demands, kind="stable")
    return tuple(sorted(order[: np.count_nonzero(~exceeds(demands[order].cumsum(), supply)) + 1].tolist()))


class FleetCapacity:
    """Sizes net of daemons, with GPUs as one more resource, and how many machines each candidate stands for."""

    def __init__(self, problem: Problem) -> None:
        self.declared = problem.declared
        self.sources = [rule.source for rule in problem.resources]
        self.names = [rule.name for rule in problem.resources]
        self.demand: Ints = problem.demand
        self.room: Ints = problem.room.copy()
        if problem.devices:
            self.sources.append(problem.devices.source)
            self.names.append("gpu")
            self.demand = np.column_stack([self.demand, problem.gpu_need])
            self.room = np.column_stack([self.room, (WHOLE_GPU * problem.gpu_count - problem.gpu_held).clip(0)])
        self.unlimited = self.room > UNLIMITED // 2
        for daemon, reach in problem.daemons.items():
            self.room[reach] -= self.demand[daemon]
        # A machine that is overfull in anything can host nothing.
        self.usable: Bools = np.asarray((self.room >= 0).all(axis=1))
        self._tightest = np.zeros(len(problem.candidates) - problem.declared, dtype=np.int64)
        purchase_limits = sorted(problem.purchase_limits, key=lambda purchase_limit: -purchase_limit.ceiling)
        for number, purchase_limit in enumerate(purchase_limits, start=1):
            self._tightest[np.array(purchase_limit.candidates, dtype=np.int64) - problem.declared] = number
        self._ceilings = np.array([np.inf, *(purchase_limit.ceiling for purchase_limit in purchase_limits)])
        self.copies: Floats = np.concatenate([np.ones(problem.declared), self._ceilings[self._tightest]])

    def each(self, amounts: Floats | Ints) -> Floats:
        """Return what all the machines of each candidate could give, given what one does."""
        return np.multiply(np.where(amounts > 0, self.copies, 0), amounts, dtype=np.float64)

    def total(self, amounts: Floats | Ints) -> float:
        """Return the most that all machines together could give, given what one of each candidate does."""
        declared = float(amounts[: self.declared].sum(dtype=np.float64))
        if not len(self._tightest):
            return declared
        best = np.zeros(len(self._ceilings))
        np.maximum.at(best, self._tightest, amounts[self.declared :].astype(np.float64))
        return declared + float(best[best > 0] @ self._ceilings[best > 0])
