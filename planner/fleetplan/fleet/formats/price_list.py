"""The rows of one price list: what each type is, and what it costs where."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from fleetplan.fleet.formats.hardware_columns import given, hardware_fields, price_fields, tidy_price
from fleetplan.fleet.formats.layouts import NAMES, is_aws_bulk, open_price_list
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.record import Record
from fleetplan_models.base import matches
from fleetplan_models.machine import HOURS_PER_MONTH, Catalog

# Providers put the architecture in a type's name. A list that does not state it would let x86 programs onto Arm.
_ARCH_BY_NAME = {
    "arm64": re.compile(
        r"(a1|mac2|[a-z]+\d+g[a-z]*)(-\w+)?\.(nano|micro|small|medium|\d*x?large|metal.*)|(t2a|c4a|n4a)-[a-z]+-.+|Standard_[A-Z]+\d+p[a-z]*_v\d+|cax\d\d"
    ),
    "amd64": re.compile(r"[a-z]+\d+[a-z-]*\.(nano|micro|small|medium|\d*x?large|metal.*)"),
}
_SIZES = {
    "its CPUs, such as 'vCPUs'": {"cpu", "allocatable_cpu"},
    "its memory, such as 'Memory (GiB)'": {"memory", "allocatable_memory"},
}
_PRICES = {"price", "spot_price", "least_spot_price"}


class Listing(NamedTuple):
    """One row of a price list.

    Attributes:
        name: Its type.
        file: The list.
        line: Where the row starts.
        hardware: The fields of the type that are the same everywhere.
        region: Where it is sold, if that is known.
        zones: Likewise.
        prices: Its `price` or `price_per_month`, and its `spot_price`.
        on_offer: Whether it may be bought there. Otherwise it only describes machines that exist.
    """

    name: str
    file: str
    line: int
    hardware: dict[str, Any]
    region: str | None
    zones: tuple[str, ...]
    prices: dict[str, Any]
    on_offer: bool


class FleetSoFar(NamedTuple):
    """What a fleet says that bears on its price lists: the types that it declares, those in use, and its regions."""

    declared: Collection[str]
    in_use: Collection[str]
    regions: Collection[str]


def _prices(record: Record, catalog: Catalog) -> dict[str, Any]:
    price, spot = record.price("price"), record.price("spot_price") or record.price("least_spot_price")
    # Exports write 0 for a type that is not sold, and a free machine would win every plan.
    prices = price_fields(price if price and price[0] else None, 1 - (catalog.discount or Decimal(0)))
    if spot and spot[0]:
        prices["spot_price"] = tidy_price(spot[0] / (HOURS_PER_MONTH if spot[1] == "month" else 1))
    return prices


class PriceList:
    """Reads the rows of one catalog.

    Attributes:
        sheet: Its table, with the mistakes and the currencies that are found in it.
        sized: Whether it describes its types. Otherwise it is a list of prices alone.
    """

    def __init__(self, catalog: Catalog, path: Path, fleet: FleetSoFar) -> None:
        self._catalog, self._path, self._fleet = catalog, path, fleet
        self.sheet = open_price_list(catalog, path)
        columns = self.sheet.columns.keys()
        self.sized = any(columns & names for names in _SIZES.values())
        needs = {"the type's name, such as 'type' or 'Instance type'": set(NAMES), **(_SIZES if self.sized else {})}
        needs["its price, such as 'Price per hour'"] = _PRICES
        if lacking := [what for what, names in needs.items() if not columns & names]:
            header = ", ".join(title[:40] for title in self.sheet.table.header[:30])
            message = f"has no column for {'; or for '.join(lacking)}; name it in the catalog's `columns`"
            raise file_error(path, f"{message}. Its header reads: {header}")
        self._name_column = next(column for column in NAMES if column in columns)
        self._provider = catalog.provider or ("aws" if is_aws_bulk(self.sheet.table.header) else None)
        self._overridden = 0

    def listings(self) -> list[Listing]:
        """Return the rows that the catalog wants, or raise InputError with every mistake."""
        # A row of one cell is a footnote, or the title of a family of types.
        records = [Record(self.sheet, row) for row in self.sheet.rows() if len(list(filter(None, row.cells))) > 1]
        regions = self._regions({record.text("region") for record in records})
        listings = [listing for record in records for listing in self._read(record, regions)]
        self.sheet.finish()
        if not listings and not self._overridden:
            filtered = f"the catalog's include, exclude, region and zones leave none of its {len(records)} rows"
            raise file_error(self._path, f"gives no instance type: {filtered if records else self._why_no_rows()}")
        return listings

    def _why_no_rows(self) -> str:
        if self._catalog.where:
            return "`where` leaves none of its rows"
        if is_aws_bulk(self.sheet.table.header):
            return "none of its rows is for a shared Linux machine on demand; choose others with `where`"
        return "it has no rows below its header"

    def _regions(self, listed: set[str | None]) -> set[str | None]:
        """Return the regions to buy in. Unasked, a plan does not leave those that the fleet is in."""
        catalog = self._catalog
        wanted = (catalog.region,) if catalog.region else catalog.regions or tuple(self._fleet.regions)
        chosen = {region for region in listed if region is None or matches(region, wanted)}
        return chosen if chosen or catalog.region or catalog.regions else listed

    def _zones(self, listed: list[str], region: str | None, several_regions: bool) -> tuple[str, ...]:
        own = self._catalog.zones
        if listed:
            return tuple(zone for zone in listed if not own or zone in own)
        return tuple(zone for zone in own if not several_regions or zone.startswith(region or ""))

    def _read(self, record: Record, regions: set[str | None]) -> Iterator[Listing]:
        catalog, name, region = self._catalog, record.text(self._name_column), record.text("region")
        if name is None:
            # SkyPilot lists accelerators that are attached to a machine in rows of their own.
            if record.sound and not record.text("gpu_model"):
                record.refuse(self.sheet.columns[self._name_column][0], "is empty, so the type has no name")
            return
        listed = record.words("zone") or []
        zones = self._zones(listed, region, len(regions) > 1)
        wanted = (not catalog.include or matches(name, catalog.include)) and not matches(name, catalog.exclude)
        on_offer = wanted and (bool(zones) or not catalog.zones)
        # What is off sale still describes the machines that have it.
        if region not in regions or not (on_offer or name in self._fleet.in_use):
            return
        if self.sized and name in self._fleet.declared:
            self._overridden += 1
            return
        hardware, prices = self._hardware(record, name), _prices(record, catalog)
        if record.sound:
            file, region = self.sheet.table.file, catalog.region or region
            yield Listing(name, file, record.row.line, hardware, region, zones or tuple(listed), prices, on_offer)

    def _hardware(self, record: Record, name: str) -> dict[str, Any]:
        catalog, fields = self._catalog, hardware_fields(record)
        fields.pop("region", None)
        if self.sized and record.sound and not {"cpu", "memory"} <= fields.get("allocatable", {}).keys():
            record.refuse(None, "gives no CPUs or no memory; fill them in, or exclude the type")
        arch = fields.get("arch") or next(
            (arch for arch, names in _ARCH_BY_NAME.items() if names.fullmatch(name)), None
        )
        own = {"{name}": name, "{arch}": arch}
        labels = {key: text for key, value in catalog.labels.items() if (text := own.get(value, value)) is not None}
        performance = (factor for pattern, factor in catalog.performance.items() if matches(name, [pattern]))
        return fields | given(
            arch=arch,
            provider=self._provider,
            labels=labels,
            spot_labels=catalog.spot_labels,
            performance=next(performance, None),
            family=record.text("family"),
            max_count=record.number("max_count", whole=True),
            lead_time_months=record.number("lead_time", whole=True, units=("month",)),
        )
