"""The primitive of `survive`, and the losses and groups that it speaks of."""

from typing import NamedTuple

from fleetplan.problem.primitives.source import Source


class Loss(NamedTuple):
    """The failure of every machine in one domain."""

    key: str
    domain: str

    def __str__(self) -> str:
        return f"{self.key} {self.domain}"


class ReplicaSet(NamedTuple):
    """Workloads that fail and recover as one."""

    name: str
    members: tuple[int, ...]
    quorum: bool


class Confinement(NamedTuple):
    """A member of a set that could run nowhere else, whatever were bought, and so waits out this loss."""

    workload: int
    loss: Loss


class FallenVoters(NamedTuple):
    """A sovereign group that a loss leaves no majority. Voters are never released, so no plan mends that."""

    group: str
    loss: Loss
    left: int
    size: int

    def __str__(self) -> str:
        keeps = f"keeps {self.left} of its {self.size} voters"
        return f"after losing {self.loss}, the group {self.group} {keeps}, which is no majority"


class StandingLosses(NamedTuple):
    """A workload that fails some loss today. Of the domains of this key, it must survive only `survived`."""

    workload: int
    key: str
    survived: frozenset[str]


class Survival(NamedTuple):
    """After the loss of any one domain, `replaced` regain their minimum and `quorums` keep a majority meanwhile.

    Each key applies to the machines that have it. `Obligations` says what the rule asks after a given loss.
    """

    source: Source
    keys: tuple[str, ...]
    replaced: tuple[int, ...]
    quorums: tuple[int, ...]
    sets: tuple[ReplicaSet, ...] = ()
    confined: tuple[Confinement, ...] = ()
    # The workloads that may run on spot machines, but are not replaced on one that is on only to stand by.
    off_spot_spares: tuple[int, ...] = ()
    fallen_voters: tuple[FallenVoters, ...] = ()
    standing: tuple[StandingLosses, ...] = ()

    @property
    def over(self) -> str:
        """What may be lost, in words."""
        return " or ".join(self.keys)
