"""A schedule as a verified plan, and as the rounds that the user reads."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import warnings_of
from fleetplan.fleet.state.basis import basis_of
from fleetplan.operations.maintain.causes import NO_WAY_BACK
from fleetplan.operations.maintain.schedule import Leg, Schedule
from fleetplan.operations.maintain.scheduler import Scheduler
from fleetplan.operations.maintain.searches import mended_by_search
from fleetplan.operations.plan.assemble import assemble
from fleetplan.operations.plan.scores import plain
from fleetplan.problem.problem import Problem
from fleetplan.rollout.order import Route
from fleetplan.rollout.state import Wave
from fleetplan.solve.survive.fallbacks import with_fallbacks
from fleetplan.verifier import broken_rules, measure_goals, standing_faults
from fleetplan_models.conflict import Cause
from fleetplan_models.fleet import Fleet
from fleetplan_models.maintenance import Round
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action, Downtime, Job
from fleetplan_models.verdicts import Violation


class Answer(NamedTuple):
    """A schedule with names. If it ends in a state that breaks a rule, `faults` says so, and it is no plan."""

    rounds: tuple[Round, ...]
    restore: tuple[tuple[Action, ...], ...]
    plan: Plan
    faults: tuple[Cause, ...]


def _later(outage: Downtime, waves: int) -> Downtime:
    return outage.replace(stops_in_wave=outage.stops_in_wave + waves, starts_in_wave=outage.starts_in_wave + waves)


def _timeline(problem: Problem, found: Schedule, back: Leg | None, replace: bool) -> tuple[list[Wave], list[Downtime]]:
    waves: list[Wave] = []
    downtime: list[Downtime] = []

    def follow(leg: Leg) -> None:
        downtime.extend(_later(outage, len(waves)) for outage in leg.downtime)
        waves.extend(leg.waves)

    for each in found.rounds:
        follow(each.leg)
        if not replace:
            waves.append(Wave(maintains=each.machines))
        for workload in each.dark:
            name = problem.workloads[workload].name
            downtime.append(Downtime(workload=name, stops_in_wave=len(waves), starts_in_wave=len(waves)))
    if back:
        follow(back)
    return waves, downtime


def _plan(fleet: Fleet, scheduler: Scheduler, found: Schedule, back: Leg | None, lost: Sequence[Cause]) -> Plan:
    problem, clock = scheduler.problem, scheduler.run.clock
    end = (back.end if back else found.end).layout
    waves, downtime = _timeline(problem, found, back, scheduler.replace)
    machines = tuple(problem.candidates[machine].name for machine in sorted(found.machines))
    job = Job(kind="maintain", machines=machines, keep=not scheduler.replace, after_serial=fleet.history.serial)
    route = Route(found.first.replicas, with_fallbacks(problem, end, lambda: clock.left > 0) or end, waves)
    plan = assemble(
        problem, route, job=job, downtime=tuple(downtime), basis=basis_of(fleet), warnings=warnings_of(fleet)
    )
    goals = measure_goals(fleet, plan)
    findings = {
        "goals": plain({goal: goals[goal] for goal in problem.goals}),
        "standing": (*standing_faults(fleet, plan), *lost),
    }
    return plan.model_copy(update=findings).with_fleet(fleet)


def _end_faults(fleet: Fleet, plan: Plan) -> list[Violation]:
    """Return what a plan's end state breaks. Its waves must break nothing."""
    violations = broken_rules(fleet, plan)
    at_the_end = broken_rules(fleet, plan.model_copy(update={"waves": None})) if violations else []
    on_the_way = [each for each in violations if each.rule not in {other.rule for other in at_the_end}]
    if on_the_way:
        raise RuntimeError(f"the schedule failed its own check, which is a bug in fleetplan: {on_the_way[0].message}")
    return violations


def _way_back(scheduler: Scheduler, found: Schedule, *, must: bool) -> Leg | None:
    """Return the way to the first placement or, if there is none and one `must` be found, to another valid one."""
    back = scheduler.leg(found.end, found.first.layout, thorough=True)
    if not isinstance(back, Leg) and must:
        run = scheduler.run.within(scheduler.run.clock.left / 2)
        if other := mended_by_search(scheduler.problem, found.end, run):
            back = scheduler.leg(found.end, other, thorough=True)
    return back if isinstance(back, Leg) else None


def _rounds(problem: Problem, found: Schedule, plan: Plan, waves: Iterator[tuple[Action, ...]]) -> Iterator[Round]:
    successors = (order.name for order in plan.buy)
    for each in found.rounds:
        machines = each.machines if plan.buy else sorted(each.machines)
        yield Round(
            machines=tuple(problem.candidates[machine].name for machine in machines),
            waves=tuple(islice(waves, len(each.leg.waves))),
            moves=each.leg.moves,
            down={problem.workloads[workload].name: count for workload, count in sorted(each.down.items())},
            replaced_by=tuple(islice(successors, len(machines))),
        )


def answer(fleet: Fleet, scheduler: Scheduler, found: Schedule, lost: Sequence[Cause]) -> Answer:
    """Name a schedule and verify it. Replicas go back if the rounds leave a rule broken, or add to `risk`.

    Args:
        fleet: The user's fleet.
        scheduler: What made the schedule, with the time that is left.
        found: The schedule.
        lost: The losses that the fleet did not survive before it.
    """
    plan = _plan(fleet, scheduler, found, None, lost)
    violations = _end_faults(fleet, plan)
    may_go_back = bool(found.rounds) and not scheduler.replace
    if may_go_back and (violations or plan.risks) and (back := _way_back(scheduler, found, must=bool(violations))):
        plan = _plan(fleet, scheduler, found, back, lost)
        violations = _end_faults(fleet, plan)
    faults = [Cause(rule=each.rule, message=f"after the last round, {each.message}") for each in violations]
    if faults and may_go_back:
        faults.append(NO_WAY_BACK)
    waves = (wave for wave in plan.waves or () if wave[0].action != "maintain")
    rounds = tuple(_rounds(scheduler.problem, found, plan, waves))
    return Answer(rounds, tuple(waves), plan, tuple(faults))
