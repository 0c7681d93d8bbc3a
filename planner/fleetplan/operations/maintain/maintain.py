"""Take machines down once each, or replace them, in as few rounds as can be found."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace as with_fields
from itertools import islice
from typing import NamedTuple, Unpack

from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet, warnings_of
from fleetplan.operations.job.machines import Names, choose_machines
from fleetplan.operations.job.problem import job_problem
from fleetplan.operations.maintain.answer import Answer, answer
from fleetplan.operations.maintain.causes import group_too_frail, machine_skipped
from fleetplan.operations.maintain.lower_bound import fewest_rounds
from fleetplan.operations.maintain.replacement import why_irreplaceable
from fleetplan.operations.maintain.schedule import Schedule
from fleetplan.operations.maintain.scheduler import Scheduler
from fleetplan.operations.maintain.tolerance import DEFAULT_MAX_DOWN, frail_groups, most_down, votes_in
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.primitives import Keep
from fleetplan.problem.problem import Problem
from fleetplan.solve.options import SearchOptions, TimeKeywords
from fleetplan.solve.survive.standing import without_standing_losses
from fleetplan_models.conflict import Cause
from fleetplan_models.fleet import Fleet
from fleetplan_models.maintenance import Maintenance
from fleetplan_models.rollout import Job

# Further orders of the machines are tried until about this many machines and replicas have been gone through.
_SHUFFLE_EFFORT = 10_000
_MOST_SHUFFLES = 60
# Under `survive`, each round of each order costs a search for fallbacks.
_ORDERS_UNDER_SURVIVE = 4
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
    first = sorted(machines, key=lambda machine: (is_no_voter(machine), machine not in with_immovable))
    yield first

    effort = 1 + len(machines) + len(problem.running_machine)
    generator = random.Random(seed)
    shuffled = list(machines)
    tried = {tuple(first)}
    for _ in range(min(_MOST_SHUFFLES, _SHUFFLE_EFFORT // effort)):
        generator.shuffle(shuffled)
        if (order := tuple(sorted(shuffled, key=is_no_voter))) not in tried:
            tried.add(order)
            yield list(order)


def _fewest_rounds(scheduler: Scheduler, machines: Sequence[int]) -> int:
    return fewest_rounds(scheduler.problem, machines, scheduler.max_down, replace=scheduler.replace)


def _best_schedule(scheduler: Scheduler, machines: Sequence[int]) -> Schedule | None:
    """Schedule greedily from one order after another, until the lower bound is met. Return None for lack of time."""
    problem, lower_bound = scheduler.problem, _fewest_rounds(scheduler, machines)
    orders = _machine_orders(problem, machines, scheduler.run.options.seed)
    best = None
    for ordered in islice(orders, _ORDERS_UNDER_SURVIVE if problem.survival else None):
        found = scheduler.schedule(ordered)
        if found is None:
            break
        if best is None or found.objective < best.objective:
            best = found
        if not found.skipped and len(found.rounds) == lower_bound:
            break
    if best and problem.survival and not scheduler.replace:
        scheduler.search_for_skipped(best)
    return best


class _Answered(NamedTuple):
    """A schedule, and the same with names."""

    schedule: Schedule
    answer: Answer


def _answered(fleet: Fleet, scheduler: Scheduler, machines: Sequence[int], lost: Sequence[Cause]) -> _Answered | None:
    searching = with_fields(scheduler, run=scheduler.run.within(scheduler.run.clock.left * _SEARCH_SHARE))
    best = _best_schedule(searching, machines)
    return _Answered(best, answer(fleet, scheduler, best, lost)) if best else None


def _problem(fleet: ResolvedFleet, releases: set[int]) -> Problem:
    """Return the job's rules. It names no machine to them, so what is on one that is down counts as running."""
    problem = job_problem(fleet, Job(kind="maintain"))
    return (
        problem.derive(drop=lambda rule: isinstance(rule, Keep) and rule.machine in releases) if releases else problem
    )


