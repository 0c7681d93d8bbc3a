"""The variables of a region, with only the constraints that say what they mean."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from ortools.sat.python.cp_model import CpModel

from fleetplan.problem.cost_model import Term
from fleetplan.problem.counts import Counts
from fleetplan.problem.devices import UNASSIGNED, to_devices
from fleetplan.problem.goals.models import Amount, known
from fleetplan.problem.goals.objective import ranked_goals
from fleetplan.problem.primitives import Bools
from fleetplan.problem.problem import STAY_ONLY, Problem
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.cpsat.amounts import ONE, ZERO, any_of, excess, new_amount, product, total, weighted
from fleetplan.solve.cpsat.packing import fit_within, split_over_devices
from fleetplan.solve.cpsat.region import Region
from fleetplan.solve.cpsat.tallies import TallyTerms, guests_by_machine
from fleetplan.solve.presolve.pools import pool_minimums
from fleetplan_models.quantities import WHOLE_GPU


def _of_use_when_idle(problem: Problem) -> Bools:
    """Return the candidates that may be worth having on while they host only daemons.

    Such a machine is a spare, counts towards its pool's minimum, or runs a daemon that a rule or a goal counts.
    """
    may_idle = pool_minimums(problem) > 0
    counted = [row.rule.partners for row in problem.tallies.affinities if row.rule.over != "machine"]
    counted += [row.rule.members for row in problem.tallies.spreads if len(row.rule.members) > 1]
    counts_daemons = any(problem.is_daemon[list(workloads)].any() for workloads in counted)
    if counts_daemons or any(goal.gains_from_idle_machines(problem) for goal in ranked_goals(problem)):
        may_idle[: problem.declared] = True
    return may_idle | (problem.survival is not None)


class Variables:
    """One count for each workload and machine of a region, and what follows from those.

    It is the `IntegerModel` that goals are given. That protocol describes the other attributes.

    Attributes:
        device_uses: By workload and machine: the replicas on each device, where devices must be told apart.
        tallies: Each tally in each bucket.
    """

    def __init__(self, model: CpModel, region: Region) -> None:
        self.model = model
        self.region = region
        self.problem = region.problem
        self.fixed = region.fixed
        self.machines = region.machines
        self.fixed_stays = region.fixed_stays
        self.placed: dict[tuple[int, int], Amount] = {}
        self.totals: dict[int, Amount] = {}
        self.used: dict[int, Amount] = {}
        self.on: dict[int, Amount] = {}
        self.device_uses: dict[tuple[int, int], list[Amount]] = {}
        self.stays: dict[tuple[int, int, int], Amount] = {}
        self.soft_excess: list[tuple[Fraction, Amount]] = []
        self.commit: list[Term] | None = None
        self._by_domain: dict[tuple[int, str], dict[int, Amount]] = {}

        self._add_replicas()
        self._add_machines()
        self._add_daemons()
        self._guests = guests_by_machine(self.placed)
        self._add_device_uses()
        self._add_stays()
        fixed_counts = Counts(self.problem, region.candidates, self.fixed.workload, self.fixed.machine)
        self.tallies = TallyTerms(model, self.problem, fixed_counts, self.placed)

    def guests(self, machine: int) -> Sequence[tuple[int, Amount]]:
        """Return each workload that may change on a machine, with its replicas there."""
        return self._guests.get(machine, ())

    def is_on(self, machine: int) -> Amount:
        """Return whether a machine is on, in the region or outside it."""
        return self.on.get(machine) or known(int(self.fixed.on[machine]))

    def replicas_of(self, workload: int) -> Amount:
        """Return all the replicas of a workload, in the region or outside it."""
        if workload in self.totals:
            return self.totals[workload]
        return total([known(int(self.region.fixed_totals[workload])), *self._homes[workload].values()])

    def by_domain(self, workload: int, over: str) -> Mapping[int, Amount]:
        """Return a workload's replicas in each domain of a key where there may be any, fixed ones too."""
        if (workload, over) not in self._by_domain:
            domain_of = self.problem.tallies.scope(over).buckets(self.region.candidates)
            fixed = Counter(domain_of[self.fixed.machine[self.fixed.workload == workload]].tolist())
            parts = defaultdict(list, {domain: [known(count)] for domain, count in fixed.items()})
            for machine, replicas in self._homes[workload].items():
                parts[int(domain_of[machine])].append(replicas)
            parts.pop(OUTSIDE, None)
            self._by_domain[workload, over] = {domain: total(amounts) for domain, amounts in parts.items()}
        return self._by_domain[workload, over]

    @cached_property
    def _homes(self) -> dict[int, dict[int, Amount]]:
        """`placed`, for any workload and by machine."""
        homes: dict[int, dict[int, Amount]] = defaultdict(dict)
        for (workload, machine), replicas in self.placed.items():
            homes[workload][machine] = replicas
        return homes

    def variable(self, low: int, high: int) -> Term:
        return self.model.new_int_var(low, high, "")

    def require(self, condition: Term) -> None:
        self.model.add(condition)

    def weighted(self, parts: Iterable[tuple[int, Amount]]) -> Amount:
        return weighted(parts)

    def any_of(self, amount: Amount) -> Amount:
        return any_of(self.model, amount)

    def excess(self, amount: Amount, ceiling: int) -> Amount:
        return excess(self.model, amount, ceiling)

    def product(self, first: Amount, second: Amount) -> Amount:
        return product(self.model, first, second)

    def fit_within(self, demands: Sequence[tuple[int, Amount]], room: int, in_use: Amount) -> None:
        fit_within(self.model, demands, room, in_use)

    def _add_replicas(self) -> None:
        problem, region = self.problem, self.region
        running: Counter[tuple[int, int]] = Counter()
        for (workload, machine, _), count in region.homes.items():
            running[workload, machine] += count
        for workload, row in zip(region.workloads.tolist(), region.most_placed, strict=True):
            access = problem.access[problem.profile[workload]]
            amounts = []
            for machine, fitting in zip(region.machines[row > 0].tolist(), row[row > 0].tolist(), strict=True):
                stay_only = access[region.candidates[machine]] == STAY_ONLY
                if most := min(fitting, running[workload, machine]) if stay_only else fitting:
                    self.placed[workload, machine] = new_amount(self.model, most)
                    amounts.append(self.placed[workload, machine])
            self._add_total(workload, amounts)

    def _add_total(self, workload: int, amounts: Sequence[Amount]) -> None:
        """The range of replicas is required here, because the total's bounds rely on it."""
        count = total([*amounts, known(int(self.region.fixed_totals[workload]))])
        low, high = int(self.problem.low[workload]), int(self.problem.high[workload])
        self.model.add(count.term >= low)
        self.model.add(count.term <= high)
        self.totals[workload] = Amount(count.term, max(low, count.least), max(low, min(high, count.most)))

    def _add_machines(self) -> None:
        region, may_idle = self.region, _of_use_when_idle(self.problem)
        guests = guests_by_machine(self.placed)
        fixed_replicas = np.bincount(self.fixed.machine, minlength=len(region.candidates))
        for machine in region.machines.tolist():
            self.used[machine] = ONE if fixed_replicas[machine] else self._new_used(guests[machine])
            self.on[machine] = self._new_on(machine, may_idle=bool(may_idle[region.candidates[machine]]))

    def _new_used(self, guests: Sequence[tuple[int, Amount]]) -> Amount:
        used = any_of(self.model, total(replicas for _, replicas in guests))
        if len(guests) > 1:
            # These are implied, but they tighten the linear relaxation.
            for _, replicas in guests:
                self.model.add(replicas.term <= replicas.most * used.term)
        return used

    def _new_on(self, machine: int, *, may_idle: bool) -> Amount:
        used = self.used[machine]
        if not self.problem.releasable[self.region.candidates[machine]]:
            return ONE
        if used.least or not may_idle:
            return used
        on = new_amount(self.model, 1)
        self.model.add(used.term <= on.term)
        return on

    def _add_daemons(self) -> None:
        for machine, on in self.on.items():
            for daemon, reach in self.problem.daemons.items():
                if on.most and reach[self.region.candidates[machine]]:
                    self.placed[daemon, machine] = on

    def gpu_guests(self, machine: int) -> list[tuple[int, int, Amount]]:
        """Return each workload that may use a machine's GPUs, with what one replica needs and its replicas there."""
        needs = self.problem.gpu_need
        return [(each, int(needs[each]), replicas) for each, replicas in self.guests(machine) if needs[each]]

    def _add_device_uses(self) -> None:
        """Whole devices are interchangeable, unless running replicas name them or a fallback must find free ones."""
        named = {machine for _, machine, devices in self.region.homes if devices > 0}
        for machine, loads in self.region.device_loads.items():
            guests = self.gpu_guests(machine)
            if machine in named or self.problem.survival or any(need % WHOLE_GPU for _, need, _ in guests):
                for workload, need, replicas in guests:
                    self.device_uses[workload, machine] = split_over_devices(self.model, need, replicas, loads)

    def _add_stays(self) -> None:
        by_device = defaultdict(list)
        for (workload, machine, devices), running in self.region.homes.items():
            stay = self._new_stay(self.placed.get((workload, machine), ZERO), devices, running)
            self.stays[workload, machine, devices] = stay
            if devices > 0 and stay.most:
                for device in to_devices(devices):
                    by_device[workload, machine, device].append(stay)
        for (workload, machine, device), stays in by_device.items():
            self.model.add(total(stays).term <= self.device_uses[workload, machine][device].term)

    def _new_stay(self, replicas: Amount, devices: int, running: int) -> Amount:
        if devices in (0, UNASSIGNED) and replicas.most <= running:
            return replicas
        stay = new_amount(self.model, min(running, replicas.most))
        self.model.add(stay.term <= replicas.term)
        return stay
