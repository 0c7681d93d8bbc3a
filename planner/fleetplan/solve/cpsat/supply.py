"""The rules on which machines are on, as CP-SAT constraints: purchase limits and pools."""

from itertools import pairwise

import numpy as np

from fleetplan.problem.counts import lookup
from fleetplan.problem.goals.models import Amount
from fleetplan.problem.primitives import Ints, PoolLimit, PoolMinimum, PurchaseLimit
from fleetplan.solve.cpsat.amounts import ONE, total
from fleetplan.solve.cpsat.variables import Variables


def require_supply(variables: Variables) -> None:
    """Bind the machines that are on, in the region and outside it."""
    _require_purchase_limits(variables)
    _require_pools(variables)
    _order_purchases(variables)


def _require_purchase_limits(variables: Variables) -> None:
    copies = variables.region.machines_of_offer
    for limit in variables.problem.all(PurchaseLimit):
        bought = total(variables.is_on(machine) for offer in limit.candidates for machine in copies.get(offer, ()))
        if bought.most > limit.ceiling:
            variables.require(bought.term <= limit.ceiling)


def _sizes_on(variables: Variables, candidates: Ints, sizes: Ints) -> list[tuple[int, Amount]]:
    """Return the machines of some candidates, each as its size and whether it is on."""
    size_of_machine = lookup(candidates, sizes, variables.region.candidates)
    inside = variables.machines[size_of_machine[variables.machines] > 0].tolist()
    elsewhere = np.delete(size_of_machine * variables.fixed.on, variables.machines).sum()
    return [(int(elsewhere), ONE), *((int(size_of_machine[machine]), variables.on[machine]) for machine in inside)]


def _require_pools(variables: Variables) -> None:
    for limit in variables.problem.all(PoolLimit):
        variables.fit_within(_sizes_on(variables, limit.candidates, limit.sizes), limit.ceiling, ONE)
    for minimum in variables.problem.all(PoolMinimum):
        machines = variables.weighted(_sizes_on(variables, minimum.candidates, np.ones_like(minimum.candidates)))
        variables.require(machines.term >= minimum.machines)


def _order_purchases(variables: Variables) -> None:
    """Break symmetry: the unbought machines of one offer are alike, so they are bought in order."""
    for machines in variables.region.machines_of_offer.values():
        unbought = [machine for machine in machines if not variables.fixed.on[machine]]
        for earlier, later in pairwise(unbought):
            variables.require(variables.on[later].term <= variables.on[earlier].term)
