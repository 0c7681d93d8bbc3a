"""Bring one more machine into a placement: keep one that was released, or buy one."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Bools, Ints, Transient
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.problem.supply import allowances

# How many machines are tried for one replica, the cheapest first.
_MOST_TRIED = 200


def further_candidates(ledger: Ledger) -> Bools:
    """Return the released machines and the offers whose daemons would leave their headroom free."""
    problem = ledger.problem
    available: Bools = np.all(net_room(problem) >= 0, axis=1)
    available[: problem.declared] &= ~ledger.on[: problem.declared]
    for transient in problem.all(Transient):
        available &= transient.spare >= 0
    return available


def may_add(problem: Problem, on: Ints, candidate: int) -> bool:
    """Tell whether the budget and the limits on supply allow a candidate beside the machines of these candidates."""
    if problem.budget is not None and problem.pricing.cost(np.append(on, candidate)) > problem.budget:
        return False
    return all(allowance.machines for allowance in allowances(problem, on, candidate))


def switch_on(ledger: Ledger, candidate: int) -> int | None:
    """Keep a released machine, or buy an offer. Return the machine, or None if its daemons do not fit."""
    machine = candidate if candidate < ledger.problem.declared else ledger.append_machine(candidate)
    return machine if ledger.switch_on(machine) else None


def _cheapest_first(ledger: Ledger, workload: int) -> Iterator[int]:
    problem = ledger.problem
    suitable = further_candidates(ledger) & (problem.access[problem.profile[workload]] == OPEN)
    candidates = np.flatnonzero(suitable & (net_room(problem) >= problem.demand[workload]).all(axis=1))
    on = ledger.candidates[ledger.on]
    for candidate in candidates[np.argsort(problem.pricing.list_price[candidates], kind="stable")].tolist():
        if may_add(problem, on, candidate):
            yield candidate


def place_on_further_machine(fit: FirstFit, workload: int) -> bool:
    """Add one replica on the cheapest released machine or offer that takes it, or change nothing."""
    for candidate in islice(_cheapest_first(fit.ledger, workload), _MOST_TRIED):
        with Transaction(fit.ledger) as trial:
            machine = switch_on(fit.ledger, candidate)
            if machine is not None and fit.place_on(workload, machine):
                trial.commit()
                return True
    return False
