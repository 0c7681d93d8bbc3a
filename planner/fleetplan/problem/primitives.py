"""The primitives that rules compile to. Engines interpret these, and know no rule by name.

Workloads are positions in `ResolvedFleet.workloads`, and arrays over candidates follow `ResolvedFleet.hosts`.
Leaving out any primitive only ever widens the set of valid end states.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
# More than all replicas together may ask for, with room to add and subtract in 64 bits.
UNLIMITED = 2**61


class Source(NamedTuple):
    """A rule's name, and the arguments of `Fleet.locate` that find where it was written."""

    rule: str
    section: str
    key: str
    field: str

    @classmethod
    def of(cls, rule: str, workload: ResolvedWorkload, field: str = "") -> "Source":
        return cls(rule, "workloads", workload.name, field or rule)

    @property
    def workload(self) -> str | None:
        return self.key if self.section == "workloads" else None


class Mismatch(NamedTuple):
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
    def read(self, machine: ResolvedMachine) -> Hashable: ...

    @abstractmethod
    def mismatch(self, seen: Any) -> Mismatch | None: ...

    @abstractmethod
    def describe(self) -> str: ...

    @property
    def accepted(self) -> Collection[Hashable] | None:
        """List every reading that passes, where that spares testing each machine's name."""
        return None

    def check(self, machine: ResolvedMachine) -> Mismatch | None:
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


class Reserve(NamedTuple):
    """At the end, this much of each candidate's capacity stays free."""

    source: Source
    resource: str
    amount: Ints


class Devices(NamedTuple):
    """Needs, in thousandths, fit device by device. `held` is taken beforehand, from the last device down."""

    source: Source
    need: Ints
    devices: Ints
    held: Ints


class Limit(NamedTuple):
    """In each domain of `over` (None is the whole fleet), the members' weighted replicas are at most `ceiling`.

    With a `guard`, that holds only in domains where the guard has a replica. `what` names the counted things.
    """

    source: Source
    members: tuple[int, ...]
    over: str | None
    ceiling: int
    what: str
    guard: int | None = None
    weights: tuple[int, ...] | None = None
    # The host port, if that is what is counted, as in "tcp/80" or "tcp/10.0.0.1:80".
    port: str | None = None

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


class TopologySpread(NamedTuple):
    """At the end, the members' replicas lie evenly over the domains of the machines that pass `eligible`.

    With a `weight` it is a wish, and each replica of excess costs that much.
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


class Ceiling(NamedTuple):
    source: Source
    goal: Literal["cost", "moves"]
    most: Fraction


class Survival(NamedTuple):
    """After the loss of any one domain, `replaced` regain their minimum and `quorums` keep a majority meanwhile."""

    source: Source
    over: str
    replaced: tuple[int, ...]
    quorums: tuple[int, ...]


Primitive = (
    Filter
    | Resource
    | Reserve
    | Devices
    | Limit
    | Affinity
    | TopologySpread
    | ShareLimit
    | MachinePreference
    | Minimum
    | Daemon
    | Pin
    | Keep
    | PurchaseLimit
    | Ceiling
    | Survival
)
