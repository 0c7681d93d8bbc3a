"""Move replicas ahead of time, to leave room for a replacement where no spare machine can."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.eviction import free_up
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.ordering import is_partner, typical_room
from fleetplan.problem.primitives import Devices, Ints, Resource
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.survive.replacement import KeepGoing

# How many machines are tried for one replacement, those nearest to having room first.
_MOST_MACHINES = 30


class _Clearing:
    """Greedy eviction: the residents of a machine that nearly has room go, by worst fit, to other machines."""

    def __init__(self, problem: Problem, layout: Layout, cleared: set[int]) -> None:
        self.ledger = Ledger(problem, layout)
        self._problem = problem
        self._cleared = cleared
        self._unit = typical_room(problem)
        self._stays = problem.is_daemon | problem.pinned | is_partner(problem)
        self._stays[list(problem.survival.quorums if problem.survival else ())] = True
        self._headroom = (problem.capacity - problem.room)[layout.candidates]

    def _shortfall(self, workload: int) -> Ints:
        """Return what each machine lacks for a replacement, which may use the headroom."""
        shortfall: Ints = (self._problem.demand[workload] - self.ledger.free - self._headroom).clip(0)
        return shortfall

    def _lacks_only_room(self, workload: int, machine: int) -> bool:
        self.ledger.end_state = False
        blockers = list(self.ledger.blockers(workload, machine))
        self.ledger.end_state = True
        return all(isinstance(blocker, Resource | Devices) for blocker in blockers)

    def _roomiest_first(self, _: int, machines: Ints) -> Iterable[int]:
        room = (self.ledger.free[machines] / self._unit).min(axis=1)
        ordered = machines[np.argsort(-room, kind="stable")].tolist()
        return (machine for machine in ordered if machine not in self._cleared)

    def _clear(self, workload: int, machine: int, shortfall: Ints) -> bool:
        fit = FirstFit(self.ledger, arrange=self._roomiest_first, vetoes=lambda _, other: other == machine)
        residents = [
            (guest, machine, devices)
            for guest, _, devices in self.ledger.replicas_on(machine)
            if guest != workload and not self._stays[guest]
        ]
        return free_up(fit, residents, shortfall)

    def open_one(self, workload: int, lost: Collection[int]) -> bool:
        """Make room for one replacement on a machine outside `lost`. Return whether that was done."""
        ledger, problem = self.ledger, self._problem
        shortfall = self._shortfall(workload)
        distance = (shortfall / self._unit).sum(axis=1)
        hopeful = ledger.on & (distance > 0) & (problem.access[problem.profile[workload], ledger.candidates] == OPEN)
        hopeful[list(lost)] = False
        machines = np.flatnonzero(hopeful)
        nearest = machines[np.argsort(distance[machines], kind="stable")][:_MOST_MACHINES]
        for machine in nearest.tolist():
            if self._lacks_only_room(workload, machine) and self._clear(workload, machine, shortfall[machine]):
                self._cleared.add(machine)
                return True
        return False


def clear_room(
    problem: Problem,
    layout: Layout,
    lost: Collection[int],
    missing: Mapping[int, int],
    cleared: set[int],
    keep_going: KeepGoing,
) -> Layout | None:
    """Open a machine to each missing replacement, or to some. Return None if not one could be opened.

    Args:
        problem: The rules.
        layout: The placement before the loss. Its machines keep their numbers.
        lost: The machines that the loss takes.
        missing: By workload, the replacements that found no room.
        cleared: The machines opened so far, onto which nothing moves. It gains those opened now.
        keep_going: Turns false when time is up.
    """
    clearing = _Clearing(problem, layout, cleared)
    opened = False
    for workload, count in missing.items():
        for _ in range(count):
            if not keep_going():
                return None
            if not clearing.open_one(workload, lost):
                break
            opened = True
    return clearing.ledger.to_layout(release_empty=False) if opened else None
