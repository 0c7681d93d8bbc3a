"""Why a plan leaves a machine on: what would happen if it were emptied."""

import numpy as np

from fleetplan.explainer.binding import binding_causes
from fleetplan.explainer.causes import cause_of, causes_of
from fleetplan.explainer.conflict import find_conflict, is_large
from fleetplan.explainer.planned import Planned
from fleetplan.problem.layout import as_columns, settle
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Filter, Pin, Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.selection import MatchesAny
from fleetplan.solve.portfolio.search import search
from fleetplan_models.explanation import Retention
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.selectors import Expression

_RELEASE = Source("release", "--machine", "", "")


def _by_declaration(machine: ResolvedMachine) -> Retention | None:
    if machine.price is None:
        return Retention(machine=machine.name, cause="no-price", reason="it has no price, so it is never released")
    if machine.keep:
        return Retention(machine=machine.name, cause="keep", reason="it is marked keep")
    if machine.committed:
        return Retention(
            machine=machine.name, cause="committed", reason="something outside the plan is committed on it"
        )
    return None


def _by_pin(planned: Planned, machine: int) -> Retention | None:
    problem = planned.problem
    held = [each for each in planned.ledger.guests[machine] if problem.pinned[each]]
    held = [each for each in held if problem.keepable[each] > sum(at != machine for at, _ in problem.running[each])]
    if not held:
        return None
    causes = tuple(cause_of(problem, pin, held) for pin in problem.all(Pin) if pin.workload in held)
    return Retention(machine=planned.names[machine], cause="rule", reason=causes[0].message, causes=causes)


def _by_first_fit(planned: Planned, machine: int) -> Retention:
    """Move its replicas to the other machines that stay on, leaving everything else as planned."""
    problem, ledger, name = planned.problem, planned.ledger, planned.names[machine]
    lifted, fit = ledger.switch_off(machine), FirstFit(ledger)
    guests = sorted(
        (each for each, _, _ in lifted if not problem.is_daemon[each]), key=lambda each: -problem.demand[each].sum()
    )
    try:
        for workload in guests:
            wanted = sum(each == workload for each in guests) - sum(each == workload for each, _, _ in fit.placed)
            if wanted > 0 and not fit.place_one(workload):
                causes = binding_causes(ledger, workload)
                why = causes[0].message if causes else "no other machine stays on"
                reason = f"{problem.workloads[workload].name} has no other place as the plan fills the fleet: {why}"
                return Retention(machine=name, cause="rule", reason=reason, causes=causes)
        layout, others = planned.layout, planned.layout.machine != machine
        kept = (layout.workload[others], layout.machine[others], layout.devices[others])
        workloads, machines, devices = (np.concatenate(pair) for pair in zip(kept, as_columns(fit.placed), strict=True))
        emptied = settle(problem, layout.candidates, workloads, machines, devices, keep_on=ledger.on)
        cause, reason = planned.judge(emptied, "releasing it")
        return Retention(machine=name, cause=cause, reason=reason)
    finally:
        fit.undo()
        ledger.on[machine] = True
        for replica in lifted:
            ledger.add(*replica)


def _by_solving(planned: Planned, machine: int) -> Retention | None:
    """Plan again with the machine closed to all but daemons. Return None if that settles nothing."""
    problem, name, clock = planned.problem, planned.names[machine], planned.clock
    elsewhere = MatchesAny(((Expression(key="machine", operator="NotIn", values=(name,)),),))
    closed = [Filter(_RELEASE, index, elsewhere) for index, each in enumerate(problem.workloads) if not each.daemon]
    without = Problem(problem.fleet, [*problem.primitives, *closed], problem.goals)
    incumbent = search(without, clock.part(clock.left * 0.6))
    if incumbent.infeasible and (conflict := find_conflict(without, clock, proved=True)):
        causes = tuple(cause for cause in causes_of(without, conflict) if cause.rule != _RELEASE.rule)
        rules = ", ".join(dict.fromkeys(cause.rule for cause in causes))
        return Retention(machine=name, cause="rule", reason=f"no plan can do without it ({rules})", causes=causes)
    if incumbent.solution is None or not incumbent.finished:
        return None
    cause, reason = planned.compare(incumbent.solution.goals, "the best plan that empties it")
    if incumbent.solution.layout.on[machine] and problem.survival and cause == "not-needed":
        cause, reason = "rule", f"it stands by, so that the fleet survives the loss of a {problem.survival.over}"
    return Retention(machine=name, cause=cause, reason=reason)


def retention(planned: Planned, machine: int, *, thorough: bool) -> Retention:
    """Say why a machine stays on. If `thorough`, a small fleet is planned again without it."""
    found = _by_declaration(planned.problem.candidates[machine]) or _by_pin(planned, machine)
    if found is None and not planned.clock.left:
        return Retention(machine=planned.names[machine], cause="unknown", reason="time ran out before it was looked at")
    if found is None and thorough and not is_large(planned.problem):
        found = _by_solving(planned, machine)
    return found or _by_first_fit(planned, machine)
