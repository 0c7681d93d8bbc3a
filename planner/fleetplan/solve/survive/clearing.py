"""Move replicas ahead of time, to leave room for a replacement where no spare machine can."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Devices, Ints, Resource
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.survive.refill import KeepGoing, shapes

# How many machines are tried for one replacement, those nearest to having room first.
_MOST_MACHINES = 30


class _Clearing:
    def __init__(self, problem: Problem, layout: Layout, cleared: set[int]) -> None:
        self.ledger, self._problem, self._cleared = Ledger(problem, layout), problem, cleared
        self._shapes = shapes(problem)
        self._fixed = problem.is_daemon | problem.pinned | self._shapes.partner
        self._fixed[list(problem.survival.quorums if problem.survival else ())] = True
        self._headroom = (problem.capacity - problem.room)[layout.candidates]

    def _deficit(self, workload: int) -> Ints:
        deficit: Ints = (self._problem.demand[workload] - self.ledger.free - self._headroom).clip(0)
        return deficit

    def _blocked(self, workload: int, machine: int) -> bool:
        """Tell whether more than a lack of room keeps a replacement off this machine."""
        self.ledger.end_state = False
        blocked = not all(isinstance(each, Resource | Devices) for each in self.ledger.blockers(workload, machine))
        self.ledger.end_state = True
        return blocked

    def _roomiest(self, _: int, machines: Ints) -> Iterable[int]:
        order = np.argsort(-(self.ledger.free[machines] * self._shapes.scale).min(axis=1), kind="stable")
        return (machine for machine in machines[order].tolist() if machine not in self._cleared)

    def _clear(self, workload: int, machine: int) -> bool:
        ledger, demand, scale = self.ledger, self._problem.demand, self._shapes.scale
        fit = FirstFit(ledger, arrange=self._roomiest, vetoes=lambda _, other: other == machine)
        guests = [each for each in ledger.replicas_on(machine) if not self._fixed[each[0]] and each[0] != workload]
        moved: list[Replica] = []
        while guests and (deficit := self._deficit(workload)[machine]).any():
            # The one that frees most of what is missing, and then the smallest.
            guest = min(guests, key=lambda g: ((deficit - demand[g[0]]).clip(0) @ scale, self._shapes.bulk[g[0]]))
            guests.remove(guest)
            ledger.remove(*guest)
            if fit.place_one(guest[0]):
                moved.append(guest)
            else:
                ledger.add(*guest)
        if not self._deficit(workload)[machine].any():
            return True
        fit.undo()
        for guest in moved:
            ledger.add(*guest)
        return False

    def open_one(self, workload: int, lost: Collection[int]) -> bool:
        ledger, problem = self.ledger, self._problem
        deficit = self._deficit(workload) @ self._shapes.scale
        hopeful = ledger.on & (deficit > 0) & (problem.access[problem.profile[workload], ledger.candidates] == OPEN)
        hopeful[list(lost)] = False
        machines = np.flatnonzero(hopeful)
        for machine in machines[np.argsort(deficit[machines], kind="stable")][:_MOST_MACHINES].tolist():
            if not self._blocked(workload, machine) and self._clear(workload, machine):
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
    """Open a machine outside `lost` to each missing replica, or to some. Return None if not one could be opened.

    Nothing moves onto a machine in `cleared`, which gains the machines opened now. Bins keep their numbers.
    """
    clearing, opened = _Clearing(problem, layout, cleared), False
    for workload, count in missing.items():
        for _ in range(count):
            if not keep_going():
                return None
            if not clearing.open_one(workload, lost):
                break
            opened = True
    return clearing.ledger.to_layout(release_empty=False) if opened else None
