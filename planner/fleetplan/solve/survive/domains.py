"""The failure domains, and a ledger with one of them lost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from fleetplan.problem.layout import Replica, name_machines
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.ordering import bulk
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Loss


def losses_of(ledger: Ledger, keys: Sequence[str]) -> dict[Loss, list[int]]:
    """Return each loss that could strike, with the machines that it takes.

    Args:
        ledger: The placement.
        keys: What makes a domain, such as "zone". Each applies to the machines that are on and have it.
    """
    problem = ledger.problem
    candidates = ledger.candidates.tolist()
    losses = defaultdict(list)
    for key in keys:
        names: Sequence[str | None]
        if key == "machine":
            names, _ = name_machines(problem, candidates)
        else:
            names = [problem.candidates[candidate].domain(key) for candidate in candidates]
        for machine in np.flatnonzero(ledger.on).tolist():
            if domain := names[machine]:
                losses[Loss(key, domain)].append(machine)
    return dict(losses)


def heaviest_first(ledger: Ledger, keys: Sequence[str]) -> dict[Loss, list[int]]:
    """Return what `losses_of` does, with the losses that are likeliest to be fatal first."""
    sizes = bulk(ledger.problem).tolist()
    losses = losses_of(ledger, keys)
    loads = dict.fromkeys(losses, 0.0)
    for loss, machines in losses.items():
        for machine in machines:
            loads[loss] += sum(sizes[workload] * count for workload, count in ledger.guests[machine].items())
    return {loss: losses[loss] for loss in sorted(losses, key=lambda loss: -loads[loss])}


@contextmanager
def losing(ledger: Ledger, machines: Sequence[int]) -> Iterator[list[Replica]]:
    """Switch some machines off and yield the replicas that they ran. That, and all the block does, is rolled back."""
    with Transaction(ledger):
        yield [replica for machine in machines for replica in ledger.switch_off(machine)]
