"""Empty some machines, and do nothing else."""

from collections.abc import Mapping
from typing import Unpack

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.job.machines import Names, choose_machines
from fleetplan.operations.job.plan import moves_first, plan_job
from fleetplan.operations.job.problem import job_problem
from fleetplan.operations.plan.plan import with_overrides
from fleetplan.operations.plan.run import PlanRun
from fleetplan.solve.options import PlanKeywords, SearchOptions
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Job


def drain(
    fleet: Fleet,
    machines: Names = (),
    *,
    pools: Names = (),
    zones: Names = (),
    labels: Mapping[str, Names] | None = None,
    keep: bool = False,
    **keywords: Unpack[PlanKeywords],
) -> Plan:
    """Return a plan that leaves only daemons on some machines. Unless `goals` says otherwise, it moves the least.

    It releases no other machine and mends nothing else. Its `standing` lists what was broken before and still is.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        machines: The name of the machine to empty, or several.
        pools: Empty the machines of this pool too, or of several.
        zones: Likewise. With `pools` or `labels`, a machine must pass each.
        labels: Likewise, by a value or several for each key.
        keep: Whether they stay on. Otherwise they are released, like any empty machine with a price.
        **keywords: The same as those of `plan`.
    """
    options = SearchOptions.from_keywords(keywords, PlanKeywords)
    clock = options.start_clock()
    names = choose_machines(resolve_fleet(fleet), machines, pools=pools, zones=zones, labels=labels)
    if not names:
        raise InputError("name at least one machine to drain, or choose some by pool, zone or label")
    asked = with_overrides(fleet, options.goals or moves_first(fleet), options.max_moves)
    problem = job_problem(resolve_fleet(asked), Job(kind="drain", machines=names, keep=keep))
    return plan_job(asked, problem, PlanRun(options, clock), made_for=fleet)
