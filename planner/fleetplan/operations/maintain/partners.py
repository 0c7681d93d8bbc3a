"""Which replicas lose their `colocate_with` partners while some machines are down."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.rows import each_affinity
from fleetplan.problem.tallies import AffinityRow


class Partners:
    """Reads a ledger as if some of its machines held nothing.

    Args:
        ledger: The placement.
        down: Those machines. It is read anew at each question.
    """

    def __init__(self, ledger: Ledger, down: Collection[int]) -> None:
        self._ledger, self._down = ledger, down
        self._affinities_of: dict[int, list[AffinityRow]] = defaultdict(list)
        for affinity in each_affinity(ledger.problem):
            for workload in (affinity.rule.workload, *affinity.rule.partners):
                self._affinities_of[workload].append(affinity)

    def _up_machines_of(self, workload: int) -> Iterator[int]:
        return (machine for machine in self._ledger.machines_of[workload] if machine not in self._down)

    def _without_partner(self, affinity: AffinityRow) -> Iterator[int]:
        """Yield the machines on which a workload is up with no partner up in the same domain."""
        served = {
            self._ledger.bucket(affinity.partners, machine)
            for partner in affinity.rule.partners
            for machine in self._up_machines_of(partner)
        }
        for machine in self._up_machines_of(affinity.rule.workload):
            if self._ledger.bucket(affinity.own, machine) not in served:
                yield machine

    def orphans(self, workloads: Iterable[int]) -> set[tuple[int, int]]:
        """Return each workload and machine that lacks its partner, among those tied to these workloads."""
        return {
            (affinity.rule.workload, machine)
            for workload in workloads
            for affinity in self._affinities_of.get(workload, ())
            for machine in self._without_partner(affinity)
        }
