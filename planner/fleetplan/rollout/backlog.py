"""The starts and stops that a rollout has yet to make."""

from collections import defaultdict
from collections.abc import Mapping
from operator import add, sub

from fleetplan.rollout.occupancy import RolloutOccupancy
from fleetplan.rollout.snapshot import RolloutReplica


class Backlog:
    """The difference between what runs and the end state, by workload and by machine.

    Args:
        occupancy: What the machines hold.
        excess: How many of each replica run beyond the end state, or are missing from it.
    """

    def __init__(self, occupancy: RolloutOccupancy, excess: Mapping[RolloutReplica, int]) -> None:
        self.occupancy = occupancy
        # What is left to do, by workload: above 0 for replicas to stop, and below 0 for replicas to start.
        self.excess: dict[int, dict[RolloutReplica, int]] = defaultdict(dict)
        self.to_start = self.to_stop = self.unfinished = 0
        # For each machine: the replicas that are to leave it, and the room that those to come will take.
        self.leavers: dict[int, dict[RolloutReplica, None]] = defaultdict(dict)
        self.booked = [[0] * len(occupancy.problem.resources)] * len(occupancy.candidates)
        for replica, count in excess.items():
            for _ in range(abs(count)):
                self._owe(replica, 1 if count > 0 else -1)

    def owed(self, replica: RolloutReplica) -> int:
        """Return how many of this replica are yet to stop, or minus how many are yet to start."""
        return self.excess[replica.workload].get(replica, 0)

    def to_leave(self, workload: int) -> list[RolloutReplica]:
        """Return the replicas of a workload that have yet to stop."""
        return [replica for replica, count in self.excess.get(workload, {}).items() if count > 0]

    def to_come(self, workload: int) -> list[RolloutReplica]:
        """Return the replicas of a workload that have yet to start."""
        return [replica for replica, count in self.excess.get(workload, {}).items() if count < 0]

    @property
    def actions_left(self) -> int:
        """The starts and stops that are left."""
        return self.to_start + self.to_stop

    def _owe(self, replica: RolloutReplica, sign: int) -> None:
        """Count one more of a replica as running, or with -1 one fewer, in all that says what is left to do."""
        excess = self.excess[replica.workload]
        before = excess.get(replica, 0)
        after = before + sign
        if not excess:
            self.unfinished += 1
        if after:
            excess[replica] = after
        else:
            del excess[replica]
            if not excess:
                self.unfinished -= 1
        machine = replica.machine
        if before < 0 or after < 0:
            self.to_start -= sign
            change = sub if sign > 0 else add
            self.booked[machine] = list(map(change, self.booked[machine], self.occupancy.demand(replica)))
            return
        self.to_stop += sign
        if after:
            self.leavers[machine][replica] = None
        else:
            del self.leavers[machine][replica]
