"""One table, read into entries of a fleet."""

from dataclasses import dataclass, field
from typing import Any

from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.record import Record
from fleetplan.fleet.formats.rows import Row
from fleetplan.fleet.formats.sheet import Sheet
from fleetplan.fleet.formats.table import Table
from fleetplan.fleet.formats.validation import validate
from fleetplan.importers.csv import machines, workloads
from fleetplan.importers.csv.extras import prefixed_columns
from fleetplan.importers.csv.kinds import Kind, kind_of
from fleetplan_models.errors import Diagnostic, InputError, Speller
from fleetplan_models.fleet import Origin
from fleetplan_models.machine import Machine
from fleetplan_models.workload import Workload

Rows = list[tuple[Row, dict[str, Any]]]


@dataclass
class Inventory:
    """The machines or the workloads of one file, each with the row that it came from."""

    kind: Kind
    entries: list[tuple[Machine | Workload, Origin]] = field(default_factory=list)
    not_carried: list[Diagnostic] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)
    currencies: list[str] = field(default_factory=list)


def _joined_replicas(rows: Rows) -> Rows:
    """Join rows that list one workload again on another machine, and count replicas where no cell does."""
    joined: Rows = []
    first: dict[str, dict[str, Any]] = {}
    for row, fields in rows:
        earlier = first.setdefault(fields["name"], fields)
        both_run = earlier is not fields and "running" in earlier and "running" in fields
        if both_run and earlier | {"running": None} == fields | {"running": None}:
            earlier["running"] += fields["running"]
        else:
            joined.append((row, fields))
    for _, fields in joined:
        if len(fields.get("running", ())) > 1:
            fields.setdefault("replicas", len(fields["running"]))
    return joined


def _empty_sizes(record: Record, fields: dict[str, Any]) -> list[Diagnostic]:
    """Note a size that the file has a column for and this row lacks, unless its instance type is to supply it."""
    sheet, sizes = record.sheet, fields.get("allocatable") or fields.get("requests") or {}
    if not sizes and "instance_type" in fields:
        return []
    return [
        sheet.fault(record.row, sheet.columns[name][0], f"has no value, so {fields['name']!r} is given no {name}")
        for name in ("cpu", "memory")
        if name in sheet.columns and name not in sizes
    ]


def _unread_columns(sheet: Sheet, kind: Kind, read: set[int], speller: Speller) -> list[Diagnostic]:
    filled = {position for row in sheet.table.rows for position, cell in enumerate(row.cells) if cell}
    return [
        sheet.fault(None, position, f"is not understood in a list of {kind}, and is left out{speller.hint(title)}")
        for position, title in enumerate(sheet.table.header)
        if position in filled and position not in read
    ]


def validated(rows: Rows, kind: Kind, sheet: Sheet) -> list[tuple[Machine | Workload, Origin]]:
    """Validate each row. Its mistakes are kept in the sheet."""
    model: Any = Machine if kind == "machines" else Workload
    entries = []
    for row, fields in rows:
        origin = Origin(sheet.table.file, f"line {row.line} ({fields['name'][:60]})")
        try:
            entries.append((validate(model, fields, origin.file, origin.field), origin))
        except InputError as error:
            sheet.errors += error.errors
    return entries


def read_inventory(table: Table) -> Inventory:
    """Read one table of machines or of workloads; its headings tell which.

    Raises:
        InputError: With every mistake in it.
    """
    path = table.file
    inventory = Inventory(kind_of(table))
    if inventory.kind == "machines":
        vocabulary, names, read_fields = machines.COLUMNS, machines.NAMES, machines.machine_fields
    else:
        vocabulary, names, read_fields = workloads.COLUMNS, workloads.NAMES, workloads.workload_fields
    sheet = Sheet(table, vocabulary)
    naming = next((column for column in names if column in sheet.columns), None)
    if naming is None:
        raise file_error(path, f"lists {inventory.kind}, but has no column headed 'name' or {names[1]!r}")

    labels, resources = prefixed_columns(sheet, "label"), prefixed_columns(sheet, "resource")
    rows: Rows = []
    for row in sheet.rows():
        record = Record(sheet, row)
        fields = {"name": record.text(naming), **read_fields(record, labels, resources)}
        if fields["name"] is None and record.sound:
            record.refuse(sheet.columns[naming][0], "is empty; every row needs a name")
        if record.sound:
            rows.append((record.row, fields))
            inventory.notes += _empty_sizes(record, fields)
    if inventory.kind == "workloads":
        rows = _joined_replicas(rows)
    inventory.entries = validated(rows, inventory.kind, sheet)
    sheet.finish()
    if not inventory.entries:
        raise file_error(path, "has no rows below its header")

    # Of the columns that could name an entry only one does.
    spare = set(names[:2]) - {naming}
    read = {position for column, positions in sheet.columns.items() if column not in spare for position in positions}
    read |= {*labels.values(), *resources.values()}
    unused_headings = Speller(set(vocabulary.values()) - set(sheet.columns))
    inventory.not_carried = _unread_columns(sheet, inventory.kind, read, unused_headings)
    inventory.notes += sheet.skipped
    inventory.currencies = list(sheet.currencies)
    return inventory
