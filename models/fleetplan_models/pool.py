"""Pools: the node groups, autoscaling groups or NodePools that machines belong to and are bought into."""

from typing import Self

from pydantic import Field, StrictStr, model_validator

from fleetplan_models.base import Model, Name
from fleetplan_models.machine import MachineCount, Market
from fleetplan_models.quantities import Demand


class Pool(Model):
    """What may be bought into a pool, what such a machine carries, and how large the pool may end.

    Attributes:
        name: What machines and purchases call it.
        types: Patterns of the instance types that it takes. Absent means all, and empty means none.
        zones: Likewise, its zones.
        markets: Likewise, its markets.
        labels: Added to those of the type.
        spot_labels: Added as well on a spot machine.
        taints: Added to those of the type.
        min: The fewest machines that are on at the end.
        max: The most.
        limits: The most that the nominal sizes of those machines may add up to.
        autoscaler: What resizes the pool by itself, if anything does.
    """

    name: Name
    types: tuple[Name, ...] | None = None
    zones: tuple[Name, ...] | None = None
    markets: tuple[Market, ...] | None = None
    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    spot_labels: dict[Name, StrictStr] = Field(default_factory=dict)
    taints: tuple[Name, ...] = ()
    min: MachineCount = 0
    max: MachineCount | None = None
    limits: Demand = Field(default_factory=dict)
    autoscaler: Name | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}")
        return self


class SizeChange(Model):
    """How many machines are on, before a plan and after it."""

    before: int
    after: int


class PoolSize(SizeChange):
    """A pool's size before a plan and after it, whole and by zone."""

    zones: dict[str, SizeChange] = Field(default_factory=dict)
