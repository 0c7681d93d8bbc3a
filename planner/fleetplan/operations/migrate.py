"""Move a workload into a sovereign group, and do nothing else."""

from collections.abc import Sequence
from typing import Unpack

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.job.plan import moves_first, plan_job
from fleetplan.operations.job.problem import job_problem
from fleetplan.operations.plan.plan import checked_plan, with_overrides
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.primitives import Filter, Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.selection import OneOf
from fleetplan.solve.options import SearchKeywords, SearchOptions
from fleetplan_models.conflict import Cause
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.rollout import Job, Migration

_MOST_NAMED = 8
_TO_GROUP = Source("group", "--to", "", "")


def _check_migrates(workload: ResolvedWorkload) -> None:
    if workload.daemon:
        raise InputError(f"{workload.name!r} is a daemon, which runs on every machine and does not migrate")
    if not workload.spec.running:
        raise InputError(f"{workload.name!r} is not running anywhere; to place it in a group, use `admit --group`")


def _why_barred(problem: Problem, workload: int, candidate: int) -> str | None:
    """Say why a candidate could not take a replica even if it were empty."""
    runs_there = any(machine == candidate for machine, _ in problem.running[workload])
    for rule in problem.filters[workload]:
        if not (rule.starts_only and runs_there) and (miss := rule.test.check(problem.candidates[candidate])):
            return miss.reason
    for resource, amount, room in zip(
        problem.resources, problem.demand[workload], problem.room[candidate], strict=True
    ):
        if amount > room:
            return f"it has too little {resource.name}"
    return None


def _shut_out(problem: Problem, workload: int, candidates: Sequence[int], group: str) -> Cause | None:
    """Say why no machine of the group could ever take the workload, if that is so."""
    reasons = []
    for candidate in candidates:
        reason = _why_barred(problem, workload, candidate)
        if reason is None:
            return None
        machine = problem.candidates[candidate]
        reasons.append(f"{machine.name or machine.instance_type}: {reason}")
    if len(reasons) > _MOST_NAMED:
        reasons[_MOST_NAMED:] = [f"and {len(reasons) - _MOST_NAMED} more"]
    name = problem.workloads[workload].name
    message = f"no machine of the group {group} admits {name} ({'; '.join(reasons)})"
    return Cause(rule="group", workload=name, message=message)


def _offers_in(problem: Problem, group: str) -> list[int]:
    offers = enumerate(problem.fleet.offers, problem.declared)
    return [candidate for candidate, offer in offers if offer.sovereign_group == group]


def _free_to_move(fleet: Fleet, name: str) -> Fleet:
    """Return the fleet in which a migrating appliance is movable, unless it says otherwise itself."""
    workloads = (
        one.replace(movable=True) if one.name == name and one.movable is None else one for one in fleet.workloads
    )
    return fleet.model_copy(update={"workloads": tuple(workloads)})


def migrate(fleet: Fleet, workload: str, to: str, **keywords: Unpack[SearchKeywords]) -> Plan:
    """Return the plan of fewest moves that has every replica of a workload in a sovereign group.

    An appliance moves unless it says `movable = false` itself. The plan's `downtime` says when it is down.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        workload: The name of a workload that runs.
        to: The name of the group.
        **keywords: Those of `plan`, but for `goals`.
    """
    options = SearchOptions.from_keywords(keywords, SearchKeywords)
    clock = options.start_clock()
    declared = resolve_fleet(fleet)
    index, members = declared.find_workload(workload), declared.find_group(to)
    _check_migrates(declared.workloads[index])

    migration = Migration(workload=workload, to=to)
    asked = with_overrides(_free_to_move(fleet, workload), moves_first(fleet), options.max_moves)
    problem = job_problem(resolve_fleet(asked), Job(kind="migrate"))
    if cause := _shut_out(problem, index, [*members, *_offers_in(problem, to)], to):
        refused = Plan(status="infeasible", conflict=(cause,), job=problem.fleet.job, migration=migration)
        return checked_plan(asked, refused, options, fleet)
    in_group = Filter(_TO_GROUP, index, OneOf("sovereign_group", (to,)))
    return plan_job(asked, problem, PlanRun(options, clock), made_for=fleet, filters=[in_group], migration=migration)
