"""Restate a primitive for a fleet whose workloads or candidates have other numbers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import (
    Affinity,
    Ceiling,
    Devices,
    Keep,
    Limit,
    Primitive,
    PurchaseLimit,
    Reserve,
    Resource,
    Survival,
    TopologySpread,
)
from fleetplan_models.resolved import ResolvedMachine


def _kept(old: Iterable[int], number: Mapping[int, int]) -> tuple[int, ...]:
    return tuple(number[each] for each in old if each in number)


def _limit_with_workloads(limit: Limit, number: Mapping[int, int]) -> Limit:
    weights = limit.weights
    if weights:
        weights = tuple(weight for member, weight in zip(limit.members, weights, strict=True) if member in number)
    guard = None if limit.guard is None else number[limit.guard]
    return limit._replace(members=_kept(limit.members, number), guard=guard, weights=weights)


def _relation_with_workloads(
    rule: Limit | Affinity | TopologySpread | Survival, number: Mapping[int, int]
) -> Primitive:
    match rule:
        case Limit():
            return _limit_with_workloads(rule, number)
        case Affinity():
            return rule._replace(workload=number[rule.workload], partners=_kept(rule.partners, number))
        case TopologySpread():
            return rule._replace(workload=number[rule.workload], members=_kept(rule.members, number))
        case Survival():
            return rule._replace(replaced=_kept(rule.replaced, number), quorums=_kept(rule.quorums, number))


def with_workloads(rule: Primitive, number: Mapping[int, int]) -> Primitive:
    """Restate a primitive for some of its fleet's workloads.

    Args:
        rule: The primitive. The workload that it binds must be among those that remain.
        number: The new number of each workload that remains, in the new order.
    """
    match rule:
        case Reserve() | Keep() | PurchaseLimit() | Ceiling():
            return rule
        case Resource():
            return rule._replace(demand=rule.demand[list(number)])
        case Devices():
            return rule._replace(need=rule.need[list(number)])
        case Limit() | Affinity() | TopologySpread() | Survival():
            return _relation_with_workloads(rule, number)
        case _:
            return rule._replace(workload=number[rule.workload])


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
    if isinstance(rule, Resource | Reserve | Devices | Keep | PurchaseLimit | Ceiling | Survival):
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
    restated: list[Primitive] = []
    for rule in rules:
        if isinstance(rule, Resource | Reserve | Devices):
            raise ValueError(f"the sizes in {rule.source.rule} cannot be carried to another fleet")
        if isinstance(rule, PurchaseLimit):
            restated.append(rule._replace(candidates=_kept(rule.candidates, candidates)))
        elif isinstance(rule, Keep):
            restated += [rule._replace(machine=machine) for machine in _kept([rule.machine], candidates)]
        elif _subject(rule) is None or _subject(rule) in workloads:
            restated.append(with_workloads(rule, workloads))
    return restated
