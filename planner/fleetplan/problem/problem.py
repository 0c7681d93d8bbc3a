"""A fleet's primitives, sorted by kind and compiled to arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.access import BARRED, OPEN, STAY_ONLY, access_table
from fleetplan.problem.devices import held_loads
from fleetplan.problem.goals.rank import Rank, WrittenRank
from fleetplan.problem.immutable import Immutable, read_only
from fleetplan.problem.masks import Masks
from fleetplan.problem.pricing import Pricing
from fleetplan.problem.primitives import (
    Bools,
    Ceiling,
    Daemon,
    Devices,
    Filter,
    Ints,
    Keep,
    MachinePreference,
    Minimum,
    Pin,
    Primitive,
    Reserve,
    Resource,
    Survival,
    written_rule,
)
from fleetplan.problem.renumbering import carried
from fleetplan.problem.rules.registry import compile_rules
from fleetplan.problem.running import Running, running_replicas, stranded_replicas
from fleetplan.problem.tally_table import Tallies
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Goal

__all__ = ["BARRED", "OPEN", "STAY_ONLY", "Problem", "compile_fleet"]

Kind = TypeVar("Kind", bound=Primitive)
Recompile = Callable[[ResolvedFleet], tuple[ResolvedFleet, Sequence[Primitive]]]


def _columns(arrays: Sequence[Ints], rows: int) -> Ints:
    return read_only(np.stack(arrays, axis=1) if arrays else np.zeros((rows, 0), dtype=np.int64))


def _grouped_by_kind(primitives: Iterable[Primitive]) -> dict[type, tuple[Any, ...]]:
    groups = defaultdict(list)
    for primitive in primitives:
        groups[type(primitive)].append(primitive)
    return {kind: tuple(group) for kind, group in groups.items()}


class Problem(Immutable):
    """A resolved fleet, the primitives that bind it and its ranked goals, as arrays.

    It is immutable, so threads and caches may share it, and every array follows from the primitives. For a variant,
    call `derive`.

    Args:
        fleet: The machines, offers and workloads.
        primitives: What binds it. By default, the fleet's own rules.
        goals: Goals, or weighted sums of them, the most important first. By default, those of the fleet's policy.
        recompile: Restates an edited fleet and gives its primitives, where those are not simply its own rules.

    Attributes:
        ranks: What is minimised, in order.
        goals: Every goal that is in some rank. To carry the order over to another problem, pass `ranks`.
        declared: How many of the candidates are declared machines. They come first, and the rest are offers.
        added: The primitives that `derive` put beside the fleet's own.
        dropped: Those of the fleet's own that it took away.
        low: For each workload, its fewest replicas.
        high: For each workload, its most.
        daemons: For each daemon, the candidates that it runs on.
        pinned: For each workload, whether it may not move.
        keepable: For each workload, how many replicas must stay for it to add nothing to `moves`.
        releasable: For each candidate, whether a plan may leave it off.
        running: For each workload, its replicas before the plan, as machine and devices. `running_workload`,
            `running_machine` and `running_devices` hold the same, flat. Those on machines that are down are not here,
            but in `stranded`.
        filters: For each workload, its filters.
        access: `access[profile[workload], candidate]` is BARRED, STAY_ONLY or OPEN.
        demand: By workload and resource, what one replica takes.
        capacity: By candidate and resource, what may be used at any time.
        room: What headroom leaves of that at the end.
        gpu_need: For each workload, the thousandths of a GPU that one replica takes.
        gpu_count: For each candidate, its devices.
        gpu_held: For each candidate, the thousandths that are committed.
    """

    def __init__(
        self,
        fleet: ResolvedFleet,
        primitives: Iterable[Primitive] | None = None,
        goals: Sequence[WrittenRank] | None = None,
        *,
        added: Iterable[Primitive] = (),
        dropped: Iterable[Primitive] = (),
        recompile: Recompile | None = None,
    ) -> None:
        self.fleet = fleet
        self.candidates = fleet.candidates
        self.workloads = fleet.workloads
        self.declared = len(fleet.machines)
        self.ranks = tuple(map(Rank.of, fleet.spec.policy.ranks if goals is None else goals))
        self.goals = tuple(dict.fromkeys(goal for rank in self.ranks for goal in rank.goals))
        self.primitives = tuple(compile_rules(fleet) if primitives is None else primitives)
        self.added = tuple(added)
        self.dropped = tuple(dropped)
        self._recompile = recompile
        self.masks = Masks(self.candidates)
        self._by_kind = _grouped_by_kind(self.primitives)
        self._compile_counts()
        self._compile_running()
        self._compile_access()
        self._compile_sizes()
        self._compile_devices()
        self._freeze()

    def derive(
        self,
        *,
        add: Iterable[Primitive] = (),
        drop: Callable[[Primitive], bool] | None = None,
        goals: Sequence[WrittenRank] | None = None,
        fleet: ResolvedFleet | None = None,
    ) -> "Problem":
        """Return a variant of this problem.

        Args:
            add: Primitives that bind it as well.
            drop: Says which of this problem's primitives do not bind it.
            goals: Its goals, if they differ. With none, any valid layout is optimal.
            fleet: The same candidates and workloads, with other counts or values. Its rules are not compiled.
        """
        add = tuple(add)
        # Primitives that hold arrays cannot be hashed, so they are told apart by identity.
        gone = {id(rule): rule for rule in filter(drop, self.primitives)} if drop else {}
        not_own = set(map(id, self.added))
        return Problem(
            fleet or self.fleet,
            [*(rule for rule in self.primitives if id(rule) not in gone), *add],
            self.ranks if goals is None else goals,
            added=[*(rule for rule in self.added if id(rule) not in gone), *add],
            dropped=[*self.dropped, *(rule for rule in gone.values() if id(rule) not in not_own)],
            recompile=self._recompile,
        )

    def on_fleet(self, edited: ResolvedFleet, *, goals: Sequence[WrittenRank] | None = None) -> "Problem":
        """Return the same variant of an edited fleet: its own rules, with what this problem added and dropped.

        Args:
            edited: The other fleet. Workloads, machines and offers are matched by name.
            goals: Its goals, if they differ from this problem's.
        """
        if self.fleet.drained - edited.drained:
            edited = replace(edited, drained=self.fleet.drained | edited.drained)
        unwanted = set(map(_identity, self.dropped))
        kept: list[Primitive] = []
        dropped: list[Primitive] = []
        edited, own = self._own_rules(edited)
        for rule in own:
            (dropped if _identity(rule) in unwanted else kept).append(rule)
        added = carried(self.added, self.fleet, edited)
        ranks = self.ranks if goals is None else goals
        return Problem(edited, [*kept, *added], ranks, added=added, dropped=dropped, recompile=self._recompile)

    def _own_rules(self, fleet: ResolvedFleet) -> tuple[ResolvedFleet, Sequence[Primitive]]:
        return self._recompile(fleet) if self._recompile else (fleet, compile_rules(fleet))

    def draining(self, machines: Iterable[str]) -> "Problem":
        """Return the variant in which the named machines take only daemons, and give spreads no domain."""
        return self.on_fleet(replace(self.fleet, drained=frozenset(machines)))

    def all(self, kind: type[Kind]) -> tuple[Kind, ...]:
        """Return the primitives of one kind."""
        return self._by_kind.get(kind, ())

    def _compile_counts(self) -> None:
        self.high: Ints = read_only(np.array([workload.high for workload in self.workloads], dtype=np.int64))
        low = np.zeros_like(self.high)
        for minimum in self.all(Minimum):
            low[minimum.workload] = max(low[minimum.workload], minimum.replicas)
        self.low: Ints = read_only(low)
        self.is_daemon: Bools = read_only(np.array([workload.daemon for workload in self.workloads], dtype=np.bool_))
        self.daemons: Mapping[int, Bools] = MappingProxyType(
            {rule.workload: self.masks.passing(*(each.test for each in rule.eligible)) for rule in self.all(Daemon)}
        )

    def _compile_running(self) -> None:
        running = running_replicas(self.fleet)
        self.running = running.by_workload
        self.running_workload = running.workload
        self.running_machine = running.machine
        self.running_devices = running.devices
        self.keepable: Ints = read_only(np.minimum(running.counts, self.high))
        pinned = np.zeros_like(self.is_daemon)
        pinned[[rule.workload for rule in self.all(Pin)]] = True
        self.pinned: Bools = read_only(pinned)
        releasable = np.ones(len(self.candidates), dtype=np.bool_)
        releasable[: self.declared] = [machine.releasable for machine in self.fleet.machines]
        releasable[[rule.machine for rule in self.all(Keep)]] = False
        self.releasable: Bools = read_only(releasable)

    def _compile_access(self) -> None:
        filters: list[list[Filter]] = [[] for _ in self.workloads]
        for rule in self.all(Filter):
            filters[rule.workload].append(rule)
        self.filters = tuple(map(tuple, filters))
        self.profile, self.access = access_table(self.filters, self.masks)

    def _compile_sizes(self) -> None:
        self.resources = self.all(Resource)
        self.demand = _columns([read_only(rule.demand) for rule in self.resources], len(self.workloads))
        self.capacity = _columns([read_only(rule.capacity) for rule in self.resources], len(self.candidates))
        self.room = _columns(list(map(self._room_of, self.resources)), len(self.candidates))

    def _room_of(self, resource: Resource) -> Ints:
        room = resource.capacity
        for reserve in self.all(Reserve):
            if reserve.resource == resource.name:
                room = np.minimum(room, resource.capacity - read_only(reserve.amount))
        return room if resource.leeway is None else room + resource.leeway

    def _compile_devices(self) -> None:
        self.devices = devices = next(iter(self.all(Devices)), None)
        none = np.zeros(len(self.candidates), dtype=np.int64)
        self.gpu_need: Ints = read_only(devices.need if devices else np.zeros_like(self.high))
        self.gpu_count: Ints = read_only(devices.devices if devices else none)
        self.gpu_held: Ints = read_only(devices.held if devices else none)

    def totals(self, workload: Ints) -> Ints:
        """Count replicas by workload, given the workload of each."""
        return np.bincount(workload, minlength=len(self.workloads))

    def device_loads(self, candidate: int) -> list[int]:
        """Return the load on each device of an empty machine."""
        return held_loads(int(self.gpu_count[candidate]), int(self.gpu_held[candidate]))

    @cached_property
    def tallies(self) -> Tallies:
        """The counters that the counting rules read."""
        return Tallies(self.fleet, self.primitives, self.masks)

    @property
    def stranded(self) -> Running:
        """The replicas on machines that are down."""
        return stranded_replicas(self.fleet)

    @cached_property
    def pricing(self) -> Pricing:
        """What a set of machines costs."""
        return Pricing(self.fleet)

    @cached_property
    def values(self) -> tuple[Fraction, ...]:
        """The worth of one replica of each workload."""
        exact = {value: Fraction(value) for value in {workload.spec.value for workload in self.workloads}}
        return tuple(Fraction(0) if workload.daemon else exact[workload.spec.value] for workload in self.workloads)

    @cached_property
    def preferences(self) -> Mapping[int, tuple[tuple[Bools, Fraction], ...]]:
        """For each workload with preferences: the candidates that meet each one, and the cost of a miss."""
        found = defaultdict(list)
        for rule in self.all(MachinePreference):
            found[rule.workload].append((self.masks.passing(*rule.tests), rule.weight))
        return MappingProxyType({workload: tuple(own) for workload, own in found.items()})

    @property
    def budget(self) -> Fraction | None:
        """The most that the hourly bill may be, if that is limited."""
        return self.ceilings.get("cost")

    @property
    def survival(self) -> Survival | None:
        """The rule that every loss of a domain has a fallback, if there is one."""
        return next(iter(self.all(Survival)), None)

    @cached_property
    def ceilings(self) -> Mapping[Goal, Fraction]:
        """The tightest ceiling on each goal that has one."""
        tightest: dict[Goal, Fraction] = {}
        for rule in self.all(Ceiling):
            tightest[rule.goal] = min(rule.most, tightest.get(rule.goal, rule.most))
        return MappingProxyType(tightest)


def _identity(rule: Primitive) -> tuple[object, ...]:
    """Return what tells a primitive from the others of its fleet, and outlasts an edit of that fleet."""
    return type(rule), written_rule(rule)


@per_object
def compile_fleet(fleet: Fleet) -> Problem:
    """Check, resolve and compile a fleet, once."""
    return Problem(resolve_fleet(fleet))