def _ruled_out(problem: Problem, wanted: Sequence[int], replace: bool) -> dict[int, Cause]:
    """Return the machines that can have no round, whatever runs on them."""
    if replace:
        hindrances = {machine: why_irreplaceable(problem, machine) for machine in wanted}
        return {
            machine: machine_skipped(problem, machine, why, replace=True) for machine, why in hindrances.items() if why
        }
    frail = {group: group_too_frail(group, voters) for group, voters in frail_groups(problem).items()}
    groups = {machine: votes_in(problem.candidates[machine]) for machine in wanted}
    return {machine: frail[group] for machine, group in groups.items() if group in frail}


def _status(found: Schedule, lower_bound: int, *, complete: bool) -> str:
    if not complete:
        return "partial" if found.rounds else "blocked"
    return "optimal" if len(found.rounds) == lower_bound else "feasible"


def maintain(
    fleet: Fleet,
    machines: Names = (),
    *,
    group: str | None = None,
    pools: Names = (),
    zones: Names = (),
    labels: Mapping[str, Names] | None = None,
    max_down: int | str = DEFAULT_MAX_DOWN,
    replace: bool = False,
    **keywords: Unpack[MaintainKeywords],
) -> Maintenance:
    """Return rounds that take down each machine once, with what must move before each round.

    Every workload keeps its budget, and every sovereign group loses one voter at a time and keeps a majority.

    Args:
        fleet: The fleet, with what runs on it.
        machines: The name of a machine to take, or several. If no argument chooses any, all are taken.
        group: Take the machines of this sovereign group.
        pools: Take those of this pool, or of several. With `group`, `zones` or `labels`, a machine must pass each.
        zones: Likewise.
        labels: Likewise, by a value or several for each key.
        max_down: The most machines in one round, or a percentage of those that are taken, such as "10%".
        replace: Whether each round buys like machines and releases the old ones.
        **keywords: `time_limit`, `started`, `seed` and `max_parallel`, as for `plan`.
    """
    options = SearchOptions.from_keywords(keywords, MaintainKeywords)
    run = PlanRun(options, options.start_clock())
    resolved = resolve_fleet(fleet)
    names = choose_machines(resolved, machines, pools=pools, zones=zones, labels=labels, group=group)
    names = names or tuple(resolved.machine_index)
    most = most_down(max_down, len(names))
    wanted = [resolved.machine_index[name] for name in names]
    problem = _problem(resolved, releases=set(wanted) if replace else set())
    problem, lost = without_standing_losses(problem, run.clock.share(run.params.schedule.standing_losses_share))

    ruled_out = _ruled_out(problem, wanted, replace)
    hopeful = [machine for machine in wanted if machine not in ruled_out]
    scheduler = Scheduler(problem, run, most, replace, one_way=replace)
    found = _answered(fleet, scheduler, hopeful, lost)
    if found and found.answer.faults and found.schedule.rounds and not replace:
        found = _answered(fleet, with_fields(scheduler, one_way=True), hopeful, lost) or found
    if found is None:
        lower_bound = _fewest_rounds(scheduler, hopeful)
        return Maintenance(status="unknown", fewest_rounds=lower_bound, max_down=most, warnings=warnings_of(fleet))

    best, (rounds, restore, plan, faults) = found
    hindered = (machine_skipped(problem, machine, why, replace=replace) for machine, why in best.skipped.items())
    distinct = {cause.message: cause for cause in (*ruled_out.values(), *hindered)}
    causes = (*islice(distinct.values(), _MOST_CAUSES), *faults)
    done = best.machines
    lower_bound = _fewest_rounds(scheduler, sorted(done))
    if causes:
        plan = plan.model_copy(update={"status": "partial", "conflict": causes})
    return Maintenance.model_construct(
        status=_status(best, lower_bound, complete=not causes),
        rounds=rounds,
        fewest_rounds=lower_bound,
        restore=restore,
        skipped=tuple(name for name, machine in zip(names, wanted, strict=True) if machine not in done),
        conflict=causes,
        max_down=most,
        standing=plan.standing,
        warnings=plan.warnings,
        plan=None if faults or (causes and not rounds) else plan,
    )
