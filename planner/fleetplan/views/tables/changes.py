"""What a plan changes: its purchases and releases, and each replica that starts, moves, is replaced or stops."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, NamedTuple

from fleetplan.views.tables.end_state import fleet_of, has_end_state
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.tabular.columns import Column, columns
from fleetplan_models.tabular.table import Table
from fleetplan_models.workload import Workload

ReplicaChange = Literal["start", "move", "replace", "stop"]
REPLICA_CHANGES: tuple[ReplicaChange, ...] = ("start", "move", "replace", "stop")


class Slot(NamedTuple):
    """Where a replica is: a machine, and the devices held there where they are known."""

    machine: str
    devices: tuple[int, ...]


class ChangeRow(NamedTuple):
    """One replica that changes. A start has no source, and a stop no target."""

    change: ReplicaChange
    workload: str
    source: Slot | None
    target: Slot | None


@dataclass(frozen=True, slots=True)
class WorkloadChanges:
    """All that a plan does to one workload."""

    workload: str
    replicas_after: int
    rows: Sequence[ChangeRow]

    @property
    def counts(self) -> Counter[str]:
        """How many of its replicas have each kind of change."""
        return Counter(row.change for row in self.rows)


def device_list(devices: Iterable[int] | None) -> str | None:
    """Return device numbers as `0,1`, or None if there are none."""
    return ",".join(map(str, devices or ())) or None


def _slots(machines: Iterable[str], devices: Iterable[tuple[int, ...]]) -> list[Slot]:
    return [Slot(machine, tuple(sorted(held or ()))) for machine, held in zip_longest(machines, devices) if machine]


def _by_machine(slots: Iterable[Slot]) -> defaultdict[str, list[Slot]]:
    grouped = defaultdict(list)
    for slot in slots:
        grouped[slot.machine].append(slot)
    return grouped


def _pair(left: list[Slot], arrived: list[Slot]) -> list[tuple[Slot, Slot]]:
    """Match as many as can be, those on one machine first, and remove them from both lists."""
    waiting = _by_machine(reversed(arrived))
    pairs = []
    elsewhere = []
    for slot in left:
        if waiting[slot.machine]:
            pairs.append((slot, waiting[slot.machine].pop()))
        else:
            elsewhere.append(slot)
    free = sorted(slot for slots in waiting.values() for slot in slots)
    left[:] = elsewhere[len(free) :]
    arrived[:] = free[len(elsewhere) :]
    return pairs + list(zip(elsewhere, free, strict=False))


def _split_outdated(workload: Workload) -> tuple[Counter[Slot], list[Slot]]:
    """Return the running replicas that are up to date, and those of an older size or revision."""
    running = _by_machine(_slots(workload.running, workload.running_devices or ()))
    outdated = []
    for old in workload.outdated:
        candidates = running[old.machine]
        if not candidates:
            continue
        named = Slot(old.machine, old.devices)
        position = candidates.index(named) if named in candidates else 0
        outdated.append(candidates.pop(position))
    return Counter(slot for slots in running.values() for slot in slots), outdated


def _rows(workload: Workload, plan: Plan) -> list[ChangeRow]:
    name = workload.name
    placed = plan.placement.get(name, ())
    # Devices that were never stated cannot have changed.
    devices = plan.gpu_devices.get(name, ()) if workload.running_devices else ()
    if not devices and not workload.outdated and sorted(placed) == sorted(workload.running):
        return []
    current, outdated = _split_outdated(workload)
    after = Counter(_slots(placed, devices))
    left = list((current - after).elements())
    arrived = list((after - current).elements())
    replaced = _pair(outdated, arrived)
    moved = _pair(left, arrived)
    return [
        *(ChangeRow("start", name, None, target) for target in arrived),
        *(ChangeRow("move", name, source, target) for source, target in moved),
        *(ChangeRow("replace", name, source, target) for source, target in replaced),
        *(ChangeRow("stop", name, source, None) for source in left + outdated),
    ]


def workload_changes(fleet: Fleet, plan: Plan) -> list[WorkloadChanges]:
    """Return the workloads that change, in declaration order. Daemons follow their machines, and are left out."""
    changed = []
    for workload in fleet.workloads:
        if workload.declared_replicas != "every" and (rows := _rows(workload, plan)):
            replicas_after = len(plan.placement.get(workload.name, ()))
            changed.append(WorkloadChanges(workload.name, replicas_after, rows))
    return changed


def busiest_first(changed: Iterable[WorkloadChanges]) -> list[WorkloadChanges]:
    """Order workloads by how many of their replicas change."""
    return sorted(changed, key=lambda each: -len(each.rows))


def totals(plan: Plan, changed: Iterable[WorkloadChanges]) -> dict[str, int]:
    """Return how many of each kind of change there are, leaving out the kinds that do not occur."""
    found = Counter(commit=len(plan.new_commitments), buy=len(plan.buy), release=len(plan.release))
    for each in changed:
        found.update(each.counts)
    found["maintain"] = sum(action.action == "maintain" for wave in plan.waves or () for action in wave)
    return {kind: found[kind] for kind in ("commit", "buy", *REPLICA_CHANGES, "release", "maintain") if found[kind]}


def totals_in_words(fleet: Fleet, plan: Plan) -> str:
    """Return the totals as `2 to start, 1 to move`, or nothing if nothing changes."""
    counts = totals(plan, workload_changes(fleet, plan))
    return ", ".join(f"{count:,} to {kind}" for kind, count in counts.items())


def _changed(plan: Plan) -> list[WorkloadChanges]:
    return workload_changes(fleet_of(plan), plan) if has_end_state(plan) else []


def _cells(slot: Slot | None) -> tuple[str | None, str | None]:
    return (slot.machine, device_list(slot.devices)) if slot else (None, None)


def _every_change(plan: Plan) -> Iterator[tuple[str | None, ...]]:
    for bought in plan.buy:
        yield "buy", None, None, bought.name, None, None
    for each in _changed(plan):
        for row in each.rows:
            source, source_devices = _cells(row.source)
            target, target_devices = _cells(row.target)
            yield row.change, row.workload, source, target, source_devices, target_devices
    for name in plan.release:
        yield "release", None, name, None, None, None


def changes(plan: Plan) -> Table:
    """One row for each purchase, each replica that changes, and each release."""
    heads = [Column("change", "state"), *map(Column, ("workload", "from", "to", "from_devices", "to_devices"))]
    return Table("Changes", heads, _every_change(plan))


def workloads(plan: Plan) -> Table:
    """The workloads that change, the busiest first."""
    heads = columns(workload="text", replicas_after="count", start="count", move="count", replace="count", stop="count")
    rows = []
    for each in busiest_first(_changed(plan)):
        counts = each.counts
        rows.append((each.workload, each.replicas_after, *(counts[kind] for kind in REPLICA_CHANGES)))
    return Table("Changes by workload", heads, rows)
