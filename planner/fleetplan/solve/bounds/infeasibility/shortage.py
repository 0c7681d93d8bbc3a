"""Counting arguments that prove a problem infeasible, with no solver and in about the time it takes to compile it."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import sum_by
from fleetplan.problem.primitives import Ceiling, Pin, TopologySpread
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity, Shortage, exceeds, fewest
from fleetplan.solve.bounds.infeasibility.slots import slot_shortages
from fleetplan.solve.bounds.infeasibility.volumes import pool_shortages
from fleetplan_models.quantities import show_amount

__all__ = ["Shortage", "find_shortage"]


def _overfull(problem: Problem, supply: FleetCapacity) -> Iterator[Shortage]:
    """Find a machine that cannot hold what may never leave it: its daemons, and replicas that are not movable."""
    held = problem.pinned & (problem.keepable == [len(replicas) for replicas in problem.running])
    staying = held[problem.running_workload]
    workloads, machines = problem.running_workload[staying], problem.running_machine[staying]
    hosting = np.zeros(len(problem.candidates), dtype=np.bool_)
    for reach in problem.daemons.values():
        hosting |= reach & ~problem.releasable
    hosting[machines] = True
    free = supply.room - sum_by(machines, supply.demand[workloads], len(problem.candidates))
    for candidate, column in np.argwhere((free < 0) & hosting[:, None]).tolist():
        short = show_amount(supply.names[column], -int(free[candidate, column]))
        message = f"machine {problem.candidates[candidate].name} is {short} short for what may not leave it"
        yield Shortage(supply.sources[column], tuple(np.unique(workloads[machines == candidate]).tolist()), message)


def _forced_moves(problem: Problem, supply: FleetCapacity) -> Iterator[Shortage]:
    workload, machines = problem.running_workload, problem.running_machine
    may_stay = problem.access[problem.profile[workload], machines] != BARRED
    may_stay &= (supply.demand[workload] <= supply.room[machines]).all(axis=1)
    forced = (problem.keepable - problem.totals(workload[may_stay])).clip(0)
    for pin in problem.all(Pin):
        if forced[pin.workload]:
            homes = (
                problem.candidates[candidate].name for candidate in machines[(workload == pin.workload) & ~may_stay]
            )
            message = f"{problem.workloads[pin.workload].name} may not move, and cannot stay on {next(homes)}"
            yield Shortage(pin.source, (pin.workload,), message)
    for rule in problem.all(Ceiling):
        if rule.goal == "moves" and (total := int(forced.sum())) > rule.most:
            message = f"at most {rule.most} may move, and {total:,} cannot stay where they run"
            yield Shortage(rule.source, fewest(forced.astype(np.float64), float(rule.most)), message)


def _too_few_domains(problem: Problem, _: FleetCapacity) -> Iterator[Shortage]:
    for rule in problem.all(TopologySpread):
        if rule.weight is None and rule.min_domains and rule.min_domains > problem.high[list(rule.members)].sum():
            name = problem.workloads[rule.workload].name
            yield Shortage(rule.source, (rule.workload,), f"{name} has too few replicas for {rule.min_domains} domains")


def _crowded_limits(problem: Problem, supply: FleetCapacity) -> Iterator[Shortage]:
    """Find a limit that several workloads share, and that leaves too few places for them all."""
    for rule, tally, _ in problem.tallies.limits:
        if rule.guard is not None or len(rule.members) < 2:
            continue
        scope, members, weights = problem.tallies.all[tally]
        counted = [each for each in members if problem.low[each]]
        wanted = float(problem.low[list(members)] @ np.array(weights, dtype=np.float64))
        reach = supply.usable & (problem.access[np.unique(problem.profile[counted])] != BARRED).any(axis=0)
        if scope.per_machine:
            daemons = (pair for pair in zip(members, weights, strict=True) if pair[0] in problem.daemons)
            free = rule.ceiling - sum(weight * problem.daemons[each] for each, weight in daemons)
            has = supply.total((free * reach).clip(0))
        else:
            domains = np.unique(scope.of_candidate[reach & (supply.copies > 0)])
            has = np.inf if OUTSIDE in domains else float(rule.ceiling * len(domains))
        if exceeds(wanted, has):
            message = f"{int(wanted):,} are asked for in all, and there is a place for {int(has):,}"
            yield Shortage(rule.source, tuple(counted), message, missing=int(wanted - has))


def _least_bill(problem: Problem, supply: FleetCapacity, column: int) -> float:
    """Return the cost of the cheapest fractions of machines that add up to the demand for one resource."""
    room = np.where(supply.usable, supply.room[:, column], 0).astype(np.float64)
    lacking = float(problem.low @ supply.demand[:, column].astype(np.float64)) - room[~problem.releasable].sum()
    candidates = np.flatnonzero(problem.releasable & (room > 0) & (supply.copies > 0))
    rates = problem.pricing.list_price[candidates] / room[candidates]
    order = np.argsort(rates)
    bought = np.minimum(supply.each(room)[candidates[order]].cumsum(), max(0.0, lacking))
    return float(rates[order] @ np.diff(bought, prepend=0.0))


def _over_budget(problem: Problem, supply: FleetCapacity) -> Iterator[Shortage]:
    for rule in problem.all(Ceiling):
        if rule.goal != "cost":
            continue
        pricing = problem.pricing
        if problem.fleet.spec.commitments:
            least = float(pricing.bill({}, pricing.least_commit).total)
        else:
            extra = max((_least_bill(problem, supply, column) for column in range(len(supply.names))), default=0.0)
            least = float(pricing.list_price[~problem.releasable].sum()) + extra
        if Fraction(least) > rule.most * Fraction(1 + 1e-9):
            message = f"the budget is {float(rule.most):g} an hour, and no plan costs less than {least:g}"
            yield Shortage(rule.source, tuple(np.flatnonzero(problem.low).tolist()), message)


# Those that involve the fewest rules come first.
_ARGUMENTS = (
    _too_few_domains,
    _overfull,
    slot_shortages,
    _forced_moves,
    _crowded_limits,
    pool_shortages,
    _over_budget,
)


@per_object
def find_shortage(problem: Problem) -> Shortage | None:
    """Return a proof that no layout is valid, or None, which proves nothing."""
    supply = FleetCapacity(problem)
    return next((found for argument in _ARGUMENTS for found in argument(problem, supply)), None)
