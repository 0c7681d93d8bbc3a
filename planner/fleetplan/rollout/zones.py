"""Pair a workload's starts and stops by zone, so that a move within one zone empties no other on the way."""

from collections import Counter
from collections.abc import Collection

from fleetplan.rollout.snapshot import RolloutReplica
from fleetplan.rollout.state import RolloutState

# With more left to do than this, no one replica decides whether a workload is in a zone.
_MOST_WEIGHED = 32


class Zones:
    """Chooses among a workload's starts, or among its stops.

    Args:
        state: The rollout.
    """

    def __init__(self, state: RolloutState) -> None:
        self._state = state
        self._of: list[int] = state.problem.tallies.scope("zone").buckets(state.target.candidates).tolist()

    def _matters(self, workload: int, choices: Collection[RolloutReplica]) -> bool:
        return len(choices) > 1 and len(self._state.excess[workload]) <= _MOST_WEIGHED

    def best_stop(self, workload: int, leavers: dict[RolloutReplica, None]) -> RolloutReplica:
        """Return the leaver in the zone that is furthest above its final count; of equals, the last."""
        if not self._matters(workload, leavers):
            return next(reversed(leavers))
        surplus: Counter[int] = Counter()
        for replica, count in self._state.excess[workload].items():
            surplus[self._of[replica.machine]] += count
        return max(reversed(leavers), key=lambda leaver: surplus[self._of[leaver.machine]])

    def best_start(self, starts: dict[RolloutReplica, None], leaver: RolloutReplica) -> RolloutReplica:
        """Return the last start in the zone of the leaver that stops next, or else the last of all."""
        near = (start for start in reversed(starts) if self._of[start.machine] == self._of[leaver.machine])
        last = next(reversed(starts))
        return next(near, last) if self._matters(leaver.workload, starts) else last
