"""Empty some machines, under every rule."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.job.machines import Names, choose_machines
from fleetplan.operations.plan.plan import moves_first, plan_problem, with_overrides
from fleetplan.problem.primitives import Keep, Source
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.solve.options import PlanKeywords, SearchOptions
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

_KEEP = Source("keep", "drain", "keep", "")


def _draining(problem: Problem, names: Sequence[str], keep: bool) -> Problem:
    machines = dict.fromkeys(map(problem.fleet.find_machine, names))
    drained = problem.draining(names)
    return drained.derive(add=[Keep(_KEEP, machine) for machine in machines]) if keep else drained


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
    return plan_problem(asked, _draining(compile_fleet(asked), names, keep), clock, options, made_for=fleet)
