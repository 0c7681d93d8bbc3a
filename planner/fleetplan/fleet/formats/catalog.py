"""Price lists in CSV, read into instance types."""

from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fleetplan.fleet.formats.hardware_columns import HARDWARE_COLUMNS, given, hardware_fields, price_fields, tidy_price
from fleetplan.fleet.formats.headings import parse_heading, synonyms
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.record import Record
from fleetplan.fleet.formats.sheet import Sheet
from fleetplan.fleet.formats.table import read_table
from fleetplan.fleet.formats.validation import validate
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


def _wanted(catalog: Catalog, name: str, region: str | None) -> bool:
    def matches(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)

    elsewhere = catalog.region is not None and region is not None and region.lower() != catalog.region.lower()
    return not elsewhere and (not catalog.include or matches(catalog.include)) and not matches(catalog.exclude)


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


def _read_types(catalog: Catalog, path: Path, declared: set[str]) -> list[tuple[InstanceType, Origin]]:
    sheet, naming = _open(path)
    rows: dict[str, tuple[int, dict[str, Any], list[str]]] = {}
    listed = overridden = 0
    for row in sheet.rows():
        record = Record(sheet, row)
        name, zones = record.text(naming), record.words("zone") or []
        if sum(map(bool, record.row.cells)) == 1:
            continue  # A footnote, or the title of a family of types.
        listed += 1
        if name is None:
            if record.sound:
                record.refuse(sheet.columns[naming][0], "is empty, so the type has no name")
            continue
        sold_in = [zone for zone in zones if zone in catalog.zones] if catalog.zones else zones
        if not _wanted(catalog, name, record.text("region")) or (zones and not sold_in):
            continue
        if name in declared:
            overridden += 1
            continue
        fields = _fields(record, catalog)
        if record.sound:
            line, first, all_zones = rows.setdefault(name, (record.row.line, fields, []))
            all_zones += sold_in or catalog.zones
            if differing := sorted(key for key in first.keys() | fields.keys() if first.get(key) != fields.get(key)):
                advice = "set `region` on the catalog" if "region" in differing else "keep one row, or rename one"
                record.refuse(
                    None, f"{name!r} is also on line {line}, with another {' and '.join(differing)}; {advice}"
                )
    types = []
    for name, (line, fields, zones) in rows.items():
        own = {"{name}": name, "{arch}": fields.get("arch")}
        labels = {key: text for key, value in catalog.labels.items() if (text := own.get(value, value)) is not None}
        fields |= given(name=name, zones=list(dict.fromkeys(zones)) or None, labels=labels)
        origin = Origin(str(path), f"line {line} ({name})")
        try:
            types.append((validate(InstanceType, fields, origin.file, origin.field), origin))
        except InputError as error:
            sheet.errors += error.errors
    sheet.finish()
    if not types and not overridden:
        reason = f"the catalog's include, exclude, region and zones leave none of its {listed} rows"
        raise file_error(path, f"gives no instance type: {reason if listed else 'it has no rows below its header'}")
    return types


def expand_catalogs(fleet: Fleet, folder: Path = Path()) -> Fleet:
    """Return the fleet with its price lists, found from `folder`, read into `instance_types`.

    A type that the fleet declares itself wins over a row of the same name.
    """
    if not fleet.catalogs:
        return fleet
    declared = {kind.name for kind in fleet.instance_types}
    types, errors = list(fleet.instance_types), list[Diagnostic]()
    origins: dict[tuple[str, str], Origin] = {}
    for position, catalog in enumerate(fleet.catalogs):
        file, field = fleet.locate("catalogs", str(position))
        try:
            found = _read_types(catalog, folder / catalog.path, declared)
        except InputError as error:
            errors += error.errors
            continue
        if again := [kind.name for kind, _ in found if ("instance_types", kind.name) in origins]:
            first = origins["instance_types", again[0]].file
            message = f"{len(again)} of its types, such as {again[0]!r}, are also in {first}; exclude them from one"
            errors.append(Diagnostic(file=file, field=field, message=message))
        types += [kind for kind, _ in found]
        origins |= {("instance_types", kind.name): origin for kind, origin in found}
    if errors:
        raise InputError(*errors)
    return fleet.replace(catalogs=(), instance_types=types).with_origins(origins)
