"""Change a fleet: as a remedy says, or to ask only for what a partial plan places."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeVar

from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan_models.base import Model
from fleetplan_models.conflict import Amendment, Remedy
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Machine
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Range, Workload

Entry = TypeVar("Entry", bound=Model)


def as_written(entry: Model) -> Any:
    """Return an entry as a fleet file would hold it."""
    return entry.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _changed(entry: Entry, fields: dict[str, Any]) -> Entry:
    merged = {name: getattr(entry, name) for name in entry.model_fields_set} | fields
    return validate(type(entry), {name: value for name, value in merged.items() if value is not None}, "remedy")


def _with_entry_amended(fleet: Fleet, amendment: Amendment) -> Fleet:
    section, name = amendment.section, amendment.name
    if section == "instance_types":
        fleet = expand_catalogs(fleet)
    entries = list(getattr(fleet, section))
    names = [entry.name for entry in entries]
    if name in names:
        position = names.index(name)
        entries[position] = _changed(entries[position], amendment.fields)
    elif section == "machines":
        entries.append(validate(Machine, {**amendment.fields, "name": name}, "remedy"))
    else:
        raise InputError(f"the remedy changes {section}.{name}, which this fleet does not have")
    return fleet.replace(**{section: tuple(entries)})


def amended(fleet: Fleet, amendments: Iterable[Amendment]) -> Fleet:
    """Return the fleet with these amendments made, in order. Raise InputError if one cannot be."""
    if fleet.edits:
        # Left for later, the fleet's own edits could undo an amendment, or add the entry that it is about.
        fleet = resolve_fleet(fleet).spec
    for amendment in amendments:
        if amendment.section == "policy":
            fleet = fleet.replace(policy=_changed(fleet.policy, amendment.fields))
        else:
            fleet = _with_entry_amended(fleet, amendment)
    return fleet


def apply_remedy(fleet: Fleet, remedy: Remedy) -> Fleet:
    """Return the fleet with a remedy carried out. No file is changed.

    Args:
        fleet: The fleet that has no plan.
        remedy: One of the `remedies` of its answer.
    """
    if not remedy.amendments:
        raise InputError(f"this remedy is not one that can be applied to a fleet: {remedy.message}")
    return amended(fleet, remedy.amendments)


def recounted(workload: ResolvedWorkload, low: int, high: int, value: int) -> ResolvedWorkload:
    """Return a workload with another range of replicas, each of this worth to the `replicas` goal."""
    spec = workload.spec if workload.spec.value == value else workload.spec.model_copy(update={"value": Decimal(value)})
    return replace(workload, spec=spec, low=low, high=high)


def _asking_less(workload: ResolvedWorkload, lacking: int) -> Workload:
    spec, low = workload.spec, workload.low - lacking
    changes: dict[str, Any] = {
        "replicas": Range(min=low, max=workload.high),
        "required": spec.required.replace(replicas=None),
    }
    if not low:
        # With no replica, it has no domains to fill and no majority to keep.
        changes["spread"] = tuple(each for each in spec.spread if each.soft or not each.min_domains)
        changes["essential"] = False
    return spec.model_copy(update=changes)


def without_left_out(fleet: Fleet, plan: Plan) -> Fleet:
    """Return the fleet that a partial plan is a whole plan for."""
    if not plan.left_out:
        return fleet
    resolved = resolve_fleet(fleet)
    workloads = (
        _asking_less(each, min(each.low, plan.left_out[each.name])) if each.name in plan.left_out else each.spec
        for each in resolved.workloads
    )
    return resolved.spec.model_copy(update={"workloads": tuple(workloads)})
