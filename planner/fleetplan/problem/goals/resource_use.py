"""How much of one resource is in use on each machine, for the goals that judge machines by their load."""

from typing import NamedTuple

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.models import Amount, IntegerModel
from fleetplan.problem.layout import Layout
from fleetplan.problem.placement.net_room import daemon_load
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem


class ResourceUse(NamedTuple):
    """What takes up one resource.

    Attributes:
        name: The resource.
        demand: By workload: what a replica requests.
        committed: By candidate: what is in use before any replica.
        by_daemons: By candidate: what its daemons request.
    """

    name: str
    demand: Ints
    committed: Ints
    by_daemons: Ints

    @classmethod
    def of(cls, problem: Problem, name: str) -> "ResourceUse":
        """Read a resource from the fleet itself, since it is in use whether or not a rule limits it."""
        demand = np.array([workload.requests.get(name, 0) for workload in problem.workloads], dtype=np.int64)
        committed = np.array([candidate.committed.get(name, 0) for candidate in problem.candidates], dtype=np.int64)
        return cls(name, demand, committed, daemon_load(problem, demand))

    @property
    def when_idle(self) -> Ints:
        """By candidate: what is in use on a machine that is on, and hosts only daemons."""
        return self.committed + self.by_daemons

    def in_use(self, layout: Layout) -> Ints:
        """Return what is in use on each machine of a layout."""
        requested = sum_by(layout.machine, self.demand[layout.workload], len(layout.candidates))
        return requested + self.committed[layout.candidates]

    def demands_on(self, model: IntegerModel, machine: int) -> list[tuple[int, Amount]]:
        """Return the size and the number of the replicas that may change on a machine of a model."""
        return [(int(self.demand[workload]), replicas) for workload, replicas in model.guests(machine)]
