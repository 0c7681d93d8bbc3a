"""The variables of a region, bound by every rule but `survive`."""

from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
from ortools.sat.python.cp_model import CpModel

from fleetplan.problem.counts import Counts
from fleetplan.problem.devices import UNASSIGNED, charge, to_devices
from fleetplan.problem.goals.values import match_running
from fleetplan.problem.problem import STAY_ONLY
from fleetplan.problem.spread_excess import domains_among
from fleetplan.problem.tallies import OUTSIDE, SpreadRow
from fleetplan.solve.cpsat.counting import require_limit, require_need, require_portion, spread_excess
from fleetplan.solve.cpsat.occupancy import NOTHING, Amount, Occupancy, any_of, known, new_amount, total
from fleetplan.solve.cpsat.packing import fit_devices, fit_within, split_over_devices
from fleetplan.solve.cpsat.region import Region
from fleetplan_models.quantities import WHOLE_GPU


class Placement:
    """With `trusted`, the region was cut from a valid layout, so rules that it cannot touch are left out."""

    def __init__(self, region: Region, *, trusted: bool) -> None:
        self.region, self.problem, self.model, self._trusted = region, region.problem, CpModel(), trusted
        problem, fixed = self.problem, region.fixed
        staying = match_running(problem, fixed.workload, fixed.machine, fixed.devices)
        self.fixed_stays = problem.totals(fixed.workload[staying >= 0])
        # By workload and machine, daemons too.
        self.placed: dict[tuple[int, int], Amount] = {}
        # By machine of the region: whether it hosts anything but daemons, and whether it is on.
        self.used: dict[int, Amount] = {}
        self.on: dict[int, Amount] = {}
        # By workload and machine: the replicas on each device, where devices must be told apart.
        self.device_uses: dict[tuple[int, int], list[Amount]] = {}
        self.device_loads: dict[int, list[int]] = {}
        # By workload, machine and devices.
        self.stays: dict[tuple[int, int, int], Amount] = {}
        self.totals: dict[int, Amount] = {}
        # The soft balances that the region can change.
        self.excess: list[tuple[Fraction, Amount]] = []
        unmatched = np.setdiff1d(np.arange(len(problem.running_machine)), staying)
        unmatched = unmatched[np.isin(problem.running_machine[unmatched], region.machines)]
        columns = (problem.running_workload, problem.running_machine, problem.running_devices)
        self._homes = Counter(zip(*(column[unmatched].tolist() for column in columns), strict=True))
        self._add_replicas()
        self._add_machines()
        self.state = Occupancy(
            self.model, problem, Counts(problem, region.candidates, fixed.workload, fixed.machine), self.placed
        )
        self._require_sizes()
        self._add_stays()
        self._require_tallies()
        self._require_quotas()

    def _add_replicas(self) -> None:
        problem, region = self.problem, self.region
        at_home: Counter[tuple[int, int]] = Counter()
        for (workload, machine, _), running in self._homes.items():
            at_home[workload, machine] += running
        for workload, row in zip(region.workloads.tolist(), region.most_placed, strict=True):
            access, amounts = problem.access[problem.profile[workload]], []
            for machine, most in zip(region.machines[row > 0].tolist(), row[row > 0].tolist(), strict=True):
                if access[region.candidates[machine]] == STAY_ONLY:
                    most = min(most, at_home[workload, machine])
                if most:
                    self.placed[workload, machine] = new_amount(self.model, most)
                    amounts.append(self.placed[workload, machine])
            count = total([*amounts, known(int(region.fixed_totals[workload]))])
            low, high = int(problem.low[workload]), int(problem.high[workload])
            self.model.add(count.term >= low)
            self.model.add(count.term <= high)
            self.totals[workload] = Amount(count.term, max(low, count.least), max(low, min(high, count.most)))

    def _add_machines(self) -> None:
        problem, region = self.problem, self.region
        guests = defaultdict(list)
        for (_, machine), amount in self.placed.items():
            guests[machine].append(amount)
        settled = np.bincount(region.fixed.machine, minlength=len(region.candidates)).tolist()
        # An empty machine is of use as a spare, or for a daemon that something in its zone needs.
        wide_needs = (need.rule for need in problem.tallies.affinities if need.rule.over != "machine")
        may_idle = problem.survival or any(problem.is_daemon[list(rule.partners)].any() for rule in wide_needs)
        for machine in region.machines.tolist():
            candidate = region.candidates[machine]
            self.used[machine] = used = any_of(self.model, total([*guests[machine], known(settled[machine])]))
            for amount in guests[machine] if len(guests[machine]) > 1 and not used.least else ():
                self.model.add(amount.term <= amount.most * used.term)
            if not problem.releasable[candidate]:
                self.on[machine] = known(1)
            elif may_idle and not used.least and (problem.survival or machine < problem.declared):
                self.on[machine] = new_amount(self.model, 1)
                self.model.add(used.term <= self.on[machine].term)
            else:
                self.on[machine] = used
            for daemon, reach in problem.daemons.items():
                if reach[candidate] and self.on[machine].most:
                    self.placed[daemon, machine] = self.on[machine]

    def _require_sizes(self) -> None:
        problem, region, fixed = self.problem, self.region, self.region.fixed
        demand = {workload: problem.demand[workload].tolist() for workload in region.workloads.tolist()}
        for machine, room in zip(region.machines.tolist(), region.room.tolist(), strict=True):
            guests = [(each, amount) for each, amount in self.state.by_machine[machine] if each in demand]
            with_daemons = len(guests) < len(self.state.by_machine[machine])
            for column, free in enumerate(room):
                in_use = self.on[machine] if with_daemons and free < 0 else self.used[machine]
                fit_within(self.model, [(demand[each][column], amount) for each, amount in guests], free, in_use)
        if problem.devices:
            self.device_loads = {
                machine: problem.device_loads(region.candidates[machine]) for machine in region.machines.tolist()
            }
            for replica in np.flatnonzero((fixed.devices > 0) & np.isin(fixed.machine, region.machines)):
                need = int(problem.gpu_need[fixed.workload[replica]])
                charge(self.device_loads[fixed.machine[replica]], need, int(fixed.devices[replica]))
            named = {machine for _, machine, devices in self._homes if devices > 0}
            for machine, loads in self.device_loads.items():
                self._require_devices(machine, loads, machine in named)

    def _require_devices(self, machine: int, loads: list[int], named: bool) -> None:
        needs = self.problem.gpu_need
        users = [(each, int(needs[each]), amount) for each, amount in self.state.by_machine[machine] if needs[each]]
        if not (named or self.problem.survival or any(need % WHOLE_GPU for _, need, _ in users)):
            room = WHOLE_GPU * loads.count(0) if max(loads, default=0) <= WHOLE_GPU else -1
            fit_within(self.model, [(need, amount) for _, need, amount in users], room, self.on[machine])
            return
        for each, need, amount in users:
            self.device_uses[each, machine] = split_over_devices(self.model, need, amount, loads)
        fit_devices(
            self.model, [(need, self.device_uses[each, machine]) for each, need, _ in users], loads, self.on[machine]
        )

    def _add_stays(self) -> None:
        problem, by_device, by_workload = self.problem, defaultdict(list), defaultdict(list)
        for (workload, machine, devices), count in self._homes.items():
            amount = self.placed.get((workload, machine), NOTHING)
            if devices in (0, UNASSIGNED) and amount.most <= count:
                stay = amount
            else:
                stay = new_amount(self.model, min(count, amount.most))
                self.model.add(stay.term <= amount.term)
            self.stays[workload, machine, devices] = stay
            by_workload[workload].append(stay)
            for device in to_devices(devices) if devices > 0 and stay.most else ():
                by_device[workload, machine, device].append(stay)
        for (workload, machine, device), stays in by_device.items():
            self.model.add(total(stays).term <= self.device_uses[workload, machine][device].term)
        for workload in np.flatnonzero(problem.pinned & (problem.keepable > self.fixed_stays)).tolist():
            self.model.add(
                total(by_workload[workload]).term >= int(problem.keepable[workload] - self.fixed_stays[workload])
            )

    def _touches(self, *tallies: int | None) -> bool:
        return not self._trusted or any(tally in self.state.varying for tally in tallies)

    def _require_tallies(self) -> None:
        tallies, state = self.problem.tallies, self.state
        for limit in tallies.limits:
            if self._touches(limit.tally, limit.guard):
                require_limit(state, limit)
        for need in tallies.affinities:
            if self._touches(need.own, need.partners):
                require_need(state, need)
        for share_limit in tallies.share_limits:
            workload = share_limit.rule.workload
            require_portion(
                state, share_limit, self.totals.get(workload) or known(int(self.region.fixed_totals[workload]))
            )
        for balance in tallies.spreads:
            if self._touches(balance.tally) or balance.rule.workload in self.totals or balance.rule.over == "machine":
                self._add_balance(balance)

    def _add_balance(self, row: SpreadRow) -> None:
        problem, region, rule = self.problem, self.region, row.rule
        domains = dict.fromkeys(domains_among(problem, row, region.candidates).tolist(), known(1))
        if rule.over == "machine":
            domains |= {
                machine: self.on[machine] for machine in self.on if machine >= problem.declared and machine in domains
            }
        excess = spread_excess(self.state, row, domains)
        lacking = problem.tallies.scope(rule.over).of_candidate[region.candidates] == OUTSIDE
        if lacking.any():
            strays = [
                self.placed.get((rule.workload, machine), NOTHING) for machine in np.flatnonzero(lacking).tolist()
            ]
            settled = int(lacking[region.fixed.machine[region.fixed.workload == rule.workload]].sum())
            excess = total([excess, known(settled), *strays])
        if rule.weight is None:
            self.model.add(excess.term <= 0)
        else:
            self.excess.append((rule.weight, excess))

    def is_on(self, machine: int) -> Amount:
        return self.on.get(machine) or known(int(self.region.fixed.on[machine]))

    def _require_quotas(self) -> None:
        bought: dict[int, list[int]] = defaultdict(list)
        for machine, candidate in enumerate(
            self.region.candidates.tolist()[self.problem.declared :], self.problem.declared
        ):
            # Unbought candidates of one offer are alike, so they are bought in order.
            if (
                bought[candidate]
                and not self.region.fixed.on[machine]
                and not self.region.fixed.on[bought[candidate][-1]]
            ):
                self.model.add(self.on[machine].term <= self.on[bought[candidate][-1]].term)
            bought[candidate].append(machine)
        for purchase_limit in self.problem.purchase_limits:
            count = total(
                self.is_on(machine) for candidate in purchase_limit.candidates for machine in bought.get(candidate, ())
            )
            if count.most > purchase_limit.ceiling:
                self.model.add(count.term <= purchase_limit.ceiling)
