"""Why first fit found no place: what the workload asks, and what blocks it on each candidate."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Resource
from fleetplan.problem.problem import Problem
from fleetplan.problem.verdicts import verdicts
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
    offer = problem.candidates[candidate]
    details = [detail for detail in (offer.zone, "spot" if offer.market == "spot" else None) if detail]
    return f"new {offer.instance_type}" + (f" ({', '.join(details)})" if details else "")


def _by_rule(found: Sequence[Verdict]) -> tuple[Verdict, ...]:
    """Keep a rule's verdicts together, `never` last, so that a program that keys them by rule is told the worst."""
    rules = list(dict.fromkeys(each.rule for each in found))
    return tuple(sorted(found, key=lambda each: (rules.index(each.rule), each.retry == "never")))


def machine_verdicts(fit: AdmittingFit, workload: int, machine: int) -> tuple[Verdict, ...]:
    """Return every rule that blocks one more replica on this machine, the user's own too."""
    return _by_rule([*verdicts(fit.ledger, workload, machine), *fit.vetoed(workload, machine)])


def _unfit_daemons(ledger: Ledger, machine: int) -> Iterator[Verdict]:
    for replica in ledger.replicas_on(machine):
        ledger.remove(*replica)
        for found in verdicts(ledger, replica[0], machine):
            reason = f"its daemon {ledger.problem.workloads[replica[0]].name} cannot run: {found.reason}"
            yield found.replace(reason=reason, retry="never")
        ledger.add(*replica)


def offer_verdicts(fit: AdmittingFit, workload: int, candidate: int) -> tuple[Verdict, ...]:
    """Return what blocks one more replica on a machine newly bought from this offer."""
    ledger, problem, found = fit.ledger, fit.problem, []
    if not ledger.may_buy(candidate):
        purchase_limit = next(
            purchase_limit for purchase_limit in problem.purchase_limits if candidate in purchase_limit.candidates
        )
        found.append(
            Verdict(
                rule=purchase_limit.source.rule, reason=f"at most {purchase_limit.ceiling} may be bought", retry="never"
            )
        )
    machine = ledger.append_machine(candidate)
    try:
        if not ledger.switch_on(machine):
            found += _unfit_daemons(ledger, machine)
        if not fit.within_budget():
            reason = f"buying it would pass the budget of {float(problem.ceilings['cost']):g} an hour"
            found.append(Verdict(rule="budget", reason=reason, retry="on-change"))
        return _by_rule([*machine_verdicts(fit, workload, machine), *found])
    finally:
        ledger.pop_machine()


def _with_partners(fit: AdmittingFit, workload: int, machine: int) -> tuple[Verdict, ...]:
    """Return the workload's own verdicts, and what keeps each missing partner from joining it here."""
    ledger, found = fit.ledger, list(machine_verdicts(fit, workload, machine))
    lacking = [need for need in ledger.rows[workload].affinities if not ledger.count(need.partners, machine)]
    if lacking and not any(isinstance(blocker, Resource) for blocker in ledger.blockers(workload, machine)):
        replica = ledger.add(workload, machine)
        for partner in (each for need in lacking if need.rule.over == "machine" for each in need.rule.partners):
            name = ledger.problem.workloads[partner].name
            found += [
                each.replace(reason=f"its partner {name}: {each.reason}")
                for each in machine_verdicts(fit, partner, machine)
            ]
        ledger.remove(*replica)
    return tuple(found)


def candidate_verdicts(fit: AdmittingFit, workload: int) -> dict[str, tuple[Verdict, ...]]:
    problem = fit.problem
    candidates = np.flatnonzero(fit.allowed).tolist()
    found = {
        problem.candidates[candidate].name: _with_partners(fit, workload, candidate)
        for candidate in candidates
        if candidate < problem.declared
    }
    offers = [candidate for candidate in candidates if fit.buy and candidate >= problem.declared]
    return found | {offer_name(problem, candidate): offer_verdicts(fit, workload, candidate) for candidate in offers}


def refusal_reason(ledger: Ledger, workload: int, candidates: dict[str, tuple[Verdict, ...]]) -> str:
    name, wanted = ledger.problem.workloads[workload].name, int(ledger.problem.low[workload])
    rules = Counter(rule for found in candidates.values() for rule in dict.fromkeys(each.rule for each in found))
    causes = ", ".join(f"{rule} on {count}" for rule, count in rules.most_common())
    cause = (
        f"of {len(candidates)} candidates, the next is blocked by {causes}" if candidates else "there are no machines"
    )
    return f"{name} needs {counted(wanted, 'replica')} and has room for {ledger.totals[workload]}: {cause}"
