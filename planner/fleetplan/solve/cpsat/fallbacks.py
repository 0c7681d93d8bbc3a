"""`survive` in the exact model: one more placement for each domain that could be lost."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fleetplan.problem.goals.models import Amount
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import OPEN
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.cpsat.amounts import ONE, ZERO, any_of, new_amount, total
from fleetplan.solve.cpsat.counting import require_limit
from fleetplan.solve.cpsat.packing import fit_devices, fit_within, split_over_devices
from fleetplan.solve.cpsat.tallies import TallyTerms, guests_by_machine
from fleetplan.solve.cpsat.variables import Variables


class Fallback:
    """The variables and constraints of one loss: its replacements, under the rules that hold throughout.

    Attributes:
        lost: The machines of the domain.
        arrivals: By workload and machine: the replacements.
        device_uses: By workload and machine: how many of them use each device.
    """

    def __init__(self, variables: Variables, rule: Survival, lost: Sequence[int]) -> None:
        self._variables = variables
        self._problem = variables.problem
        self._model = variables.model
        self.lost = lost
        self.arrivals: dict[tuple[int, int], Amount] = {}
        self.device_uses: dict[tuple[int, int], list[Amount]] = {}
        self._add_arrivals(rule)

        after = self._replicas_after()
        guests = guests_by_machine(after)
        for machine in {machine for _, machine in self.arrivals}:
            self._require_resources(machine, guests[machine])
            if self._problem.devices:
                self._require_devices(machine, [workload for workload, _ in guests[machine]])
        tallies = TallyTerms(self._model, self._problem, variables.tallies.fixed, after)
        for limit in self._problem.tallies.limits:
            require_limit(tallies, limit)
        self._require_affinities(tallies)

    def _add_arrivals(self, rule: Survival) -> None:
        problem, variables, region = self._problem, self._variables, self._variables.region
        partners = {partner for row in problem.tallies.affinities for partner in row.rule.partners}
        fitting = region.most_fitting(problem.capacity[region.candidates], problem.high[region.workloads])
        for workload, row in zip(region.workloads.tolist(), fitting.tolist(), strict=True):
            gone = total(variables.placed.get((workload, machine), ZERO) for machine in self.lost)
            count = variables.totals[workload]
            if workload in rule.quorums:
                self._model.add(2 * gone.term < count.term)
            # What is not essential still comes back when something essential needs it near.
            may_return = workload in partners and problem.workloads[workload].spec.on_failure == "replace"
            if gone.most and (workload in rule.replaced or may_return):
                back = self._new_replacements(workload, gone, row)
                if workload in rule.replaced:
                    self._model.add(count.term - gone.term + back.term >= int(problem.low[workload]))

    def _new_replacements(self, workload: int, gone: Amount, fitting: Sequence[int]) -> Amount:
        """Add a workload's arrivals on the machines that survive, and return how many they are."""
        problem, variables = self._problem, self._variables
        is_open = problem.access[problem.profile[workload], variables.region.candidates] == OPEN
        is_open[self.lost] = False
        arrivals = []
        for machine in np.flatnonzero(is_open).tolist():
            if most := min(gone.most, fitting[machine]):
                arriving = self.arrivals[workload, machine] = new_amount(self._model, most)
                self._model.add(arriving.term <= most * variables.on[machine].term)
                arrivals.append(arriving)
        back = total(arrivals)
        self._model.add(back.term <= gone.term)
        return back

    def _replicas_after(self) -> dict[tuple[int, int], Amount]:
        lost = set(self.lost)
        placed = self._variables.placed
        after = {(workload, machine): count for (workload, machine), count in placed.items() if machine not in lost}
        for pair, arriving in self.arrivals.items():
            after[pair] = total([after.get(pair, ZERO), arriving])
        return after

    def _require_resources(self, machine: int, guests: Sequence[tuple[int, Amount]]) -> None:
        problem = self._problem
        capacity = problem.capacity[self._variables.region.candidates[machine]]
        for resource, room in enumerate(capacity.tolist()):
            demands = [(int(problem.demand[workload, resource]), replicas) for workload, replicas in guests]
            fit_within(self._model, demands, room, ONE)

    def _require_devices(self, machine: int, workloads: Sequence[int]) -> None:
        loads = self._variables.region.device_loads[machine]
        uses = []
        for workload in workloads:
            need, pair = int(self._problem.gpu_need[workload]), (workload, machine)
            if pair in self._variables.device_uses:
                uses.append((need, self._variables.device_uses[pair]))
            if need and pair in self.arrivals:
                self.device_uses[pair] = split_over_devices(self._model, need, self.arrivals[pair], loads)
                uses.append((need, self.device_uses[pair]))
        fit_devices(self._model, uses, loads, ONE)

    def _require_affinities(self, tallies: TallyTerms) -> None:
        """Only a replacement needs its partners. A survivor runs on without them."""
        rows = self._problem.tallies
        for row in rows.affinities:
            buckets = tallies.fixed.buckets[rows.all[row.own].scope.index]
            for (workload, machine), arriving in self.arrivals.items():
                if workload == row.rule.workload and buckets[machine] != OUTSIDE:
                    partners = tallies.count(row.partners, int(buckets[machine]))
                    self._model.add(any_of(self._model, arriving).term <= partners.term)


def add_fallbacks(variables: Variables, rule: Survival) -> list[Fallback]:
    """Require a fallback for the loss of each domain.

    Args:
        variables: Those of a whole problem, with nothing fixed.
        rule: Says what may be lost, and what must outlive that.
    """
    domains = defaultdict(list)
    for machine, candidate in enumerate(variables.region.candidates.tolist()):
        domain = machine if rule.over == "machine" else variables.problem.candidates[candidate].domain(rule.over)
        domains[domain].append(machine)
    return [Fallback(variables, rule, lost) for lost in domains.values()]
