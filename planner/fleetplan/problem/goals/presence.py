"""Where each workload is: its replicas in each domain of one key."""

import numpy as np

from fleetplan.problem.counts import lookup
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE


class Presence:
    """The nonzero counts, sorted by workload and domain. Workload `w` owns positions `starts[w]` to `starts[w + 1]`.

    Args:
        problem: The problem.
        over: The domain key. Replicas on machines that lack it are left out.
        candidates: Each machine's candidate.
        workload: Each replica's workload.
        machines: Each replica's machine.
    """

    def __init__(self, problem: Problem, over: str, candidates: Ints, workload: Ints, machines: Ints) -> None:
        domains = problem.tallies.scope(over).buckets(candidates)[machines]
        inside = domains != OUTSIDE
        self._width = int(domains.max(initial=0)) + 1
        self._keys, self.count = np.unique(workload[inside] * self._width + domains[inside], return_counts=True)
        self.domain = self._keys % self._width
        self.starts = np.searchsorted(self._keys, np.arange(len(problem.workloads) + 1) * self._width)

    @property
    def breadth(self) -> Ints:
        """By workload: how many domains it is in."""
        return np.diff(self.starts)

    def at(self, workloads: Ints, domains: Ints) -> Ints:
        """Return the replicas of each workload in the domain that is paired with it, which must be occupied."""
        return lookup(self._keys, self.count, workloads * self._width + domains)
