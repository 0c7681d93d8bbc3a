"""Among end states that tie on every goal, take one with fewer detours, and then with fewer waves."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from fleetplan.operations.plan.restrictions import free_room_only
from fleetplan.operations.plan.route_trials import Reachable, judged
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, settle
from fleetplan.problem.problem import Problem
from fleetplan.rollout.actions import detours_of
from fleetplan.rollout.order import Route
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan_models.resolved import ResolvedMachine

# Every start, and then every stop.
_PLAIN_WAVES = 2


def _kind(machine: ResolvedMachine) -> Hashable:
    return machine.instance_type, machine.zone, machine.market, machine.pool


def _stand_ins(problem: Problem, layout: Layout) -> Iterator[tuple[int, int]]:
    """Pair each purchase with a machine of its kind that is empty today, and that the layout releases."""
    idle = defaultdict(list)
    for machine in np.setdiff1d(np.flatnonzero(~layout.on), problem.running_machine)[::-1].tolist():
        if not problem.candidates[machine].down and problem.candidates[machine].name not in problem.fleet.drained:
            idle[_kind(problem.candidates[machine])].append(machine)
    for bought in range(problem.declared, len(layout.candidates)) if idle else ():
        if alike := idle[_kind(problem.candidates[layout.candidates[bought]])]:
            yield bought, alike.pop()


def reuse_idle_machines(incumbent: Incumbent, found: Solution, run: PlanRun) -> Solution:
    """Keep an empty machine instead of releasing it and buying its like, if no goal suffers.

    Args:
        incumbent: Has the rules and the goals.
        found: The best end state.
        run: The time for finding fallbacks.
    """
    problem, layout = incumbent.problem, found.layout
    pairs = list(_stand_ins(problem, layout))
    if not pairs:
        return found
    bought, kept = np.array(pairs).T
    number, on = np.arange(len(layout.candidates)), layout.on.copy()
    number[bought], on[bought], on[kept] = kept, False, True
    reusing = settle(problem, layout.candidates, layout.workload, number[layout.machine], layout.devices, keep_on=on)
    solution = judged(incumbent, reusing, run)
    return solution if solution and solution.objectives <= found.objectives else found


def _length(problem: Problem, route: Route) -> tuple[int, int]:
    unnamed = [""] * len(route.target.candidates)
    return len(detours_of(problem, unnamed, route)), len(route.waves)


def _ties(incumbent: Incumbent, found: Reachable, run: PlanRun, runners_up: int) -> Iterator[Solution]:
    """Yield end states that are as good: one that needs no room to be freed, and then the runners-up."""
    problem, excluded = incumbent.problem, [found.solution.layout]

    def search(variant: Problem, exclude: Sequence[Layout]) -> Solution | None:
        def is_tie(other: Incumbent) -> bool:
            return other.solution is not None and other.solution.objectives <= found.solution.objectives

        other = run.search_again(variant, [], exclude, enough=is_tie)
        return other.solution if is_tie(other) else None

    in_free_room = problem.derive(add=free_room_only(problem))
    if audit(in_free_room, found.solution.layout).broken and (tie := search(in_free_room, ())):
        yield tie
    for _ in range(runners_up):
        if not (run.clock.left and (tie := search(problem, excluded))):
            return
        excluded.append(tie.layout)
        yield tie


def shortest_route(incumbent: Incumbent, found: Reachable, run: PlanRun) -> Reachable:
    """Return an end state that is as good as one in hand, with the shortest rollout that a brief search finds.

    Args:
        incumbent: The main search's. Only one that has finished leaves time for this.
        found: Its best end state, with a rollout.
        run: The options, and the time that is left.
    """
    problem, params = incumbent.problem, run.params.reachability
    changing_waves = sum(bool(wave.starts or wave.stops) for wave in found.route.waves)
    if not incumbent.finished or changing_waves <= _PLAIN_WAVES or not run.clock.left:
        return found
    detours, _ = shortest = _length(problem, found.route)
    if not detours and len(found.solution.layout.workload) > params.tied_replicas:
        return found
    run = run.within(min(params.tie_seconds, params.runner_up_share * run.clock.left))
    ties = _ties(incumbent, found, run, runners_up=params.tied_runners_up if detours else 0)
    for tie in ties:
        route = run.order(problem, tie.layout)
        if isinstance(route, Route) and _length(problem, route) < shortest:
            found, shortest = Reachable(tie, route), _length(problem, route)
        detours, _ = shortest
        if not detours:
            break
    return found
