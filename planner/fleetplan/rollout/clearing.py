"""A last resort where partners hold each other in place: stop all that may be down, and use the room to free them.

A partner's last replica in a domain stays until another is up there. In a full fleet, starting whatever fits leaves no
room for those.
"""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from fleetplan.problem.tallies import AffinityRow
from fleetplan.rollout.snapshot import RolloutReplica
from fleetplan.rollout.state import RolloutState


def _leavers(state: RolloutState) -> list[RolloutReplica]:
    return list(chain.from_iterable(map(state.to_leave, list(state.excess))))


def _holding(state: RolloutState, leaver: RolloutReplica) -> AffinityRow | None:
    """Return an affinity that the leaver's stop would leave unmet."""
    mark = state.mark()
    state.end(leaver)
    affinity = state.orphaned(leaver)
    state.undo(mark)
    return affinity


class _Clearing:
    """Greedy list scheduling in which only the starts that free a partner are made."""

    def __init__(self, state: RolloutState) -> None:
        self._state = state
        # The workloads and machines of the detours so far. None is made twice.
        self._detours: set[tuple[int, int]] = set()

    def stop_all(self) -> None:
        """Add every stop that is allowed."""
        for leaver in _leavers(self._state):
            while self._state.owed(leaver) > 0 and self._state.try_stop(leaver):
                pass

    def relieve_partners(self, *, by_detour: bool) -> None:
        """For each partner that is held, start another in its domain: one of the end state, or a temporary one."""
        state = self._state
        for leaver in _leavers(state):
            affinity = _holding(state, leaver) if leaver.workload in state.needed_by else None
            if affinity is None:
                continue
            if by_detour:
                self._start_temporary(leaver, affinity)
            else:
                any(map(state.try_start, state.waiting_partners(affinity, leaver.machine)))

    def _temporary_replicas(self, leaver: RolloutReplica, affinity: AffinityRow) -> Iterator[RolloutReplica]:
        state = self._state
        machines = np.flatnonzero(state.open_to(leaver.workload)).tolist()
        places = (RolloutReplica(leaver.workload, machine) for machine in machines)
        for place in state.beside(places, affinity.partners, leaver.machine):
            if (place.workload, place.machine) not in self._detours and place.machine != leaver.machine:
                yield from filter(None, [state.temporary_replica(place.workload, place.machine)])

    def _start_temporary(self, leaver: RolloutReplica, affinity: AffinityRow) -> None:
        if started := next(filter(self._state.try_start, self._temporary_replicas(leaver, affinity)), None):
            self._detours.update([(started.workload, started.machine), (leaver.workload, leaver.machine)])


def clear_for_partners(state: RolloutState, go_on: Callable[[], bool]) -> None:
    """Add waves for as long as some replica can stop, or a partner that is held can be relieved.

    Args:
        state: A rollout between two waves. Other methods must finish it.
        go_on: Asked before each wave whether there is still time.
    """
    clearing = _Clearing(state)
    while state.to_stop and go_on():
        clearing.stop_all()
        clearing.relieve_partners(by_detour=False)
        if not state.wave:
            clearing.relieve_partners(by_detour=True)
        if not state.wave:
            return
        state.close()
