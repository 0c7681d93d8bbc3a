"""A whole fleet, checked and resolved."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.resolve.layers import fold_layers
from fleetplan.fleet.resolve.machines import MachineResolver, family_of, list_price
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.fleet.resolve.offers import resolve_offers
from fleetplan.fleet.resolve.workloads import resolve_workload
from fleetplan.fleet.validate import find_errors, find_warnings
from fleetplan_models.commitments import Reservation, SpendCommitment
from fleetplan_models.constraints import Layer
from fleetplan_models.edits.own import apply_edits
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import InstanceType
from fleetplan_models.policy import BUILT_IN_TAINTS, TaintEffect
from fleetplan_models.relations import Peer
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload
from fleetplan_models.rollout import Job
from fleetplan_models.selectors import WorkloadSelector


@dataclass(frozen=True, eq=False)
class ResolvedFleet:
    """A fleet as rules see it. A machine, an offer or a workload is a position in its list."""

    # As declared, with its catalogs read into `instance_types` and its edits applied.
    spec: Fleet
    machines: tuple[ResolvedMachine, ...]
    offers: tuple[ResolvedMachine, ...]
    workloads: tuple[ResolvedWorkload, ...]
    # Set for a drain, a migration or maintenance: a replica that stays is then left as it is, even if outdated.
    job: Job | None = None
    # The names of the machines that a command is emptying.
    drained: frozenset[str] = frozenset()

    @cached_property
    def candidates(self) -> tuple[ResolvedMachine, ...]:
        """Whatever could hold a replica: the declared machines, then the offers."""
        return self.machines + self.offers

    @cached_property
    def machine_index(self) -> Mapping[str, int]:
        return {machine.name: index for index, machine in enumerate(self.machines)}

    @cached_property
    def workload_index(self) -> Mapping[str, int]:
        return {workload.name: index for index, workload in enumerate(self.workloads)}

    @cached_property
    def taint_effects(self) -> Mapping[str, TaintEffect]:
        return BUILT_IN_TAINTS | self.spec.taints

    @cached_property
    def reservations(self) -> tuple[Reservation, ...]:
        return tuple(deal for deal in self.spec.commitments if isinstance(deal, Reservation))

    @cached_property
    def spend_commitments(self) -> tuple[SpendCommitment, ...]:
        return tuple(deal for deal in self.spec.commitments if isinstance(deal, SpendCommitment))

    @cached_property
    def _types(self) -> Mapping[str, InstanceType]:
        return {kind.name: kind for kind in self.spec.instance_types}

    @cached_property
    def _dearest_of_type(self) -> Mapping[str | None, ResolvedMachine]:
        on_demand = (machine for machine in self.machines if machine.market != "spot")
        return {machine.instance_type: machine for machine in sorted(on_demand, key=lambda one: one.price or 0)}

    def type_price(self, name: str, zone: str | None, region: str | None) -> Fraction | None:
        """Return a type's list price on demand. Where it states none, that of the dearest machine that has it."""
        listed = list_price(self._types[name], zone, "on-demand", region) if name in self._types else None
        if listed is None and name in self._dearest_of_type:
            return self._dearest_of_type[name].price
        return listed

    def flexible_over(self, reservation: Reservation) -> tuple[str | None, str] | None:
        """Return the provider and the family whose sizes a reservation covers, if it is flexible."""
        name = reservation.instance_type
        kind, example = self._types.get(name), self._dearest_of_type.get(name)
        provider = (kind.provider if kind else None) or (example.provider if example else None)
        by_default = (provider or "").lower() == "aws" and reservation.zone is None
        flexible = by_default if reservation.flexible is None else reservation.flexible
        return (provider, family_of(name, kind)) if flexible else None

    @cached_property
    def _labelled(self) -> Mapping[tuple[str, str], set[int]]:
        holders = defaultdict(set)
        for index, workload in enumerate(self.workloads):
            for label in workload.spec.labels.items():
                holders[label].add(index)
        return holders

    def find_workload(self, name: str) -> int:
        """Return the position of a workload that the user named."""
        if name not in self.workload_index:
            raise InputError(f"no workload is named {name!r}{did_you_mean(name, self.workload_index)}")
        return self.workload_index[name]

    def find_machine(self, name: str) -> int:
        """Return the position of a machine that the user named."""
        if name not in self.machine_index:
            if counted := [machine.name for machine in self.machines if machine.entry == name]:
                raise InputError(f"{name!r} has a count, so its machines are {counted[0]!r} to {counted[-1]!r}")
            raise InputError(f"no machine is named {name!r}{did_you_mean(name, self.machine_index)}")
        return self.machine_index[name]

    def find_group(self, group: str) -> list[int]:
        """Return the positions of the machines in a sovereign group that the user named."""
        members = [index for index, machine in enumerate(self.machines) if machine.sovereign_group == group]
        if not members:
            declared = sorted({machine.sovereign_group for machine in self.machines if machine.sovereign_group})
            raise InputError(f"no machine is in the group {group!r}; declared groups: {', '.join(declared) or 'none'}")
        return members

    def selected(self, selector: WorkloadSelector) -> list[int]:
        """Return the positions of the workloads that a selector takes. Equal selectors share one list."""
        key = (tuple(sorted(selector.labels.items())), selector.match)
        if key not in self._selections:
            self._selections[key] = self._select(selector)
        return self._selections[key]

    @cached_property
    def _selections(self) -> dict[Hashable, list[int]]:
        return {}

    def _select(self, selector: WorkloadSelector) -> list[int]:
        holders = [self._labelled.get(label, set()) for label in selector.labels.items()]
        taken = sorted(set.intersection(*holders)) if holders else list(range(len(self.workloads)))
        for test in selector.match:
            values = [self.workloads[index].spec.labels.get(test.key) for index in taken]
            accepted = set(filter(test.accepts, set(values)))
            taken = [index for index, value in zip(taken, values, strict=True) if value in accepted]
        return taken

    def peers(self, peer: Peer) -> list[int]:
        """Return the positions of the workloads that a co-location or a separation names."""
        return self.selected(peer.selector) if peer.selector else [self.workload_index[str(peer.workload)]]

    def with_layer(self, workload: int, layer: Layer) -> "ResolvedFleet":
        """Return the fleet with one more, innermost layer on one workload."""
        workloads = list(self.workloads)
        layers = fold_layers([("command line", layer)], workloads[workload].layers)
        workloads[workload] = replace(workloads[workload], layers=layers)
        return replace(self, workloads=tuple(workloads))


@per_object
def resolve_fleet(fleet: Fleet) -> ResolvedFleet:
    """Check a fleet and resolve it, once. Raise InputError with every mistake."""
    expanded = apply_edits(expand_catalogs(fleet))
    if errors := find_errors(expanded):
        raise InputError(*errors)
    spec = expanded.model_copy()
    resolver = MachineResolver(spec)
    defaults = fold_layers([("defaults", spec.defaults)])
    services = {name: fold_layers([(f"services.{name}", layer)], defaults) for name, layer in spec.services.items()}
    return ResolvedFleet(
        spec=spec,
        machines=tuple(machine for entry in spec.machines for machine in resolver.machines(entry)),
        offers=resolve_offers(spec, resolver),
        workloads=tuple(
            resolve_workload(entry, services.get(entry.service or "", defaults)) for entry in spec.workloads
        ),
    )


@per_object
def warnings_of(fleet: Fleet) -> tuple[Diagnostic, ...]:
    """Return what `validate` says of a fleet that has no errors."""
    return tuple(find_warnings(resolve_fleet(fleet).spec))
