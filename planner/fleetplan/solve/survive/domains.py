"""The domains that could be lost, and a ledger with one of them gone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from fleetplan.problem.layout import Replica, name_bins
from fleetplan.problem.ledger import Ledger


def domains_on(ledger: Ledger, key: str) -> dict[str, list[int]]:
    """Return the bins that are on, by domain. Every host must have the key."""
    problem, hosts = ledger.problem, ledger.hosts.tolist()
    names = name_bins(problem, hosts)[0] if key == "machine" else [problem.hosts[host].domain(key) for host in hosts]
    domains = defaultdict(list)
    for place in np.flatnonzero(ledger.on).tolist():
        domains[str(names[place])].append(place)
    return dict(domains)


@contextmanager
def without(ledger: Ledger, bins: Sequence[int]) -> Iterator[list[Replica]]:
    """Take some bins that are on off the ledger for a while. Yield the replicas that were on them."""
    lost = [replica for place in bins for replica in ledger.switch_off(place)]
    try:
        yield lost
    finally:
        ledger.on[list(bins)] = True
        for replica in lost:
            ledger.add(*replica)
