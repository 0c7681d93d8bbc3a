"""Why first fit found no place: what the workload asks, and what blocks it on each candidate."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Resource
from fleetplan.problem.problem import Problem
from fleetplan.problem.verdicts import purchase_verdicts, verdicts
from fleetplan.solve.admission.own_rules import AdmittingFit
from fleetplan_models.quantities import show_amount
from fleetplan_models.verdicts import Verdict
from fleetplan_models.words import counted


def summarise(problem: Problem, workload: int) -> str:
    """Return what a workload asks of a machine, in one line."""
    parts = [rule.test.describe() for rule in problem.filters[workload]]
    parts += [show_amount(*request) for request in problem.workloads[workload].requests.items()]
    return " + ".join(dict.fromkeys(parts)) or "no constraints"


def offer_name(problem: Problem, candidate: int) -> str:
    """Return what an offer is called among the machines of a refusal."""
    offer = problem.candidates[candidate]
    market, pool = "spot" if offer.market == "spot" else None, offer.pool and f"pool {offer.pool}"
    details = [detail for detail in (offer.zone, market, pool) if detail]
    return f"new {offer.instance_type}" + (f" ({', '.join(details)})" if details else "")


def _by_rule(found: Sequence[Verdict]) -> tuple[Verdict, ...]:
    """Keep a rule's verdicts together, `never` last, so that a program that keys them by rule is told the worst."""
    rules = list(dict.fromkeys(each.rule for each in found))
    return tuple(sorted(found, key=lambda each: (rules.index(each.rule), each.retry == "never")))


def machine_verdicts(fit: AdmittingFit, workload: int, machine: int) -> tuple[Verdict, ...]:
    """Return every rule that blocks one more replica on this machine, the user's own too."""
    return _by_rule([*verdicts(fit.ledger, workload, machine), *fit.vetoed(workload, machine)])


def _unfit_daemons(ledger: Ledger, machine: int) -> list[Verdict]:
    found = []
    for daemon, _, devices in ledger.replicas_on(machine):
        name = ledger.problem.workloads[daemon].name
        with Transaction(ledger):
            ledger.remove(daemon, machine, devices)
            for verdict in verdicts(ledger, daemon, machine):
                found.append(verdict.replace(reason=f"its daemon {name} cannot run: {verdict.reason}", retry="never"))
    return found


def offer_verdicts(fit: AdmittingFit, workload: int, candidate: int) -> tuple[Verdict, ...]:
    """Return what blocks one more replica on a machine newly bought from this offer."""
    ledger = fit.ledger
    found = purchase_verdicts(ledger, candidate)
    with Transaction(ledger):
        machine = ledger.append_machine(candidate)
        if not ledger.switch_on(machine):
            found += _unfit_daemons(ledger, machine)
        if not fit.within_budget():
            reason = f"buying it would pass the budget of {float(fit.problem.budget or 0):g} an hour"
            found.append(Verdict(rule="budget", reason=reason, retry="on-change"))
        return _by_rule([*machine_verdicts(fit, workload, machine), *found])


def _partner_verdicts(fit: AdmittingFit, workload: int, machine: int) -> list[Verdict]:
    """Return what would keep each missing partner from joining a replica here, if there is room for that replica."""
    ledger = fit.ledger
    partners = [
        partner
        for affinity in ledger.rows[workload].affinities
        if affinity.rule.over == "machine" and not ledger.count(affinity.partners, machine)
        for partner in affinity.rule.partners
    ]
    if not partners or any(isinstance(blocker, Resource) for blocker in ledger.blockers(workload, machine)):
        return []
    found = []
    with Transaction(ledger):
        ledger.add(workload, machine)
        for partner in partners:
            name = fit.problem.workloads[partner].name
            for verdict in machine_verdicts(fit, partner, machine):
                found.append(verdict.replace(reason=f"its partner {name}: {verdict.reason}"))
    return found


def candidate_verdicts(fit: AdmittingFit, workload: int) -> dict[str, tuple[Verdict, ...]]:
    """Return, by name, what blocks one more replica on each machine and offer that `fit` may use."""
    problem = fit.problem
    found = {}
    for candidate in np.flatnonzero(fit.allowed).tolist():
        if candidate < problem.declared:
            own = machine_verdicts(fit, workload, candidate)
            found[problem.candidates[candidate].name] = (*own, *_partner_verdicts(fit, workload, candidate))
        elif fit.buy:
            found[offer_name(problem, candidate)] = offer_verdicts(fit, workload, candidate)
    return found


def refusal_reason(ledger: Ledger, workload: int, candidates: dict[str, tuple[Verdict, ...]]) -> str:
    """Sum up, in a sentence, the verdicts of `candidate_verdicts`."""
    blocked: Counter[str] = Counter()
    for found in candidates.values():
        blocked.update(dict.fromkeys((verdict.rule for verdict in found), 1))
    counts = ", ".join(f"{rule} on {count}" for rule, count in blocked.most_common())
    cause = f"of {len(candidates)} candidates, the next is blocked by {counts}"
    if not candidates:
        cause = "there are no machines"
    name = ledger.problem.workloads[workload].name
    wanted = counted(int(ledger.problem.low[workload]), "replica")
    return f"{name} needs {wanted} and has room for {ledger.totals[workload]}: {cause}"
