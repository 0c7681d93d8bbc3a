"""The exact value of each goal, and whether a plan reports it truly."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction

from fleetplan.verifier.cost import hourly_cost
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.filters import missed_axes
from fleetplan.verifier.index import IndexedMachine
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.spread import SpreadMeter
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Plan, RankValue
from fleetplan_models.quantities import MIB_PER_GIB, WHOLE_CPU
from fleetplan_models.relations import Separation

# Plans carry floats, which may have been rounded to six places.
_TOLERANCE = 1e-6
# `risk` asks a workload to stay in as many zones and on as many machines as it has, up to these.
_ZONES_KEPT = 3
_MACHINES_KEPT = 2
_OVERLOAD_UNITS = {"cpu": WHOLE_CPU, "memory": MIB_PER_GIB, "disk": MIB_PER_GIB}


def displaced(end: EndState, workload: int) -> int:
    """Return how many running replicas of a workload do not stay, though they may. Those that are down are gone."""
    index = end.index
    spec = index.workloads[workload].spec
    if not spec.running:
        return 0
    alive = index.alive(workload)
    if index.gpu[workload] and spec.running_devices is not None:
        replicas = zip(map(index.machines.__getitem__, spec.running), map(frozenset, spec.running_devices), strict=True)
        before = Counter(replica for replica in replicas if replica[0] in alive)
        stay = (before & Counter(end.devices.get(workload, ()))).total()
    else:
        placed = end.placed[workload]
        stay = sum(min(count, placed.get(machine, 0)) for machine, count in alive.items())
    return max(0, min(sum(alive.values()), index.workloads[workload].high) - stay)


def _zones(machines: Iterable[IndexedMachine]) -> int:
    return len({machine.resolved.zone for machine in machines} - {None})


def _risk(end: EndState, at: int) -> int:
    workload, before = end.index.workloads[at], end.index.alive(at)
    after = [machine for machine in end.placed[at] if not machine.resolved.down]
    risk = 0
    if before:
        risk += max(0, min(_zones(before), workload.low, _ZONES_KEPT) - _zones(after))
        risk += max(0, min(len(before), workload.low, _MACHINES_KEPT) - len(after))
    if any(workload.requests.values()):
        unsized = (machine for machine in after if machine.resolved.allocatable is None)
        risk += sum(max(0, end.placed[at][machine] - before.get(machine, 0)) for machine in unsized)
    return risk


def _weighted(counts: Mapping[Decimal, int]) -> Fraction:
    return sum((Fraction(weight) * count for weight, count in counts.items()), Fraction(0))


def _preferences(end: EndState, occupancy: Occupancy) -> Fraction:
    meter = SpreadMeter(end)
    misses: Counter[Decimal] = Counter()
    for at, workload in enumerate(end.index.workloads):
        for preference in workload.spec.prefer:
            missed = (
                count for machine, count in end.placed[at].items() if any(missed_axes(preference, machine.resolved))
            )
            misses[preference.weight] += sum(missed)
        for spread in workload.spec.spread:
            if spread.soft:
                misses[spread.weight] += sum(meter.excess(at, spread).values())
        for separation, group in end.index.relations.avoids.get(at, ()):
            misses[separation.weight] += _crowded(end, occupancy, at, separation, group)
    return _weighted(misses)


def _crowded(end: EndState, occupancy: Occupancy, at: int, separation: Separation, group: int) -> int:
    """Return a workload's replicas that are in a domain with too many of a group, or in no domain."""
    most = separation.allow + 1 if at in end.index.relations.members[group] else separation.allow
    return sum(
        count
        for machine, count in end.placed[at].items()
        if machine.resolved.domain(separation.over) is None
        or occupancy.groups(separation.over, machine).get(group, 0) > most
    )


def _overload(end: EndState, occupancy: Occupancy) -> Fraction:
    above: dict[str, Fraction] = defaultdict(Fraction)
    for machine in end.on:
        for resource, limit in machine.resolved.soft_limit.items():
            above[resource] += max(Fraction(0), occupancy.used(machine, resource) - limit)
    return sum((amount / _OVERLOAD_UNITS.get(resource, 1) for resource, amount in above.items()), Fraction(0))


