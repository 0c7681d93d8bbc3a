"""Take every machine down once, in as few rounds as can be found."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from fleetplan.operations.maintain.lower_bound import fewest_rounds
from fleetplan.operations.maintain.round import may_be_down, votes_in
from fleetplan.operations.maintain.schedule import Schedule, schedule
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.rollout.actions import actions_of
from fleetplan.rollout.order import Route, order
from fleetplan.rollout.snapshot import Snapshot
from fleetplan.rollout.state import Wave
from fleetplan.solve.clock import command_clock
from fleetplan.verifier.end_state import read_end_state
from fleetplan.verifier.index import index_fleet
from fleetplan.verifier.waves import check_waves
from fleetplan_models.conflict import Cause
from fleetplan_models.fleet import Fleet
from fleetplan_models.maintenance import Maintenance, Round

# Further orders of the machines are tried until about this many machines and replicas have been gone through.
_SHUFFLE_EFFORT, _MOST_SHUFFLES = 10_000, 60
_MOST_CAUSES = 50


def _small_groups(problem: Problem) -> dict[str, list[int]]:
    """Return the voters of the groups that one voter's absence leaves without a majority."""
    voters = defaultdict(list)
    for machine_index, machine in enumerate(problem.fleet.machines):
        if group := votes_in(machine):
            voters[group].append(machine_index)
    return {group: machines for group, machines in voters.items() if 2 * (len(machines) - 1) <= len(machines)}


def _too_small(problem: Problem, group: str, voters: Sequence[int]) -> Cause:
    names = " and ".join(problem.candidates[machine].name for machine in voters)
    has = f"only the voter{'s' * (len(voters) > 1)} {names}"
    message = f"the group {group} has {has}, so it loses its majority with any one; it needs at least 3 voters"
    return Cause(rule="sovereign_group", message=message)


def _in_the_way(problem: Problem, machine: int, at: int) -> Cause:
    workload = problem.workloads[at]
    spared = "has no more replicas to spare" if may_be_down(problem, at) else "may have no replica down"
    rule, stuck = (
        ("max_unavailable", "no safe move was found") if workload.movable else ("movable", "it is not movable")
    )
    message = f"{problem.candidates[machine].name} cannot go down: {workload.name} {spared}, and {stuck}"
    return Cause(rule=rule, workload=workload.name, message=message)


def _orders(problem: Problem, machines: Sequence[int], seed: int) -> Iterator[list[int]]:
    """Voters and the candidates of immovable replicas come first, as each round can take only a few of them."""
    pinned = set(problem.running_machine[problem.pinned[problem.running_workload]].tolist())
    dice, machine_indices = random.Random(seed), list(machines)
    yield sorted(
        machine_indices, key=lambda machine: (not votes_in(problem.candidates[machine]), machine not in pinned)
    )
    for _ in range(min(_MOST_SHUFFLES, _SHUFFLE_EFFORT // (1 + len(machine_indices) + len(problem.running_machine)))):
        dice.shuffle(machine_indices)
        yield sorted(machine_indices, key=lambda machine: not votes_in(problem.candidates[machine]))


def _way_back(problem: Problem, first: Layout, last: Layout, cap: int | None) -> list[Wave] | None:
    """Return no waves if the fleet may stay as the rounds leave it, and None if it may not and cannot go back."""
    if audit(problem, first).broken or not (problem.survival or audit(problem, last).broken):
        return []
    route = order(problem, first, origin=Snapshot.of(last), max_parallel=cap)
    return route.waves if isinstance(route, Route) else None


def _named(fleet: Fleet, problem: Problem, first: Layout, found: Schedule, back: list[Wave]) -> Maintenance:
    """Name the rounds, having held all their waves, end to end, to the verifier."""
    names, end = [machine.name for machine in problem.fleet.machines], first if back else found.end
    whole = Route(Snapshot.of(first), end, [*(wave for turn in found.turns for wave in turn.waves), *back])
    plan = end_state(problem, end).model_copy(update={"waves": actions_of(problem, names, whole)})
    for _, message in check_waves(read_end_state(index_fleet(fleet), plan), plan):
        raise RuntimeError(f"the schedule failed its own check, which is a bug in fleetplan: {message}")
    waves = iter(plan.waves or ())
    rounds = tuple(
        Round(
            machines=tuple(names[machine_index] for machine_index in turn.machines),
            waves=tuple(islice(waves, len(turn.waves))),
            moves=turn.moves,
            down={problem.workloads[at].name: count for at, count in sorted(turn.down.items())},
        )
        for turn in found.turns
    )
    return Maintenance(status="feasible", rounds=rounds, restore=tuple(waves))


def maintain(
    fleet: Fleet,
    *,
    group: str | None = None,
    max_parallel: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    started: float | None = None,
) -> Maintenance:
    """Return rounds that take down each machine, or each of one group, with what must move before each round.

    Every workload keeps its budget, and every sovereign group loses one voter at a time and keeps a majority.
    """
    clock = command_clock(time_limit, started)
    problem = compile_fleet(fleet)
    wanted = range(problem.declared) if group is None else problem.fleet.find_group(group)
    if busy := next((workload.name for workload in problem.workloads if workload.spec.outdated), None):
        cause = Cause(rule="revision", workload=busy, message=f"{busy} has outdated replicas; finish its rollout first")
        return Maintenance(
            status="blocked", conflict=(cause,), skipped=tuple(problem.candidates[at].name for at in wanted)
        )
    small = {name: voters for name, voters in _small_groups(problem).items() if group in (None, name)}
    machines = [machine for machine in wanted if votes_in(problem.candidates[machine]) not in small]
    first, best, floor = running_layout(problem), None, fewest_rounds(problem, machines)
    search = clock.part(clock.left * 0.8)
    for ordered in _orders(problem, machines, seed):
        found = schedule(problem, first, ordered, max_parallel, search)
        if found and (best is None or found.merit < best.merit):
            best = found
        if found is None or found.merit[:2] == (0, floor):
            break
    if best is None:
        return Maintenance(status="unknown", fewest_rounds=floor)
    causes = [_too_small(problem, name, voters) for name, voters in small.items()]
    causes += [_in_the_way(problem, *entry) for entry in islice(best.skipped.items(), _MOST_CAUSES)]
    if (back := _way_back(problem, first, best.end, max_parallel)) is None:
        causes.append(Cause(rule="waves", message="no safe way back to the first placement was found; plan afterwards"))
    done = {machine for turn in best.turns for machine in turn.machines}
    floor = fewest_rounds(problem, sorted(done)) if best.skipped else floor
    whole = "optimal" if len(best.turns) == floor else "feasible"
    return _named(fleet, problem, first, best, back or []).model_copy(
        update={
            "status": whole if not causes else "partial" if done else "blocked",
            "fewest_rounds": floor,
            "skipped": tuple(problem.candidates[machine].name for machine in wanted if machine not in done),
            "conflict": tuple(causes),
        }
    )
