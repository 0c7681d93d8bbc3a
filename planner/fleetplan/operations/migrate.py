"""Move a workload into a sovereign group, under every rule."""

from collections.abc import Callable, Sequence

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.plan.plan import moves_first, plan_problem, with_overrides
from fleetplan.problem.primitives import Filter, Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.registry import compile_rules
from fleetplan.problem.rules.selection import OneOf
from fleetplan.solve.clock import command_clock
from fleetplan.verifier.pace import with_migration
from fleetplan_models.conflict import Cause
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan, Progress
from fleetplan_models.rollout import Migration

_MOST_NAMED = 8


def _shut_out(problem: Problem, at: int, members: Sequence[int], group: str) -> Cause | None:
    """Say why no machine of the group could ever take the workload, if that is so."""
    reasons = []
    for machine_index in members:
        machine, name = problem.candidates[machine_index], problem.workloads[at].name
        found = [miss.reason for rule in problem.filters[at] if (miss := rule.test.check(machine))]
        sizes = zip(problem.resources, problem.demand[at], problem.room[machine_index], strict=True)
        found += [f"it has too little {resource.name}" for resource, amount, room in sizes if amount > room]
        if not found:
            return None
        reasons.append(f"{machine.name or machine.instance_type}: {found[0]}")
    rest = f"; and {len(reasons) - _MOST_NAMED} more" if len(reasons) > _MOST_NAMED else ""
    message = f"no machine of the group {group} admits {name} ({'; '.join(reasons[:_MOST_NAMED])}{rest})"
    return Cause(rule="group", workload=name, message=message)


def migrate(
    fleet: Fleet,
    workload: str,
    to: str,
    *,
    max_moves: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    repeatable: bool = False,
    max_parallel: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    started: float | None = None,
) -> Plan:
    """Return the plan of fewest moves that has every replica of a workload in the group `to`.

    An appliance moves unless it says `movable = false` itself. The plan's `downtime` says when it is down.
    """
    clock = command_clock(time_limit, started, repeatable)
    declared = resolve_fleet(fleet)
    at, members = declared.find_workload(workload), declared.find_group(to)
    if declared.workloads[at].daemon:
        raise InputError(f"{workload!r} is a daemon, which runs on every machine and does not migrate")
    if not declared.workloads[at].spec.running:
        raise InputError(f"{workload!r} is not running anywhere; to place it in a group, use `admit --group`")
    migration = Migration(workload=workload, to=to)
    asked = with_overrides(with_migration(fleet, Plan(migration=migration)), moves_first(fleet), max_moves)
    resolved = resolve_fleet(asked)
    inside = Filter(Source("group", "--to", "", ""), at, OneOf("sovereign_group", (to,)))
    problem = Problem(resolved, [*compile_rules(resolved), inside])
    members += [
        machine for machine, offer in enumerate(resolved.offers, problem.declared) if offer.sovereign_group == to
    ]
    if cause := _shut_out(problem, at, members, to):
        return Plan(status="infeasible", conflict=(cause,), migration=migration).with_fleet(fleet)
    found = plan_problem(
        asked,
        problem,
        clock,
        max_moves=max_moves,
        seed=seed,
        workers=workers,
        max_parallel=max_parallel,
        on_progress=on_progress,
        made_for=fleet,
    )
    return found.model_copy(update={"migration": migration})
