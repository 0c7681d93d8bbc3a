"""How many more replicas of a workload fit on the declared machines: as things stand, and after repacking."""

import math
from collections import Counter
from typing import Unpack

import numpy as np

from fleetplan.explainer.binding import binding_causes
from fleetplan.explainer.causes import causes_of, located
from fleetplan.explainer.conflict import find_conflict
from fleetplan.explainer.feasibility import attempt, has_time, is_large
from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.operations.room.as_it_stands import Filled, fill_up
from fleetplan.operations.room.growing import NO_PURCHASE, growing
from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.running import running_replicas
from fleetplan.solve.admission.compatibility import layered_fleet
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity
from fleetplan.solve.bounds.infeasibility.slots import Slots
from fleetplan.solve.clock import Clock
from fleetplan.solve.options import SearchOptions, SolverKeywords
from fleetplan.solve.portfolio.search import search
from fleetplan.solve.survive.standing import without_standing_losses
from fleetplan_models.conflict import Cause
from fleetplan_models.errors import InputError
from fleetplan_models.explanation import Room
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_REPLICAS

# Counting stops here, and the answer says "at least".
_MOST_COUNTED = 100_000
# A workload that no count bounds is taken to be unlimited once this many fit.
_PLENTY = 1_000
# Added to a quotient of floats, so that an exact fit is not rounded down.
_ROUNDING = 1e-6
# Shares of the time left: for filling up with nothing moved, for all fixed counts, for each one, and for the search.
_FILL_SHARE = 0.5
_BISECTION_SHARE = 0.5
_PROBE_SHARE = 0.6
_SEARCH_SHARE = 0.7
_LEAST_FILL_SECONDS = 1.0
_LEAST_PROBE_SECONDS = 2.0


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
    return tuple(cause for cause in causes if cause.rule not in ("replicas", NO_PURCHASE.rule))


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
        self._running = int(running_replicas(fleet).counts[workload])
        self._is_appliance = self._subject.spec.archetype == "appliance"
        self._open_ended = growing(fleet, workload, 0, 1 if self._is_appliance else MAX_REPLICAS)
        # No repacking passes `_bound`. Counting stops at `_most`.
        self._bound = min(_counted_bound(self._open_ended, workload), int(self._open_ended.high[workload]))
        self._unbounded = self._bound == MAX_REPLICAS and not any(self._subject.requests.values())
        self._most = 1 if self._is_appliance else self._running + (_PLENTY if self._unbounded else _MOST_COUNTED)

    def _exactly(self, count: int) -> Problem:
        return growing(self._fleet, self._workload, count, count)

    def _bisect(self, fits: int, target: int, clock: Clock) -> list[Layout]:
        """Ask outright for a count, and then for less. On a large fleet that gets further than adding one at a time."""
        while target > fits and has_time(clock):
            probe = clock.part(max(_LEAST_PROBE_SECONDS, clock.left * _PROBE_SHARE))
            found = attempt(self._exactly(target).derive(goals=()), probe, self._options.seed)
            if found.layout is not None:
                return [found.layout]
            target = (fits + target) // 2
        return []

    def _by_pool(self, layout: Layout) -> dict[str, int]:
        """Count the replicas that a layout adds in each pool."""
        machines = Counter(layout.machine[layout.workload == self._workload].tolist())
        machines -= Counter(machine for machine, _ in self._open_ended.running[self._workload])
        pools = (self._fleet.machines[machine].pool for machine in machines.elements())
        return dict(Counter(filter(None, pools)))

    def _never_full(self, answer: Room) -> Room:
        if self._is_appliance and self._clock.left:
            source = Source.of("replicas", self._subject, "archetype")
            only = (located(self._fleet.spec, source, "an appliance has one replica"),)
            return answer.replace(binds_now=only, at_most=answer.now, binds_repacked=only)
        if self._unbounded and self._running + (answer.now or 0) >= self._most:
            return answer.replace(now=None, repacked=None)
        return answer.replace(counted_all=False)

    def _repacked(self, answer: Room, now: Filled) -> Room:
        clock, options = self._clock, self._options
        ceiling = min(self._bound, self._most)
        problem = growing(self._fleet, self._workload, 0, max(1, ceiling))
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

    def _surviving(self, low: int, high: int) -> Problem:
        problem = growing(self._fleet, self._workload, low, high)
        excused, _ = without_standing_losses(problem, self._clock.share(_FILL_SHARE))
        return excused

    def _repacked_to_survive(self, answer: Room, now: Filled) -> Room:
        """Bisect over fixed counts, since `survive` asks nothing for a replica past the minimum."""
        clock, seed = self._clock.share(_SEARCH_SHARE), self._options.seed
        fits, ceiling = self._running + now.more, min(self._bound, self._most)
        found: tuple[Problem, Layout] | None = None
        while fits < ceiling and has_time(clock):
            count = (fits + ceiling + 1) // 2
            problem = self._surviving(count, count)
            probes_left = (ceiling - fits).bit_length()
            if layout := attempt(problem.derive(goals=()), clock.share(1 / probes_left), seed).layout:
                fits, found = count, (problem, layout)
            else:
                ceiling = count - 1
        if found:
            answer = self._with_fewest_moves(answer, *found)
        binds = self._stops_more_than(fits)
        limit = fits if binds else max(fits, self._bound)
        return answer.replace(
            repacked=fits - self._running,
            at_most=None if limit >= self._most > 1 else limit - self._running,
            binds_repacked=binds or now.binds,
        )

    def _with_fewest_moves(self, answer: Room, problem: Problem, layout: Layout) -> Room:
        clock, options = self._clock.share(_PROBE_SHARE), self._options
        fewest = search(problem, clock, seed=options.seed, workers=options.workers, start=[layout]).solution
        if fewest is None or fewest.goals["moves"]:
            return answer.replace(moves=int(fewest.goals["moves"]) if fewest else 0)
        # Round robin can scatter the room that a spare needs, where a better choice moves nothing.
        more = int(problem.low[self._workload]) - self._running
        return answer.replace(now=more, by_pool=self._by_pool(fewest.layout))

    def _stops_more_than(self, count: int) -> tuple[Cause, ...]:
        """Return the rules that are proved to allow no higher count, if any are."""
        problem = self._surviving(count + 1, max(count + 1, min(self._bound, self._most)))
        if attempt(problem.derive(goals=()), self._clock.share(_PROBE_SHARE), self._options.seed).infeasible:
            return _stops(problem, self._clock, proved=True)
        return ()

    def run(self) -> Room:
        filling = self._clock.part(max(_LEAST_FILL_SECONDS, self._clock.left * _FILL_SHARE))
        now = fill_up(self._open_ended, self._workload, self._most, filling)
        answer = Room(
            workload=self._subject.name, running=self._running, now=now.more, binds_now=now.binds, repacked=now.more
        )
        answer = answer.replace(by_pool=self._by_pool(now.layout))
        if not now.full:
            return self._never_full(answer)
        return self._repacked_to_survive(answer, now) if self._open_ended.survival else self._repacked(answer, now)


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
