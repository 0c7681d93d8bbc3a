"""What blocks one more replica of a workload, machine by machine, as things stand. It needs no solver."""

from fleetplan.problem.placement.transaction import Transaction
from fleetplan.solve.admission.own_rules import AdmittingFit
from fleetplan.solve.admission.refusal import machine_verdicts, offer_name, offer_verdicts, summarise
from fleetplan.solve.admission.standing import standing_fit
from fleetplan_models.explanation import Explanation
from fleetplan_models.fleet import Fleet
from fleetplan_models.verdicts import Verdict


def _daemon_verdicts(fit: AdmittingFit, daemon: int, machine: int) -> tuple[Verdict, ...]:
    """A daemon is judged as if it were not there yet."""
    with Transaction(fit.ledger):
        for replica in fit.ledger.replicas_of(daemon, machine):
            fit.ledger.remove(*replica)
        return machine_verdicts(fit, daemon, machine)


def _daemon_offer_verdicts(fit: AdmittingFit, daemon: int, offer: int) -> tuple[Verdict, ...]:
    with Transaction(fit.ledger):
        machine = fit.ledger.append_machine(offer)
        fit.ledger.switch_on(machine)
        return _daemon_verdicts(fit, daemon, machine)


def explain(
    fleet: Fleet,
    workload: str,
    *,
    machine: str | None = None,
    constraints: str | None = None,
    provider_constraints: str | None = None,
) -> Explanation:
    """Return every rule that blocks one more replica, on each machine and each offer.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        workload: The workload's name.
        machine: The name of the one machine to ask about, if not all.
        constraints: One more, innermost layer of portable constraints.
        provider_constraints: The same, in the provider's language.
    """
    with standing_fit(fleet, [workload], constraints=constraints, provider_constraints=provider_constraints) as fit:
        problem = fit.problem
        index = problem.fleet.find_workload(workload)
        on_machine = _daemon_verdicts if problem.is_daemon[index] else machine_verdicts
        on_offer = _daemon_offer_verdicts if problem.is_daemon[index] else offer_verdicts
        machines = range(problem.declared) if machine is None else [problem.fleet.find_machine(machine)]
        offers = range(problem.declared, len(problem.candidates)) if machine is None else ()
        return Explanation(
            workload=workload,
            summary=summarise(problem, index),
            machines={problem.candidates[each].name: on_machine(fit, index, each) for each in machines},
            offers={offer_name(problem, offer): on_offer(fit, index, offer) for offer in offers},
        )
