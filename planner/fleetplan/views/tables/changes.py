"""What a plan changes, workload by workload."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.workload import Workload

# A machine, and the devices held there where they are known.
Place = tuple[str, tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Change:
    workload: str
    moved: Sequence[tuple[Place, Place]]
    # Replicas of an older size or revision, and their successors.
    replaced: Sequence[tuple[Place, Place]]
    started: Sequence[Place]
    stopped: Sequence[Place]

    @property
    def size(self) -> int:
        return len(self.moved) + len(self.replaced) + len(self.started) + len(self.stopped)


def _places(machines: Iterable[str], devices: Iterable[tuple[int, ...]]) -> list[Place]:
    return [(machine, tuple(sorted(held or ()))) for machine, held in zip_longest(machines, devices) if machine]


def _take(places: list[Place], wanted: Place) -> Place | None:
    """Remove and return that place, or failing that another on the same machine."""
    found = wanted if wanted in places else next((place for place in places if place[0] == wanted[0]), None)
    if found is not None:
        places.remove(found)
    return found


def _pair(left: list[Place], arrived: list[Place]) -> list[tuple[Place, Place]]:
    """Match as many as can be, those on one machine first, and remove them from both lists."""
    waiting: dict[str, list[Place]] = {}
    for place in reversed(arrived):
        waiting.setdefault(place[0], []).append(place)
    pairs, elsewhere = [], []
    for place in left:
        if waiting.get(place[0]):
            pairs.append((place, waiting[place[0]].pop()))
        else:
            elsewhere.append(place)
    free = sorted(place for places in waiting.values() for place in places)
    left[:], arrived[:] = elsewhere[len(free) :], free[len(elsewhere) :]
    return pairs + list(zip(elsewhere, free, strict=False))


def _split_outdated(workload: Workload) -> tuple[Counter[Place], list[Place]]:
    """Return the running replicas that are up to date, and those that are not."""
    by_machine: dict[str, list[Place]] = {}
    for place in _places(workload.running, workload.running_devices or ()):
        by_machine.setdefault(place[0], []).append(place)
    taken = (_take(by_machine.get(old.machine, []), (old.machine, old.devices)) for old in workload.outdated)
    outdated = [place for place in taken if place is not None]
    return Counter(place for places in by_machine.values() for place in places), outdated


def _change(workload: Workload, plan: Plan) -> Change | None:
    placed = plan.placement.get(workload.name, ())
    # Devices that were never stated cannot have changed.
    devices = plan.gpu_devices.get(workload.name, ()) if workload.running_devices else ()
    if not devices and not workload.outdated and sorted(placed) == sorted(workload.running):
        return None
    (current, outdated), after = _split_outdated(workload), Counter(_places(placed, devices))
    left, arrived = list((current - after).elements()), list((after - current).elements())
    replaced, moved = _pair(outdated, arrived), _pair(left, arrived)
    change = Change(workload.name, moved, replaced, started=arrived, stopped=left + outdated)
    return change if change.size else None


def workload_changes(fleet: Fleet, plan: Plan) -> list[Change]:
    """Return the workloads that change, in declaration order. Daemons follow their machines, and are left out."""
    changes = (_change(workload, plan) for workload in fleet.workloads if workload.declared_replicas != "every")
    return [change for change in changes if change is not None]
