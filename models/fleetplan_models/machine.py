"""Machines, and the instance types that may be bought."""

from typing import Annotated, Literal

from pydantic import AllowInfNan, BeforeValidator, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from fleetplan_models.base import Model, Months, Name, Number, Positive, Share, instead_of
from fleetplan_models.limits import MAX_GPUS, MAX_MACHINES
from fleetplan_models.quantities import Capacity, Demand

Market = Literal["on-demand", "spot"]
MachineCount = Annotated[StrictInt, Field(ge=0, le=MAX_MACHINES)]
Performance = Annotated[Positive, Field(le=100)]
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
    # Use above these amounts counts under the `overload` goal.
    soft_limit: Capacity = Field(default_factory=dict)
    # What one of its vCPUs is worth, against the vCPUs that requests are written in.
    performance: Performance | None = None
    gpus: Gpus | None = None
    price: Number | None = None
    price_per_month: Annotated[Number | None, instead_of("price")] = None


class Machine(Hardware):
    """One machine, or `count` like ones. Its `instance_type` fills in the fields that it leaves out."""

    count: MachineCount | None = None
    instance_type: Name | None = None
    market: Market = "on-demand"
    keep: StrictBool = False
    pool: Name | None = None
    # It takes nothing, and its replicas are to be replaced.
    down: StrictBool = False
    # In a forecast, the last month that it serves.
    retires_after_month: Months | None = None

    @property
    def names(self) -> list[str]:
        """The machines that this entry declares."""
        return [self.name] if self.count is None else [f"{self.name}-{n}" for n in range(1, self.count + 1)]


class ZonePrice(Model):
    """What differs for an instance type in one of its zones."""

    price: Number | None = None
    spot_price: Number | None = None
    region: Name | None = None


class InstanceType(Hardware):
    """A kind of machine, which is on offer if it has a price."""

    zones: Annotated[tuple[Name, ...], instead_of("zone")] = ()
    spot_price: Number | None = None
    max_count: MachineCount | None = None
    # False keeps it known, for the machines that exist, and off sale.
    on_offer: StrictBool = True
    zone_prices: dict[Name, ZonePrice] = Field(default_factory=dict)
    # On a spot machine these are added to `labels`, and win.
    spot_labels: dict[Name, StrictStr] = Field(default_factory=dict)
    # The sizes that a flexible reservation covers together. By default, the name up to its first dot.
    family: Name | None = None
    lead_time_months: Months = 0

    @property
    def sold_in(self) -> tuple[str, ...]:
        """Its zones, however they are given."""
        listed = self.zones or ((self.zone,) if self.zone else tuple(self.zone_prices))
        return tuple(dict.fromkeys(listed))


Wanted = Annotated[
    tuple[StrictStr, ...],
    BeforeValidator(
        lambda value: (value,) if isinstance(value, str) else value, json_schema_input_type=str | list[str]
    ),
]


class Catalog(Model):
    """A price list in CSV or a workbook, with what the list itself does not say."""

    path: Name
    sheet: Name | None = None
    # By one of our headings, the list's own heading for it.
    columns: dict[Name, Name] = Field(default_factory=dict)
    # By the list's heading, the patterns of which a row's cell must match one.
    where: dict[Name, Wanted] = Field(default_factory=dict)
    provider: Name | None = None
    region: Name | None = None
    # Patterns of the regions to buy in. By default, those of the fleet's machines, or else all.
    regions: Annotated[tuple[Name, ...], instead_of("region")] = ()
    zones: tuple[Name, ...] = ()
    # Put on every type. A value of exactly "{name}" or "{arch}" stands for the type's own.
    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    spot_labels: dict[Name, StrictStr] = Field(default_factory=dict)
    discount: Share | None = None
    # By pattern of names, what a vCPU of those types is worth. The first that matches counts.
    performance: dict[Name, Performance] = Field(default_factory=dict)
    include: tuple[Name, ...] = ()
    exclude: tuple[Name, ...] = ()
