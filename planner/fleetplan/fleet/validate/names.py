"""Names are declared once, and whatever is named is declared."""

from collections.abc import Iterator
from functools import cache

from fleetplan.fleet.validate.survey import Survey
from fleetplan_models.commitments import Reservation
from fleetplan_models.errors import Diagnostic, Speller
from fleetplan_models.limits import MAX_MACHINES
from fleetplan_models.workload import Workload


def duplicates(survey: Survey) -> Iterator[Diagnostic]:
    def twice(section: str, key: str, name: str, first_key: str) -> Diagnostic:
        first = survey.fleet.locate(section, first_key)
        where = f"{first.field} in {first.file}" if first.file else first.field
        return survey.at(section, key, "name", f"duplicate name {name!r}; it is already declared by {where}")

    for key, machine in survey.machines.items() if survey.declared_by else ():
        taken = next((name for name in machine.names if survey.declared_by[name] != key), None)
        if taken and not any(survey.gaps.touch("machines", "count", key=k) for k in (key, survey.declared_by[taken])):
            yield twice("machines", key, taken, survey.declared_by[taken])
    for section, entries in (("instance_types", survey.types), ("workloads", survey.workloads)):
        yield from (twice(section, key, entry.name, entry.name) for key, entry in entries.items() if key != entry.name)


def duplicate_groups(survey: Survey) -> Iterator[Diagnostic]:
    for section in ("pools", "sets", "commitments"):
        seen = set()
        for position, entry in enumerate(getattr(survey.fleet, section)):
            if entry.name is not None and entry.name in seen:
                yield survey.at(section, str(position), "name", f"duplicate name {entry.name!r}")
            seen.add(entry.name)


def _named_machines(workload: Workload) -> Iterator[tuple[str, tuple[str, ...]]]:
    yield "running", workload.running
    yield "required.nodes", workload.required.nodes
    for position, preference in enumerate(workload.prefer):
        yield f"prefer[{position}].nodes", preference.nodes


def _machine_hint(survey: Survey, name: str, speller: Speller) -> str:
    entry = survey.machines.get(name)
    if entry and entry.count:
        return f"; that entry has a count, so its machines are '{name}-1' to '{name}-{entry.count}'"
    return speller.hint(name)


def undeclared_machines(survey: Survey) -> Iterator[Diagnostic]:
    if survey.gaps.touch("machines", "name") or survey.machine_total > MAX_MACHINES:
        return
    speller = cache(lambda: Speller(survey.declared_by))
    for key, workload in survey.workloads.items():
        for field, names in _named_machines(workload):
            for name in dict.fromkeys(name for name in names if name not in survey.declared_by):
                if not survey.gaps.touch("machines", "count", key=name.rpartition("-")[0]):
                    hint = _machine_hint(survey, name, speller())
                    yield survey.at("workloads", key, field, f"no machine is named {name!r}{hint}")


def undeclared_workloads(survey: Survey) -> Iterator[Diagnostic]:
    if survey.gaps.touch("workloads", "name"):
        return
    references = [
        ("workloads", key, field, peer.workload)
        for key, workload in survey.workloads.items()
        for field, peers in (("colocate_with", workload.colocate_with), ("separate_from", workload.separate_from))
        for peer in peers
    ]
    for section, field in (("disruption_budgets", "workloads"), ("sets", "workloads"), ("traffic", "between")):
        for position, entry in enumerate(getattr(survey.fleet, section)):
            references += [(section, str(position), field, name) for name in getattr(entry, field)]
    declared = {workload.name for workload in survey.fleet.workloads}
    speller = Speller(declared)
    for section, key, field, name in references:
        if name is not None and name not in declared:
            yield survey.at(section, key, field, f"no workload is named {name!r}{speller.hint(name)}")


def undeclared_services(survey: Survey) -> Iterator[Diagnostic]:
    if survey.gaps.touch("services"):
        return
    speller = Speller(survey.fleet.services)
    for key, workload in survey.workloads.items():
        if (name := workload.service) is not None and name not in survey.fleet.services:
            hint = speller.hint(name) or "; declare it under `services`, where an empty table is enough"
            yield survey.at("workloads", key, "service", f"no service is named {name!r}{hint}")


def undeclared_types(survey: Survey) -> Iterator[Diagnostic]:
    gaps = survey.gaps
    if gaps.touch("instance_types", "name") or gaps.touch("machines", "instance_type") or gaps.touch("catalogs"):
        return
    known = {*survey.types, *(machine.instance_type for machine in survey.fleet.machines if machine.instance_type)}
    speller = Speller(known)
    for position, deal in enumerate(survey.fleet.commitments):
        if isinstance(deal, Reservation) and (name := deal.instance_type) not in known:
            message = f"no instance type is named {name!r}, and no machine has it{speller.hint(name)}"
            yield survey.at("commitments", str(position), "instance_type", message)


def unsized_by_mistake(survey: Survey) -> Iterator[Diagnostic]:
    """A machine whose type is misspelt would otherwise be of infinite size."""
    speller = Speller(survey.types)
    for key, machine in survey.machines.items() if survey.types else ():
        name = machine.instance_type
        if name is None or name in survey.types or survey.size(machine) is not None:
            continue
        if not survey.in_doubt("machines", key, "allocatable", "nominal"):
            hint = speller.hint(name) or "; declare the type, or give the machine allocatable"
            yield survey.at("machines", key, "instance_type", f"no instance type is named {name!r}{hint}")
