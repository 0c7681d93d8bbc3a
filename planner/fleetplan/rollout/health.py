"""Which replicas are not up as a rollout goes on. Moving an unready one does not heal it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fleetplan.problem.problem import Problem
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot

# A workload and a machine.
Seat = tuple[int, int]


def unready_replicas(problem: Problem) -> Counter[Seat]:
    """Count the unready replicas before the plan. On a machine that is down, none is more than just down."""
    fleet = problem.fleet
    seats = (
        (index, fleet.machine_index[name])
        for index, workload in enumerate(fleet.workloads)
        for name in workload.spec.unready
    )
    return Counter(seat for seat in seats if not fleet.machines[seat[1]].down)


class Condition(NamedTuple):
    """The part of a Health that depends on the way taken, in a form that can be compared."""

    unready: frozenset[tuple[Seat, int]]
    unhealed: frozenset[tuple[int, int]]


class Health:
    """Follows the replicas that are unready, or on machines that are down.

    A stop takes such a replica first, if its machine has one. The first starts of a workload make up for its unready
    replicas that stop, and are unready too. No stop is taken for one of those, so that no second move heals it.

    Args:
        problem: The fleet.
        origin: What runs before the first wave.
        unready: Those of them that are unready.
        stops: How many replicas are going to stop at each seat.
        growth: By workload, how many more replicas it has at the end.

    Attributes:
        down: The machines that are down.
        not_up: By workload, its replicas that are not up, but for those that start or stop in the open wave.
        not_up_at_the_end: By workload, the replicas that the rollout does not bring up.
    """

    def __init__(
        self, problem: Problem, origin: Snapshot, unready: Counter[Seat], stops: Mapping[Seat, int], growth: list[int]
    ) -> None:
        self.down = {number for number, machine in enumerate(problem.fleet.machines) if machine.down}
        self._unready = unready.copy()
        leaving = self._unready & Counter(stops)
        self._staying = self._unready - leaving
        self._unhealed = self._by_workload(leaving) - Counter({each: max(0, -growth[each]) for each, _ in leaving})
        self.not_up_at_the_end = self._by_workload(self._staying) + self._unhealed
        self.not_up = self._by_workload(self._unready)
        if self.down:
            seats = zip(origin.workload.tolist(), origin.machine.tolist(), strict=True)
            stranded = Counter(seat for seat in seats if seat[1] in self.down)
            self.not_up += self._by_workload(stranded)
            self.not_up_at_the_end += self._by_workload(stranded - Counter(stops))
        self._restarted: Counter[Seat] = Counter()
        # In the open wave: whether each stop was of a replica that is up, and whether each start will be.
        self._stops: list[bool] = []
        self._starts: list[Seat | None] = []
        self._starting_unready: Counter[int] = Counter()

    @staticmethod
    def _by_workload(seats: Counter[Seat]) -> Counter[int]:
        return Counter(workload for workload, _ in seats.elements())

    def is_up(self, replica: RolloutReplica) -> bool:
        """Tell whether the next stop of such a replica would end one that is up."""
        if not self.not_up.get(replica.workload):
            return True
        return replica.machine not in self.down and not self._unready.get((replica.workload, replica.machine))

    def has_staying_unready(self, workload: int, machine: int) -> bool:
        """Tell whether an unready replica is to stay there."""
        return (workload, machine) in self._staying

    def may_detour(self, workload: int, machine: int) -> bool:
        """Tell whether a temporary replica would be up, and its stop could not be taken for an unready one's."""
        is_taken = self.has_staying_unready(workload, machine) or (workload, machine) in self._restarted
        return not is_taken and not self._unhealed.get(workload)

    def unready(self) -> Counter[Seat]:
        """Return where the unready replicas are, between waves."""
        return self._unready + self._restarted

    def may_start(self, workload: int) -> bool:
        """A wave's starts of one workload are all ready or all unready, since it does not say which come first."""
        return not self._starting_unready.get(workload) or self._unhealed[workload] > 0

    def start(self, replica: RolloutReplica) -> None:
        """Add a start to the open wave."""
        if not self._unhealed.get(replica.workload):
            self._starts.append(None)
            return
        self._unhealed[replica.workload] -= 1
        self._starting_unready[replica.workload] += 1
        self._starts.append((replica.workload, replica.machine))

    def take_back_start(self, replica: RolloutReplica) -> None:
        """Undo the last start."""
        if self._starts.pop():
            self._unhealed[replica.workload] += 1
            self._starting_unready[replica.workload] -= 1

    def stop(self, replica: RolloutReplica) -> bool:
        """Add a stop to the open wave. Return whether its replica was up."""
        was_up = self.is_up(replica)
        self._stops.append(was_up)
        if not was_up:
            self._count(replica, -1)
        return was_up

    def take_back_stop(self, replica: RolloutReplica) -> bool:
        """Undo the last stop. Return whether its replica was up."""
        was_up = self._stops.pop()
        if not was_up:
            self._count(replica, 1)
        return was_up

    def _count(self, replica: RolloutReplica, sign: int) -> None:
        self.not_up[replica.workload] += sign
        if replica.machine not in self.down:
            self._unready[replica.workload, replica.machine] += sign

    def close(self) -> None:
        """Finish the open wave."""
        self._restarted.update(filter(None, self._starts))
        self.not_up.update(self._starting_unready)
        self._starts, self._stops, self._starting_unready = [], [], Counter()

    def shift(self, replica: RolloutReplica, sign: int) -> None:
        """Count a replica that is put in place or taken away outside any wave. `restore` sees to the unready."""
        if replica.machine in self.down:
            self.not_up[replica.workload] += sign

    def condition(self) -> Condition:
        """Return how things will be once the open wave is closed."""
        return Condition(frozenset((+self._unready).items()), frozenset((+self._unhealed).items()))

    def restore(self, condition: Condition) -> Iterable[int]:
        """Go to a condition, between waves. Return the workloads that may have more or fewer replicas up for it."""
        unready, unhealed = Counter(dict(condition.unready)), Counter(dict(condition.unhealed))
        change = self._by_workload(unready) + self._unhealed
        change.subtract(self._by_workload(self._unready) + unhealed)
        self.not_up.update(change)
        self._unready, self._unhealed = unready, unhealed
        return change
