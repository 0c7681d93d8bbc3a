"""A placement that changes one replica at a time, and knows what blocks the next one."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fleetplan.problem.holdings import Holdings
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Devices, Filter, Ints, Resource, Source, Transient
from fleetplan.problem.problem import OPEN, STAY_ONLY, Problem
from fleetplan.problem.rows import rows_by_workload
from fleetplan.problem.start_skew import AllowedStarts
from fleetplan.problem.supply import SupplyLimit, allowances
from fleetplan.problem.tallies import OUTSIDE, AffinityRow, GangRow, LimitRow, ShareLimitRow, SpreadRow
from fleetplan.problem.transient import overdraws

_FEW_MEMBERS = 50
_FEW_DOMAINS = 16

_Plain = Filter | Resource | Transient | Devices
Blocker = _Plain | LimitRow | AffinityRow | GangRow | SpreadRow | ShareLimitRow


def source_of(blocker: Blocker) -> Source:
    """Return the rule behind a blocker."""
    return blocker.source if isinstance(blocker, _Plain) else blocker.rule.source


class Ledger(Holdings):
    """Holdings that say which rules forbid one more replica, or one more machine.

    Args:
        problem: The rules.
        layout: The placement to start from.
        end_state: If false, only the rules that hold throughout a rollout block a replica.

    Attributes:
        minimum: For each workload, the count that it is being filled to. A spread or a share limit blocks only
            a replica after which it could not hold at that count.
    """

    def __init__(self, problem: Problem, layout: Layout, *, end_state: bool = True) -> None:
        # What the spreads with many members lack, and the minimums under which that was counted.
        self._missing_by_tally: dict[int, int] = {}
        self._missing_under: list[int] = []
        super().__init__(problem, layout, end_state=end_state)
        self.end_state = end_state
        self.rows = rows_by_workload(problem)
        self.minimum: list[int] = problem.low.tolist()
        self._transients = problem.all(Transient)
        self._starts = AllowedStarts()
        self._daemons_by_candidate: dict[int, list[int]] = {}
        # The daemons that take only room. A hundred of them start on a machine in one step.
        self._inert = {
            daemon
            for daemon in problem.daemons
            if not (problem.tallies.counting[daemon] or problem.gpu_need[daemon] or self._transients)
        }

    def switch_on(self, machine: int) -> bool:
        """Turn a machine on and start its daemons. Return whether they all fit."""
        self.set_on(machine, True)
        all_fit, inert = True, []
        for daemon in self._daemons_on(self.candidates[machine]):
            if daemon in self._inert:
                inert.append(daemon)
            else:
                all_fit = all_fit and self.fits(daemon, machine)
                self.add(daemon, machine)
        if inert:
            self.add_inert(inert, machine)
            all_fit = all_fit and bool((self.free[machine] >= 0).all())
        return all_fit

    def _daemons_on(self, candidate: int) -> list[int]:
        if candidate not in self._daemons_by_candidate:
            reaching = [daemon for daemon, runs_on in self.problem.daemons.items() if runs_on[candidate]]
            self._daemons_by_candidate[candidate] = reaching
        return self._daemons_by_candidate[candidate]

    def open_machines(self, workload: int) -> Ints:
        """Return the machines that are on, open, roomy enough and not plainly full. `fits` has the last word."""
        problem = self.problem
        suitable = self.on & (problem.access[problem.profile[workload]][self.candidates] == OPEN)
        for column, amount in enumerate(problem.demand[workload].tolist()):
            suitable &= self.free[:, column] >= amount
        if self._gpu_need[workload]:
            suitable &= problem.gpu_count[self.candidates] > 0
        # Where many workloads share a rule it may close most machines, and to ask each would take long.
        for limit, weight in self.rows[workload].limits:
            if limit.rule.guard == workload and limit.rule.over == "machine":
                suitable[self._full_buckets(limit, weight)] = False
        for spread in self.rows[workload].spreads if self.end_state else ():
            if len(spread.rule.members) > _FEW_MEMBERS and len(spread.domains) <= _FEW_DOMAINS:
                self._close_full_domains(spread, workload, suitable)
        return np.flatnonzero(suitable)

    def _full_buckets(self, limit: LimitRow, weight: int) -> list[int]:
        most, counts = limit.rule.ceiling - weight, self.counts[limit.tally]
        return [bucket for bucket, count in counts.items() if count > most] if most else list(counts)

    def _close_full_domains(self, spread: SpreadRow, workload: int, suitable: Bools) -> None:
        """Ask one machine of each domain whether a spread allows one more, and strike out the domain if not."""
        buckets = self.problem.tallies.all[spread.tally].scope.buckets(self.candidates)
        for domain in spread.domains.tolist():
            inside = suitable & (buckets == domain)
            if inside.any() and not self._keeps_spread(spread, workload, int(inside.argmax()), staying=False):
                suitable &= ~inside

    def fits(self, workload: int, machine: int, *, staying: bool = False) -> bool:
        """Tell whether nothing blocks one more replica here. The arguments are those of `blockers`."""
        return next(self.blockers(workload, machine, staying=staying), None) is None

    def fits_with_partners(self, workload: int, machine: int, *, staying: bool = False) -> bool:
        """Tell whether one more replica would fit here if its partners came too."""
        return all(isinstance(blocker, AffinityRow) for blocker in self.blockers(workload, machine, staying=staying))

    def blockers(self, workload: int, machine: int, *, staying: bool = False) -> Iterator[Blocker]:
        """Yield all that forbids one more replica.

        Args:
            workload: Whose replica it is.
            machine: Where it would run.
            staying: Whether it runs there already, and so is no new start.
        """
        problem, rows, candidate = self.problem, self.rows[workload], self.candidates[machine]
        if problem.access[problem.profile[workload], candidate] < (STAY_ONLY if staying else OPEN):
            yield from self._failed_filters(workload, candidate, staying)
        sizes = zip(problem.resources, problem.demand[workload].tolist(), self.free[machine].tolist(), strict=True)
        yield from (resource for resource, amount, free in sizes if amount > free)
        for limit, weight in rows.limits:
            if limit.blocks(self.counts, self.bucket(limit.tally, machine), workload, weight):
                yield limit
        if problem.devices and self.pick_devices(workload, machine) is None:
            yield problem.devices
        if self.end_state:
            yield from self._end_state_blockers(workload, machine, staying)
        yield from (affinity for affinity in rows.affinities if not self.count(affinity.partners, machine))

    def _end_state_blockers(self, workload: int, machine: int, staying: bool) -> Iterator[Blocker]:
        rows = self.rows[workload]
        yield from (row for row in rows.spreads if not self._keeps_spread(row, workload, machine, staying))
        yield from (share for share in rows.share_limits if not self._keeps_share(share, machine))
        yield from (gang for gang in rows.gangs if self.counts[gang.tally] and not self.count(gang.tally, machine))
        yield from (rule for rule in self._transients if overdraws(self, rule, workload, machine))

    def to_blame(self, blocker: Blocker, workload: int, machine: int) -> Blocker:
        """Return a blocker with the very rule that is in the way, where equal rules of several workloads share it."""
        if not isinstance(blocker, LimitRow) or blocker.rule.guard == workload:
            return blocker
        return blocker.guarded_by(lambda guard: self.count_near(guard, blocker.tally, machine) > 0)

    def count_near(self, workload: int, tally: int, machine: int) -> int:
        """Count a workload's replicas in the same bucket of a tally as this machine."""
        bucket = self.bucket(tally, machine)
        return sum(count for host, count in self.machines_of[workload].items() if self.bucket(tally, host) == bucket)

    def _failed_filters(self, workload: int, candidate: int, staying: bool) -> Iterator[Filter]:
        for rule in self.problem.filters[workload]:
            waived = staying and rule.starts_only
            if not waived and not self.problem.masks.passing(rule.test)[candidate]:
                yield rule

    def share_allowance(self, share: ShareLimitRow) -> tuple[int, int]:
        """Return how many replicas a share limit allows once there is one more, and out of how many."""
        workload = share.rule.workload
        total = max(self.minimum[workload], self.totals[workload] + 1)
        return math.floor(share.rule.share * total), total

    def _keeps_share(self, share: ShareLimitRow, machine: int) -> bool:
        allowed, _ = self.share_allowance(share)
        return self.bucket(share.tally, machine) == OUTSIDE or self.count(share.tally, machine) < allowed

    def _keeps_spread(self, spread: SpreadRow, workload: int, machine: int, staying: bool) -> bool:
        """Tell whether the replicas still missing after this one could complete the spread."""
        rule, bucket = spread.rule, self.bucket(spread.tally, machine)
        if bucket == OUTSIDE:
            return True
        checked_at_start = rule.max_skew_at_start and rule.workload == workload
        if checked_at_start and not staying and not self._starts.under(self, rule)[machine]:
            return False
        here = self.count(spread.tally, machine) + 1
        if rule.max_per_domain is not None and here > rule.max_per_domain:
            return False
        if not spread.eligible[self.candidates[machine]] and (rule.over == "machine" or bucket not in spread.domains):
            return True
        counts = self.domain_counts(spread)
        before = counts.shortfall(rule)
        counts.inside[bucket] = here
        after = counts.shortfall(rule)
        if not after:
            return True
        # Past the minimum, a replica may also mend a spread that is already uneven.
        return after < (self._missing(spread) or before)

    def _missing(self, spread: SpreadRow) -> int:
        """Count the replicas that a spread's members lack of their minimum. For many members, that is kept current."""
        members = spread.rule.members
        if len(members) <= _FEW_MEMBERS:
            return self._lacking(members)
        if self._missing_under != self.minimum:
            self._missing_under, self._missing_by_tally = self.minimum.copy(), {}
        if spread.tally not in self._missing_by_tally:
            self._missing_by_tally[spread.tally] = self._lacking(members)
        return self._missing_by_tally[spread.tally]

    def _lacking(self, workloads: Sequence[int]) -> int:
        return sum(max(0, self.minimum[workload] - self.totals[workload]) for workload in workloads)

    def _count(self, workload: int, machine: int, devices: int, sign: int) -> None:
        if self._missing_by_tally and self.totals[workload] + min(0, sign) < self._missing_under[workload]:
            for tally, _ in self._tallies.counting[workload]:
                if tally in self._missing_by_tally:
                    self._missing_by_tally[tally] -= sign
        super()._count(workload, machine, devices, sign)

    def purchase_blockers(self, offer: int) -> Iterator[SupplyLimit]:
        """Yield the limits that forbid one more machine from this offer."""
        found = allowances(self.problem, self.candidates[self.on], offer)
        return (allowance.limit for allowance in found if not allowance.machines)

    def may_buy(self, offer: int) -> bool:
        """Tell whether the limits on purchases and pools allow one more machine from this offer."""
        return next(self.purchase_blockers(offer), None) is None
