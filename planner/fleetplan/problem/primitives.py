"""The primitives that rules compile to. Engines interpret these, and know no rule by name.

Workloads are positions in `ResolvedFleet.workloads`, and arrays over candidates follow `ResolvedFleet.candidates`.
Leaving out any primitive only ever widens the set of valid end states.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterator, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan_models.ports import Port
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
# More than all replicas together may ask for, with room to add and subtract in 64 bits.
UNLIMITED = 2**61


def is_among(workload: int, members: Sequence[int]) -> bool:
    """Tell whether a workload is one of some members, which are in ascending order."""
    position = bisect_left(members, workload)
    return position < len(members) and members[position] == workload


class Source(NamedTuple):
    """A rule's name, and the arguments of `Fleet.locate` that find where it was written."""

    rule: str
    section: str
    key: str
    field: str
    # Which entry it is, where the rule is written as a list.
    position: int | None = None

    @classmethod
    def of(cls, rule: str, workload: ResolvedWorkload, field: str = "") -> "Source":
        """Return the source of a workload's rule. Its field has the rule's name, unless another is given."""
        return cls(rule, "workloads", workload.name, field or rule)

    @classmethod
    def of_entry(cls, rule: str, workload: ResolvedWorkload, position: int) -> "Source":
        """Return the source of one entry in a workload's list, such as `spread[0]`."""
        return cls(rule, "workloads", workload.name, f"{rule}[{position}]", position)

    @property
    def workload(self) -> str | None:
        """The name of the workload that it was written on, if any."""
        return self.key if self.section == "workloads" else None


class Mismatch(NamedTuple):
    """Why a machine fails a test: as a clause, and as the two things that differ."""

    reason: str
    wanted: str
    actual: str


class MachineTest(ABC):
    """A question about what a machine is. Equal tests are equal values, so each is put once per distinct answer."""

    @property
    @abstractmethod
    def view(self) -> Hashable:
        """Name what `read` looks at. Tests with one view read the same thing."""

    @abstractmethod
    def read(self, machine: ResolvedMachine) -> Hashable:
        """Return all that the test needs to know of a machine."""

    @abstractmethod
    def mismatch(self, seen: Any) -> Mismatch | None:
        """Say why a reading fails, or return None if it passes."""

    @abstractmethod
    def describe(self) -> str:
        """Say in a few words what it asks."""

    @property
    def accepted(self) -> Collection[Hashable] | None:
        """List every reading that passes, where that spares testing each machine's name."""
        return None

    def check(self, machine: ResolvedMachine) -> Mismatch | None:
        """Say why a machine fails, or return None if it passes."""
        return self.mismatch(self.read(machine))


class Filter(NamedTuple):
    """The workload runs only on machines that pass. With `starts_only`, what already runs elsewhere may stay."""

    source: Source
    workload: int
    test: MachineTest
    starts_only: bool = False


class Resource(NamedTuple):
    """On a machine that hosts anything, the replicas' demands add up to at most its capacity."""

    source: Source
    name: str
    demand: Ints
    capacity: Ints
    # For a job: added to each candidate's room at the end, to allow for what runs there. It may be negative.
    leeway: Ints | None = None


class Reserve(NamedTuple):
    """At the end, this much of each candidate's capacity stays free."""

    source: Source
    resource: str
    amount: Ints


class Transient(NamedTuple):
    """On a machine that is on at the end, the demand of the replicas that are new to it is at most `spare`.

    That is what was free before the plan, since a replica that leaves holds its part until the plan ends.
    """

    source: Source
    resource: str
    demand: Ints
    spare: Ints


class Devices(NamedTuple):
    """Needs, in thousandths, fit device by device. `held` is taken beforehand, from the last device down."""

    source: Source
    need: Ints
    devices: Ints
    held: Ints


class Limit(NamedTuple):
    """In each domain of `over` (None is the whole fleet), the members' weighted replicas are at most `ceiling`.

    With a `guard`, that holds only in domains where the guard has a replica.
    """

    source: Source
    members: tuple[int, ...]
    over: str | None
    ceiling: int
    # The counted thing, in words for the user.
    what: str
    guard: int | None = None
    weights: tuple[int, ...] | None = None
    # The host port, if that is what is counted.
    port: Port | None = None
    # The plural of `what`, if it has one, and the workload that it names, if it does.
    plural: str | None = None
    named: str | None = None
    # The resource of which the weights are amounts, if they are.
    resource: str | None = None
    # The domains in which it does not bind, because a job found it broken there.
    exempt: frozenset[str] = frozenset()

    @classmethod
    def on_replicas(
        cls, source: Source, members: tuple[int, ...], over: str | None, ceiling: int, which: str
    ) -> "Limit":
        """Return a limit that counts replicas. `which` says in words which they are, as in "of web"."""
        return cls(source, members, over, ceiling, f"replica {which}", plural=f"replicas {which}")

    def weighted_members(self) -> Iterator[tuple[int, int]]:
        """Yield each member with what one of its replicas counts for."""
        return zip(self.members, self.weights or (1,) * len(self.members), strict=True)


