"""Price lists in CSV, read into instance types."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from fleetplan.fleet.formats.hardware_columns import HARDWARE_COLUMNS, given, hardware_fields, price_fields, tidy_price
from fleetplan.fleet.formats.headings import parse_heading, synonyms
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.record import Record
from fleetplan.fleet.formats.sheet import Sheet
from fleetplan.fleet.formats.table import read_table
from fleetplan.fleet.formats.validation import validate
from fleetplan_models.base import matches
from fleetplan_models.commitments import Reservation
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.machine import HOURS_PER_MONTH, Catalog, InstanceType

# Where a list has several of these, the first names the type: "Name" is often prose beside an "API Name".
_NAMES = ("api_name", "instance_type", "name", "type")
_COLUMNS = HARDWARE_COLUMNS | synonyms(
    api_name="",
    instance_type="machine type,server type,instance name,instance,vm size,arm sku name,flavor,flavour",
    name="",
    type="sku,size,plan,slug",
    spot_price="spot,spot cost,spot rate,price spot,linux spot,linux spot cost,linux spot average cost,preemptible,"
    "preemptible price",
    max_count="quota",
)


def _open(path: Path) -> tuple[Sheet, str]:
    """Return the list, and the column that names its types."""
    sheet = Sheet(read_table(path, lambda text: parse_heading(text).stem in _COLUMNS), _COLUMNS)
    needs = {
        "the type's name, such as 'type' or 'Instance type'": _NAMES,
        "its CPUs, such as 'vCPUs'": ("cpu", "allocatable_cpu"),
        "its memory, such as 'Memory (GiB)'": ("memory", "allocatable_memory"),
        "its price, such as 'Price per hour'": ("price", "spot_price"),
    }
    if lacking := [what for what, columns in needs.items() if not sheet.columns.keys() & set(columns)]:
        header = ", ".join(title[:40] for title in sheet.table.header[:30])
        raise file_error(path, f"has no column for {'; or for '.join(lacking)}. Its header reads: {header}")
    return sheet, next(column for column in _NAMES if column in sheet.columns)


def _in_region(catalog: Catalog, region: str | None) -> bool:
    return catalog.region is None or region is None or region.lower() == catalog.region.lower()


def _on_offer(catalog: Catalog, name: str) -> bool:
    return (not catalog.include or matches(name, catalog.include)) and not matches(name, catalog.exclude)


def _fields(record: Record, catalog: Catalog) -> dict[str, Any]:
    price, spot = record.price("price"), record.price("spot_price")
    # Exports write 0 for a type that is not sold, and a free machine would win every plan.
    fields = hardware_fields(record) | price_fields(
        price if price and price[0] else None, 1 - (catalog.discount or Decimal(0))
    )
    if spot and spot[0]:
        fields["spot_price"] = tidy_price(spot[0] / (HOURS_PER_MONTH if spot[1] == "month" else 1))
    if record.sound and not {"cpu", "memory"} <= fields.get("allocatable", {}).keys():
        record.refuse(None, "gives no CPUs or no memory; fill them in, or exclude the type")
    return fields | given(
        provider=catalog.provider, region=catalog.region, max_count=record.number("max_count", whole=True)
    )


class _Listing(NamedTuple):
    """One type of a price list: the line and fields of its first row, and the zones of all its rows."""

    line: int
    fields: dict[str, Any]
    zones: list[str]


class _PriceList:
    """Reads the rows of one catalog into instance types."""

    def __init__(self, catalog: Catalog, path: Path, declared: set[str], in_use: set[str]) -> None:
        self._catalog, self._path, self._declared, self._in_use = catalog, path, declared, in_use
        self._sheet, self._name_column = _open(path)
        self._listings: dict[str, _Listing] = {}
        self._rows = 0
        self._overridden = 0

    def types(self) -> list[tuple[InstanceType, Origin]]:
        """Return each type with the line that gives it, or raise InputError with every mistake."""
        for row in self._sheet.rows():
            # A row of one cell is a footnote, or the title of a family of types.
            if sum(map(bool, row.cells)) > 1:
                self._rows += 1
                self._read(Record(self._sheet, row))
        types = []
        for name, listing in self._listings.items():
            try:
                types.append(self._build(name, listing))
            except InputError as error:
                self._sheet.errors += error.errors
        self._sheet.finish()
        if not types and not self._overridden:
            filtered = f"the catalog's include, exclude, region and zones leave none of its {self._rows} rows"
            reason = filtered if self._rows else "it has no rows below its header"
            raise file_error(self._path, f"gives no instance type: {reason}")
        return types

    def _read(self, record: Record) -> None:
        catalog = self._catalog
        name, zones = record.text(self._name_column), record.words("zone") or []
        if name is None:
            if record.sound:
                record.refuse(self._sheet.columns[self._name_column][0], "is empty, so the type has no name")
            return
        sold_in = [zone for zone in zones if zone in catalog.zones] if catalog.zones else zones
        # What is off sale still sizes the machines that have it.
        wanted = name in self._in_use or (_on_offer(catalog, name) and (sold_in or not zones))
        if not wanted or not _in_region(catalog, record.text("region")):
            return
        if name in self._declared:
            self._overridden += 1
            return
        fields = _fields(record, catalog)
        if record.sound:
            self._list(record, name, fields, sold_in if zones else catalog.zones)

    def _list(self, record: Record, name: str, fields: dict[str, Any], zones: Sequence[str]) -> None:
        first = self._listings.setdefault(name, _Listing(record.row.line, fields, []))
        first.zones.extend(zones)
        keys = first.fields.keys() | fields.keys()
        if differing := sorted(key for key in keys if first.fields.get(key) != fields.get(key)):
            advice = "set `region` on the catalog" if "region" in differing else "keep one row, or rename one"
            other = f"with another {' and '.join(differing)}"
            record.refuse(None, f"{name!r} is also on line {first.line}, {other}; {advice}")

    def _build(self, name: str, listing: _Listing) -> tuple[InstanceType, Origin]:
        own = {"{name}": name, "{arch}": listing.fields.get("arch")}
        labels = {
            key: text for key, value in self._catalog.labels.items() if (text := own.get(value, value)) is not None
        }
        zones = list(dict.fromkeys(listing.zones))
        fields = listing.fields | given(name=name, zones=zones or None, labels=labels)
        fields |= given(spot_labels=self._catalog.spot_labels or None)
        if not _on_offer(self._catalog, name) or (self._catalog.zones and not zones):
            fields["on_offer"] = False
        origin = Origin(str(self._path), f"line {listing.line} ({name})")
        return validate(InstanceType, fields, origin.file, origin.field), origin


def _types_in_use(fleet: Fleet) -> set[str]:
    reserved = [deal.instance_type for deal in fleet.commitments if isinstance(deal, Reservation)]
    return {*reserved, *(machine.instance_type for machine in fleet.machines if machine.instance_type)}


def expand_catalogs(fleet: Fleet, folder: Path = Path()) -> Fleet:
    """Return the fleet with its price lists, found from `folder`, read into `instance_types`.

    A type that the fleet declares itself wins over a row of the same name.
    """
    if not fleet.catalogs:
        return fleet
    declared = {kind.name for kind in fleet.instance_types}
    in_use = _types_in_use(fleet)
    listed: dict[str, tuple[InstanceType, Origin]] = {}
    errors: list[Diagnostic] = []
    for position, catalog in enumerate(fleet.catalogs):
        file, field = fleet.locate("catalogs", str(position))
        try:
            found = _PriceList(catalog, folder / catalog.path, declared, in_use).types()
        except InputError as error:
            errors += error.errors
            continue
        sold = {name for name, (kind, _) in listed.items() if kind.on_offer}
        if again := [kind.name for kind, _ in found if kind.on_offer and kind.name in sold]:
            first = listed[again[0]][1].file
            message = f"{len(again)} of its types, such as {again[0]!r}, are also in {first}; exclude them from one"
            errors.append(Diagnostic(file=file, field=field, message=message))
        listed |= {kind.name: (kind, origin) for kind, origin in found if kind.on_offer or kind.name not in listed}
    if errors:
        raise InputError(*errors)
    types = [*fleet.instance_types, *(kind for kind, _ in listed.values())]
    origins = {("instance_types", name): origin for name, (_, origin) in listed.items()}
    return fleet.replace(catalogs=(), instance_types=types).with_origins(origins)
