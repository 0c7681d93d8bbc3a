"""How many more replicas of a workload fit on the declared machines: as things stand, and after repacking."""

import math
from dataclasses import replace
from typing import TypeGuard, Unpack

import numpy as np

from fleetplan.explainer.amend import recounted
from fleetplan.explainer.binding import binding_causes
from fleetplan.explainer.causes import causes_of, located
from fleetplan.explainer.conflict import find_conflict
from fleetplan.explainer.feasibility import attempt, has_time, is_large
from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.operations.room.as_it_stands import Filled, fill_up
from fleetplan.operations.room.narrowing import partners_of
from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Primitive, PurchaseLimit, Source, TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import is_hard
from fleetplan.solve.admission.compatibility import layered_fleet
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity
from fleetplan.solve.bounds.infeasibility.slots import Slots
from fleetplan.solve.clock import Clock
from fleetplan.solve.options import SearchOptions, SolverKeywords
from fleetplan.solve.portfolio.search import search
from fleetplan_models.conflict import Cause
from fleetplan_models.errors import InputError
from fleetplan_models.explanation import Room
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Goal
from fleetplan_models.limits import MAX_REPLICAS

# Counting stops here, and the answer says "at least".
_MOST_COUNTED = 100_000
# A workload that no count bounds is taken to be unlimited once this many fit.
_PLENTY = 1_000
_NO_PURCHASE = Source("room", "room", "", "")
_GOALS: tuple[Goal, ...] = ("replicas", "moves")
# Added to a quotient of floats, so that an exact fit is not rounded down.
_ROUNDING = 1e-6
# Shares of the time left: for filling up with nothing moved, for all fixed counts, for each one, and for the search.
_FILL_SHARE = 0.5
_BISECTION_SHARE = 0.5
_PROBE_SHARE = 0.6
_SEARCH_SHARE = 0.7
_LEAST_FILL_SECONDS = 1.0
_LEAST_PROBE_SECONDS = 2.0


def _growing(fleet: ResolvedFleet, workload: int, low: int, high: int) -> Problem:
    """Return the problem in which one workload and its partners may grow, and all others keep what they run."""
    partners = partners_of(fleet, workload)
    workloads = []
    for index, other in enumerate(fleet.workloads):
        kept = min(len(other.spec.running), other.high)
        workloads.append(recounted(other, kept, other.high if index in partners else kept, value=0))
    workloads[workload] = recounted(fleet.workloads[workload], low, high, value=1)
    grown = Problem(replace(fleet, workloads=tuple(workloads)))

    def asks_too_much(rule: Primitive) -> TypeGuard[TopologySpread]:
        """Replicas that are missing anyway are not asked for, so neither are the domains that they would fill."""
        if not isinstance(rule, TopologySpread) or rule.workload == workload:
            return False
        return rule.min_domains > workloads[rule.workload].low

    excessive = filter(asks_too_much, filter(is_hard, grown.primitives))
    added: list[Primitive] = [rule._replace(min_domains=workloads[rule.workload].low) for rule in excessive]
    if fleet.offers:
        added.append(PurchaseLimit(_NO_PURCHASE, tuple(range(grown.declared, len(fleet.candidates))), 0))
    return grown.derive(add=added, drop=lambda rule: not is_hard(rule) or asks_too_much(rule), goals=_GOALS)


def _counted_bound(problem: Problem, workload: int) -> int:
    """Return a count that no repacking passes: by its places in an empty fleet, and by what the others leave."""
    supply = FleetCapacity(problem)
    bounds = [MAX_REPLICAS, Slots(problem, supply).most(workload)]
    for column in np.flatnonzero(supply.demand[workload]).tolist():
        demand = supply.demand[:, column].astype(np.float64)
        free = supply.total(supply.room[:, column] * supply.usable) - float(problem.low @ demand)
        bounds.append(free / demand[workload] + _ROUNDING)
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


