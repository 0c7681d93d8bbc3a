"""Each tally in each bucket, as a CP-SAT term."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ortools.sat.python.cp_model import CpModel

from fleetplan.problem.counts import Counts
from fleetplan.problem.goals.models import Amount, known
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.cpsat.amounts import any_of, weighted

# By workload and machine: a number of replicas.
Placed = Mapping[tuple[int, int], Amount]


def guests_by_machine(placed: Placed) -> dict[int, list[tuple[int, Amount]]]:
    """Return, for any machine, each workload that may be on it with its replicas there."""
    guests = defaultdict(list)
    for (workload, machine), replicas in placed.items():
        guests[machine].append((workload, replicas))
    return guests


class TallyTerms:
    """Builds each count when it is first asked for.

    Args:
        model: Takes the variables that say whether a count is above 0.
        problem: Has the tallies.
        fixed: The counts of the replicas that cannot change.
        placed: The replicas that can.
    """

    def __init__(self, model: CpModel, problem: Problem, fixed: Counts, placed: Placed) -> None:
        self.model = model
        self.fixed = fixed
        # By tally and bucket: the weighted replicas that can change it.
        self._varying: dict[int, dict[int, list[tuple[int, Amount]]]] = {}
        tallies = problem.tallies
        for (workload, machine), replicas in placed.items():
            for tally, weight in tallies.counting[workload]:
                bucket = int(fixed.buckets[tallies.all[tally].scope.index, machine])
                if bucket != OUTSIDE:
                    self._varying.setdefault(tally, {}).setdefault(bucket, []).append((weight, replicas))
        self._fixed_by_tally: dict[int, dict[int, int]] = {}
        self._counts: dict[tuple[int, int], Amount] = {}
        self._present: dict[tuple[int, int], Amount] = {}

    def _fixed_counts(self, tally: int) -> dict[int, int]:
        if tally not in self._fixed_by_tally:
            self._fixed_by_tally[tally] = self.fixed.of(tally)
        return self._fixed_by_tally[tally]

    def can_change(self, tally: int | None) -> bool:
        """Return whether some variable counts in a tally."""
        return tally in self._varying

    def reached(self, tally: int) -> Iterable[int]:
        """Return the buckets where a tally may be above 0."""
        return dict.fromkeys([*self._varying.get(tally, ()), *self._fixed_counts(tally)])

    def count(self, tally: int, bucket: int) -> Amount:
        """Return a tally in a bucket."""
        if (tally, bucket) not in self._counts:
            varying = self._varying.get(tally, {}).get(bucket, [])
            fixed = known(self._fixed_counts(tally).get(bucket, 0))
            self._counts[tally, bucket] = weighted([*varying, (1, fixed)])
        return self._counts[tally, bucket]

    def present(self, tally: int, bucket: int) -> Amount:
        """Return 1 where a tally is above 0 in a bucket, and else 0."""
        if (tally, bucket) not in self._present:
            self._present[tally, bucket] = any_of(self.model, self.count(tally, bucket))
        return self._present[tally, bucket]
