"""Several inventories, put together into one checked fleet."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse

from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.formats.hardware_columns import given
from fleetplan.fleet.formats.numbers import one_currency
from fleetplan.fleet.formats.table import Table
from fleetplan.fleet.validate import find_errors
from fleetplan.fleet.validate.lookalikes import lookalikes
from fleetplan.fleet.validate.survey import Gaps, Survey, entry_keys
from fleetplan.importers.csv.rvtools import is_rvtools, read_rvtools
from fleetplan.importers.csv.sheets import Inventory, read_inventory
from fleetplan.importers.csv.sources import Source, each_source, tables_in
from fleetplan.importers.findings import Findings
from fleetplan_models.errors import Diagnostic, InputError, Speller
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.imported import Imported
from fleetplan_models.machine import Catalog
from fleetplan_models.policy import BUILT_IN_TAINTS


def _fleet(inventories: list[Inventory], catalog: Catalog | None) -> Fleet:
    sections = {}
    origins: dict[tuple[str, str], Origin] = {}
    for kind in ("machines", "workloads"):
        entries = [entry for inventory in inventories if inventory.kind == kind for entry in inventory.entries]
        sections[kind] = [entry for entry, _ in entries]
        keys = entry_keys(entry.name for entry, _ in entries)
        origins |= {(kind, key): origin for key, (_, origin) in zip(keys, entries, strict=True)}
    fleet = Fleet.model_validate({**sections, "catalogs": [catalog] if catalog else []})
    taints = (taint for machine in fleet.machines for taint in machine.taints if taint not in BUILT_IN_TAINTS)
    pools = dict.fromkeys(machine.pool for machine in fleet.machines if machine.pool)
    return fleet.replace(
        **given(pools=[{"name": name} for name in pools] or None),
        taints=dict.fromkeys(taints, "repels"),
        services={workload.service: {} for workload in fleet.workloads if workload.service},
    ).with_origins(origins)


def _unlisted_types(fleet: Fleet) -> Iterator[Diagnostic]:
    listed = {kind.name for kind in fleet.instance_types}
    speller = Speller(listed)
    for machine in fleet.machines:
        if machine.instance_type and machine.instance_type not in listed:
            file, field = fleet.locate("machines", machine.name, "instance_type")
            message = f"{machine.instance_type!r} is not in the price list{speller.hint(machine.instance_type)}"
            yield Diagnostic(file=file, field=field, message=message)


def _notes(fleet: Fleet) -> Iterator[Diagnostic]:
    yield from lookalikes(Survey(fleet))
    built_in = Speller(BUILT_IN_TAINTS)
    for taint in fleet.taints:
        yield Diagnostic(field=f"taints.{taint}", message=f"is taken to repel, and classed so{built_in.hint(taint)}")
    names_machines = any(workload.running or workload.required.nodes for workload in fleet.workloads)
    if names_machines and not fleet.machines:
        yield Diagnostic(message="the workloads name machines that no file lists; add them before you plan")
    if fleet.instance_types:
        yield from _unlisted_types(fleet)


class _Reading:
    """The inventories of some sources, with every mistake in them."""

    def __init__(self, sources: Source | Iterable[Source]) -> None:
        self.findings = Findings()
        self.inventories: list[Inventory] = []
        tables: list[Table] = []
        for number, source in enumerate(each_source(sources), start=1):
            with self.findings.collecting():
                found, skipped = tables_in(source, number)
                tables += found
                self.findings.not_carried += skipped
        for table in filterfalse(is_rvtools, tables):
            with self.findings.collecting():
                self.inventories.append(read_inventory(table))
        if exported := list(filter(is_rvtools, tables)):
            with self.findings.collecting():
                self.inventories += read_rvtools(exported)


def _currency(inventories: list[Inventory], listed: str | None) -> dict[str, str]:
    """Return the one currency of the inventories, as a field of the fleet."""
    seen = [currency for inventory in inventories for currency in inventory.currencies]
    try:
        return given(currency=one_currency([*seen, *filter(None, [listed])]))
    except ValueError as error:
        raise InputError(f"the import {error}; prices are never converted") from None


def import_csv(paths: Source | Iterable[Source], *, catalog: Catalog | None = None) -> Imported:
    """Read inventories of machines and of workloads into a fleet.

    Args:
        paths: CSV, TSV or .xlsx files, folders of them, or data frames, in any order.
        catalog: A price list, which sizes and prices machines by their type, and says what may be bought.

    Raises:
        InputError: With every mistake in the files.
    """
    reading = _Reading(paths)
    inventories, errors, gaps = reading.inventories, reading.findings.errors, Gaps()
    if errors:
        gaps.add()
    if not inventories and not errors:
        raise InputError("no inventory is given; name one or more CSV files")
    fleet = expanded = _fleet(inventories, catalog)
    if not fleet.machines:
        # They may be in another file of the fleet's folder.
        gaps.add("machines")
    try:
        expanded = expand_catalogs(fleet)
    except InputError as error:
        errors += error.errors
        gaps.add("catalogs")
    if errors := errors + find_errors(expanded, gaps):
        raise InputError(*errors)
    return Imported(
        fleet=fleet.replace(**_currency(inventories, expanded.currency)),
        not_carried=(*reading.findings.not_carried, *(loss for each in inventories for loss in each.not_carried)),
        notes=(*(note for inventory in inventories for note in inventory.notes), *_notes(expanded)),
    )
