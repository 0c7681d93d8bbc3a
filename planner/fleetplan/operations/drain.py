"""Empty some machines, under every rule."""

from collections.abc import Callable, Sequence

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.plan.plan import moves_first, plan_problem, with_overrides
from fleetplan.problem.primitives import Filter, Keep, Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.registry import compile_rules
from fleetplan.rollout.elsewhere import Elsewhere
from fleetplan.solve.clock import command_clock
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan, Progress


def drain(
    fleet: Fleet,
    machines: str | Sequence[str],
    *,
    keep: bool = False,
    goals: Sequence[str] | None = None,
    max_moves: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    repeatable: bool = False,
    max_parallel: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    started: float | None = None,
) -> Plan:
    """Return a plan that leaves only daemons on these machines. Unless `goals` says otherwise, it moves the least.

    Like any empty machine with a price, a drained one is released, unless `keep`.
    """
    clock = command_clock(time_limit, started, repeatable)
    names = [machines] if isinstance(machines, str) else list(machines)
    if not names:
        raise InputError("name at least one machine to drain")
    asked = with_overrides(fleet, goals or moves_first(fleet), max_moves)
    resolved = resolve_fleet(asked)
    machine_indices = [resolved.find_machine(name) for name in names]
    source, test = Source("drain", "drain", "", ""), Elsewhere(frozenset(names), "it is being drained")
    away = (Filter(source, at, test) for at, workload in enumerate(resolved.workloads) if not workload.daemon)
    problem = Problem(resolved, [*compile_rules(resolved), *away])
    if keep:
        problem = problem.derive(add=[Keep(Source("keep", "drain", "keep", ""), machine) for machine in machine_indices])
    return plan_problem(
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
