"""Why a plan leaves a machine on: what would happen if it were emptied."""

from collections.abc import Sequence

import numpy as np

from fleetplan.explainer.binding import binding_causes
from fleetplan.explainer.causes import cause_of, causes_of
from fleetplan.explainer.conflict import find_conflict
from fleetplan.explainer.feasibility import is_large
from fleetplan.explainer.planned import Planned
from fleetplan.problem.layout import Layout, Replica, as_columns, settle
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Filter, Pin, PoolMinimum, Source
from fleetplan.problem.rules.selection import MatchesAny
from fleetplan.solve.portfolio.search import search
from fleetplan_models.explanation import Retention
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.selectors import Expression

_RELEASE = Source("release", "--machine", "", "")
# Of the time that is left. The rest is for naming a conflict.
_SHARE_TO_SOLVE = 0.6


def _by_declaration(machine: ResolvedMachine) -> Retention | None:
    if machine.price is None:
        return Retention(machine=machine.name, cause="no-price", reason="it has no price, so it is never released")
    if machine.keep:
        return Retention(machine=machine.name, cause="keep", reason="it is marked keep")
    if machine.voter:
        reason = f'it is a voter of {machine.sovereign_group}; with sovereign_role = "non-voter" it could be released'
        return Retention(machine=machine.name, cause="voter", reason=reason)
    if machine.committed:
        return Retention(
            machine=machine.name, cause="committed", reason="something outside the plan is committed on it"
        )
    return None


def _by_pin(planned: Planned, machine: int) -> Retention | None:
    problem = planned.problem

    def must_stay(workload: int) -> bool:
        elsewhere = [home for home, _ in problem.running[workload] if home != machine]
        return bool(problem.pinned[workload] and problem.keepable[workload] > len(elsewhere))

    held = list(filter(must_stay, planned.ledger.guests[machine]))
    if not held:
        return None
    causes = tuple(cause_of(problem, pin, held) for pin in problem.all(Pin) if pin.workload in held)
    return Retention(machine=planned.names[machine], cause="rule", reason=causes[0].message, causes=causes)


def _emptied(planned: Planned, machine: int, rehoused: Sequence[Replica]) -> Layout:
    """Return the plan's layout with one machine's replicas in other places, and the rest as they are."""
    layout = planned.layout
    others = layout.machine != machine
    kept = layout.workload[others], layout.machine[others], layout.devices[others]
    workloads, machines, devices = map(np.concatenate, zip(kept, as_columns(rehoused), strict=True))
    return settle(planned.problem, layout.candidates, workloads, machines, devices, keep_on=planned.ledger.on)


def _by_first_fit(planned: Planned, machine: int) -> Retention:
    """Move its replicas to the other machines that stay on, leaving everything else as planned."""
    ledger, name = planned.ledger, planned.names[machine]
    with Transaction(ledger):
        fit = FirstFit(ledger)
        homeless = fit.rehouse(ledger.switch_off(machine))
        if homeless is None:
            cause, reason = planned.judge(_emptied(planned, machine, fit.placed), "releasing it")
            return Retention(machine=name, cause=cause, reason=reason)
        causes = binding_causes(ledger, homeless)
    why = causes[0].message if causes else "no other machine stays on"
    reason = f"{planned.problem.workloads[homeless].name} has no other place as the plan fills the fleet: {why}"
    return Retention(machine=name, cause="rule", reason=reason, causes=causes)


def _by_solving(planned: Planned, machine: int) -> Retention | None:
    """Plan again with the machine closed to all but daemons. Return None if that settles nothing."""
    problem, name, clock = planned.problem, planned.names[machine], planned.clock
    elsewhere = MatchesAny(((Expression(key="machine", operator="NotIn", values=(name,)),),))
    closed = [Filter(_RELEASE, index, elsewhere) for index, each in enumerate(problem.workloads) if not each.daemon]
    without = problem.derive(add=closed)
    incumbent = search(without, clock.part(clock.left * _SHARE_TO_SOLVE))
    if incumbent.infeasible and (conflict := find_conflict(without, clock, proved=True)):
        causes = tuple(cause for cause in causes_of(without, conflict) if cause.rule != _RELEASE.rule)
        rules = ", ".join(dict.fromkeys(cause.rule for cause in causes))
        return Retention(machine=name, cause="rule", reason=f"no plan can do without it ({rules})", causes=causes)
    if incumbent.solution is None or not incumbent.finished:
        return None
    if incumbent.solution.layout.on[machine] and problem.all(PoolMinimum):
        return None
    cause, reason = planned.compare(incumbent.solution.goals, "the best plan that empties it")
    if incumbent.solution.layout.on[machine] and problem.survival and cause == "not-needed":
        cause, reason = "rule", f"it stands by, so that the fleet survives the loss of a {problem.survival.over}"
    return Retention(machine=name, cause=cause, reason=reason)


def retention(planned: Planned, machine: int, *, thorough: bool) -> Retention:
    """Say why a machine stays on. If `thorough`, a small fleet is planned again without it."""
    if found := _by_declaration(planned.problem.candidates[machine]) or _by_pin(planned, machine):
        return found
    if not planned.clock.left:
        return Retention(machine=planned.names[machine], cause="unknown", reason="time ran out before it was looked at")
    if thorough and not is_large(planned.problem):
        found = _by_solving(planned, machine)
    return found or _by_first_fit(planned, machine)
