"""First fit under the user's own sorters, and under the filters that read what is placed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.rules.custom import checked_rules
from fleetplan_models.custom import AppliesTo, Context, CustomFilter, CustomRule, Placed, ReadsPlacementError, Sorter
from fleetplan_models.fleet import Fleet
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload
from fleetplan_models.verdicts import Verdict


def _involved(fleet: ResolvedFleet, workloads: Sequence[int]) -> set[ResolvedWorkload]:
    """Return the workloads whose filters bear on these: their partners, daemons, and spreads that count others."""
    found = set(workloads)
    waiting = list(found)
    while waiting:
        for affinity in fleet.workloads[waiting.pop()].spec.colocate_with:
            partners = set(fleet.peers(affinity)) - found
            found |= partners
            waiting += partners
    return {
        workload
        for index, workload in enumerate(fleet.workloads)
        if index in found or workload.daemon or any(spread.selector for spread in workload.spec.spread)
    }


def _reads_placement(fleet: ResolvedFleet, rule: CustomFilter, workload: ResolvedWorkload) -> bool:
    try:
        rule.ask(workload, fleet.candidates, fleet.spec.store)
    except ReadsPlacementError:
        return True
    return False


def split_filters(fleet: ResolvedFleet, workloads: Sequence[int]) -> tuple[ResolvedFleet, list[CustomFilter]]:
    """Return the fleet with the filters that can be compiled, and the rest, which are asked at each replica."""
    involved = _involved(fleet, workloads)
    compiled: list[CustomRule] = []
    vetoes = []
    for rule in checked_rules(fleet):
        if isinstance(rule, CustomFilter):
            bound = {workload for workload in involved if rule.applies(workload)}
            placing = {workload for workload in bound if _reads_placement(fleet, rule, workload)}
            vetoes.append(replace(rule, applies_to=placing.__contains__))
            rule = replace(rule, applies_to=(bound - placing).__contains__)
        compiled.append(rule)
    spec = Fleet.model_construct(**dict(fleet.spec)).with_rules(*compiled, store=fleet.spec.store)
    return replace(fleet, spec=spec), vetoes


class _Placements:
    """What a context tells of a first fit in progress."""

    def __init__(self, fit: FirstFit) -> None:
        self._fit = fit
        self._ledger = fit.ledger
        self._problem = fit.problem
        self._running: tuple[Placed, ...] | None = None
        # The machine that an offer stands for while it is being judged.
        self.new_machine: int | None = None

    def _placed(self, workload: int, machine: int) -> Placed:
        return Placed(self._problem.workloads[workload], self._problem.candidates[self._ledger.candidates[machine]])

    def batch(self) -> Sequence[Placed]:
        return tuple(self._placed(workload, machine) for workload, machine, _ in self._fit.placed)

    def _running_now(self) -> Iterator[Placed]:
        problem = self._problem
        yield from map(self._placed, problem.running_workload.tolist(), problem.running_machine.tolist())
        for daemon in problem.daemons:
            for machine in self._ledger.machines_of[daemon]:
                if machine < problem.declared:
                    yield self._placed(daemon, machine)

    def running(self) -> Sequence[Placed]:
        if self._running is None:
            self._running = tuple(self._running_now())
        return self._running

    def guests(self, machine: ResolvedMachine) -> Sequence[ResolvedWorkload]:
        machine_index = self._problem.fleet.machine_index.get(machine.name, self.new_machine)
        found = {} if machine_index is None else self._ledger.guests[machine_index]
        return tuple(self._problem.workloads[each] for each, count in found.items() for _ in range(count))

    def count(self, matching: AppliesTo) -> int:
        totals = zip(self._problem.workloads, self._ledger.totals, strict=True)
        return sum(total for workload, total in totals if total and matching(workload))


class AdmittingFit(FirstFit):
    """First fit in declaration order, or in the order of the user's sorters.

    Args:
        ledger: The placement to add to.
        vetoes: The user's filters that read what is placed. They are asked at each replica.
        allowed: The candidates that may be used; None for all.
        buy: Whether to buy a machine for a replica that fits on none.
    """

    def __init__(self, ledger: Ledger, vetoes: Sequence[CustomFilter], *, allowed: Bools | None, buy: bool) -> None:
        self._filters = vetoes
        self._sorters = [rule for rule in ledger.problem.fleet.spec.rules if isinstance(rule, Sorter)]
        super().__init__(
            ledger,
            allowed=allowed,
            buy=buy,
            arrange=self._sorted if self._sorters else None,
            vetoes=(lambda workload, machine: bool(self.vetoed(workload, machine))) if vetoes else None,
        )
        self._placements = _Placements(self)
        self._store = self.problem.fleet.spec.store

    def vetoed(self, workload: int, machine_index: int) -> list[Verdict]:
        """Return the verdicts of the filters that read what is placed."""
        subject = self.problem.workloads[workload]
        machine = self.problem.candidates[self.ledger.candidates[machine_index]]
        self._placements.new_machine = machine_index if machine_index >= self.problem.declared else None
        return [
            Verdict(rule=rule.name, reason=outcome.reason, retry=outcome.retry)
            for rule in self._filters
            if rule.applies(subject)
            for outcome in rule.ask(subject, [machine], self._store, self._placements)
            if outcome.reason is not None
        ]

    def _sorted(self, workload: int, machine_indices: Ints) -> Iterable[int]:
        subject = self.problem.workloads[workload]
        context = Context(self._store, self._placements)
        self._placements.new_machine = None
        # Each sort is stable, so the first sorter, applied last, decides and the later ones break its ties.
        for rule in reversed(self._sorters):
            if rule.applies(subject):
                machines = [
                    self.problem.candidates[candidate] for candidate in self.ledger.candidates[machine_indices].tolist()
                ]
                machine_indices = machine_indices[rule.order(subject, machines, context)]
        return map(int, machine_indices)
