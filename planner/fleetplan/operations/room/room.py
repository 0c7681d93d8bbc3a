"""How many more replicas of a workload fit on the declared machines: as things stand, and after repacking."""

import math
from dataclasses import replace

import numpy as np

from fleetplan.explainer.amend import recounted
from fleetplan.explainer.binding import binding_causes
from fleetplan.explainer.causes import causes_of, located
from fleetplan.explainer.conflict import attempt, find_conflict, has_time, is_large
from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.operations.room.as_it_stands import fill_up
from fleetplan.operations.room.narrowing import partners_of
from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Primitive, PurchaseLimit, Source, TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.registry import compile_rules
from fleetplan.problem.subsets import is_hard
from fleetplan.solve.admission.compatibility import layered_fleet
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity
from fleetplan.solve.bounds.infeasibility.slots import Slots
from fleetplan.solve.clock import Clock, command_clock
from fleetplan.solve.portfolio.search import search
from fleetplan_models.conflict import Cause
from fleetplan_models.errors import InputError
from fleetplan_models.explanation import Room
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_REPLICAS

# Counting stops here, and the answer says "at least".
_MOST_COUNTED = 100_000
# A workload that no count bounds is taken to be unlimited once this many fit.
_PLENTY = 1_000
_NO_PURCHASE = Source("room", "room", "", "")


def _growing(fleet: ResolvedFleet, workload: int, low: int, high: int) -> Problem:
    """Return the problem in which one workload and its partners may grow, and all others keep what they run."""
    partners, workloads = partners_of(fleet, workload), []
    for index, each in enumerate(fleet.workloads):
        kept = min(len(each.spec.running), each.high)
        least, most = (low, high) if index == workload else (kept, each.high if index in partners else kept)
        workloads.append(recounted(each, least, most, int(index == workload)))
    grown, rules = replace(fleet, workloads=tuple(workloads)), list[Primitive]()
    for rule in filter(is_hard, compile_rules(grown)):
        # Replicas that are missing anyway are not asked for, so neither are the domains that they would fill.
        if isinstance(rule, TopologySpread) and rule.workload != workload:
            rule = rule._replace(min_domains=min(rule.min_domains, workloads[rule.workload].low))
        rules.append(rule)
    offers = tuple(range(len(fleet.machines), len(fleet.candidates)))
    return Problem(
        grown, [*rules, *([PurchaseLimit(_NO_PURCHASE, offers, 0)] if offers else [])], ["replicas", "moves"]
    )


def _counted_bound(problem: Problem, workload: int) -> int:
    """Return a count that no repacking passes: by its places in an empty fleet, and by what the others leave."""
    supply = FleetCapacity(problem)
    bounds = [MAX_REPLICAS, Slots(problem, supply).most(workload)]
    for column in np.flatnonzero(supply.demand[workload]).tolist():
        demand = supply.demand[:, column].astype(np.float64)
        free = supply.total(supply.room[:, column] * supply.usable) - float(problem.low @ demand)
        bounds.append(free / demand[workload] + 1e-6)
    return max(0, math.floor(min(bounds)))


def _stops(problem: Problem, clock: Clock, *, proved: bool) -> tuple[Cause, ...]:
    """Return the rules that make a problem infeasible, apart from the counts that were asked for."""
    conflict = find_conflict(problem, clock, proved=proved)
    causes = causes_of(problem, conflict) if conflict else ()
    return tuple(cause for cause in causes if cause.rule not in ("replicas", _NO_PURCHASE.rule))


def _blockers(problem: Problem, layout: Layout, workload: int) -> tuple[Cause, ...]:
    ledger = Ledger(problem, layout)
    for machine in np.flatnonzero(~layout.on).tolist():
        ledger.switch_on(machine)
    return binding_causes(ledger, workload)


def _by_aiming(fleet: ResolvedFleet, workload: int, fits: int, most: int, clock: Clock, seed: int) -> list[Layout]:
    """Ask outright for the most, and then for less. On a large fleet that gets further than adding one at a time."""
    target = most
    while target > fits and has_time(clock):
        asked = _growing(fleet, workload, target, target)
        found = attempt(Problem(asked.fleet, asked.primitives, ()), clock.part(max(2.0, clock.left * 0.6)), seed)
        if found.layout is not None:
            return [found.layout]
        target = (fits + target) // 2
    return []


def room(
    fleet: Fleet,
    workload: str,
    *,
    constraints: str | None = None,
    provider_constraints: str | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    started: float | None = None,
) -> Room:
    """Count how many more replicas fit beyond those that run, whatever count is declared. Nothing is bought."""
    clock = command_clock(time_limit, started)
    resolved = layered_fleet(fleet, [workload], constraints, provider_constraints)
    index = resolved.find_workload(workload)
    subject = resolved.workloads[index]
    if subject.daemon:
        raise InputError(f"{workload!r} is a daemon: it runs once on each machine, so there is no more to fit")
    running, single = len(subject.spec.running), subject.spec.archetype == "appliance"
    open_ended = _growing(resolved, index, 0, 1 if single else MAX_REPLICAS)
    bound = min(_counted_bound(open_ended, index), int(open_ended.high[index]))
    unbounded = bound == MAX_REPLICAS and not any(subject.requests.values())
    most = 1 if single else running + (_PLENTY if unbounded else _MOST_COUNTED)
    now = fill_up(open_ended, index, most, clock.part(max(1.0, clock.left / 2)))
    answer = Room(workload=workload, running=running, now=now.more, binds_now=now.binds, repacked=now.more)
    if not now.full and single:
        only = (located(resolved.spec, Source.of("replicas", subject, "archetype"), "an appliance has one replica"),)
        return answer.replace(binds_now=only, at_most=now.more, binds_repacked=only)
    if not now.full:
        return answer.replace(now=None, repacked=None) if unbounded else answer.replace(counted_all=False)
    problem = _growing(resolved, index, 0, max(1, min(bound, most)))
    starts = [now.layout]
    if is_large(problem):
        starts += _by_aiming(resolved, index, running + now.more, min(bound, most), clock.part(clock.left / 2), seed)
    incumbent = search(problem, clock.part(clock.left * 0.7), seed=seed, workers=workers, start=starts)
    if incumbent.solution is None:
        if not incumbent.infeasible:
            return answer.replace(binds_repacked=now.binds)
        # What runs breaks a rule that no move mends.
        return answer.replace(repacked=0, at_most=0, binds_repacked=_stops(problem, clock, proved=True))
    count, limit = (
        int(incumbent.solution.goals["replicas"]),
        min(bound, math.floor(incumbent.bounds().get("replicas", bound))),
    )
    binds = _stops(_growing(resolved, index, count + 1, count + 1), clock, proved=limit <= count < most)
    return answer.replace(
        repacked=max(0, count - running),
        at_most=None if limit >= most > 1 else max(0, limit - running),
        moves=int(incumbent.solution.goals["moves"]),
        binds_repacked=binds or _blockers(problem, incumbent.solution.layout, index),
    )
