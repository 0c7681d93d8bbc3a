"""Which losses are equivalent: swapping their machines, one for one, would leave the fleet as it is."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.problem.ledger import Ledger


class CanonicalForm(NamedTuple):
    """A domain, with its names taken off.

    Attributes:
        signature: A value that equivalent domains share.
        machines: Its machines, in the order in which they would swap with those of an equivalent domain.
    """

    signature: Hashable
    machines: list[int]


class Symmetry:
    """Symmetry detection by canonical form: a domain is the sorted list of what its machines are and run.

    Args:
        ledger: The placement.
        key: What makes a domain.
    """

    def __init__(self, ledger: Ledger, key: str) -> None:
        problem, tallies = ledger.problem, ledger.problem.tallies
        counted = {row.tally for row in tallies.limits} | {row.own for row in tallies.affinities}
        scopes = {tallies.all[tally].scope for tally in counted}
        # The domains of the lost key swap with their machines. Any other domain must be the same on both sides.
        other_domains = [scope.of_candidate for scope in scopes if scope.key != key]
        self._traits = np.column_stack([*other_domains, problem.gpu_count, problem.gpu_held, problem.capacity])
        self._access = np.ascontiguousarray(problem.access.T)
        self._ledger = ledger

    def _signature(self, machine: int) -> tuple[bytes, bytes, tuple[tuple[int, int], ...]]:
        candidate = self._ledger.candidates[machine]
        guests = sorted((workload, devices) for workload, _, devices in self._ledger.replicas_on(machine))
        return self._traits[candidate].tobytes(), self._access[candidate].tobytes(), tuple(guests)

    def of(self, machines: Sequence[int]) -> CanonicalForm:
        """Return the canonical form of the domain of these machines. All domains that run nothing are alike."""
        if all(map(self._ledger.is_empty, machines)):
            return CanonicalForm(None, [])
        signed = sorted((self._signature(machine), machine) for machine in machines)
        return CanonicalForm(tuple(signature for signature, _ in signed), [machine for _, machine in signed])
