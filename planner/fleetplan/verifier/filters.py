"""The rules that look only at what a machine is, judged once per class of workload and class of machine."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan_models.constraints import PORTABLE_SIZES, portable_size
from fleetplan_models.custom import CustomFilter
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload
from fleetplan_models.selectors import MachineSelector

_DEFAULT_ARCH = "amd64"
# A machine that fails only these still gives a domain to a spread with `count_tainted`.
_LIKE_TAINTS = frozenset(("taints", "down", "drain"))


class Verdict(NamedTuple):
    """What the filters say of a workload on a class of machine.

    Attributes:
        barred: The names of those that bar its replicas altogether.
        closed: Those that bar only a start.
        failed: Both.
        gives_domain: By `count_tainted`: whether such a machine gives the workload's spread a domain.
    """

    barred: tuple[str, ...]
    closed: tuple[str, ...]
    failed: tuple[str, ...]
    gives_domain: dict[bool, bool]

    @classmethod
    def of(cls, barred: list[str], closed: list[str]) -> "Verdict":
        failed = (*barred, *closed)
        return cls(tuple(barred), tuple(closed), failed, {False: not failed, True: _LIKE_TAINTS.issuperset(failed)})


def missed_axes(selector: MachineSelector, machine: ResolvedMachine) -> Iterator[str]:
    """Yield the axes of `required` or `prefer` that a machine fails."""
    for axis, value in (
        ("nodes", machine.name),
        ("regions", machine.region),
        ("zones", machine.zone),
        ("providers", machine.provider),
        ("gpu_models", machine.gpu_model),
    ):
        if getattr(selector, axis) and value not in getattr(selector, axis):
            yield axis
    if any(tag not in machine.mesh_tags for tag in selector.mesh_tags):
        yield "mesh_tags"
    if any(machine.labels.get(key) != value for key, value in selector.labels.items()):
        yield "labels"
    if not any(
        all(test.accepts(machine.domain(test.key)) for test in (*selector.match, *alternative))
        for alternative in selector.match_any or [()]
    ):
        yield "match"


def _meets(kind: str, key: str, wanted: str, machine: ResolvedMachine) -> bool:
    if kind == "portable" and key in PORTABLE_SIZES:
        size = machine.nominal.get(PORTABLE_SIZES[key])
        return size is not None and size >= portable_size(key, wanted)
    named = {"arch": machine.arch, "zone": machine.zone, "instance-type": machine.instance_type}.get(key)
    if named is not None:
        return named == wanted
    # A constraint's `cores` has been read as `cpu`.
    value = machine.provider_spec.get(key, machine.provider_spec.get("cores") if key == "cpu" else None)
    try:
        return value == wanted or Decimal(str(value)) >= Decimal(wanted)
    except InvalidOperation:
        return False


def _architectures(fleet: ResolvedFleet) -> list[frozenset[str] | None]:
    """Return the architectures that each workload keeps to, or None where it is free."""
    arch_of = {machine.name: machine.arch for machine in fleet.machines if machine.arch}
    declared = frozenset(arch_of.values()) or frozenset([_DEFAULT_ARCH])
    found: list[frozenset[str] | None] = []
    for workload in fleet.workloads:
        free = workload.daemon or workload.spec.multi_arch or fleet.spec.policy.multi_arch
        runs_on = frozenset(arch_of[name] for name in workload.spec.running if name in arch_of)
        found.append(None if free else runs_on or declared)
    return found


def _asked_for(workload: ResolvedWorkload, machine: ResolvedMachine) -> Iterator[str]:
    """Yield what a machine fails of `requires_taint` and the constraints."""
    required, layers = workload.spec.required, workload.layers
    if required.requires_taint and required.requires_taint not in (*machine.taints, *machine.mesh_tags):
        yield "requires_taint"
    if not all(_meets(layers.kind, key, wanted, machine) for key, wanted in layers.constraints.items()):
        yield "constraints"


class Filters:
    """Sorts workloads and machines into classes, and remembers which filters each pair of classes fails."""

    def __init__(self, fleet: ResolvedFleet, drained: frozenset[str]) -> None:
        self._fleet, self._drained = fleet, drained
        selectors = [workload.spec.required for workload in fleet.workloads]
        tests = [test for one in selectors for group in (one.match, *one.match_any) for test in group]
        self._keys = sorted({key for one in selectors for key in one.labels} | {test.key for test in tests})
        name_tests = [test for test in tests if test.key == "machine"]
        self._names = {name for one in selectors for name in one.nodes} | {v for t in name_tests for v in t.values}
        custom = [rule for rule in fleet.spec.rules if isinstance(rule, CustomFilter)]
        self._custom = [[rule for rule in custom if rule.applies(workload)] for workload in fleet.workloads]
        # The user's own code may tell any two machines apart, and any two workloads.
        self._every_name_counts = bool(custom) or any(test.operator in ("Gt", "Lt") for test in name_tests)
        self._architectures = _architectures(fleet)
        self._arch_binds: dict[int, bool] = {}
        self._machine_classes: dict[Hashable, int] = {}
        self._examples: list[ResolvedMachine] = []
        self._verdicts: dict[tuple[int, int], Verdict] = {}
        firsts: dict[Hashable, int] = {}
        self.workload_class = [
            at if self._custom[at] else firsts.setdefault(self._asks(at), at) for at in range(len(fleet.workloads))
        ]

    def _asks(self, at: int) -> Hashable:
        workload = self._fleet.workloads[at]
        required = workload.spec.required
        return (
            (required.nodes, required.regions, required.zones, required.providers, required.gpu_models),
            (required.mesh_tags, tuple(required.labels.items()), required.match, required.match_any),
            (required.requires_taint, required.starts_only, workload.tolerates),
            (workload.daemon, workload.spec.spot > 0, self._architectures[at]),
            (workload.layers.kind, tuple(workload.layers.constraints.items())),
        )

    def classify(self, machine: ResolvedMachine) -> int:
        """Return a number that machines share if no filter tells them apart."""
        signature = (
            machine.name if self._every_name_counts or machine.name in self._names else None,
            (machine.provider, machine.region, machine.zone, machine.arch, machine.instance_type, machine.gpu_model),
            (machine.mesh_tags, machine.taints, machine.market, tuple(map(machine.labels.get, self._keys))),
            (tuple(machine.nominal.items()), tuple(machine.provider_spec.items())),
            (machine.down, machine.name in self._drained),
        )
        if signature not in self._machine_classes:
            self._machine_classes[signature] = len(self._examples)
            self._examples.append(machine)
        return self._machine_classes[signature]

    def verdict(self, workload: int, machine_class: int) -> Verdict:
        """Return what the filters say of a workload on a class of machine."""
        pair = (self.workload_class[workload], machine_class)
        if pair not in self._verdicts:
            self._verdicts[pair] = self._judge(workload, self._examples[machine_class])
        return self._verdicts[pair]

    def _judge(self, at: int, machine: ResolvedMachine) -> Verdict:
        workload = self._fleet.workloads[at]
        barred: list[str] = []
        closed: list[str] = []
        axes = closed if workload.spec.required.starts_only else barred
        axes += missed_axes(workload.spec.required, machine)
        effects = {self._fleet.taint_effects[taint] for taint in machine.taints if taint not in workload.tolerates}
        if "repels" in effects:
            barred.append("taints")
        elif "repels-new" in effects:
            closed.append("taints")
        barred += (*_asked_for(workload, machine), *self._other_filters(at, machine))
        return Verdict.of(barred, closed)

    def _other_filters(self, at: int, machine: ResolvedMachine) -> Iterator[str]:
        workload = self._fleet.workloads[at]
        if machine.market == "spot" and not workload.daemon and not workload.spec.spot:
            yield "spot"
        if self._is_foreign(at, machine):
            yield "arch"
        if machine.down:
            yield "down"
        if machine.name in self._drained and not workload.daemon:
            yield "drain"
        for rule in self._custom[at]:
            # A machine is bought on the strength of its offer, before it has a name.
            known = machine if machine.entry else replace(machine, name="")
            if rule.ask(workload, [known], self._fleet.spec.store)[0].reason is not None:
                yield rule.name

    def _is_foreign(self, at: int, machine: ResolvedMachine) -> bool:
        own = self._architectures[at]
        if own is None or machine.arch is None or machine.arch in own:
            return False
        workload, kind = self._fleet.workloads[at], self.workload_class[at]
        if kind not in self._arch_binds:
            # A workload that asks only for machines of another architecture was built for it.
            self._arch_binds[kind] = any(
                not any(missed_axes(workload.spec.required, candidate)) and not any(_asked_for(workload, candidate))
                for candidate in self._fleet.candidates
                if candidate.arch in own
            )
        return self._arch_binds[kind]
