"""First fit under the user's own sorters, the filters that read what is placed, and `survive`."""

from collections.abc import Iterable, Iterator, Sequence

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import declared_minimum
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.rules.selection import selector_tests
from fleetplan.solve.survive.guard import SurvivalGuard
from fleetplan_models.custom import AppliesTo, Context, CustomFilter, Placed, Sorter
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload
from fleetplan_models.verdicts import Verdict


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
    """First fit in declaration order, or in the order of the user's sorters and `admit_first` preferences.

    Args:
        ledger: The placement to add to.
        vetoes: The user's filters that read what is placed. They are asked at each replica.
        allowed: The candidates that may be used; None for all.
        buy: Whether to buy a machine for a replica that fits on none.
        guard: Refuses a replica that would end the fleet's `survive`.

    Attributes:
        scaling: A workload whose minimum grows with each replica, so that all of them must survive.
    """

    def __init__(
        self,
        ledger: Ledger,
        vetoes: Sequence[CustomFilter],
        *,
        allowed: Bools | None,
        buy: bool,
        guard: SurvivalGuard | None = None,
    ) -> None:
        self._filters = vetoes
        self._guard = guard
        self.scaling: int | None = None
        self._sorters = [rule for rule in ledger.problem.fleet.spec.rules if isinstance(rule, Sorter)]
        super().__init__(
            ledger,
            allowed=allowed,
            buy=buy,
            arrange=self._arranged,
            vetoes=(lambda workload, machine: bool(self.vetoed(workload, machine))) if vetoes or guard else None,
        )
        self._placements = _Placements(self)
        self._store = self.problem.fleet.spec.store

    def vetoed(self, workload: int, machine_index: int) -> list[Verdict]:
        """Return the verdicts of the filters that read what is placed, or else that of `survive`."""
        return self._filtered(workload, machine_index) or self._unsurvivable(workload, machine_index)

    def _count_to_regain(self, workload: int, newcomer: int) -> int:
        minimum = max(declared_minimum(self.problem.workloads[workload]), self.ledger.minimum[workload])
        if workload != self.scaling:
            return minimum
        return max(minimum, self.ledger.totals[workload] + (1 if workload == newcomer else 0))

    def _unsurvivable(self, workload: int, machine: int) -> list[Verdict]:
        """A replica that does not fit leaves no end state to judge."""
        ledger = self.ledger
        if self._guard is None or self.problem.is_daemon[workload] or not ledger.fits_with_partners(workload, machine):
            return []
        added = [*self.placed, (workload, machine, ledger.pick_devices(workload, machine) or 0)]
        wanted = {each: self._count_to_regain(each, workload) for each, _, _ in added}
        if shortfall := self._guard.shortfall(ledger.candidates, added, wanted):
            return [Verdict(rule="survive", reason=f"with it, {self._guard.describe(shortfall)}", retry="on-change")]
        return []

    def _filtered(self, workload: int, machine_index: int) -> list[Verdict]:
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

    def _arranged(self, workload: int, machine_indices: Ints) -> Iterable[int]:
        return map(int, self._sorted(workload, self._preferred_first(workload, machine_indices)))

    def _preferred_first(self, workload: int, machine_indices: Ints) -> Ints:
        for preference in reversed(self.problem.workloads[workload].spec.prefer):
            if preference.admit_first:
                meets = self.problem.masks.passing(*(axis.test for axis in selector_tests(preference)))
                misses = ~meets[self.ledger.candidates[machine_indices]]
                machine_indices = machine_indices[misses.argsort(kind="stable")]
        return machine_indices

    def _sorted(self, workload: int, machine_indices: Ints) -> Ints:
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
        return machine_indices
