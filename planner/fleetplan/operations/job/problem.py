"""The problem of a job: as many replicas as run, no other release, no commitment, and no fault to mend."""

from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.operations.job.easing import eased_rules
from fleetplan.problem.primitives import Keep, Primitive, Source
from fleetplan.problem.problem import Problem
from fleetplan_models.commitments import Commitment, Reservation
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.rollout import Job


def _at_its_least(commitment: Commitment) -> Commitment:
    amount = "count" if isinstance(commitment, Reservation) else "spend"
    least, _ = commitment.span
    return commitment.model_copy(update={amount: least})


def _absent_partners(fleet: ResolvedFleet) -> set[int]:
    """Return the partners that do not run, of workloads that must move. Those cannot start without them."""
    absent: set[int] = set()
    for workload in fleet.workloads:
        if workload.spec.colocate_with and fleet.drained.intersection(workload.spec.running):
            for partners in map(fleet.peers, workload.spec.colocate_with):
                if not any(fleet.workloads[each].spec.running or fleet.workloads[each].daemon for each in partners):
                    absent.update(partners)
    return absent


def _as_it_runs(workload: ResolvedWorkload, drained: Set[str], down: Set[str], *, may_grow: bool) -> ResolvedWorkload:
    """Ask for no more replicas than run. Of those above the maximum, only the ones that must leave may go."""
    running = len(workload.spec.running)
    staying = [name for name in workload.spec.running if name not in drained]
    # One that stays on a machine that is down cannot stand in for one that is up.
    low = min(running, workload.low + sum(name in down for name in staying))
    high = max(workload.high, len(staying), low)
    if not may_grow:
        high = min(running, high)
    return workload if (low, high) == (workload.low, workload.high) else replace(workload, low=low, high=high)


def _restated(job: Job, fleet: ResolvedFleet) -> tuple[ResolvedFleet, Sequence[Primitive]]:
    absent, down = _absent_partners(fleet), {machine.name for machine in fleet.machines if machine.down}
    workloads = tuple(
        _as_it_runs(workload, fleet.drained, down, may_grow=index in absent)
        for index, workload in enumerate(fleet.workloads)
    )
    spec = fleet.spec.model_copy(update={"commitments": tuple(map(_at_its_least, fleet.spec.commitments))})
    restated = replace(fleet, spec=spec, workloads=workloads, job=job)
    return restated, eased_rules(Problem(restated))


def _kept_machines(fleet: ResolvedFleet, job: Job) -> list[Keep]:
    asked = set(job.machines)
    by_request, by_default = Source("keep", job.kind, "keep", ""), Source("keep", job.kind, "", "")
    return [
        Keep(by_request if machine.name in asked else by_default, index)
        for index, machine in enumerate(fleet.machines)
        if machine.releasable and (job.keep or machine.name not in asked)
    ]


def job_problem(fleet: ResolvedFleet, job: Job) -> Problem:
    """Return the problem whose valid end states do a job, and make nothing worse. `survive` is not eased here.

    Args:
        fleet: The fleet, with what runs.
        job: What is asked. The machines of a drain are closed to all but daemons.
    """
    recompile = partial(_restated, job)
    restated, rules = recompile(replace(fleet, drained=frozenset(job.machines)) if job.kind == "drain" else fleet)
    kept = _kept_machines(restated, job)
    return Problem(restated, [*rules, *kept], added=kept, recompile=recompile)
