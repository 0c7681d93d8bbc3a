"""`survive` in the exact model: one more placement for each domain that could be lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from fleetplan.problem.goals.models import Amount
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.primitives import Loss, Survival, TopologySpread
from fleetplan.problem.problem import OPEN
from fleetplan.problem.rows import each_affinity
from fleetplan.problem.start_skew import counted_domains, start_spreads
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.cpsat.amounts import ONE, ZERO, any_of, new_amount, total
from fleetplan.solve.cpsat.counting import require_limit
from fleetplan.solve.cpsat.packing import fit_devices, fit_within, split_over_devices
from fleetplan.solve.cpsat.tallies import TallyTerms, guests_by_machine
from fleetplan.solve.cpsat.variables import Variables


class Fallback:
    """The variables and constraints of one loss: its replacements, under the rules that hold throughout.

    Attributes:
        loss: The domain. That of a machine yet to be bought has no name.
        lost: Its machines.
        arrivals: By workload and machine: the replacements.
        device_uses: By workload and machine: how many of them use each device.
    """

    def __init__(self, variables: Variables, obligations: Obligations, loss: Loss, lost: Sequence[int]) -> None:
        self._variables = variables
        self._problem = variables.problem
        self._model = variables.model
        self._obligations = obligations
        self.loss = loss
        self.lost = lost
        self.arrivals: dict[tuple[int, int], Amount] = {}
        self.device_uses: dict[tuple[int, int], list[Amount]] = {}
        # By workload: the replicas that the loss takes, and those that come back.
        self._gone: dict[int, Amount] = {}
        self._back: dict[int, Amount] = {}
        self._add_arrivals()
        self._require_sets()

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
        for workload in self._back:
            for spread in start_spreads(self._problem).get(workload, ()):
                self._require_start_skew(spread, after)

    def _add_arrivals(self) -> None:
        problem, variables, region = self._problem, self._variables, self._variables.region
        helpers = {partner for row in problem.tallies.affinities for partner in row.rule.partners}
        helpers.update(member for group in self._obligations.rule.sets for member in group.members)
        helpers.update(member for rules in start_spreads(problem).values() for rule in rules for member in rule.members)
        fitting = region.most_fitting(problem.capacity[region.candidates], problem.high[region.workloads])
        for workload, row in zip(region.workloads.tolist(), fitting.tolist(), strict=True):
            gone = self._gone[workload] = total(variables.placed.get((workload, each), ZERO) for each in self.lost)
            count = variables.totals[workload]
            if self._obligations.must_keep_majority(workload, self.loss):
                self._model.add(2 * gone.term < count.term)
            must_return = self._obligations.must_return(workload, self.loss)
            # What is not essential still comes back where that helps something that is.
            may_return = workload in helpers and problem.workloads[workload].spec.on_failure == "replace"
            if gone.most and (must_return or may_return):
                back = self._back[workload] = self._new_replacements(workload, gone, row)
                if must_return:
                    self._model.add(count.term - gone.term + back.term >= int(self._obligations.minimum[workload]))

    def _require_sets(self) -> None:
        exposed = [workload for workload, gone in self._gone.items() if gone.most]
        for group, members_hit in self._obligations.sets_hit(exposed, self.loss).items():
            is_hit = any_of(self._model, total(self._gone[member] for member in members_hit))
            count = total(self._variables.totals.get(member, ZERO) for member in group.members)
            gone = total(self._gone.get(member, ZERO) for member in group.members)
            back = total(self._back.get(member, ZERO) for member in group.members)
            if group.quorum:
                self._model.add(2 * gone.term - count.term < (count.most + 1) * (1 - is_hit.term))
            else:
                self._model.add(count.term - gone.term + back.term >= is_hit.term)

    def _new_replacements(self, workload: int, gone: Amount, fitting: Sequence[int]) -> Amount:
        """Add a workload's arrivals on the machines that survive, and return how many they are."""
        problem, variables = self._problem, self._variables
        is_open = problem.access[problem.profile[workload], variables.region.candidates] == OPEN
        is_open[self.lost] = False
        avoids_spot = workload in self._obligations.off_spot_spares
        arrivals = []
        for machine in np.flatnonzero(is_open).tolist():
            if most := min(gone.most, fitting[machine]):
                arriving = self.arrivals[workload, machine] = new_amount(self._model, most)
                is_spot_spare = avoids_spot and self._obligations.spot_spare[variables.region.candidates[machine]]
                available = variables.used[machine] if is_spot_spare else variables.on[machine]
                self._model.add(arriving.term <= most * available.term)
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

    def _require_start_skew(self, rule: TopologySpread, after: Mapping[tuple[int, int], Amount]) -> None:
        """A domain that takes a replacement ends near the emptiest of those that still have a machine."""
        model, variables = self._model, self._variables
        machines_in = defaultdict(list)
        for machine, domain in enumerate(counted_domains(self._problem, rule, variables.region.candidates).tolist()):
            if domain != OUTSIDE and (rule.count_tainted or machine not in self.lost):
                machines_in[domain].append(machine)
        most = int(self._problem.high[list(rule.members)].sum())
        emptiest = new_amount(model, most)
        for machines in machines_in.values():
            count = total(after.get((member, machine), ZERO) for member in rule.members for machine in machines)
            exists = any_of(model, total(variables.on[machine] for machine in machines))
            starts = any_of(model, total(self.arrivals.get((rule.workload, machine), ZERO) for machine in machines))
            model.add(emptiest.term <= count.term + most * (1 - exists.term))
            model.add(count.term - emptiest.term <= (rule.max_skew_at_start or 0) + most * (1 - starts.term))

    def _require_affinities(self, tallies: TallyTerms) -> None:
        """Only a replacement needs its partners. A survivor runs on without them."""
        rows = self._problem.tallies
        for row in each_affinity(self._problem):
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
    if rule.fallen_voters:
        variables.model.add_bool_or([])
    obligations = Obligations(variables.problem, rule)
    return [Fallback(variables, obligations, loss, lost) for loss, lost in variables.region.losses]
