"""What a plan changes: its purchases and releases, and each replica that starts, moves, is replaced or stops."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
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


class WorkloadChanges:
    """All that a plan does to one workload. A summary needs only the counts, so the rows are made when asked for."""

    def __init__(self, workload: Workload, plan: Plan) -> None:
        self._spec = workload
        self.workload = workload.name
        self._placed = plan.placement.get(workload.name, ())
        # Devices that were never stated cannot have changed.
        self._devices = plan.gpu_devices.get(workload.name, ()) if workload.running_devices else ()
        self.replicas_after = len(self._placed)
        # How many of its replicas have each kind of change. A kind that does not occur is left out.
        self.counts = self._count()
        self.size = sum(self.counts.values())

    def _count(self) -> dict[str, int]:
        running, placed = self._spec.running, self._placed
        if self._devices or self._spec.outdated:
            return Counter(row.change for row in self.rows)
        machines = set(running)
        is_stacked = len(machines) < len(running)
        staying = (Counter(running) & Counter(placed)).total() if is_stacked else len(machines.intersection(placed))
        kept = min(len(running), len(placed))
        counts = {"start": len(placed) - kept, "move": kept - staying, "stop": len(running) - kept}
        return {kind: count for kind, count in counts.items() if count}

    @cached_property
    def rows(self) -> list[ChangeRow]:
        """One for each replica that changes."""
        return _rows(self._spec, _slots(self._placed, self._devices))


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


def _rows(workload: Workload, placed: Sequence[Slot]) -> list[ChangeRow]:
    name = workload.name
    current, outdated = _split_outdated(workload)
    after = Counter(placed)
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
    every = (WorkloadChanges(each, plan) for each in fleet.workloads if each.declared_replicas != "every")
    return [changes for changes in every if changes.size]


def busiest_first(changed: Iterable[WorkloadChanges]) -> list[WorkloadChanges]:
    """Order workloads by how many of their replicas change."""
    return sorted(changed, key=lambda each: -each.size)


def totals(plan: Plan, changed: Iterable[WorkloadChanges]) -> dict[str, int]:
    """Return how many of each kind of change there are, leaving out the kinds that do not occur."""
    found = Counter(commit=len(plan.new_commitments), buy=len(plan.buy), release=len(plan.release))
    for each in changed:
        for kind, count in each.counts.items():
            found[kind] += count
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
        rows.append((each.workload, each.replicas_after, *(counts.get(kind, 0) for kind in REPLICA_CHANGES)))
    return Table("Changes by workload", heads, rows)
