"""The failure domains, and a ledger with one of them lost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from fleetplan.problem.layout import Replica, name_machines
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.ordering import bulk
from fleetplan.problem.placement.transaction import Transaction


def domains_on(ledger: Ledger, key: str) -> dict[str, list[int]]:
    """Return the machines that are on, by domain.

    Args:
        ledger: The placement.
        key: What makes a domain, such as "zone". Every machine must have it.
    """
    problem = ledger.problem
    candidates = ledger.candidates.tolist()
    names: Sequence[str | None]
    if key == "machine":
        names, _ = name_machines(problem, candidates)
    else:
        names = [problem.candidates[candidate].domain(key) for candidate in candidates]
    domains = defaultdict(list)
    for machine in np.flatnonzero(ledger.on).tolist():
        domains[str(names[machine])].append(machine)
    return dict(domains)


def heaviest_first(ledger: Ledger, key: str) -> dict[str, list[int]]:
    """Return what `domains_on` does, with the losses that are likeliest to be fatal first."""
    sizes = bulk(ledger.problem).tolist()
    domains = domains_on(ledger, key)
    loads = dict.fromkeys(domains, 0.0)
    for domain, machines in domains.items():
        for machine in machines:
            loads[domain] += sum(sizes[workload] * count for workload, count in ledger.guests[machine].items())
    return {domain: domains[domain] for domain in sorted(domains, key=lambda domain: -loads[domain])}


@contextmanager
def losing(ledger: Ledger, machines: Sequence[int]) -> Iterator[list[Replica]]:
    """Switch some machines off and yield the replicas that they ran. That, and all the block does, is rolled back."""
    with Transaction(ledger):
        yield [replica for machine in machines for replica in ledger.switch_off(machine)]
