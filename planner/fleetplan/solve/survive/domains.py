"""The domains that could be lost, and a ledger with one of them gone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from fleetplan.problem.layout import Replica, name_machines
from fleetplan.problem.ledger import Ledger


def domains_on(ledger: Ledger, key: str) -> dict[str, list[int]]:
    """Return the machines that are on, by domain. Every host must have the key."""
    problem, candidates = ledger.problem, ledger.candidates.tolist()
    names = (
        name_machines(problem, candidates)[0]
        if key == "machine"
        else [problem.candidates[candidate].domain(key) for candidate in candidates]
    )
    domains = defaultdict(list)
    for machine in np.flatnonzero(ledger.on).tolist():
        domains[str(names[machine])].append(machine)
    return dict(domains)


@contextmanager
def without(ledger: Ledger, machines: Sequence[int]) -> Iterator[list[Replica]]:
    """Take some machines that are on off the ledger for a while. Yield the replicas that were on them."""
    lost = [replica for machine in machines for replica in ledger.switch_off(machine)]
    try:
        yield lost
    finally:
        ledger.on[list(machines)] = True
        for replica in lost:
            ledger.add(*replica)
