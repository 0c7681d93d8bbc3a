"""What a maintenance asks of the solver: fallbacks during a round, and placements that first fit does not find."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fleetplan.operations.job.problem import job_problem
from fleetplan.operations.maintain.position import Position
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.devices import to_devices
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Filter, PurchaseLimit
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.closures import DRAIN, Elsewhere
from fleetplan.solve.clock import Clock
from fleetplan.solve.survive.fallbacks import with_fallbacks
from fleetplan.solve.survive.standing import without_standing_losses
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.rollout import Job


def survives_without(problem: Problem, layout: Layout, machines: Sequence[int], clock: Clock) -> bool:
    """Tell whether a fallback was found for every loss, with no replacement on some machines, as after a drain."""
    closed = Elsewhere(frozenset(problem.candidates[machine].name for machine in machines), "it is being maintained")
    ordinary = np.flatnonzero(~problem.is_daemon).tolist()
    narrowed = problem.derive(add=[Filter(DRAIN, workload, closed, starts_only=True) for workload in ordinary])
    return with_fallbacks(narrowed, layout, lambda: clock.left > 0) is not None


def _running_as_in(problem: Problem, layout: Layout) -> tuple[ResolvedWorkload, ...]:
    homes: list[list[tuple[str, tuple[int, ...]]]] = [[] for _ in problem.workloads]
    for workload, machine, devices in layout.replicas():
        homes[workload].append((problem.candidates[machine].name, to_devices(devices)))

    def moved(workload: ResolvedWorkload, replicas: list[tuple[str, tuple[int, ...]]]) -> ResolvedWorkload:
        running, devices = tuple(name for name, _ in replicas), tuple(held for _, held in replicas)
        changes = {"running": running, "running_devices": devices, "outdated": (), "unready": (), "replica_names": ()}
        return workload if workload.daemon else replace(workload, spec=workload.spec.model_copy(update=changes))

    return tuple(map(moved, problem.workloads, homes))


def drained_by_search(problem: Problem, position: Position, machine: int, run: PlanRun) -> Layout | None:
    """Return the placement that `drain --keep` finds for one machine with no purchase. It may move any replica."""
    fleet = replace(problem.fleet, workloads=_running_as_in(problem, position.layout), offers=(), job=None)
    job = Job(kind="drain", machines=(problem.candidates[machine].name,), keep=True)
    draining, _ = without_standing_losses(job_problem(fleet, job), run.clock)
    return _nearest(draining, position.layout, run)


def mended_by_search(problem: Problem, position: Position, run: PlanRun) -> Layout | None:
    """Return a placement near a position that keeps the job's rules, with no purchase."""
    fleet = replace(problem.fleet, workloads=_running_as_in(problem, position.layout))
    no_purchase = PurchaseLimit(DRAIN, tuple(range(problem.declared, len(problem.candidates))), 0)
    return _nearest(Problem(fleet, [*problem.primitives, no_purchase]), position.layout, run)


def _nearest(problem: Problem, now: Layout, run: PlanRun) -> Layout | None:
    found = run.search_again(problem.derive(goals=("risk", "moves")), (), ()).solution
    if found is None or (problem.totals(found.layout.workload) != problem.totals(now.workload)).any():
        return None
    return replace(found.layout, commit=now.commit)
