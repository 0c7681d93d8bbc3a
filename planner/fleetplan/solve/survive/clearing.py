"""Move replicas ahead of time, to leave room for a replacement where no spare machine can."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Blocker, Ledger
from fleetplan.problem.placement.eviction import choose_victims
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.ordering import is_partner, typical_room
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Devices, Ints, Resource
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.problem.tallies import LimitRow
from fleetplan.solve.survive.domains import losing
from fleetplan.solve.survive.further_machines import place_on_further_machine
from fleetplan.solve.survive.replacer import KeepGoing

# How many machines are tried for one replacement, those nearest to having room first.
_MOST_MACHINES = 30


class _Clearing:
    """Greedy eviction: the residents of a machine that nearly has room go, by worst fit, to other machines."""

    def __init__(self, problem: Problem, layout: Layout, lost: Collection[int], cleared: set[int]) -> None:
        self.ledger = Ledger(problem, layout)
        self._problem = problem
        self._lost = list(lost)
        self._cleared = cleared
        self._unit = typical_room(problem)
        self._stays = problem.is_daemon | problem.pinned | is_partner(problem)
        self._may_add_machines = False

    def _shortfall(self, workload: int) -> Ints:
        """Return what each machine lacks for a replacement, which may use the headroom."""
        problem, ledger = self._problem, self.ledger
        headroom = problem.capacity[ledger.candidates] - problem.room[ledger.candidates]
        shortfall: Ints = (problem.demand[workload] - ledger.free - headroom).clip(0)
        return shortfall

    def _obstacles(self, workload: int, machine: int) -> list[Blocker]:
        """Return what would block a replacement here after the loss, apart from plain room."""
        ledger = self.ledger
        ledger.end_state = False
        with losing(ledger, [lost for lost in self._lost if workload in ledger.guests[lost]]):
            found = [blocker for blocker in ledger.blockers(workload, machine) if not isinstance(blocker, Resource)]
        ledger.end_state = True
        return list(found)

    def _residents(self, machine: int) -> list[Replica]:
        replicas = self.ledger.replicas_on(machine)
        return [(guest, machine, devices) for guest, _, devices in replicas if not self._stays[guest]]

    def _is_in_the_way(self, guest: int, obstacle: Blocker) -> bool:
        if isinstance(obstacle, Devices):
            return bool(self._problem.gpu_need[guest])
        counted_by = (tally for tally, _ in self._problem.tallies.counting[guest])
        return isinstance(obstacle, LimitRow) and not {obstacle.tally, obstacle.guard}.isdisjoint(counted_by)

    def _roomiest_first(self, _: int, machines: Ints) -> Iterable[int]:
        room = (self.ledger.free[machines] / self._unit).min(axis=1, initial=np.inf)
        ordered = machines[np.argsort(-room, kind="stable")].tolist()
        return (machine for machine in ordered if machine not in self._cleared)

    def _evict(self, replica: Replica) -> bool:
        workload, machine, _ = replica
        # What is essential would only add to the loss there.
        barred = {machine, *self._lost} if self._problem.workloads[workload].spec.essential else {machine}
        fit = FirstFit(self.ledger, arrange=self._roomiest_first, vetoes=lambda _, other: other in barred)
        with Transaction(self.ledger) as move:
            self.ledger.remove(*replica)
            if moved := fit.place_one(workload) or (self._may_add_machines and place_on_further_machine(fit, workload)):
                move.commit()
        return moved

    def _lift_obstacles(self, workload: int, machine: int) -> bool:
        while obstacles := self._obstacles(workload, machine):
            residents = self._residents(machine)
            in_the_way = (each for each in residents if self._is_in_the_way(each[0], obstacles[0]))
            if not any(map(self._evict, in_the_way)):
                return False
        return True

    def _free_room(self, workload: int, machine: int) -> bool:
        residents = [(guest, machine, devices) for guest, _, devices in self._residents(machine) if guest != workload]
        demand = self._problem.demand[[guest for guest, _, _ in residents]]
        choose_victims(demand, self._shortfall(workload)[machine], self._unit, lambda at: self._evict(residents[at]))
        return not self._shortfall(workload)[machine].any()

    def _clear(self, workload: int, machine: int) -> bool:
        if not self._shortfall(workload)[machine].any() and not self._obstacles(workload, machine):
            return False
        with Transaction(self.ledger) as clearing:
            if cleared := self._lift_obstacles(workload, machine) and self._free_room(workload, machine):
                clearing.commit()
                self._cleared.add(machine)
        return cleared

    def open_one(self, workload: int, noise: np.random.Generator | None) -> bool:
        """Make room for one replacement, adding a machine only if nothing else will do. Return whether it was made."""
        ledger, problem = self.ledger, self._problem
        distance = (self._shortfall(workload) / self._unit).sum(axis=1)
        if noise:
            distance += noise.uniform(0, distance.mean(), len(distance))
        hopeful = ledger.on & (problem.access[problem.profile[workload], ledger.candidates] == OPEN)
        hopeful &= (problem.capacity[ledger.candidates] >= problem.demand[workload]).all(axis=1)
        hopeful[self._lost] = False
        machines = np.flatnonzero(hopeful)
        holds_one = np.isin(machines, list(ledger.machines_of[workload]))
        nearest = machines[np.lexsort((distance[machines], holds_one))][:_MOST_MACHINES].tolist()
        for may_add_machines in (False, True):
            self._may_add_machines = may_add_machines
            if any(self._clear(workload, machine) for machine in nearest):
                return True
        return False


def clear_room(
    problem: Problem,
    layout: Layout,
    lost: Collection[int],
    missing: Mapping[int, int],
    cleared: set[int],
    keep_going: KeepGoing,
    noise: np.random.Generator | None = None,
) -> Layout | None:
    """Open a machine to each missing replacement, or to some. Return None if not one could be opened.

    Args:
        problem: The rules.
        layout: The placement before the loss. Its machines keep their numbers.
        lost: The machines that the loss takes.
        missing: By workload, the replacements that found no room.
        cleared: The machines opened so far, onto which nothing moves. It gains those opened now.
        keep_going: Turns false when time is up.
        noise: Perturbs the choice of machines.
    """
    clearing = _Clearing(problem, layout, lost, cleared)
    opened = False
    for workload, count in missing.items():
        for _ in range(count):
            if not keep_going():
                return None
            if not clearing.open_one(workload, noise):
                break
            opened = True
    return clearing.ledger.to_layout(release_empty=False) if opened else None
