"""Which losses are equivalent: swapping their machines, one for one, would leave the fleet as it is."""

from collections.abc import Hashable, Sequence

import numpy as np

from fleetplan.problem.ledger import Ledger


class Symmetry:
    def __init__(self, ledger: Ledger, key: str) -> None:
        problem, tallies = ledger.problem, ledger.problem.tallies
        counted = {row.tally for row in tallies.limits} | {row.own for row in tallies.affinities}
        scopes = {tallies.all[tally].scope for tally in counted}
        # The domains of the lost key swap with their machines. Any other domain must be the same on both sides.
        traits = [scope.of_candidate for scope in scopes if scope.key != key]
        traits += [problem.gpu_count, problem.gpu_held]
        self._traits = np.column_stack([*traits, problem.capacity])
        self._access = np.ascontiguousarray(problem.access.T)
        self._ledger = ledger

    def _portrait(self, machine: int) -> tuple[bytes, bytes, tuple[tuple[int, int], ...]]:
        candidate = self._ledger.candidates[machine]
        guests = sorted((workload, devices) for workload, _, devices in self._ledger.replicas_on(machine))
        return self._traits[candidate].tobytes(), self._access[candidate].tobytes(), tuple(guests)

    def of(self, machines: Sequence[int]) -> tuple[Hashable, list[int]]:
        """Return a value that equivalent domains share, and the machines in the order in which they would swap."""
        is_daemon = self._ledger.problem.is_daemon
        if all(is_daemon[workload] for machine in machines for workload in self._ledger.guests[machine]):
            return None, []
        portraits = sorted((self._portrait(machine), machine) for machine in machines)
        return tuple(portrait for portrait, _ in portraits), [machine for _, machine in portraits]
