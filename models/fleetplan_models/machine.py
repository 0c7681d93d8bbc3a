"""Machines, and the instance types that may be bought."""

from typing import Annotated, Literal

from pydantic import AllowInfNan, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from fleetplan_models.base import Model, Name, Number, Share, instead_of
from fleetplan_models.limits import MAX_GPUS, MAX_MACHINES
from fleetplan_models.quantities import Capacity, Demand

Market = Literal["on-demand", "spot"]
MachineCount = Annotated[StrictInt, Field(ge=0, le=MAX_MACHINES)]
HOURS_PER_MONTH = 730


class Gpus(Model):
    """A machine's GPU devices, all of one model."""

    count: Annotated[StrictInt, Field(ge=0, le=MAX_GPUS)]
    model: Name | None = None


class Hardware(Model):
    """The descriptive fields that machines and instance types share."""

    name: Name
    provider: Name | None = None
    region: Name | None = None
    zone: Name | None = None
    arch: Name | None = None
    mesh_tags: tuple[Name, ...] = ()
    taints: tuple[Name, ...] = ()
    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    provider_spec: dict[Name, StrictStr | StrictInt | Annotated[StrictFloat, AllowInfNan(False)]] = Field(
        default_factory=dict
    )
    sovereign_group: Name | None = None
    sovereign_role: Literal["voter", "non-voter"] | None = None
    allocatable: Capacity | None = None
    nominal: Capacity = Field(default_factory=dict)
    committed: Demand = Field(default_factory=dict)
    gpus: Gpus | None = None
    price: Number | None = None
    price_per_month: Annotated[Number | None, instead_of("price")] = None


class Machine(Hardware):
    """One machine, or `count` like ones. Its `instance_type` fills in the fields that it leaves out."""

    count: MachineCount | None = None
    instance_type: Name | None = None
    market: Market = "on-demand"
    keep: StrictBool = False

    @property
    def names(self) -> list[str]:
        """The machines that this entry declares."""
        return [self.name] if self.count is None else [f"{self.name}-{n}" for n in range(1, self.count + 1)]


class InstanceType(Hardware):
    """A kind of machine, which is on offer if it has a price."""

    zones: Annotated[tuple[Name, ...], instead_of("zone")] = ()
    spot_price: Number | None = None
    max_count: MachineCount | None = None


class Catalog(Model):
    """A price list in CSV, with what the list itself does not say."""

    path: Name
    provider: Name | None = None
    region: Name | None = None
    zones: tuple[Name, ...] = ()
    # Put on every type. A value of exactly "{name}" or "{arch}" stands for the type's own.
    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    discount: Share | None = None
    include: tuple[Name, ...] = ()
    exclude: tuple[Name, ...] = ()
