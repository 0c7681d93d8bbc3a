"""The exact value of each goal, and whether a plan reports it truly."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction

from fleetplan.verifier.cost import hourly_cost
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.filters import missed_axes
from fleetplan.verifier.index import Fault
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.spread import SpreadMeter
from fleetplan_models.plan import Plan
from fleetplan_models.policy import Goal

# Plans carry floats, which may have been rounded to six places.
_TOLERANCE = 1e-6


def moves_of(end: EndState, workload: int) -> int:
    index = end.index
    spec = index.workloads[workload].spec
    if not spec.running:
        return 0
    if index.gpu[workload] and spec.running_devices is not None:
        before = Counter(zip(spec.running, map(frozenset, spec.running_devices), strict=True))
        stay = (before & Counter((machine.name, devices) for machine, devices in end.devices.get(workload, ()))).total()
    else:
        placed = end.placed[workload]
        stay = sum(min(count, placed.get(machine, 0)) for machine, count in index.running[workload].items())
    return max(0, min(len(spec.running), index.workloads[workload].high) - stay)


def _weighted(counts: Mapping[Decimal, int]) -> Fraction:
    return sum((Fraction(weight) * count for weight, count in counts.items()), Fraction(0))


def _preferences(end: EndState) -> Fraction:
    meter = SpreadMeter(end)
    misses: Counter[Decimal] = Counter()
    for at, workload in enumerate(end.index.workloads):
        for preference in workload.spec.prefer:
            for machine, count in end.placed[at].items():
                if any(missed_axes(preference, machine.resolved)):
                    misses[preference.weight] += count
        for spread in workload.spec.spread:
            if spread.soft:
                misses[spread.weight] += sum(meter.excess(at, spread).values())
    return _weighted(misses)


def _balance(end: EndState, occupancy: Occupancy) -> Fraction:
    most, out_of = 0, 1
    for machine in end.on:
        for resource in ("cpu", "memory"):
            size = (machine.resolved.allocatable or {}).get(resource, 0)
            used = occupancy.load[machine].get(resource, 0) + machine.resolved.committed.get(resource, 0)
            if size and used * out_of > most * size:
                most, out_of = used, size
    return Fraction(most, out_of)


def goal_values(end: EndState, occupancy: Occupancy) -> dict[Goal, Fraction]:
    workloads = end.index.workloads
    ordinary = [at for at, workload in enumerate(workloads) if not workload.daemon]
    worth: Counter[Decimal] = Counter()
    for at in ordinary:
        worth[workloads[at].spec.value] += end.count(at)
    values: dict[Goal, Fraction] = {
        "moves": Fraction(sum(moves_of(end, at) for at in ordinary)),
        "preferences": _preferences(end),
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
    for goal, claimed in plan.goals.items():
        if _differs(claimed, values[goal]):
            yield "goals", f"{goal} is reported as {claimed}, and is {float(values[goal]):.12g}"
    for goal, bound in plan.bounds.items():
        possible = bound >= values[goal] if goal == "replicas" else bound <= values[goal]
        if not possible and _differs(bound, values[goal]):
            yield "bounds", f"the bound of {bound} on {goal} is past the plan's own {float(values[goal]):.12g}"
