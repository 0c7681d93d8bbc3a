"""Rules that tie a workload's replicas to one another, or to other workloads."""

from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, StrictBool, model_serializer, model_validator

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
    # No start may leave its own domain more than this above the emptiest, as a scheduler checks it.
    max_skew_at_start: Annotated[Count, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        asked = (self.max_skew, self.max_per_domain, self.min_domains, self.max_skew_at_start)
        if all(limit is None for limit in asked):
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
    # Each replica in a crowded domain then costs `weight` under `preferences`, and breaks no rule.
    soft: StrictBool = False
    weight: Number = Decimal(1)


class Flow(Model):
    """Traffic between two workloads. The part of it that leaves a domain of `over` counts under the `traffic` goal."""

    between: tuple[Name, Name]
    amount: Number
    over: Name = "machine"


class WorkloadSet(Model):
    """Workloads that fail and recover as one, such as the members of a StatefulSet that each keep to a zone."""

    name: Name
    workloads: Annotated[tuple[Name, ...], Field(min_length=1)]
    quorum: StrictBool = False
