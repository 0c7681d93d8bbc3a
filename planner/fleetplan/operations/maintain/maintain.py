"""Take every machine down once, in as few rounds as can be found."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Unpack

from fleetplan.operations.maintain.causes import NO_WAY_BACK, group_too_small, unfinished_rollout, workload_in_the_way
from fleetplan.operations.maintain.lower_bound import fewest_rounds
from fleetplan.operations.maintain.schedule import Schedule, schedule
from fleetplan.operations.maintain.tolerance import small_groups, votes_in
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.rollout.actions import Waves, actions_of
from fleetplan.rollout.order import Route, order
from fleetplan.rollout.snapshot import Snapshot
from fleetplan.rollout.state import Wave
from fleetplan.solve.clock import Clock
from fleetplan.solve.options import SearchOptions, TimeKeywords
from fleetplan.verifier.end_state import read_end_state
from fleetplan.verifier.index import index_fleet
from fleetplan.verifier.waves import check_waves
from fleetplan_models.fleet import Fleet
from fleetplan_models.maintenance import Maintenance, Round

# Further orders of the machines are tried until about this many machines and replicas have been gone through.
_SHUFFLE_EFFORT = 10_000
_MOST_SHUFFLES = 60
_MOST_CAUSES = 50
# The rest of the time is for the way back and the verifier.
_SEARCH_SHARE = 0.8


class MaintainKeywords(TimeKeywords, total=False):
    """The search keywords of `maintain`."""

    seed: int
    max_parallel: int | None


def _machine_orders(problem: Problem, machines: Sequence[int], seed: int) -> Iterator[list[int]]:
    """Yield orders to try. Voters and the machines of immovable replicas come first, as a round takes few of them."""

    def is_no_voter(machine: int) -> bool:
        return not votes_in(problem.candidates[machine])

    with_immovable = set(problem.running_machine[problem.pinned[problem.running_workload]].tolist())
    yield sorted(machines, key=lambda machine: (is_no_voter(machine), machine not in with_immovable))

    effort = 1 + len(machines) + len(problem.running_machine)
    generator = random.Random(seed)
    shuffled = list(machines)
    for _ in range(min(_MOST_SHUFFLES, _SHUFFLE_EFFORT // effort)):
        generator.shuffle(shuffled)
        yield sorted(shuffled, key=is_no_voter)


def _best_schedule(
    problem: Problem, first: Layout, machines: Sequence[int], options: SearchOptions, clock: Clock
) -> Schedule | None:
    """Schedule greedily from one order after another, until the lower bound is met. Return None for lack of time."""
    lower_bound = fewest_rounds(problem, machines)
    best = None
    for ordered in _machine_orders(problem, machines, options.seed):
        found = schedule(problem, first, ordered, options.max_parallel, clock)
        if found is None:
            break
        if best is None or found.objective < best.objective:
            best = found
        if not found.skipped and len(found.rounds) == lower_bound:
            break
    return best


def _way_back(problem: Problem, first: Layout, last: Layout, max_parallel: int | None) -> list[Wave] | None:
    """Return no waves if the fleet may stay as the rounds leave it, and None if it may not and cannot go back."""
    if audit(problem, first).broken:
        return []
    if not problem.survival and not audit(problem, last).broken:
        return []
    route = order(problem, first, origin=Snapshot.of(last), max_parallel=max_parallel)
    return route.waves if isinstance(route, Route) else None


def _names(problem: Problem, machines: Iterable[int]) -> tuple[str, ...]:
    return tuple(problem.candidates[machine].name for machine in machines)


def _verified_waves(fleet: Fleet, problem: Problem, route: Route) -> Waves:
    """Name a route's actions, and hold them to the verifier."""
    waves = actions_of(problem, _names(problem, range(problem.declared)), route)
    plan = end_state(problem, route.target).model_copy(update={"waves": waves})
    for fault in check_waves(read_end_state(index_fleet(fleet), plan), plan):
        raise RuntimeError(f"the schedule failed its own check, which is a bug in fleetplan: {fault.message}")
    return waves


def _named(fleet: Fleet, problem: Problem, first: Layout, found: Schedule, back: list[Wave]) -> Maintenance:
    """Name the rounds and the way back, having verified all their waves end to end."""
    forward = [wave for each in found.rounds for wave in each.waves]
    route = Route(Snapshot.of(first), first if back else found.end, forward + back)
    waves = iter(_verified_waves(fleet, problem, route))
    rounds = tuple(
        Round(
            machines=_names(problem, each.machines),
            waves=tuple(islice(waves, len(each.waves))),
            moves=each.moves,
            down={problem.workloads[workload].name: count for workload, count in sorted(each.down.items())},
        )
        for each in found.rounds
    )
    return Maintenance(status="feasible", rounds=rounds, restore=tuple(waves))


def _status(found: Schedule, lower_bound: int, *, complete: bool) -> str:
    if not complete:
        return "partial" if found.rounds else "blocked"
    return "optimal" if len(found.rounds) == lower_bound else "feasible"


def maintain(fleet: Fleet, *, group: str | None = None, **keywords: Unpack[MaintainKeywords]) -> Maintenance:
    """Return rounds that take down each machine once, with what must move before each round.

    Every workload keeps its budget, and every sovereign group loses one voter at a time and keeps a majority.

    Args:
        fleet: The fleet, with what runs on it.
        group: Take down only the machines of this sovereign group.
        **keywords: `time_limit`, `started`, `seed` and `max_parallel`, as for `plan`.
    """
    options = SearchOptions.from_keywords(keywords, MaintainKeywords)
    clock = options.start_clock()
    problem = compile_fleet(fleet)
    wanted = range(problem.declared) if group is None else problem.fleet.find_group(group)
    if cause := unfinished_rollout(problem):
        return Maintenance(status="blocked", conflict=(cause,), skipped=_names(problem, wanted))

    too_small = {name: voters for name, voters in small_groups(problem).items() if group in (None, name)}
    machines = [machine for machine in wanted if votes_in(problem.candidates[machine]) not in too_small]
    first = running_layout(problem)
    best = _best_schedule(problem, first, machines, options, clock.part(clock.left * _SEARCH_SHARE))
    if best is None:
        return Maintenance(status="unknown", fewest_rounds=fewest_rounds(problem, machines))

    causes = [group_too_small(problem, name, voters) for name, voters in too_small.items()]
    for machine, workload in islice(best.skipped.items(), _MOST_CAUSES):
        causes.append(workload_in_the_way(problem, machine, workload))
    back = _way_back(problem, first, best.end, options.max_parallel)
    if back is None:
        causes.append(NO_WAY_BACK)

    done = best.machines
    lower_bound = fewest_rounds(problem, sorted(done))
    return _named(fleet, problem, first, best, back or []).model_copy(
        update={
            "status": _status(best, lower_bound, complete=not causes),
            "fewest_rounds": lower_bound,
            "skipped": _names(problem, (machine for machine in wanted if machine not in done)),
            "conflict": tuple(causes),
        }
    )
