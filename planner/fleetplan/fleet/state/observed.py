"""What the files have observed since a state was recorded. That outranks the record."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.state.basis import short_digest
from fleetplan.fleet.state.machines import declared_names
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Machine
from fleetplan_models.state import Bought, Deployed, Observation, State
from fleetplan_models.words import listed
from fleetplan_models.workload import Workload


class Reconciled(NamedTuple):
    """A state, less all that the files have observed anew.

    Attributes:
        state: What is still believed.
        edited: The records of the workloads whose `running` was edited. They still tell which replicas are old.
        contradictions: Where the files overrule the record, in words.
        remarks: What else the user should know.
    """

    state: State
    edited: Mapping[str, Deployed]
    contradictions: tuple[str, ...]
    remarks: tuple[str, ...]


def _file_of(fleet: Fleet, section: str, key: str) -> str | None:
    file = fleet.locate(section, key).file
    return file and Path(file).name


def _running_digest(workload: Workload) -> str:
    if not workload.running:
        return ""
    devices = workload.running_devices or ()
    replicas = [*zip(workload.running, devices, strict=False)] if devices else workload.running
    outdated = [old.model_dump_json(exclude_unset=True) for old in workload.outdated]
    return short_digest([sorted(replicas), sorted(outdated), sorted(workload.replica_names)])


def observation_of(fleet: Fleet, workload: Workload, *, in_folder: bool) -> Observation:
    """Return what a fleet's files say of one workload's replicas."""
    file = _file_of(fleet, "workloads", workload.name) if in_folder else None
    return Observation(running=_running_digest(workload), unready=tuple(sorted(workload.unready)), file=file)


def _hosts(deployed: Deployed) -> list[str]:
    return [machine for batch in deployed.replicas for machine in batch.machines]


def _is_like(machine: Machine, order: Bought) -> bool:
    same_offer = (machine.instance_type, machine.market) == (order.instance_type, order.market)
    return same_offer and order.zone in (None, machine.zone) and order.pool in (None, machine.pool)


class _Evidence:
    """Compares the files with what they said when the state was recorded."""

    def __init__(self, declared: Fleet, state: State) -> None:
        self.declared, self.state = declared, state
        self.names = declared_names(declared)
        self.believed = {each.name: each for each in declared.workloads if self._is_news(each)}

    @cached_property
    def fresh_files(self) -> set[str | None]:
        """The files that were imported since, and saw what runs. An import of manifests alone sees nothing."""
        fleet, state = self.declared, self.state
        stamped = {
            _file_of(fleet, "imports", str(position))
            for position, stamp in enumerate(fleet.imports)
            if stamp.supersedes not in state.imports
        }
        seeing = (each for each in fleet.workloads if each.running or self._said_it_ran(each)) if stamped else ()
        return stamped & {_file_of(fleet, "workloads", each.name) for each in seeing}

    def _said_it_ran(self, workload: Workload) -> bool:
        deployed = self.state.workloads.get(workload.name)
        return bool(deployed and deployed.observed and deployed.observed.running)

    def is_imported(self, section: str, name: str) -> bool:
        """Tell whether an entry comes from a fresh import."""
        return bool(self.fresh_files) and _file_of(self.declared, section, name) in self.fresh_files

    def _is_news(self, workload: Workload) -> bool:
        """Tell whether a workload's `running` says more than the state. To delete the key says nothing."""
        deployed = self.state.workloads.get(workload.name)
        if deployed is None or self.is_imported("workloads", workload.name):
            return True
        if deployed.observed is None or "running" not in workload.model_fields_set:
            return False
        return _running_digest(workload) != deployed.observed.running

    def vanished(self) -> set[str]:
        """Return the recorded workloads that a fresh import of their file did not find."""
        if not self.fresh_files:
            return set()
        declared = {workload.name for workload in self.declared.workloads}
        return {
            name
            for name, deployed in self.state.workloads.items()
            if name not in declared and (deployed.observed or Observation()).file in (None, *self.fresh_files)
        }

    def returned(self) -> set[str]:
        """Return the released machines that a fresh import lists, or on which a replica was seen."""
        seen = {machine for workload in self.believed.values() for machine in workload.running}
        for entry in self.declared.machines if self.fresh_files else ():
            if self.is_imported("machines", entry.name):
                seen.update(entry.names)
        return seen.intersection(self.state.released, self.names)


