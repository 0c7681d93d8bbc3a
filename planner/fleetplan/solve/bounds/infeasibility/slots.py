"""Count the slots that one workload would have if the fleet held nothing but daemons. A slot takes one replica."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from fleetplan.problem.placement.net_room import net_ceiling
from fleetplan.problem.primitives import Affinity, Bools, Floats, Ints, Source
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.rows import rows_by_workload
from fleetplan.problem.tallies import OUTSIDE, LimitRow, Scope, SpreadRow
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity, Shortage, exceeds
from fleetplan_models.limits import MAX_REPLICAS
from fleetplan_models.words import counted


class _Allowance(NamedTuple):
    """What a limit leaves to one workload.

    Attributes:
        scope: The limit's domains.
        left: Its ceiling, less one replica of each companion.
        weight: What one replica of the workload counts, which may be 0.
        daemon_weights: Each daemon that counts, with its weight.
    """

    scope: Scope
    left: int
    weight: int
    daemon_weights: tuple[tuple[int, int], ...]


class _DomainSlots(NamedTuple):
    """The slots in each domain of a scope, and those outside any."""

    inside: Floats
    outside: float


def _by_domain(scope: Scope, slots: Floats) -> _DomainSlots:
    has_domain = scope.of_candidate != OUTSIDE
    inside = np.bincount(scope.of_candidate[has_domain], weights=slots[has_domain], minlength=len(scope.names))
    return _DomainSlots(inside.astype(np.float64), float(slots[~has_domain].sum()))


class Slots:
    """An upper bound on one workload's replicas, by counting under each of its rules in turn."""

    def __init__(self, problem: Problem, capacity: FleetCapacity) -> None:
        self._problem = problem
        self._capacity = capacity
        self._rows = rows_by_workload(problem)
        self._weights_by_tally: dict[int, dict[int, int]] = {}

    def signature(self, workload: int) -> Hashable:
        """Return a value that is equal for workloads with the same slots."""
        if self._machine_affinities(workload) or self._rows[workload].gangs:
            return workload
        spreads = tuple(
            (id(row.domains), row.rule.max_skew, row.rule.max_per_domain, row.rule.min_domains)
            for row in self._own_spreads(workload)
        )
        demand = self._capacity.demand[workload].tobytes()
        return self._problem.profile[workload], demand, tuple(self._allowances(workload, [])), spreads

    def per_candidate(self, workload: int) -> Ints:
        """Return the most replicas that one machine of each candidate could run."""
        demand, companions = self._capacity.demand, self._companions(workload)
        room = self._capacity.room
        if companions:
            room = room - demand[companions].sum(axis=0)
        most: Ints = np.where(self._possible_homes([workload, *companions], room), MAX_REPLICAS, 0)
        for resource in np.flatnonzero(demand[workload]).tolist():
            most = np.minimum(most, room[:, resource] // demand[workload, resource])
        for allowance in self._allowances(workload, companions):
            most = np.minimum(most, self._allowed_on_each(allowance))
        return most.clip(0)

    def most(self, workload: int) -> float:
        """Return a count of replicas that no valid layout passes."""
        per_candidate = self.per_candidate(workload)
        slots = self._capacity.each(per_candidate)
        bounds = [self._capacity.total(per_candidate)]
        bounds += [self._within_spread(row, slots) for row in self._own_spreads(workload)]
        for gang in self._rows[workload].gangs:
            scope = self._problem.tallies.all[gang.tally].scope
            by_domain = per_candidate if scope.per_machine else _by_domain(scope, slots).inside
            bounds.append(float(by_domain.max(initial=0)))
        for allowance in self._allowances(workload, []):
            if allowance.weight and not allowance.scope.per_machine:
                found = _by_domain(allowance.scope, slots)
                bounds.append(float(np.minimum(found.inside, allowance.left // allowance.weight).sum()) + found.outside)
        # Each machine that it runs on takes a replica of each companion.
        for companion in self._companions(workload):
            bounds.append(float(self._problem.high[companion] * per_candidate.max(initial=0)))
        return min(bounds)

    def _machine_affinities(self, workload: int) -> list[Affinity]:
        rules = (row.rule for row in self._rows[workload].affinities)
        return [rule for rule in rules if rule.over == "machine" and not rule.exempt]

    def _own_spreads(self, workload: int) -> list[SpreadRow]:
        return [row for row in self._rows[workload].spreads if len(row.rule.members) == 1]

    def _companions(self, workload: int) -> list[int]:
        """Return the workloads that every machine with this one must also run, daemons aside."""
        group = [workload]
        for member in group:
            for rule in self._machine_affinities(member):
                if len(rule.partners) != 1:
                    continue
                (partner,) = rule.partners
                if partner not in group and partner not in self._problem.daemons:
                    group.append(partner)
        return group[1:]

    def _possible_homes(self, group: list[int], room: Ints) -> Bools:
        """Return the candidates that are open to a whole group, and where each member could have a partner."""
        problem = self._problem
        possible: Bools = self._capacity.usable & (problem.access[problem.profile[group]] != BARRED).all(axis=0)
        for member in group:
            for rule in self._machine_affinities(member):
                has_partner = np.zeros_like(possible)
                for partner in rule.partners:
                    has_partner |= problem.daemons.get(partner, problem.high[partner] > 0)
                possible &= has_partner & (room >= 0).all(axis=1)
        return possible

    def _weights(self, row: LimitRow) -> dict[int, int]:
        if row.tally not in self._weights_by_tally:
            tally = self._problem.tallies.all[row.tally]
            self._weights_by_tally[row.tally] = dict(zip(tally.members, tally.weights, strict=True))
        return self._weights_by_tally[row.tally]

    def _allowances(self, workload: int, companions: list[int]) -> Iterator[_Allowance]:
        """Yield each limit that bears on a machine with this workload and its companions."""
        group = [workload, *companions]
        rows = [row for member in group for row, _ in self._rows[member].limits]
        for row in rows:
            if row.rule.guard is not None and row.rule.guard not in group:
                continue
            weights = self._weights(row)
            daemon_weights = tuple((daemon, weights[daemon]) for daemon in self._problem.daemons if daemon in weights)
            left = row.rule.ceiling - sum(weights.get(companion, 0) for companion in companions)
            if daemon_weights or left < 0 or workload in weights:
                scope = self._problem.tallies.all[row.tally].scope
                yield _Allowance(scope, left, weights.get(workload, 0), daemon_weights)

    def _allowed_on_each(self, allowance: _Allowance) -> Ints:
        free = net_ceiling(self._problem, allowance.left, allowance.daemon_weights)
        # A workload that does not count is limited only where the others break the limit already.
        allowed = free // allowance.weight if allowance.weight else np.where(free >= 0, MAX_REPLICAS, 0)
        return np.where(allowance.scope.of_candidate == OUTSIDE, MAX_REPLICAS, allowed)

    def _within_spread(self, row: SpreadRow, slots: Floats) -> float:
        rule, scope = row.rule, self._problem.tallies.all[row.tally].scope
        by_domain = slots if scope.per_machine else _by_domain(scope, slots).inside
        inside = by_domain[row.domains]
        elsewhere = np.delete(by_domain, row.domains).sum()
        if not scope.per_machine:
            elsewhere += slots[scope.of_candidate == OUTSIDE].sum()
        if rule.max_per_domain is not None:
            inside = np.minimum(inside, rule.max_per_domain)
        # A machine that is released is no domain.
        sure = inside[~self._problem.releasable[row.domains]] if scope.per_machine else inside
        if rule.max_skew is not None and len(sure):
            inside = np.minimum(inside, sure.min() + rule.max_skew)
        # Each replica on a bought or closed machine may be in one more domain.
        domains = np.count_nonzero(inside) + elsewhere
        return float(inside.sum() + elsewhere) if domains >= rule.min_domains else 0.0


def slot_shortages(problem: Problem, capacity: FleetCapacity) -> Iterator[Shortage]:
    """Yield each workload that has fewer slots than its minimum."""
    slots = Slots(problem, capacity)
    known: dict[Hashable, float] = {}
    for workload in np.flatnonzero(problem.low).tolist():
        signature = slots.signature(workload)
        if signature not in known:
            known[signature] = slots.most(workload)
        low = int(problem.low[workload])
        if exceeds(low, known[signature]):
            subject, most = problem.workloads[workload], int(known[signature])
            room = f"at most {most:,}" if most else "none"
            message = f"{subject.name} needs {counted(low, 'replica')}, and these rules leave room for {room}"
            yield Shortage(Source.of("replicas", subject), (workload,), message, missing=low - most)
