"""Which replicas and voters are up, and so which quorums hold."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from typing import Self

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import ReplicaSet
from fleetplan.problem.rules.survival import is_majority, replica_sets, voting_groups
from fleetplan_models.conflict import Cause
from fleetplan_models.words import counted


def _unready_on(ledger: Ledger, workload: int) -> Counter[int]:
    """Return a workload's unready replicas by machine. One that a plan has moved is no better for that."""
    fleet = ledger.problem.fleet
    declared = (fleet.machine_index[name] for name in fleet.workloads[workload].spec.unready)
    unready = Counter(machine for machine in declared if not fleet.machines[machine].down)
    placed, before = (
        Counter(ledger.machines_of[workload]),
        Counter(each for each, _ in ledger.problem.running[workload]),
    )
    stayed = unready & placed
    arrivals = list((placed - before).elements())
    return stayed + Counter(arrivals[: (unready - stayed).total()])


class Health:
    """A ledger's replicas and voters, as up or not. It is told of each replica that fails or is replaced.

    Args:
        ledger: The placement before any failure.
        stranded: By workload, the replicas on machines that are down. They are still members of their quorum.

    Attributes:
        set_of: The set of each workload that is in one.
    """

    def __init__(self, ledger: Ledger, stranded: Sequence[int]) -> None:
        problem = ledger.problem
        self._ledger = ledger
        self._workloads = problem.workloads
        self._sets = replica_sets(problem.fleet)
        self.set_of = {member: group for group in self._sets for member in group.members}
        self._voters = voting_groups(problem.fleet)
        counts = zip(ledger.totals, stranded, problem.workloads, strict=True)
        self._sizes = [max(running + down, workload.low) for running, down, workload in counts]
        unready = (index for index, each in enumerate(problem.workloads) if each.spec.unready and not each.daemon)
        self._unready = {workload: _unready_on(ledger, workload) for workload in unready}
        # By workload: the unready replicas that have failed, and are not yet replaced.
        self._unready_waiting: Counter[int] = Counter()

    def fresh(self) -> Self:
        """Return a copy that can follow an outage of its own."""
        twin = copy(self)
        twin._unready = {workload: machines.copy() for workload, machines in self._unready.items()}
        twin._unready_waiting = self._unready_waiting.copy()
        return twin

    def unready_on(self, machine: int) -> tuple[tuple[int, int], ...]:
        """Return each workload with unready replicas on a machine, and how many."""
        sick = (workload for workload in self._ledger.guests[machine] if workload in self._unready)
        return tuple(sorted((workload, self._unready[workload][machine]) for workload in sick))

    def note_failure(self, workload: int, machine: int) -> None:
        """Note that a replica was taken off the ledger."""
        if workload in self._unready and self._unready[workload][machine]:
            self._unready[workload][machine] -= 1
            self._unready_waiting[workload] += 1

    def note_replacement(self, workload: int, machine: int, still_waiting: int) -> None:
        """Note that a replica was started. Those that were unready come last, and are unready again."""
        if self._unready_waiting[workload] > still_waiting:
            self._unready_waiting[workload] -= 1
            self._unready[workload][machine] += 1

    def up(self, workloads: Iterable[int]) -> int:
        """Count the replicas of some workloads that serve."""
        totals, unready = self._ledger.totals, self._unready
        return sum(max(0, totals[each] - (unready[each].total() if each in unready else 0)) for each in workloads)

    def _size(self, workloads: Iterable[int]) -> int:
        return sum(self._sizes[workload] for workload in workloads)

    def _has_majority(self, workloads: Collection[int]) -> bool:
        """Tell whether most of the replicas of some workloads serve, out of all that they have or must have."""
        return is_majority(self.up(workloads), self._size(workloads))

    def _voters_up(self, group: str) -> int:
        machines = self._ledger.problem.fleet.machines
        return len([voter for voter in self._voters[group] if self._ledger.on[voter] and not machines[voter].down])

    def _fallen_groups(self) -> list[str]:
        return [group for group, voters in self._voters.items() if not is_majority(self._voters_up(group), len(voters))]

    def fallen_quorums(self, hit: Collection[int], struck: Collection[int]) -> Iterator[tuple[str, bool]]:
        """Yield each quorum that a failure leaves no majority, and whether it is essential.

        Args:
            hit: The workloads that have lost replicas.
            struck: The machines that were lost.
        """
        for workload in sorted(hit):
            resolved = self._workloads[workload]
            if resolved.spec.quorum and not self._has_majority([workload]):
                yield resolved.name, resolved.spec.essential
            if (group := self.set_of.get(workload)) and group.quorum and not self._has_majority(group.members):
                yield group.name, resolved.spec.essential
        for name in self._fallen_groups():
            if not set(struck).isdisjoint(self._voters[name]):
                yield name, True

    def _units(self) -> Iterator[ReplicaSet]:
        """Yield the sets, and each other workload as a set of its own."""
        yield from self._sets
        for index, workload in enumerate(self._workloads):
            if index not in self.set_of and not workload.daemon:
                yield ReplicaSet(workload.name, (index,), workload.spec.quorum)

    def faults(self) -> Iterator[Cause]:
        """Yield all that is essential and out of service before any failure."""
        for name, members, is_quorum in self._units():
            if not any(self._workloads[member].spec.essential and self._workloads[member].low for member in members):
                continue
            up, size = self.up(members), counted(self._size(members), "replica")
            if not up:
                yield Cause(rule="replicas", workload=name, message=f"{name} is essential, and has 0 of {size} up")
            elif is_quorum and not self._has_majority(members):
                yield Cause(rule="quorum", workload=name, message=f"{name} has {up} of {size} up, which is no majority")
        for group in self._fallen_groups():
            up, voters = self._voters_up(group), len(self._voters[group])
            yield Cause(
                rule="quorum", message=f"the group {group} has {up} of {voters} voters up, which is no majority"
            )
