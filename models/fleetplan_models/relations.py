"""Rules that tie a workload's replicas to one another, or to other workloads."""

from decimal import Decimal
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, StrictBool, model_serializer, model_validator

from fleetplan_models.base import Count, Model, Name, Number
from fleetplan_models.selectors import WorkloadSelector


class Spread(Model):
    """How a workload's replicas must lie over the domains of `over`, or should if it is `soft`."""

    over: Name
    max_skew: Count | None = None
    max_per_domain: Count | None = None
    min_domains: Count | None = None
    soft: StrictBool = False
    weight: Number = Decimal(1)
    # Also count these workloads' replicas, on the machines that give this spread its domains.
    selector: WorkloadSelector | None = None
    # Let machines that only their taints bar give domains too, as Kubernetes does by default.
    count_tainted: StrictBool = False

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.max_skew is None and self.max_per_domain is None and self.min_domains is None:
            raise ValueError("asks nothing; give max_skew, max_per_domain or min_domains")
        return self


class Peer(Model):
    """One workload by name, or several by selector, within each domain of `over`. A bare name is short for it."""

    workload: Name | None = None
    selector: WorkloadSelector | None = None
    over: Name = "machine"

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"workload": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.workload is None) == (self.selector is None):
            raise ValueError("needs either workload or selector")
        return self

    @model_serializer(mode="wrap")
    def _to_name(self, serialize: SerializerFunctionWrapHandler) -> Any:
        return self.workload if self.model_fields_set == {"workload"} else serialize(self)

    def __str__(self) -> str:
        return self.workload or str(self.selector)


class Colocation(Peer):
    """Each domain with this workload has a replica of the peer, or of any workload that the selector takes."""


class Separation(Peer):
    """Each domain with this workload has at most `allow` replicas of the peers. No replica counts against itself."""

    allow: Count = 0
