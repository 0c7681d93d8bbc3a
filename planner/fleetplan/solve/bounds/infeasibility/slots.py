"""Count the places that one workload would have if the fleet held nothing but daemons."""

from collections.abc import Hashable, Iterator

import numpy as np

from fleetplan.problem.primitives import Floats, Ints, Source
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.rows import rows_by_workload
from fleetplan.problem.tallies import OUTSIDE, LimitRow, Scope, SpreadRow
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity, Shortage, exceeds
from fleetplan_models.limits import MAX_REPLICAS
from fleetplan_models.words import counted


class Slots:
    def __init__(self, problem: Problem, supply: FleetCapacity) -> None:
        self._problem, self._supply, self._rows = problem, supply, rows_by_workload(problem)
        self._daemons = problem.daemons
        self._weights: dict[int, dict[int, int]] = {}

    def _companions(self, workload: int) -> list[int]:
        """Return the workloads that every machine with this one must also run, daemons aside."""
        found = [workload]
        for each in found:
            needs = (need.rule for need in self._rows[each].affinities if need.rule.over == "machine")
            sole = (rule.partners[0] for rule in needs if len(rule.partners) == 1)
            found += [other for other in dict.fromkeys(sole) if other not in found and other not in self._daemons]
        return found[1:]

    def _weight_of(self, row: LimitRow) -> dict[int, int]:
        if row.tally not in self._weights:
            _, members, weights = self._problem.tallies.all[row.tally]
            self._weights[row.tally] = dict(zip(members, weights, strict=True))
        return self._weights[row.tally]

    def _limits(self, group: list[int]) -> Iterator[tuple[Scope, int, int, tuple[tuple[int, int], ...]]]:
        """Yield each limit on a machine that runs the group: scope, room left, own weight and the daemons' weights."""
        for row, _ in (found for each in group for found in self._rows[each].limits):
            if row.rule.guard is None or row.rule.guard in group:
                weight_of = self._weight_of(row)
                daemons = tuple((each, weight_of[each]) for each in self._daemons if each in weight_of)
                left = row.rule.ceiling - sum(weight_of.get(each, 0) for each in group[1:])
                if daemons or left < 0 or group[0] in weight_of:
                    yield self._problem.tallies.all[row.tally].scope, left, weight_of.get(group[0], 0), daemons

    def _balances(self, workload: int) -> list[SpreadRow]:
        return [row for row in self._rows[workload].spreads if len(row.rule.members) == 1]

    def shape(self, workload: int) -> Hashable:
        """Return a value that is equal for workloads with the same places."""
        if self._rows[workload].affinities:
            return workload
        return (
            self._problem.profile[workload],
            self._supply.demand[workload].tobytes(),
            *self._limits([workload]),
            *((row.rule.over, id(row.eligible), *row.rule[5:8]) for row in self._balances(workload)),
        )

    def per_candidate(self, workload: int) -> Ints:
        """Return the most replicas that one machine of each candidate could run."""
        problem, supply = self._problem, self._supply
        group = [workload, *self._companions(workload)]
        room = supply.room - supply.demand[group[1:]].sum(axis=0) if group[1:] else supply.room
        possible = supply.usable & (problem.access[problem.profile[group]] != BARRED).all(axis=0)
        for rule in (
            need.rule for each in group for need in self._rows[each].affinities if need.rule.over == "machine"
        ):
            reach = np.zeros_like(possible)
            for partner in rule.partners:
                reach |= self._daemons.get(partner, problem.high[partner] > 0)
            possible &= reach & (room >= 0).all(axis=1)
        most: Ints = np.where(possible, MAX_REPLICAS, 0)
        for column, amount in enumerate(supply.demand[workload].tolist()):
            if amount:
                most = np.minimum(most, room[:, column] // amount)
        for scope, left, weight, daemons in self._limits(group):
            free = left - sum(taken * self._daemons[daemon] for daemon, taken in daemons)
            allowed = free // weight if weight else np.where(free >= 0, most, 0)
            most = np.where(scope.of_candidate == OUTSIDE, most, np.minimum(most, allowed))
        return most.clip(0)

    def _by_domain(self, scope: Scope, slots: Floats) -> tuple[Floats, float]:
        """Return the places in each domain, and those outside any."""
        found = np.bincount(scope.of_candidate + 1, weights=slots, minlength=len(scope.names) + 1).astype(np.float64)
        return found[1:], float(found[0])

    def _spread(self, row: SpreadRow, slots: Floats) -> float:
        rule, scope = row.rule, self._problem.tallies.all[row.tally].scope
        machines = slots if scope.per_machine else self._by_domain(scope, slots)[0]
        inside = machines[row.domains]
        elsewhere = np.delete(machines, row.domains).sum()
        if rule.max_per_domain is not None:
            inside = np.minimum(inside, rule.max_per_domain)
        if rule.max_skew is not None and len(inside):
            inside = np.minimum(inside, inside.min() + rule.max_skew)
        occupied = np.count_nonzero(inside) + (elsewhere if scope.per_machine else 0)
        return float(inside.sum() + elsewhere) if occupied >= rule.min_domains else 0.0

    def most(self, workload: int) -> float:
        """Return a count of replicas that no valid layout passes."""
        problem, supply, per_candidate = self._problem, self._supply, self.per_candidate(workload)
        slots, bounds = supply.each(per_candidate), [supply.total(per_candidate)]
        bounds += [self._spread(row, slots) for row in self._balances(workload)]
        for scope, left, weight, _ in self._limits([workload]):
            if weight and not scope.per_machine:
                inside, outside = self._by_domain(scope, slots)
                bounds.append(float(np.minimum(inside, left // weight).sum()) + outside)
        # Each machine that it runs on takes a replica of each companion.
        bounds += [float(problem.high[each] * per_candidate.max(initial=0)) for each in self._companions(workload)]
        return min(bounds)


def slot_shortages(problem: Problem, supply: FleetCapacity) -> Iterator[Shortage]:
    slots, known = Slots(problem, supply), {}
    for workload in np.flatnonzero(problem.low).tolist():
        if (shape := slots.shape(workload)) not in known:
            known[shape] = slots.most(workload)
        if exceeds(low := int(problem.low[workload]), known[shape]):
            subject = problem.workloads[workload]
            machines = f"at most {int(known[shape]):,}" if known[shape] else "none"
            message = f"{subject.name} needs {counted(low, 'replica')}, and these rules leave room for {machines}"
            yield Shortage(Source.of("replicas", subject), (workload,), message, missing=low - int(known[shape]))