class _RoomSearch:
    """Count the replicas that fit: greedily with nothing moved, and then by a search that maximises them.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        workload: Whose replicas are counted.
        options: How to search.
        clock: The time for all of it.
    """

    def __init__(self, fleet: ResolvedFleet, workload: int, options: SearchOptions, clock: Clock) -> None:
        self._fleet = fleet
        self._workload = workload
        self._options = options
        self._clock = clock
        self._subject = fleet.workloads[workload]
        self._running = len(self._subject.spec.running)
        self._is_appliance = self._subject.spec.archetype == "appliance"
        self._open_ended = _growing(fleet, workload, 0, 1 if self._is_appliance else MAX_REPLICAS)
        # No repacking passes `_bound`. Counting stops at `_most`.
        self._bound = min(_counted_bound(self._open_ended, workload), int(self._open_ended.high[workload]))
        self._unbounded = self._bound == MAX_REPLICAS and not any(self._subject.requests.values())
        self._most = 1 if self._is_appliance else self._running + (_PLENTY if self._unbounded else _MOST_COUNTED)

    def _exactly(self, count: int) -> Problem:
        return _growing(self._fleet, self._workload, count, count)

    def _bisect(self, fits: int, target: int, clock: Clock) -> list[Layout]:
        """Ask outright for a count, and then for less. On a large fleet that gets further than adding one at a time."""
        while target > fits and has_time(clock):
            probe = clock.part(max(_LEAST_PROBE_SECONDS, clock.left * _PROBE_SHARE))
            found = attempt(self._exactly(target).derive(goals=()), probe, self._options.seed)
            if found.layout is not None:
                return [found.layout]
            target = (fits + target) // 2
        return []

    def _never_full(self, answer: Room) -> Room:
        if self._is_appliance:
            source = Source.of("replicas", self._subject, "archetype")
            only = (located(self._fleet.spec, source, "an appliance has one replica"),)
            return answer.replace(binds_now=only, at_most=answer.now, binds_repacked=only)
        if self._unbounded:
            return answer.replace(now=None, repacked=None)
        return answer.replace(counted_all=False)

    def _repacked(self, answer: Room, now: Filled) -> Room:
        clock, options = self._clock, self._options
        ceiling = min(self._bound, self._most)
        problem = _growing(self._fleet, self._workload, 0, max(1, ceiling))
        starts = [now.layout]
        if is_large(problem):
            starts += self._bisect(self._running + now.more, ceiling, clock.part(clock.left * _BISECTION_SHARE))
        searching = clock.part(clock.left * _SEARCH_SHARE)
        incumbent = search(problem, searching, seed=options.seed, workers=options.workers, start=starts)
        if incumbent.infeasible:
            # What runs breaks a rule that no move mends.
            return answer.replace(repacked=0, at_most=0, binds_repacked=_stops(problem, clock, proved=True))
        if incumbent.solution is None:
            return answer.replace(binds_repacked=now.binds)
        count = int(incumbent.solution.goals["replicas"])
        limit = min(self._bound, math.floor(incumbent.bounds().get("replicas", self._bound)))
        binds = _stops(self._exactly(count + 1), clock, proved=limit <= count < self._most)
        return answer.replace(
            repacked=max(0, count - self._running),
            at_most=None if limit >= self._most > 1 else max(0, limit - self._running),
            moves=int(incumbent.solution.goals["moves"]),
            binds_repacked=binds or _blockers(problem, incumbent.solution.layout, self._workload),
        )

    def run(self) -> Room:
        filling = self._clock.part(max(_LEAST_FILL_SECONDS, self._clock.left * _FILL_SHARE))
        now = fill_up(self._open_ended, self._workload, self._most, filling)
        answer = Room(
            workload=self._subject.name, running=self._running, now=now.more, binds_now=now.binds, repacked=now.more
        )
        return self._repacked(answer, now) if now.full else self._never_full(answer)


def room(
    fleet: Fleet,
    workload: str,
    *,
    constraints: str | None = None,
    provider_constraints: str | None = None,
    **keywords: Unpack[SolverKeywords],
) -> Room:
    """Count how many more replicas fit beyond those that run, whatever count is declared. Nothing is bought.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        workload: The name of the workload.
        constraints: One more, innermost layer of portable constraints.
        provider_constraints: The same, in the provider's language.
        **keywords: `time_limit`, `started`, `seed`, `workers` and `repeatable`, as for `plan`.
    """
    options = SearchOptions.from_keywords(keywords, SolverKeywords)
    clock = options.start_clock()
    resolved = layered_fleet(fleet, [workload], constraints, provider_constraints)
    index = resolved.find_workload(workload)
    if resolved.workloads[index].daemon:
        raise InputError(f"{workload!r} is a daemon: it runs once on each machine, so there is no more to fit")
    return _RoomSearch(resolved, index, options, clock).run()
