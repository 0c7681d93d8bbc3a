"""Several inventories, put together into one checked fleet."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.formats.read import FilePath, files_in
from fleetplan.fleet.validate import find_errors
from fleetplan.fleet.validate.lookalikes import lookalikes
from fleetplan.fleet.validate.survey import Gaps, Survey, entry_keys
from fleetplan.importers.csv.sheets import Inventory, read_inventory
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
    return fleet.replace(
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


def _files(paths: FilePath | Iterable[FilePath]) -> Iterator[Path]:
    if isinstance(paths, str | PathLike):
        paths = [paths]
    for path in paths:
        yield from files_in(Path(path), (".csv", ".tsv"))


def import_csv(paths: FilePath | Iterable[FilePath], *, catalog: Catalog | None = None) -> Imported:
    """Read inventories of machines and of workloads into a fleet.

    Args:
        paths: CSV or TSV files, or folders of them, in any order.
        catalog: A price list, which sizes and prices machines by their type, and says what may be bought.

    Raises:
        InputError: With every mistake in the files.
    """
    inventories, errors, gaps = [], list[Diagnostic](), Gaps()
    for path in _files(paths):
        try:
            inventories.append(read_inventory(path))
        except InputError as error:
            errors += error.errors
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
        fleet=fleet,
        not_carried=tuple(loss for inventory in inventories for loss in inventory.not_carried),
        notes=(*(note for inventory in inventories for note in inventory.notes), *_notes(expanded)),
    )
