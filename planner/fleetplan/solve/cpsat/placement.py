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
from fleetplan.problem.tallies import OUTSIDE, BalanceRow
from fleetplan.solve.cpsat.counting import balance_excess, require_limit, require_need, require_portion
from fleetplan.solve.cpsat.occupancy import NOTHING, Amount, Occupancy, any_of, known, new_amount, total
from fleetplan.solve.cpsat.packing import fit_devices, fit_within, split_over_devices
from fleetplan.solve.cpsat.region import Region
from fleetplan_models.quantities import WHOLE_GPU


class Placement:
    """With `trusted`, the region was cut from a valid layout, so rules that it cannot touch are left out."""

    def __init__(self, region: Region, *, trusted: bool) -> None:
        self.region, self.problem, self.model, self._trusted = region, region.problem, CpModel(), trusted
        problem, fixed = self.problem, region.fixed
        staying = match_running(problem, fixed.workload, fixed.bin, fixed.devices)
        self.fixed_stays = problem.totals(fixed.workload[staying >= 0])
        # By workload and bin, daemons too.
        self.placed: dict[tuple[int, int], Amount] = {}
        # By bin of the region: whether it hosts anything but daemons, and whether it is on.
        self.used: dict[int, Amount] = {}
        self.on: dict[int, Amount] = {}
        # By workload and bin: the replicas on each device, where devices must be told apart.
        self.device_uses: dict[tuple[int, int], list[Amount]] = {}
        self.device_loads: dict[int, list[int]] = {}
        # By workload, bin and devices.
        self.stays: dict[tuple[int, int, int], Amount] = {}
        self.totals: dict[int, Amount] = {}
        # The soft balances that the region can change.
        self.excess: list[tuple[Fraction, Amount]] = []
        unmatched = np.setdiff1d(np.arange(len(problem.running_bin)), staying)
        unmatched = unmatched[np.isin(problem.running_bin[unmatched], region.bins)]
        columns = (problem.running_workload, problem.running_bin, problem.running_devices)
        self._homes = Counter(zip(*(column[unmatched].tolist() for column in columns), strict=True))
        self._add_replicas()
        self._add_bins()
        self.state = Occupancy(
            self.model, problem, Counts(problem, region.hosts, fixed.workload, fixed.bin), self.placed
        )
        self._require_sizes()
        self._add_stays()
        self._require_tallies()
        self._require_quotas()

    def _add_replicas(self) -> None:
        problem, region = self.problem, self.region
        at_home: Counter[tuple[int, int]] = Counter()
        for (workload, place, _), running in self._homes.items():
            at_home[workload, place] += running
        for workload, row in zip(region.workloads.tolist(), region.most_placed, strict=True):
            access, amounts = problem.access[problem.profile[workload]], []
            for place, most in zip(region.bins[row > 0].tolist(), row[row > 0].tolist(), strict=True):
                if access[region.hosts[place]] == STAY_ONLY:
                    most = min(most, at_home[workload, place])
                if most:
                    self.placed[workload, place] = new_amount(self.model, most)
                    amounts.append(self.placed[workload, place])
            count = total([*amounts, known(int(region.fixed_totals[workload]))])
            low, high = int(problem.low[workload]), int(problem.high[workload])
            self.model.add(count.term >= low)
            self.model.add(count.term <= high)
            self.totals[workload] = Amount(count.term, max(low, count.least), max(low, min(high, count.most)))

    def _add_bins(self) -> None:
        problem, region = self.problem, self.region
        guests = defaultdict(list)
        for (_, place), amount in self.placed.items():
            guests[place].append(amount)
        settled = np.bincount(region.fixed.bin, minlength=len(region.hosts)).tolist()
        # An empty machine is of use as a spare, or for a daemon that something in its zone needs.
        wide_needs = (need.rule for need in problem.tallies.needs if need.rule.over != "machine")
        may_idle = problem.survival or any(problem.is_daemon[list(rule.partners)].any() for rule in wide_needs)
        for place in region.bins.tolist():
            host = region.hosts[place]
            self.used[place] = used = any_of(self.model, total([*guests[place], known(settled[place])]))
            for amount in guests[place] if len(guests[place]) > 1 and not used.least else ():
                self.model.add(amount.term <= amount.most * used.term)
            if not problem.releasable[host]:
                self.on[place] = known(1)
            elif may_idle and not used.least and (problem.survival or place < problem.declared):
                self.on[place] = new_amount(self.model, 1)
                self.model.add(used.term <= self.on[place].term)
            else:
                self.on[place] = used
            for daemon, reach in problem.daemons.items():
                if reach[host] and self.on[place].most:
                    self.placed[daemon, place] = self.on[place]

    def _require_sizes(self) -> None:
        problem, region, fixed = self.problem, self.region, self.region.fixed
        demand = {workload: problem.demand[workload].tolist() for workload in region.workloads.tolist()}
        for place, room in zip(region.bins.tolist(), region.room.tolist(), strict=True):
            guests = [(each, amount) for each, amount in self.state.by_bin[place] if each in demand]
            with_daemons = len(guests) < len(self.state.by_bin[place])
            for column, free in enumerate(room):
                in_use = self.on[place] if with_daemons and free < 0 else self.used[place]
                fit_within(self.model, [(demand[each][column], amount) for each, amount in guests], free, in_use)
        if problem.devices:
            self.device_loads = {place: problem.device_loads(region.hosts[place]) for place in region.bins.tolist()}
            for replica in np.flatnonzero((fixed.devices > 0) & np.isin(fixed.bin, region.bins)):
                need = int(problem.gpu_need[fixed.workload[replica]])
                charge(self.device_loads[fixed.bin[replica]], need, int(fixed.devices[replica]))
            named = {place for _, place, devices in self._homes if devices > 0}
            for place, loads in self.device_loads.items():
                self._require_devices(place, loads, place in named)

    def _require_devices(self, place: int, loads: list[int], named: bool) -> None:
        needs = self.problem.gpu_need
        users = [(each, int(needs[each]), amount) for each, amount in self.state.by_bin[place] if needs[each]]
        if not (named or self.problem.survival or any(need % WHOLE_GPU for _, need, _ in users)):
            room = WHOLE_GPU * loads.count(0) if max(loads, default=0) <= WHOLE_GPU else -1
            fit_within(self.model, [(need, amount) for _, need, amount in users], room, self.on[place])
            return
        for each, need, amount in users:
            self.device_uses[each, place] = split_over_devices(self.model, need, amount, loads)
        fit_devices(
            self.model, [(need, self.device_uses[each, place]) for each, need, _ in users], loads, self.on[place]
        )

    def _add_stays(self) -> None:
        problem, by_device, by_workload = self.problem, defaultdict(list), defaultdict(list)
        for (workload, place, devices), count in self._homes.items():
            amount = self.placed.get((workload, place), NOTHING)
            if devices in (0, UNASSIGNED) and amount.most <= count:
                stay = amount
            else:
                stay = new_amount(self.model, min(count, amount.most))
                self.model.add(stay.term <= amount.term)
            self.stays[workload, place, devices] = stay
            by_workload[workload].append(stay)
            for device in to_devices(devices) if devices > 0 and stay.most else ():
                by_device[workload, place, device].append(stay)
        for (workload, place, device), stays in by_device.items():
            self.model.add(total(stays).term <= self.device_uses[workload, place][device].term)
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
        for need in tallies.needs:
            if self._touches(need.own, need.partners):
                require_need(state, need)
        for portion in tallies.portions:
            workload = portion.rule.workload
            require_portion(state, portion, self.totals.get(workload) or known(int(self.region.fixed_totals[workload])))
        for balance in tallies.balances:
            if self._touches(balance.tally) or balance.rule.workload in self.totals or balance.rule.over == "machine":
                self._add_balance(balance)

    def _add_balance(self, row: BalanceRow) -> None:
        problem, region, rule = self.problem, self.region, row.rule
        domains = dict.fromkeys(domains_among(problem, row, region.hosts).tolist(), known(1))
        if rule.over == "machine":
            domains |= {place: self.on[place] for place in self.on if place >= problem.declared and place in domains}
        excess = balance_excess(self.state, row, domains)
        lacking = problem.tallies.scope(rule.over).of_host[region.hosts] == OUTSIDE
        if lacking.any():
            strays = [self.placed.get((rule.workload, place), NOTHING) for place in np.flatnonzero(lacking).tolist()]
            settled = int(lacking[region.fixed.bin[region.fixed.workload == rule.workload]].sum())
            excess = total([excess, known(settled), *strays])
        if rule.weight is None:
            self.model.add(excess.term <= 0)
        else:
            self.excess.append((rule.weight, excess))

    def is_on(self, place: int) -> Amount:
        return self.on.get(place) or known(int(self.region.fixed.on[place]))

    def _require_quotas(self) -> None:
        bought: dict[int, list[int]] = defaultdict(list)
        for place, host in enumerate(self.region.hosts.tolist()[self.problem.declared :], self.problem.declared):
            # Unbought candidates of one offer are alike, so they are bought in order.
            if bought[host] and not self.region.fixed.on[place] and not self.region.fixed.on[bought[host][-1]]:
                self.model.add(self.on[place].term <= self.on[bought[host][-1]].term)
            bought[host].append(place)
        for quota in self.problem.quotas:
            count = total(self.is_on(place) for host in quota.hosts for place in bought.get(host, ()))
            if count.most > quota.ceiling:
                self.model.add(count.term <= quota.ceiling)
