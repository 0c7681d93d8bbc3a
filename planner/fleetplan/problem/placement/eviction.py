"""Make room for a replica by moving others away."""

from collections.abc import Callable

import numpy as np

from fleetplan.problem.layout import Replica
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Floats, Ints


def eviction_order(demand: Ints, shortfall: Ints, unit: Floats | float = 1.0) -> Ints:
    """Order a machine's residents: those that free most of what is missing first, and of equals the smallest.

    Args:
        demand: By resident and resource, what it would free.
        shortfall: How much of each resource is missing.
        unit: The amount of each resource that counts as one, to compare across resources.
    """
    still_missing = ((shortfall - demand).clip(0) / unit).sum(axis=1)
    size = (demand / unit).sum(axis=1)
    return np.lexsort((size, still_missing))


def choose_victims(
    demand: Ints, shortfall: Ints, unit: Floats | float = 1.0, evict: Callable[[int], bool] = lambda _: True
) -> list[int]:
    """Greedily choose few residents that free a shortfall. If all of them are not enough, return them all.

    Args:
        demand: By resident and resource, what it would free.
        shortfall: How much of each resource is missing.
        unit: The amount of each resource that counts as one.
        evict: Called with each choice, once. It returns False if that resident cannot leave.
    """
    untried = list(range(len(demand)))
    victims = []
    while untried and (shortfall > 0).any():
        resident = untried.pop(eviction_order(demand[untried], shortfall, unit)[0])
        if evict(resident):
            victims.append(resident)
            shortfall = shortfall - demand[resident]
    return victims


def relocate(fit: FirstFit, replica: Replica, *, in_favour_of: int | None = None) -> bool:
    """Move a replica to wherever first fit puts it, or change nothing. Return whether it moved.

    Args:
        fit: Finds the new place. Unless another takes the old one, it should veto that machine.
        replica: A replica on the fit's ledger.
        in_favour_of: A workload that must get one more replica on the machine that it leaves.
    """
    ledger = fit.ledger
    workload, machine, _ = replica
    with Transaction(ledger) as move:
        ledger.remove(*replica)
        if in_favour_of is not None:
            if not ledger.fits(in_favour_of, machine):
                return False
            fit.add(in_favour_of, machine)
        if moved := fit.place_one(workload):
            move.commit()
    return moved