class Affinity(NamedTuple):
    """Each domain with the workload has a replica of one of the partners."""

    source: Source
    workload: int
    partners: tuple[int, ...]
    over: str
    what: str
    # As for a `Limit`.
    exempt: frozenset[str] = frozenset()


class Gang(NamedTuple):
    """At the end, all the workload's replicas are in one domain, whichever."""

    source: Source
    workload: int
    over: str


class SoftSeparation(NamedTuple):
    """Each replica of the workload costs `weight` in a domain with more than `ceiling` of the others, or in none."""

    source: Source
    workload: int
    others: tuple[int, ...]
    over: str
    ceiling: int
    weight: Fraction
    # Which the others are, in words for the user.
    what: str


class TopologySpread(NamedTuple):
    """At the end, the members' replicas lie evenly over the domains of the machines that pass `eligible`.

    Over `machine`, only machines that are on are domains. Replicas that stay outside every domain count towards
    `max_per_domain` and `min_domains`, but not towards the skew. With a `weight` it is soft, and each replica of
    excess costs that much.
    """

    source: Source
    workload: int
    members: tuple[int, ...]
    over: str
    eligible: tuple[Filter, ...]
    max_skew: int | None
    max_per_domain: int | None
    min_domains: int
    weight: Fraction | None
    # Whether it stands for a quorum's majority outliving any one domain.
    quorum: bool = False
    # No start may leave its domain more than this above the emptiest other one.
    max_skew_at_start: int | None = None
    # Whether replicas count only on the machines that pass `eligible`.
    only_eligible: bool = False
    # Whether a lost machine still gives it a domain.
    count_tainted: bool = False


class ShareLimit(NamedTuple):
    """At the end, at most `share` of the workload's replicas, rounded down, are on machines that pass."""

    source: Source
    workload: int
    test: MachineTest
    share: Fraction


class MachinePreference(NamedTuple):
    """Each replica on a machine that fails one of the tests costs `weight`."""

    source: Source
    workload: int
    tests: tuple[MachineTest, ...]
    weight: Fraction


class Minimum(NamedTuple):
    """At the end, the workload has at least this many replicas."""

    source: Source
    workload: int
    replicas: int


class Daemon(NamedTuple):
    """The workload runs once on each machine that is on and passes `eligible`."""

    source: Source
    workload: int
    eligible: tuple[Filter, ...]


class Pin(NamedTuple):
    """The workload adds nothing to `moves`."""

    source: Source
    workload: int


class Keep(NamedTuple):
    """This declared machine is not released, even when it is empty."""

    source: Source
    machine: int


class PurchaseLimit(NamedTuple):
    """At most `ceiling` machines are bought from these candidates, which are offers."""

    source: Source
    candidates: tuple[int, ...]
    ceiling: int


class PoolLimit(NamedTuple):
    """The sizes of a pool's machines that are on at the end add up to at most `ceiling`.

    Its `candidates`, declared machines and offers alike, ascend. With no `resource`, each size is 1.
    """

    source: Source
    pool: str
    resource: str | None
    candidates: Ints
    sizes: Ints
    ceiling: int


class PoolMinimum(NamedTuple):
    """At the end, at least this many machines of a pool's candidates are on, even if they are empty."""

    source: Source
    pool: str
    candidates: Ints
    machines: int


class Ceiling(NamedTuple):
    """A goal's value is at most `most`."""

    source: Source
    goal: Literal["cost", "moves"]
    most: Fraction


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


# The primitives that single out no workload.
FleetWide = (
    Resource | Reserve | Transient | Devices | Keep | PurchaseLimit | PoolLimit | PoolMinimum | Ceiling | Survival
)
Primitive = (
    FleetWide
    | Filter
    | Limit
    | Affinity
    | Gang
    | SoftSeparation
    | TopologySpread
    | ShareLimit
    | MachinePreference
    | Minimum
    | Daemon
    | Pin
)
# A rule as the user wrote it, which may compile to several primitives. One `host_ports` list is a rule for each port.
WrittenRule = tuple[Source, Port | None]


def written_rule(primitive: Primitive) -> WrittenRule:
    """Return the rule that a primitive comes from, in a form that outlasts an edit of its fleet."""
    return primitive.source, primitive.port if isinstance(primitive, Limit) else None
