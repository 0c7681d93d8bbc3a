"""What must be left outside each domain, in plain sums.

After a domain is lost, or if nothing in it was on, every workload that is replaced has its minimum on the machines
outside it. That holds wherever the replicas are, so both proofs and bounds can rest on it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Floats, Ints, Source, Survival
from fleetplan.problem.problem import BARRED, Problem
from fleetplan_models.quantities import WHOLE_GPU

ANY_NUMBER = 1e30


class Demand(NamedTuple):
    """Some workloads need `amount` of a resource. `room` is what each candidate could give them, and at most all of it."""

    resource: str
    source: Source
    workloads: Ints
    amount: float
    room: Floats


class SurvivingCapacity:
    def __init__(self, problem: Problem, rule: Survival) -> None:
        self._problem, self._rule = problem, rule
        # How many machines each candidate stands for.
        self.copies: Floats = np.where(np.arange(len(problem.candidates)) < problem.declared, 1.0, ANY_NUMBER)
        for purchase_limit in problem.purchase_limits:
            self.copies[list(purchase_limit.candidates)] = np.minimum(
                self.copies[list(purchase_limit.candidates)], purchase_limit.ceiling
            )
        # By workload and by candidate, once its daemons run. A last column holds the GPUs.
        self.demand: Ints = np.column_stack([problem.demand, problem.gpu_need])
        room = np.column_stack([problem.capacity, problem.gpu_count * WHOLE_GPU - problem.gpu_held])
        for daemon, reach in problem.daemons.items():
            room[reach] -= self.demand[daemon]
        self.room: Ints = room.clip(0)
        # Each candidate's position in `names`. One past the end stands for those that are not lost as a whole.
        self.domain_of: Ints = np.minimum(np.arange(len(problem.candidates)), problem.declared)
        self.names: Sequence[str] = [machine.name for machine in problem.fleet.machines]
        if rule.over != "machine":
            scope = problem.tallies.scope(rule.over)
            self.domain_of, self.names = (
                np.where(scope.of_candidate < 0, len(scope.names), scope.of_candidate),
                scope.names,
            )

    def demands(self, most_sets: int) -> Iterator[Demand]:
        """Yield what is asked of the sets of candidates that most replicas are tied to, and of all hosts together."""
        problem, replaced = self._problem, np.array(self._rule.replaced, dtype=np.int64)
        asked = self.demand[replaced] * problem.low[replaced, None].astype(np.float64)
        profiles, profile_of = np.unique(problem.profile[replaced], return_inverse=True)
        reach = problem.access[profiles] != BARRED
        busiest = np.argsort(-np.bincount(profile_of, problem.low[replaced], len(profiles)), kind="stable")
        sources = [(each.name, each.source) for each in problem.resources]
        sources += [("gpu", problem.devices.source)] if problem.devices else []
        packed = np.packbits(reach, axis=1)
        for candidates in (*reach[busiest[:most_sets]], reach.any(axis=0)):
            tied = np.count_nonzero(packed & np.packbits(~candidates), axis=1)[profile_of] == 0
            for column, (name, source) in enumerate(sources):
                if amount := float(asked[tied, column].sum()):
                    room = np.minimum(self.room[:, column] * candidates, amount)
                    yield Demand(name, source, replaced[tied & (asked[:, column] > 0)], amount, room)
