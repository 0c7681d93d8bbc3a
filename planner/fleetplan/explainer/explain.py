"""What blocks one more replica of a workload, machine by machine, as things stand. It needs no solver."""

from fleetplan.solve.admission.own_rules import AdmittingFit
from fleetplan.solve.admission.refusal import machine_verdicts, offer_name, offer_verdicts, summarise
from fleetplan.solve.admission.standing import standing_fit
from fleetplan_models.explanation import Explanation
from fleetplan_models.fleet import Fleet
from fleetplan_models.verdicts import Verdict


def _daemon_verdicts(fit: AdmittingFit, daemon: int, machine: int) -> tuple[Verdict, ...]:
    """A daemon is judged as if it were not there yet."""
    own = [replica for replica in fit.ledger.replicas_on(machine) if replica[0] == daemon]
    for replica in own:
        fit.ledger.remove(*replica)
    try:
        return machine_verdicts(fit, daemon, machine)
    finally:
        for replica in own:
            fit.ledger.add(*replica)


def _daemon_offer_verdicts(fit: AdmittingFit, daemon: int, candidate: int) -> tuple[Verdict, ...]:
    machine = fit.ledger.append_machine(candidate)
    try:
        fit.ledger.switch_on(machine)
        return _daemon_verdicts(fit, daemon, machine)
    finally:
        fit.ledger.pop_machine()


def explain(
    fleet: Fleet,
    workload: str,
    *,
    machine: str | None = None,
    constraints: str | None = None,
    provider_constraints: str | None = None,
) -> Explanation:
    """Return every rule that blocks one more replica, on each machine and each offer, or on `machine` alone."""
    with standing_fit(fleet, [workload], constraints=constraints, provider_constraints=provider_constraints) as fit:
        problem = fit.problem
        index = problem.fleet.find_workload(workload)
        daemon = problem.is_daemon[index]
        on_machine, on_offer = (
            (_daemon_verdicts, _daemon_offer_verdicts) if daemon else (machine_verdicts, offer_verdicts)
        )
        machines = range(problem.declared) if machine is None else [problem.fleet.find_machine(machine)]
        offers = range(problem.declared, len(problem.candidates)) if machine is None else ()
        return Explanation(
            workload=workload,
            summary=summarise(problem, index),
            machines={
                problem.candidates[machine_index].name: on_machine(fit, index, machine_index)
                for machine_index in machines
            },
            offers={offer_name(problem, candidate): on_offer(fit, index, candidate) for candidate in offers},
        )
