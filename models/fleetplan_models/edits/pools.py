"""Edits of pools."""

from typing import ClassVar

from fleetplan_models.base import Name
from fleetplan_models.edits.base import AnyFleet, Change, Match, Patterns, Rewrite
from fleetplan_models.pool import Pool


class AddPool(Pool, Change):
    """Declares one more pool."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        return fleet.replace(pools=(*fleet.pools, Pool(**self.given)))


class ChangePools(Match, Rewrite):
    """Sets or unsets fields of pools."""

    name: Patterns | None = None
    autoscaler: Patterns | None = None
    labels: dict[Name, Patterns] | None = None

    noun: ClassVar[str] = "pool"
    criteria: ClassVar[tuple[str, ...]] = ("name", "autoscaler", "labels")

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        pools = list(fleet.pools)
        for position in self.choose([dict(pool) for pool in pools]):
            pools[position] = self.rewritten(pools[position])
        return fleet.replace(pools=pools)
