"""Machines and workloads as the rules see them: defaults filled in, aliases folded, quantities whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from fleetplan_models.constraints import Resolution
from fleetplan_models.machine import Market
from fleetplan_models.workload import Workload


@dataclass(frozen=True, slots=True, eq=False)
class ResolvedMachine:
    """One declared machine, or an offer, whose name is empty until it is bought."""

    name: str
    # The name of the `machines` entry that declares it; None for an offer.
    entry: str | None
    provider: str | None
    region: str | None
    zone: str | None
    arch: str | None
    instance_type: str | None
    mesh_tags: tuple[str, ...]
    taints: tuple[str, ...]
    labels: Mapping[str, str]
    provider_spec: Mapping[str, str | int | float]
    sovereign_group: str | None
    sovereign_role: str | None
    # Millicores, MiB and whole units. None accepts any request but a GPU.
    allocatable: Mapping[str, int] | None
    nominal: Mapping[str, int]
    # Committed GPU fills the highest-numbered devices.
    committed: Mapping[str, int]
    gpu_count: int
    gpu_model: str | None
    price: Fraction | None
    market: Market
    keep: bool
    pool: str | None = None
    down: bool = False
    family: str | None = None
    # By resource, the use above which `overload` counts: the machine's own amount, or else the policy's share.
    soft_limit: Mapping[str, Fraction] = field(default_factory=dict)

    def domain(self, key: str) -> str | None:
        if key == "machine":
            return self.name
        if key in ("zone", "region", "provider"):
            value: str | None = getattr(self, key)
            return value
        return self.labels.get(key)

    @property
    def voter(self) -> bool:
        """Whether it is a declared machine that votes in a sovereign group."""
        return self.entry is not None and self.sovereign_group is not None and self.sovereign_role != "non-voter"

    @property
    def releasable(self) -> bool:
        """Whether a plan may release it once it is empty."""
        return self.price is not None and not self.keep and not self.committed and not self.voter


@dataclass(frozen=True, slots=True, eq=False)
class ResolvedWorkload:
    """A workload as rules see it: its layers folded, and its requests in whole amounts."""

    name: str
    # As declared, for the fields that need no resolving.
    spec: Workload
    daemon: bool
    # The replica range; 0 and 0 for a daemon.
    low: int
    high: int
    # Millicores, MiB, thousandths of a GPU and whole units.
    requests: Mapping[str, int]
    tolerates: frozenset[str]
    layers: Resolution
    per_machine: int | None
    movable: bool
    max_surge: int
    max_unavailable: int
