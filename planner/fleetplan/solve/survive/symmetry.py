"""Which losses are equivalent: swapping their machines, one for one, would leave the fleet as it is."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.rules.survival import voting_groups
from fleetplan.problem.start_skew import start_spreads
from fleetplan.solve.survive.health import Health

_Pairs = tuple[tuple[int, int], ...]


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
        health: Which of its replicas are up.
    """

    def __init__(self, ledger: Ledger, key: str, health: Health) -> None:
        problem, tallies = ledger.problem, ledger.problem.tallies
        counted = {row.tally for row in tallies.limits} | {row.own for row in tallies.affinities}
        scopes = {tallies.all[tally].scope for tally in counted}
        spreads = [spread for own in start_spreads(problem).values() for spread in own]
        scopes.update(tallies.scope(spread.over) for spread in spreads)
        eligible = (problem.masks.passing(*(each.test for each in spread.eligible)) for spread in spreads)
        gives_domains = {id(mask): mask for mask in eligible}
        # The domains of the lost key swap with their machines. Any other domain must be the same on both sides.
        other_domains = [scope.of_candidate for scope in scopes if scope.key != key]
        self._group = np.zeros(len(problem.candidates), dtype=np.int64)
        for number, voters in enumerate(voting_groups(problem.fleet).values(), 1):
            self._group[list(voters)] = number
        sizes = problem.gpu_count, problem.gpu_held, problem.capacity
        self._traits = np.column_stack([*other_domains, *gives_domains.values(), self._group, *sizes])
        self._health = health
        self._access = np.ascontiguousarray(problem.access.T)
        self._ledger = ledger

    def _signature(self, machine: int) -> tuple[bytes, bytes, _Pairs, _Pairs]:
        candidate = self._ledger.candidates[machine]
        guests = sorted((workload, devices) for workload, _, devices in self._ledger.replicas_on(machine))
        what_it_is = self._traits[candidate].tobytes(), self._access[candidate].tobytes()
        return *what_it_is, tuple(guests), self._health.unready_on(machine)

    def of(self, machines: Sequence[int]) -> CanonicalForm:
        """Return the canonical form of the domain of these machines. All with no replica and no vote are alike."""
        has_voters = self._group[self._ledger.candidates[list(machines)]].any()
        if not has_voters and all(map(self._ledger.is_empty, machines)):
            return CanonicalForm(None, [])
        signed = sorted((self._signature(machine), machine) for machine in machines)
        return CanonicalForm(tuple(signature for signature, _ in signed), [machine for _, machine in signed])
