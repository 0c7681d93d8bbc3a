"""Admit one workload: first fit in declaration order, all or nothing, with nothing moved."""

from collections import defaultdict
from collections.abc import Sequence

from fleetplan.problem.devices import to_devices
from fleetplan.problem.layout import Replica, name_machines
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.admission.own_rules import AdmittingFit
from fleetplan.solve.admission.refusal import candidate_verdicts, refusal_reason, summarise
from fleetplan.solve.admission.standing import standing_fit
from fleetplan_models.admission import Admission
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet


def _admitted(problem: Problem, workload: int, candidates: Ints, placed: Sequence[Replica]) -> Admission:
    names, purchases = name_machines(problem, candidates.tolist())
    machines = defaultdict(list)
    devices = defaultdict(list)
    for member, machine, mask in placed:
        machines[problem.workloads[member].name].append(names[machine])
        if mask:
            devices[problem.workloads[member].name].append(to_devices(mask))
    used = {names[machine] for _, machine, _ in placed}
    name = problem.workloads[workload].name
    return Admission(
        status="admitted",
        workload=name,
        machines=tuple(machines.pop(name, ())),
        companions={other: tuple(found) for other, found in machines.items()},
        gpu_devices={other: tuple(found) for other, found in devices.items()},
        buy=tuple(purchase for purchase in purchases if purchase.name in used),
        summary=summarise(problem, workload),
    )


def admit_with(fit: AdmittingFit, workload: int) -> Admission:
    """Admit a workload after those that `fit` has placed. On a refusal, `fit` is left as it was."""
    problem = fit.problem
    placed_before = len(fit.placed)
    name = problem.workloads[workload].name
    if problem.is_daemon[workload]:
        raise InputError(
            f"{name!r} is a daemon: it comes with every machine that passes its filters, so plan it instead"
        )
    with Transaction(fit.ledger) as admission:
        stuck = fit.fill(workload)
        if stuck is None:
            admission.commit()
            return _admitted(problem, workload, fit.ledger.candidates, fit.placed[placed_before:])
        candidates = candidate_verdicts(fit, stuck)
        reason = refusal_reason(fit.ledger, stuck, candidates)
    return Admission(
        status="refused",
        workload=name,
        summary=summarise(problem, workload),
        reason=reason if stuck == workload else f"its partner {reason}",
        candidates=candidates,
    )


def admit(
    fleet: Fleet,
    workload: str,
    *,
    group: str | None = None,
    buy: bool = False,
    constraints: str | None = None,
    provider_constraints: str | None = None,
) -> Admission:
    """Place the replicas that a workload lacks of its minimum, each on the first machine that passes.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        workload: The name of the workload.
        group: A sovereign group, to narrow the candidates to.
        buy: Whether a replica that no machine can take goes to the offer that adds least to the bill.
        constraints: One more, innermost layer of portable constraints.
        provider_constraints: The same, in the provider's language.
    """
    with standing_fit(
        fleet, [workload], group=group, buy=buy, constraints=constraints, provider_constraints=provider_constraints
    ) as fit:
        return admit_with(fit, fit.problem.fleet.find_workload(workload))
