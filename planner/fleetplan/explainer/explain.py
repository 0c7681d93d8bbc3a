"""What blocks one more replica of a workload, machine by machine, as things stand. It needs no solver."""

from fleetplan.solve.admission.own_rules import AdmittingFit
from fleetplan.solve.admission.refusal import bin_verdicts, offer_name, offer_verdicts, summarise
from fleetplan.solve.admission.standing import standing_fit
from fleetplan_models.explanation import Explanation
from fleetplan_models.fleet import Fleet
from fleetplan_models.verdicts import Verdict


def _daemon_verdicts(fit: AdmittingFit, daemon: int, place: int) -> tuple[Verdict, ...]:
    """A daemon is judged as if it were not there yet."""
    own = [replica for replica in fit.ledger.replicas_on(place) if replica[0] == daemon]
    for replica in own:
        fit.ledger.remove(*replica)
    try:
        return bin_verdicts(fit, daemon, place)
    finally:
        for replica in own:
            fit.ledger.add(*replica)


def _daemon_offer_verdicts(fit: AdmittingFit, daemon: int, host: int) -> tuple[Verdict, ...]:
    place = fit.ledger.append_bin(host)
    try:
        fit.ledger.switch_on(place)
        return _daemon_verdicts(fit, daemon, place)
    finally:
        fit.ledger.pop_bin()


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
        on_machine, on_offer = (_daemon_verdicts, _daemon_offer_verdicts) if daemon else (bin_verdicts, offer_verdicts)
        places = range(problem.declared) if machine is None else [problem.fleet.find_machine(machine)]
        offers = range(problem.declared, len(problem.hosts)) if machine is None else ()
        return Explanation(
            workload=workload,
            summary=summarise(problem, index),
            machines={problem.hosts[place].name: on_machine(fit, index, place) for place in places},
            offers={offer_name(problem, host): on_offer(fit, index, host) for host in offers},
        )
