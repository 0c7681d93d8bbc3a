"""A fleet's machines, workloads and offers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.tables.fill import Load, loads_now, resources_of, sizes
from fleetplan_models.fleet import Fleet
from fleetplan_models.quantities import MIB_PER_GIB, WHOLE_CPU, WHOLE_GPU
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.tabular.columns import Column, columns
from fleetplan_models.tabular.table import Table
from fleetplan_models.text import repeated
from fleetplan_models.words import counted, listed


class _Unit(NamedTuple):
    """The column for a resource, and how many of its whole amounts make one."""

    column: str
    size: int


_UNITS = {
    "cpu": _Unit("cpu", WHOLE_CPU),
    "gpu": _Unit("gpu", WHOLE_GPU),
    "memory": _Unit("memory_gib", MIB_PER_GIB),
    "disk": _Unit("disk_gib", MIB_PER_GIB),
}
_GUESTS_SHOWN = 4
WHERE = [
    Column("provider", detail=True),
    Column("region", detail=True),
    Column("zone"),
    Column("instance_type"),
    Column("arch", detail=True),
    Column("market", detail=True),
    Column("pool"),
    Column("price", "number"),
]


def where(machine: ResolvedMachine) -> tuple[object, ...]:
    """Return a machine's cells under the columns `WHERE`."""
    price = None if machine.price is None else float(machine.price)
    kind = machine.instance_type, machine.arch, machine.market, machine.pool
    return machine.provider, machine.region, machine.zone, *kind, price


def guests(load: Load | None) -> str | None:
    """Name the first workloads on a machine."""
    if load is None:
        return None
    return listed([repeated(name, count) for name, count in load.guests.items()], _GUESTS_SHOWN) or None


def _unit(resource: str) -> _Unit:
    return _UNITS.get(resource, _Unit(f"{resource}_units", 1))


def amount_columns(resources: Sequence[str]) -> list[Column]:
    return [Column(_unit(resource).column, "number") for resource in resources]


def amount_cells(resources: Sequence[str], found: Mapping[str, int]) -> list[float | None]:
    return [found[each] / _unit(each).size if each in found else None for each in resources]


def machines(fleet: Fleet) -> Table:
    """One row for each machine, with its size, price and fill."""
    loads = loads_now(fleet).values()
    resources = resources_of(sizes(load.machine) for load in loads)
    heads = [
        Column("machine"),
        *WHERE,
        *amount_columns(resources),
        *columns(taints="text", replicas="count", fill="fill"),
        *(Column(f"{resource}_share", "share", detail=True) for resource in resources),
    ]
    rows = (
        (
            load.machine.name,
            *where(load.machine),
            *amount_cells(resources, sizes(load.machine)),
            ", ".join(load.machine.taints) or None,
            load.guests.total(),
            load.fill,
            *map(load.shares.get, resources),
        )
        for load in loads
    )
    return Table("Machines", heads, rows)


def workloads(fleet: Fleet) -> Table:
    """One row for each workload, with its replicas, requests and constraints."""
    every = resolve_fleet(fleet).workloads
    resources = resources_of(workload.requests for workload in every)
    heads = [
        *columns(workload="text", service="text", daemon="flag", min="count", max="count", running="count"),
        *amount_columns(resources),
        Column("constraints"),
    ]
    rows = (
        (
            each.name,
            each.spec.service,
            each.daemon,
            *((None, None, None) if each.daemon else (each.low, each.high, len(each.spec.running))),
            *amount_cells(resources, each.requests),
            " ".join(f"{key}={value}" for key, value in each.layers.constraints.items()) or None,
        )
        for each in every
    )
    return Table("Workloads", heads, rows)


def offers(fleet: Fleet) -> Table:
    """One row for each instance type, zone and market on sale."""
    every = resolve_fleet(fleet).offers
    resources = resources_of(map(sizes, every))
    heads = [*(column._replace(detail=False) for column in WHERE), *amount_columns(resources)]
    return Table("On offer", heads, ((*where(offer), *amount_cells(resources, sizes(offer))) for offer in every))


def fleet_counts(fleet: Fleet) -> dict[str, int]:
    """Count a fleet's machines, instance types, workloads and running replicas."""
    resolved = resolve_fleet(fleet)
    return {
        "machines": len(resolved.machines),
        "instance_types": len(resolved.spec.instance_types),
        "workloads": len(resolved.workloads),
        "running": sum(len(workload.running) for workload in fleet.workloads),
    }


def fleet_summary(fleet: Fleet) -> str:
    """Return those counts in one line."""
    counts = fleet_counts(fleet)
    parts = [counted(counts["machines"], "machine")]
    if counts["instance_types"]:
        parts.append(counted(counts["instance_types"], "instance type"))
    parts += [counted(counts["workloads"], "workload"), f"{counted(counts['running'], 'replica')} running"]
    return ", ".join(parts)