class _Purchases:
    """Finds the bought machines among those that the files have come to declare, under whatever name."""

    def __init__(self, evidence: _Evidence, recorded: Mapping[str, Deployed]) -> None:
        state = evidence.state
        in_use = {machine for deployed in recorded.values() for machine in _hosts(deployed)}
        in_use.update(machine for workload in evidence.believed.values() for machine in workload.running)
        self._evidence = evidence
        # Something still places a replica on those in use, so they exist under the names that it has.
        present = evidence.names | in_use
        self.unseen = [order for order in state.bought if order.name not in present]
        known = evidence.names if state.declared is None else {*state.declared, *(each.name for each in state.bought)}
        entries = evidence.declared.machines if self.unseen else ()
        self._new = {name: entry for entry in entries for name in entry.names if name not in known}
        self.recorded_on: dict[str, Counter[str]] = defaultdict(Counter)
        self._seen_on: dict[str, Counter[str]] = defaultdict(Counter)
        for name, deployed in state.workloads.items() if self.unseen else ():
            for machine in _hosts(deployed):
                self.recorded_on[machine][name] += 1
        for name, workload in evidence.believed.items() if self._new else ():
            for machine in workload.running:
                self._seen_on[machine][name] += 1

    def _shared(self, order: Bought, name: str) -> int:
        """Count the replicas that speak for a machine's being a purchase. None does if it is plainly another."""
        machine = self._new[name]
        sizes = (kind.allocatable for kind in self._evidence.state.instance_types if kind.name == order.instance_type)
        may_be_it = self._evidence.is_imported("machines", machine.name) or machine.allocatable in (None, *sizes)
        if not may_be_it or machine.instance_type not in (None, order.instance_type):
            return 0
        return (self.recorded_on[order.name] & self._seen_on[name]).total()

    def real_names(self) -> dict[str, str]:
        """Pair each unseen purchase with a new machine of its offer or with its replicas, the fullest first."""
        found = {}
        for order in sorted(self.unseen, key=lambda order: -self.recorded_on[order.name].total()):
            merits = {name: (_is_like(entry, order), self._shared(order, name)) for name, entry in self._new.items()}
            best = max(merits, key=merits.__getitem__, default=None)
            if best is not None and any(merits[best]):
                found[order.name] = best
                del self._new[best]
        return found


def _renamed(order: Bought, real_names: Mapping[str, str]) -> Bought:
    return order.replace(name=real_names[order.name]) if order.name in real_names else order


def _moved(evidence: _Evidence, real_names: Mapping[str, str]) -> Iterator[str]:
    """Yield the workloads that were seen elsewhere than the state has them."""
    for name, workload in evidence.believed.items():
        if deployed := evidence.state.workloads.get(name):
            recorded = [real_names.get(machine, machine) for machine in _hosts(deployed)]
            if sorted(recorded) != sorted(workload.running):
                yield name


def _sentences(templates: Mapping[str, list[str]]) -> tuple[str, ...]:
    return tuple(template.format(listed(names)) for template, names in templates.items() if names)


def reconcile(declared: Fleet, state: State) -> Reconciled:
    """Return a state without what a fresh import, or an edit of `running`, has overruled."""
    evidence = _Evidence(declared, state)
    vanished, returned = evidence.vanished(), evidence.returned()
    overruled = vanished | evidence.believed.keys()
    recorded = {name: deployed for name, deployed in state.workloads.items() if name not in overruled}

    purchases = _Purchases(evidence, recorded)
    real_names = purchases.real_names()
    missing = [order.name for order in purchases.unseen if evidence.fresh_files and order.name not in real_names]
    # One that has had no replica yet may be still on its way.
    gone = [name for name in missing if purchases.recorded_on[name]]

    last = state.last
    if last and real_names:
        names = real_names | {planned: real_names.get(real, real) for planned, real in last.names.items()}
        last = last.model_copy(update={"names": names})
    remaining = {
        "last": last,
        "workloads": recorded,
        "bought": tuple(_renamed(order, real_names) for order in state.bought if order.name not in gone),
        "released": tuple(name for name in state.released if name not in returned),
    }
    edited = {
        name: state.workloads[name]
        for name in evidence.believed
        if name in state.workloads and not evidence.is_imported("workloads", name)
    }
    contradictions = {
        "the fleet's files are newer on where these run, and are believed: {}": list(_moved(evidence, real_names)),
        "these were recorded as released, but have been seen since, and are in the fleet again: {}": sorted(returned),
        "these were recorded as bought and in use, but a later import lacks them, so they are gone: {}": gone,
    }
    remarks = {
        "these were bought, but a later import lacks them; they count until they are taken out of `bought`: {}": [
            name for name in missing if name not in gone
        ],
        "new machines are taken for those that were bought: {}": [
            f"{real} for {name}" for name, real in real_names.items()
        ],
    }
    return Reconciled(state.model_copy(update=remaining), edited, _sentences(contradictions), _sentences(remarks))