def _shares(end: EndState, name: str, key: str) -> dict[str | None, Fraction]:
    at = end.index.fleet.workload_index[name]
    counts: Counter[str | None] = Counter()
    for machine, count in end.placed[at].items():
        counts[machine.resolved.domain(key)] += count
    total = counts.total()
    return {domain: Fraction(count, total) for domain, count in counts.items() if domain is not None}


def _traffic(end: EndState) -> Fraction:
    remote = Fraction(0)
    for flow in end.index.fleet.spec.traffic:
        one, other = (_shares(end, name, flow.over) for name in flow.between)
        local = sum(min(one[domain], other[domain]) for domain in one.keys() & other.keys())
        remote += Fraction(flow.amount) * (1 - local)
    return remote


def _balance(end: EndState, occupancy: Occupancy) -> Fraction:
    most, out_of = 0, 1
    for machine in end.on:
        for resource in ("cpu", "memory"):
            size, used = (machine.resolved.allocatable or {}).get(resource, 0), occupancy.used(machine, resource)
            if size and used * out_of > most * size:
                most, out_of = used, size
    return Fraction(most, out_of)


def goal_values(end: EndState, occupancy: Occupancy) -> dict[Goal, Fraction]:
    """Return every goal's value, in rank order. Goals with no rank come last."""
    workloads = end.index.workloads
    ordinary = [at for at, workload in enumerate(workloads) if not workload.daemon]
    worth: Counter[Decimal] = Counter()
    for at in ordinary:
        worth[workloads[at].spec.value] += end.count(at)
    values: dict[Goal, Fraction] = {
        "risk": Fraction(sum(_risk(end, at) for at in ordinary)),
        "moves": Fraction(sum(displaced(end, at) * workloads[at].spec.move_cost for at in ordinary)),
        "preferences": _preferences(end, occupancy),
        "overload": _overload(end, occupancy),
        "traffic": _traffic(end),
        "cost": hourly_cost(end),
        "replicas": _weighted(worth),
        "machines": Fraction(len({machine for at in ordinary for machine in end.placed[at]})),
        "balance": _balance(end, occupancy),
    }
    return {goal: values[goal] for goal in end.index.policy.ranked_goals} | values


def _differs(claimed: float, value: Fraction) -> bool:
    if isinstance(claimed, int):
        return abs(claimed - value) > _TOLERANCE
    return not math.isclose(claimed, value, rel_tol=1e-9, abs_tol=_TOLERANCE)


def check_claims(plan: Plan, values: Mapping[Goal, Fraction]) -> Iterator[Fault]:
    """Hold the values and bounds that a plan reports against the true values."""
    for goal, claimed in plan.goals.items():
        if _differs(claimed, values[goal]):
            yield Fault("goals", f"{goal} is reported as {claimed}, and is {float(values[goal]):.12g}")
    for goal, bound in plan.bounds.items():
        possible = bound >= values[goal] if goal == "replicas" else bound <= values[goal]
        if not possible and _differs(bound, values[goal]):
            message = f"the bound of {bound} on {goal} is past the plan's own {float(values[goal]):.12g}"
            yield Fault("bounds", message)
    for number, rank in enumerate(plan.ranks, start=1):
        yield from _check_rank(number, rank, values)


def _check_rank(number: int, rank: RankValue, values: Mapping[Goal, Fraction]) -> Iterator[Fault]:
    value = Fraction(0)
    for goal, weight in rank.weights.items():
        value += Fraction(str(weight)) * (-values[goal] if goal == "replicas" else values[goal])
    if _differs(rank.value, value):
        yield Fault("goals", f"rank {number} is reported as {rank.value}, and is {float(value):.12g}")
    if rank.bound is not None and rank.bound > value and _differs(rank.bound, value):
        yield Fault("bounds", f"the bound of {rank.bound} on rank {number} is past its own {float(value):.12g}")
