"""What a price list says of a type in one place, or why it says nothing."""

from collections.abc import Collection
from decimal import Decimal
from fractions import Fraction
from typing import Any

from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.formats.hardware_columns import given, tidy_price
from fleetplan.fleet.resolve.machines import list_price
from fleetplan.importers.kubernetes.labels import INSTANCE_TYPE, OS, REGION, ZONE, first_of, market_of
from fleetplan.importers.kubernetes.reading.cluster import Entry
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan_models.base import matches
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Catalog, InstanceType, Machine


def _decimal(price: Fraction | None) -> Decimal | None:
    return None if price is None else tidy_price(Decimal(price.numerator) / price.denominator)


def _regions_of(kind: InstanceType) -> set[str]:
    return set(filter(None, (kind.region, *(local.region for local in kind.zone_prices.values()))))


class Prices:
    """A catalog, read for some nodes."""

    def __init__(self, catalog: Catalog, nodes: Collection[Entry[Node]]) -> None:
        labels = [entry.body.metadata.labels for entry in nodes]
        self._catalog = catalog
        self._regions = {region for each in labels if (region := first_of(each, REGION))}
        self._running = {name for each in labels if (name := first_of(each, INSTANCE_TYPE))}
        # A catalog describes the types that are in use even if it leaves them off sale.
        in_use = tuple(Machine(name=name, instance_type=name) for name in sorted(self._running))
        expanded = expand_catalogs(Fleet(catalogs=(catalog,), machines=in_use))
        self.system = catalog.labels.get(OS[0], "linux")
        self.currency = expanded.currency
        self.types = {kind.name: kind for kind in expanded.instance_types}

    def quote(self, name: str, region: str | None, zone: str | None) -> dict[str, Any]:
        """Return the `price` or `price_per_month`, and the `spot_price`, that the list gives a type in one place."""
        kind = self.types.get(name)
        if kind is None or not self._covers(kind, region):
            return {}
        spot = _decimal(list_price(kind, zone, "spot", region))
        if kind.price_per_month is not None and len(self._regions) <= 1 and not kind.zone_prices:
            return given(price_per_month=kind.price_per_month, spot_price=spot)
        return given(price=_decimal(list_price(kind, zone, "on-demand", region)), spot_price=spot)

    def _covers(self, kind: InstanceType, region: str | None) -> bool:
        listed = {each.lower() for each in _regions_of(kind)}
        if not listed:
            return len(self._regions) <= 1
        return region is None or region.lower() in listed

    def sells(self, name: str, region: str | None, zone: str | None) -> bool:
        """Whether a type can be bought in one place."""
        kind, catalog = self.types[name], self._catalog
        # A list of prices alone sizes nothing, but a type that runs has been measured.
        chosen = matches(name, catalog.include or ("*",)) and not matches(name, catalog.exclude)
        on_offer = kind.on_offer or (kind.allocatable is None and name in self._running and chosen)
        return on_offer and (zone is None or not kind.sold_in or zone in kind.sold_in or region in kind.sold_in)

    def of_node(self, entry: Entry[Node]) -> dict[str, Any]:
        """Return the field that prices a node. If there is none, say why."""
        labels = entry.body.metadata.labels
        name, region = first_of(labels, INSTANCE_TYPE), first_of(labels, REGION)
        quote, market = self.quote(name or "", region, first_of(labels, ZONE)), market_of(labels)
        spot = quote.pop("spot_price", None)
        price = given(price=spot) if market == "spot" else quote
        system = first_of(labels, OS) or self.system
        if price and system == self.system:
            return price
        if price:
            cause = f"the catalog's prices are for {self.system}, not {system}"
        elif quote or spot is not None:
            cause = f"the catalog has no {market} price for it"
        else:
            cause = self._why_absent(name, region)
        field = f"metadata.labels.{INSTANCE_TYPE[0]}"
        entry.site.lose(field, f"{cause}, so the machine costs nothing and is never released")
        return {}

    def _why_absent(self, name: str | None, region: str | None) -> str:
        if name is None:
            return "is absent"
        if name in self.types and _regions_of(self.types[name]):
            return f"the catalog has no price for it in {region or 'its zone'}"
        if name in self.types and len(self._regions) > 1:
            return "the nodes are in several regions and the catalog names none (give it a region column, or --region)"
        return f"the catalog has no price for {name!r}"
