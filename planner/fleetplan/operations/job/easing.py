"""Ease the rules that a fleet breaks as it stands, so that each fault may stay but not grow."""

from collections.abc import Iterator
from fractions import Fraction
from functools import singledispatchmethod

import numpy as np

from fleetplan.operations.job.broken_domains import BrokenDomains
from fleetplan.operations.job.leeway import leeway
from fleetplan.operations.job.uneven_spreads import UnevenSpreads
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.layout import running_layout, with_only
from fleetplan.problem.placement.net_room import daemon_load
from fleetplan.problem.primitives import (
    Affinity,
    Ceiling,
    Filter,
    Gang,
    Ints,
    Limit,
    Minimum,
    PoolLimit,
    PoolMinimum,
    Primitive,
    Resource,
    ShareLimit,
    TopologySpread,
    Transient,
)
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.rules.closures import DRAIN
from fleetplan.problem.rules.domains import InsideDomains
from fleetplan.problem.supply import amount_used, machines_lacking


class _Easing:
    """Gives what takes the place of each primitive. One that holds as the fleet stands is returned as it is."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        running = running_layout(problem)
        is_drained = np.array([machine.name in problem.fleet.drained for machine in problem.fleet.machines], dtype=bool)
        stays = ~is_drained[running.machine] | problem.is_daemon[running.workload]
        self._is_drained = is_drained
        self._staying = with_only(problem, running, stays, keep_on=running.on)
        measured = Measurement(problem, running)
        self._domains = BrokenDomains(measured, Measurement(problem, self._staying))
        self._spreads = UnevenSpreads(measured)
        barred = problem.access[problem.profile[self._staying.workload], self._staying.machine] == BARRED
        self._strays = set(self._staying.workload[barred].tolist())

    def rules(self) -> list[Primitive]:
        """Return all the problem's primitives, eased."""
        eased = [each for rule in self._problem.primitives for each in self._ease(rule)]
        return [*eased, *self._domains.closures()]

    def _machines_of(self, workload: int) -> Ints:
        return np.array([machine for machine, _ in self._problem.running[workload]], dtype=np.int64)

    @singledispatchmethod
    def _ease(self, rule: Primitive) -> Iterator[Primitive]:
        yield rule

    @_ease.register
    def _filter(self, rule: Filter) -> Iterator[Primitive]:
        may_stay = rule.workload in self._strays and rule.source != DRAIN
        yield rule._replace(starts_only=True) if may_stay else rule

    @_ease.register
    def _resource(self, rule: Resource) -> Iterator[Primitive]:
        more = leeway(self._problem, rule, self._staying)
        yield rule._replace(leeway=more) if more.any() else rule

    @_ease.register
    def _transient(self, rule: Transient) -> Iterator[Primitive]:
        spare, stays_on = rule.spare.copy(), np.flatnonzero(~self._is_drained)
        # Daemons count as new to their machines.
        spare[stays_on] = np.maximum(spare, daemon_load(self._problem, rule.demand))[stays_on]
        yield rule._replace(spare=spare)

    @_ease.register
    def _counted(self, rule: Limit | Affinity) -> Iterator[Primitive]:
        yield from self._domains.exempted(rule)

    @_ease.register
    def _spread(self, rule: TopologySpread) -> Iterator[Primitive]:
        yield from self._spreads.eased(rule)

    @_ease.register
    def _gang(self, rule: Gang) -> Iterator[Primitive]:
        machines = (self._problem.candidates[machine] for machine in self._machines_of(rule.workload))
        domains = frozenset(filter(None, (machine.domain(rule.over) for machine in machines)))
        if len(domains) > 1:
            yield Filter(rule.source, rule.workload, InsideDomains(rule.over, domains), starts_only=True)
        else:
            yield rule

    @_ease.register
    def _share_limit(self, rule: ShareLimit) -> Iterator[Primitive]:
        machines = self._machines_of(rule.workload)
        counted = int(self._problem.masks.passing(rule.test)[machines].sum())
        if counted <= rule.share * len(machines):
            yield rule
            return
        # A share says the same as a count only while the total is fixed.
        total = int(self._problem.high[rule.workload])
        yield rule._replace(share=min(Fraction(counted, max(total, 1)), Fraction(1)))
        yield Minimum(rule.source, rule.workload, total)

    @_ease.register
    def _pool_limit(self, rule: PoolLimit) -> Iterator[Primitive]:
        yield rule._replace(ceiling=max(rule.ceiling, amount_used(rule, self._staying.candidates)))

    @_ease.register
    def _pool_minimum(self, rule: PoolMinimum) -> Iterator[Primitive]:
        yield rule._replace(machines=rule.machines - machines_lacking(rule, self._staying.candidates))

    @_ease.register
    def _ceiling(self, rule: Ceiling) -> Iterator[Primitive]:
        yield rule._replace(most=max(rule.most, self._problem.pricing.standing_cost)) if rule.goal == "cost" else rule


def eased_rules(problem: Problem) -> list[Primitive]:
    """Return the primitives of `problem`, with each that its fleet breaks as it stands eased by just that much."""
    return _Easing(problem).rules()
