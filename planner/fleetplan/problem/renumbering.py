"""Restate a primitive for a fleet whose workloads or candidates have other numbers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import (
    Affinity,
    Devices,
    FleetWide,
    Keep,
    Limit,
    PoolLimit,
    PoolMinimum,
    Primitive,
    PurchaseLimit,
    Reserve,
    Resource,
    SoftSeparation,
    Survival,
    TopologySpread,
    Transient,
)
from fleetplan_models.resolved import ResolvedMachine


def _kept(old: Iterable[int], number: Mapping[int, int]) -> tuple[int, ...]:
    return tuple(number[each] for each in old if each in number)


class Renumbering:
    """Restates primitives for some of their fleet's workloads. Those that shared their members still do.

    Args:
        number: The new number of each workload that remains, in the new order.
    """

    def __init__(self, number: Mapping[int, int]) -> None:
        self._number = number
        # The old tuple is kept too, so that its identity stays its own.
        self._restated: dict[int, tuple[tuple[int, ...], tuple[int, ...]]] = {}

    def _members(self, old: tuple[int, ...]) -> tuple[int, ...]:
        if id(old) not in self._restated:
            self._restated[id(old)] = old, tuple(sorted(_kept(old, self._number)))
        _, new = self._restated[id(old)]
        return new

    def _limit(self, limit: Limit) -> Limit:
        number, weights = self._number, limit.weights
        if weights:
            kept = sorted((number[member], weight) for member, weight in limit.weighted_members() if member in number)
            weights = tuple(weight for _, weight in kept)
        guard = None if limit.guard is None else number[limit.guard]
        return limit._replace(members=self._members(limit.members), guard=guard, weights=weights)

    def _survival(self, rule: Survival) -> Survival:
        """A set that has lost a member is left out, since what remains of it could ask for more than the whole."""
        number = self._number
        whole_sets = (group for group in rule.sets if all(member in number for member in group.members))
        confined = (each for each in rule.confined if each.workload in number)
        standing = (each for each in rule.standing if each.workload in number)
        return rule._replace(
            replaced=self._members(rule.replaced),
            quorums=self._members(rule.quorums),
            sets=tuple(group._replace(members=self._members(group.members)) for group in whole_sets),
            confined=tuple(each._replace(workload=number[each.workload]) for each in confined),
            off_spot_spares=self._members(rule.off_spot_spares),
            standing=tuple(each._replace(workload=number[each.workload]) for each in standing),
        )

    def _fleet_wide(self, rule: FleetWide) -> Primitive:
        match rule:
            case Resource() | Transient():
                return rule._replace(demand=rule.demand[list(self._number)])
            case Devices():
                return rule._replace(need=rule.need[list(self._number)])
            case Survival():
                return self._survival(rule)
        return rule

    def restate(self, rule: Primitive) -> Primitive:
        """Return a primitive in the new numbers. The workload that it binds must be among those that remain."""
        if isinstance(rule, FleetWide):
            return self._fleet_wide(rule)
        if isinstance(rule, Limit):
            return self._limit(rule)
        workload = self._number[rule.workload]
        match rule:
            case Affinity():
                return rule._replace(workload=workload, partners=self._members(rule.partners))
            case SoftSeparation():
                return rule._replace(workload=workload, others=self._members(rule.others))
            case TopologySpread():
                return rule._replace(workload=workload, members=self._members(rule.members))
        return rule._replace(workload=workload)


def candidate_identity(candidate: ResolvedMachine) -> Hashable:
    """Return what names a candidate in any edit of its fleet."""
    return candidate.name or (candidate.instance_type, candidate.zone, candidate.market, candidate.pool)


def _matched(old: Iterable[Hashable], new: Iterable[Hashable]) -> dict[int, int]:
    """Return the new position of each old key that remains, in the new order."""
    old_position = {key: position for position, key in enumerate(old)}
    return {old_position[key]: position for position, key in enumerate(new) if key in old_position}


def _subject(rule: Primitive) -> int | None:
    """Return the workload without which a primitive says nothing."""
    if isinstance(rule, Limit):
        return rule.guard
    if isinstance(rule, FleetWide):
        return None
    return rule.workload


def carried(rules: Sequence[Primitive], old: ResolvedFleet, new: ResolvedFleet) -> list[Primitive]:
    """Restate primitives for an edited fleet, matching workloads, machines and offers by name.

    A primitive about something that the edit removed is left out.

    Args:
        rules: Primitives over `old`.
        old: The fleet before the edit.
        new: The fleet after it.

    Raises:
        ValueError: If a primitive holds a size for each candidate, which only the fleet itself can give.
    """
    if not rules:
        return []
    workloads = _matched((each.name for each in old.workloads), (each.name for each in new.workloads))
    candidates = _matched(map(candidate_identity, old.candidates), map(candidate_identity, new.candidates))
    renumbering = Renumbering(workloads)
    restated: list[Primitive] = []
    for rule in rules:
        if isinstance(rule, Resource | Reserve | Transient | Devices | PoolLimit | PoolMinimum):
            raise ValueError(f"the sizes in {rule.source.rule} cannot be carried to another fleet")
        if isinstance(rule, PurchaseLimit):
            restated.append(rule._replace(candidates=_kept(rule.candidates, candidates)))
        elif isinstance(rule, Keep):
            restated += [rule._replace(machine=machine) for machine in _kept([rule.machine], candidates)]
        elif _subject(rule) is None or _subject(rule) in workloads:
            restated.append(renumbering.restate(rule))
    return restated
