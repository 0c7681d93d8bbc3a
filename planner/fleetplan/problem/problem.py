"""A fleet's primitives, sorted by kind and compiled to arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.devices import UNASSIGNED, held_loads, to_mask
from fleetplan.problem.masks import Masks, number_values
from fleetplan.problem.pricing import Pricing
from fleetplan.problem.primitives import (
    Affinity,
    Bools,
    Ceiling,
    Daemon,
    Devices,
    Filter,
    Ints,
    Keep,
    Limit,
    MachinePreference,
    Minimum,
    Pin,
    Primitive,
    PurchaseLimit,
    Reserve,
    Resource,
    ShareLimit,
    Survival,
    TopologySpread,
)
from fleetplan.problem.renumbering import carried
from fleetplan.problem.rules.registry import compile_rules
from fleetplan.problem.tallies import Tallies
from fleetplan_models.fleet import Fleet
from fleetplan_models.policy import Goal

Kind = TypeVar("Kind", bound=Primitive)
# What a candidate is to a workload: closed, closed to new starts, or open.
BARRED, STAY_ONLY, OPEN = 0, 1, 2


def _columns(arrays: Sequence[Ints], rows: int) -> Ints:
    return np.stack(arrays, axis=1) if arrays else np.zeros((rows, 0), dtype=np.int64)


class Problem:
    """Pass `primitives` to bind the fleet by other rules than its own, and `goals` to rank other goals."""

    def __init__(
        self, fleet: ResolvedFleet, primitives: Sequence[Primitive] | None = None, goals: Sequence[Goal] | None = None
    ) -> None:
        self.fleet = fleet
        self.candidates, self.workloads, self.declared = fleet.candidates, fleet.workloads, len(fleet.machines)
        self.goals = tuple(fleet.spec.policy.ranked_goals if goals is None else goals)
        self.primitives = compile_rules(fleet) if primitives is None else primitives
        # How this problem differs from its fleet's own rules.
        self.added: tuple[Primitive, ...] = ()
        self.dropped: tuple[Primitive, ...] = ()
        self.masks = Masks(self.candidates)
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        for primitive in self.primitives:
            self._by_kind[type(primitive)].append(primitive)
        self._compile_counts()
        self._compile_running()
        self._compile_access()
        self._compile_sizes()

    def derive(
        self,
        *,
        add: Iterable[Primitive] = (),
        drop: Callable[[Primitive], bool] | None = None,
        goals: Sequence[Goal] | None = None,
    ) -> "Problem":
        """Return a variant of this problem, over the same fleet.

        Args:
            add: Primitives that bind it as well.
            drop: Says which of this problem's primitives do not bind it.
            goals: Its goals, if they differ. With none, any valid layout is optimal.
        """
        add = tuple(add)
        gone = {id(rule): rule for rule in filter(drop, self.primitives)} if drop else {}
        kept = [rule for rule in self.primitives if id(rule) not in gone]
        variant = Problem(self.fleet, [*kept, *add], self.goals if goals is None else goals)
        once_added = set(map(id, self.added))
        variant.added = (*(rule for rule in self.added if id(rule) not in gone), *add)
        variant.dropped = (*self.dropped, *(rule for rule in gone.values() if id(rule) not in once_added))
        return variant

    def on_fleet(self, edited: ResolvedFleet, *, goals: Sequence[Goal] | None = None) -> "Problem":
        """Return the same variant of an edited fleet: its own rules, with what this problem added and dropped.

        Args:
            edited: The other fleet. Workloads, machines and offers are matched by name.
            goals: Its goals, if they differ from this problem's.
        """
        dropped = {(type(rule), rule.source) for rule in self.dropped}
        return Problem(edited, goals=self.goals if goals is None else goals).derive(
            add=carried(self.added, self.fleet, edited), drop=lambda rule: (type(rule), rule.source) in dropped
        )

    def all(self, kind: type[Kind]) -> list[Kind]:
        return self._by_kind.get(kind, [])

    def _compile_counts(self) -> None:
        self.high: Ints = np.array([workload.high for workload in self.workloads], dtype=np.int64)
        self.low: Ints = np.zeros_like(self.high)
        self.low[[rule.workload for rule in self.all(Minimum)]] = [rule.replicas for rule in self.all(Minimum)]
        self.is_daemon: Bools = np.array([workload.daemon for workload in self.workloads], dtype=np.bool_)
        # For each daemon, the candidates that it runs on.
        self.daemons = {
            rule.workload: self.masks.passing(*(each.test for each in rule.eligible)) for rule in self.all(Daemon)
        }
        self.pinned: Bools = np.zeros_like(self.is_daemon)
        self.pinned[[rule.workload for rule in self.all(Pin)]] = True
        self.releasable: Bools = np.array(
            [candidate.entry is None or candidate.releasable for candidate in self.candidates], dtype=np.bool_
        )
        self.releasable[[rule.machine for rule in self.all(Keep)]] = False

    def _compile_running(self) -> None:
        index = self.fleet.machine_index
        # For each workload, its replicas now, as machine and devices.
        self.running: list[list[tuple[int, int]]] = []
        for workload in self.workloads:
            names, devices = workload.spec.running, workload.spec.running_devices
            unknown = UNASSIGNED if workload.requests.get("gpu") else 0
            masks = [unknown] * len(names) if devices is None else map(to_mask, devices)
            self.running.append([(index[name], mask) for name, mask in zip(names, masks, strict=True)])
        counts = np.array([len(replicas) for replicas in self.running], dtype=np.int64)
        flat = np.array([pair for replicas in self.running for pair in replicas], dtype=np.int64).reshape(-1, 2)
        self.running_workload: Ints = np.repeat(np.arange(len(counts)), counts)
        self.running_machine: Ints = flat[:, 0].copy()
        self.running_devices: Ints = flat[:, 1].copy()
        # How many replicas must stay for a workload to add nothing to `moves`.
        self.keepable: Ints = np.minimum(counts, self.high)

    def _compile_access(self) -> None:
        self.filters: list[list[Filter]] = [[] for _ in self.workloads]
        for rule in self.all(Filter):
            self.filters[rule.workload].append(rule)
        signatures, signature_of = number_values(tuple(each[2:] for each in found) for found in self.filters)
        rows: dict[bytes, int] = {}
        row_of = []
        for signature in signatures:
            tests: Any = signature
            may_stay = self.masks.passing(*(test for test, starts_only in tests if not starts_only))
            may_start = self.masks.passing(*(test for test, _ in tests))
            row_of.append(rows.setdefault((may_stay.astype(np.uint8) + may_start).tobytes(), len(rows)))
        # `access[profile[workload], host]` is BARRED, STAY_ONLY or OPEN.
        self.profile: Ints = np.array(row_of, dtype=np.int64)[signature_of]
        flat = np.frombuffer(bytearray(b"".join(rows)), dtype=np.uint8)
        self.access: NDArray[np.uint8] = flat.reshape(len(rows), len(self.candidates))

    def _compile_sizes(self) -> None:
        self.resources = self.all(Resource)
        self.demand = _columns([rule.demand for rule in self.resources], len(self.workloads))
        # `capacity` holds throughout a rollout; `room` is what headroom leaves of it at the end.
        self.capacity = _columns([rule.capacity for rule in self.resources], len(self.candidates))
        self.room = self.capacity.copy()
        for reserve in self.all(Reserve):
            for column, rule in enumerate(self.resources):
                if rule.name == reserve.resource:
                    self.room[:, column] = np.minimum(self.room[:, column], rule.capacity - reserve.amount)
        self.devices = next(iter(self.all(Devices)), None)
        no_devices = np.zeros(len(self.candidates), dtype=np.int64)
        self.gpu_need: Ints = self.devices.need if self.devices else np.zeros_like(self.high)
        self.gpu_count: Ints = self.devices.devices if self.devices else no_devices
        self.gpu_held: Ints = self.devices.held if self.devices else no_devices

    def totals(self, workload: Ints) -> Ints:
        """Count replicas by workload, given the workload of each."""
        return np.bincount(workload, minlength=len(self.workloads))

    def device_loads(self, candidate: int) -> list[int]:
        """Return the load on each device of an empty machine."""
        return held_loads(int(self.gpu_count[candidate]), int(self.gpu_held[candidate]))

    @cached_property
    def tallies(self) -> Tallies:
        tallies = Tallies(self.candidates, self.declared, len(self.workloads), self.masks)
        for limit in self.all(Limit):
            tallies.add_limit(limit)
        for need in self.all(Affinity):
            tallies.add_affinity(need)
        for share_limit in self.all(ShareLimit):
            tallies.add_share_limit(share_limit)
        for balance in self.all(TopologySpread):
            tallies.add_spread(balance, [candidate for candidate, _ in self.running[balance.workload]])
        return tallies

    @cached_property
    def pricing(self) -> Pricing:
        return Pricing(self.fleet)

    @cached_property
    def values(self) -> list[Fraction]:
        """The worth of one replica of each workload."""
        exact = {value: Fraction(value) for value in {workload.spec.value for workload in self.workloads}}
        return [Fraction(0) if workload.daemon else exact[workload.spec.value] for workload in self.workloads]

    @cached_property
    def preferences(self) -> dict[int, list[tuple[Bools, Fraction]]]:
        """For each workload with wishes: the candidates that grant each one, and the cost of a miss."""
        found = defaultdict(list)
        for wish in self.all(MachinePreference):
            found[wish.workload].append((self.masks.passing(*wish.tests), wish.weight))
        return dict(found)

    @property
    def purchase_limits(self) -> list[PurchaseLimit]:
        return self.all(PurchaseLimit)

    @property
    def survival(self) -> Survival | None:
        return next(iter(self.all(Survival)), None)

    @cached_property
    def ceilings(self) -> dict[Goal, Fraction]:
        return {rule.goal: rule.most for rule in sorted(self.all(Ceiling), key=lambda rule: -rule.most)}


@per_object
def compile_fleet(fleet: Fleet) -> Problem:
    """Check, resolve and compile a fleet, once."""
    return Problem(resolve_fleet(fleet))
