"""What must be left outside each domain, in plain sums.

After a domain is lost, or if nothing in it was on, every workload that is replaced has its minimum on the machines
outside it. That holds wherever the replicas are, so both proofs and bounds can rest on it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.problem.obligations import Obligations
from fleetplan.problem.placement.net_room import net_sizes
from fleetplan.problem.primitives import Bools, Floats, Ints, Source, Survival
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.supply import purchase_limits

ANY_NUMBER = 1e30
# How many sets of machines get rows in a covering model.
_SETS_IN_A_MODEL = 12


class Demand(NamedTuple):
    """What some workloads need of one resource.

    Attributes:
        resource: Its name.
        source: The rule that limits it.
        workloads: Those that need it.
        amount: What their minimum counts need together.
        room: What each candidate could give them, and at most all of it.
    """

    resource: str
    source: Source
    workloads: Ints
    amount: float
    room: Floats


def _copies(problem: Problem) -> Floats:
    copies = np.full(len(problem.candidates), ANY_NUMBER)
    copies[: problem.declared] = 1
    for limit in purchase_limits(problem):
        offers = list(limit.candidates)
        copies[offers] = np.minimum(copies[offers], limit.ceiling)
    return copies


def _domains(problem: Problem, over: str) -> tuple[Sequence[str], Ints]:
    if over == "machine":
        names = [machine.name for machine in problem.fleet.machines]
        return names, np.minimum(np.arange(len(problem.candidates)), len(names))
    scope = problem.tallies.scope(over)
    return scope.names, np.where(scope.of_candidate < 0, len(scope.names), scope.of_candidate)


class SurvivingCapacity:
    """The aggregate relaxation of a survival rule: capacity by domain, against the sum of what is replaced.

    Args:
        problem: The rules.
        rule: Says what is replaced.
        key: What makes a domain.

    Attributes:
        replaced: The workloads that must regain their minimum after each such loss.
        minimum: That minimum, for each workload.
        copies: How many machines each candidate stands for.
        demand: By workload and resource, GPUs too.
        room: By candidate and resource, once its daemons run.
        names: The domains.
        domain_of: Each candidate's position in `names`. One past the end stands for those not lost as a whole.
    """

    def __init__(self, problem: Problem, rule: Survival, key: str) -> None:
        self._problem = problem
        obligations = Obligations(problem, rule)
        self.minimum = obligations.minimum
        self.replaced: Ints = np.array(obligations.always_replaced(key), dtype=np.int64)
        self._sizes = net_sizes(problem, end_state=False)
        self.copies = _copies(problem)
        self.demand = self._sizes.demand
        self.room: Ints = self._sizes.room.clip(0)
        self.names, self.domain_of = _domains(problem, key)

    def demands(self, most_sets: int = _SETS_IN_A_MODEL) -> Iterator[Demand]:
        """Yield what is asked of the `most_sets` sets of candidates that most replicas are tied to, and of all."""
        problem, replaced = self._problem, self.replaced
        asked = self.demand[replaced] * self.minimum[replaced, None].astype(np.float64)
        profiles, profile_of = np.unique(problem.profile[replaced], return_inverse=True)
        reach = problem.access[profiles] != BARRED
        busiest = np.argsort(-np.bincount(profile_of, self.minimum[replaced], len(profiles)), kind="stable")
        packed = np.packbits(reach, axis=1)
        for candidates in (*reach[busiest[:most_sets]], reach.any(axis=0)):
            reaches_outside: Bools = np.count_nonzero(packed & np.packbits(~candidates), axis=1) > 0
            tied = ~reaches_outside[profile_of]
            for column, (name, source) in enumerate(zip(self._sizes.names, self._sizes.sources, strict=True)):
                if amount := float(asked[tied, column].sum()):
                    room = np.where(candidates, np.minimum(self.room[:, column], amount), 0.0)
                    yield Demand(name, source, replaced[tied & (asked[:, column] > 0)], amount, room)
