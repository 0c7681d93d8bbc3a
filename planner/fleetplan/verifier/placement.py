"""The rules that an end state must meet."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from fractions import Fraction

from fleetplan.verifier.end_state import MONEY_TOLERANCE, EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.goals import displaced
from fleetplan.verifier.index import IndexedMachine
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.spread import SpreadMeter
from fleetplan_models.goals import Goal
from fleetplan_models.pool import Pool
from fleetplan_models.quantities import WHOLE_GPU, amounts, resource_of, show_amount
from fleetplan_models.resolved import ResolvedMachine


def check_end_state(end: EndState, occupancy: Occupancy, cost: Fraction) -> Iterator[Fault]:
    """Yield each rule of the fleet that an end state breaks, `survive` and `max_moves` aside."""
    meter = SpreadMeter(end)
    for at, workload in enumerate(end.index.workloads):
        if at not in end.sound_daemons:
            yield from _check_filters(end, at)
        if not workload.daemon:
            yield from _check_workload(end, at)
            yield from _check_spreads(end, at, meter)
    yield from _check_daemons(end)
    yield from _check_machines(end, occupancy)
    yield from _check_transient(end, occupancy)
    yield from _check_pools(end)
    yield from _check_purchases(end, cost)


def _check_filters(end: EndState, workload: int) -> Iterator[Fault]:
    index, name = end.index, end.index.workloads[workload].name
    for machine, count in end.placed[workload].items():
        verdict = index.filters.verdict(workload, machine.kind)
        if not verdict.failed:
            continue
        for rule in verdict.barred:
            # To empty its machines is a drain's own job, so that fault never stands.
            subject = None if rule == "drain" else machine
            yield Fault(rule, f"{name} is on {machine.name}, which {rule} rules out", name, subject, count)
        for rule in verdict.closed:
            if count > index.running[workload][machine]:
                yield Fault(rule, f"{name} gains a replica on {machine.name}, which {rule} closes to new ones", name)


def _check_workload(end: EndState, at: int) -> Iterator[Fault]:
    workload, count = end.index.workloads[at], end.count(at)
    name = workload.name
    if not workload.low <= count <= workload.high:
        wanted = workload.low if workload.low == workload.high else f"{workload.low} to {workload.high}"
        side, excess = ("few", workload.low - count) if count < workload.low else ("many", count - workload.high)
        yield Fault("replicas", f"{name} has {count} replicas, and should have {wanted}", name, side, excess)
    if workload.spec.spot:
        on_spot = sum(here for machine, here in end.placed[at].items() if machine.resolved.market == "spot")
        if (above := on_spot - math.floor(workload.spec.spot * count)) > 0:
            message = f"{name} has {on_spot} of {count} replicas on spot, above its share of {workload.spec.spot}"
            yield Fault("spot", message, name, "share", above)
    if not workload.movable and (moved := displaced(end, at)):
        yield Fault("movable", f"{name} is not movable, and {moved} of its replicas do not stay", name)
    for key in end.index.relations.gangs.get(at, ()):
        yield from _check_gang(end, at, key)


def _check_gang(end: EndState, at: int, key: str) -> Iterator[Fault]:
    name = end.index.workloads[at].name
    domains = {machine.resolved.domain(key) for machine in end.placed[at]}
    if None in domains:
        yield Fault("colocate_with", f"{name} is on a machine with no {key}", name, (key, None))
    elif len(domains) > 1:
        message = f"{name} is in {len(domains)} domains of {key}, and must be in one"
        yield Fault("colocate_with", message, name, key, len(domains))


def _check_spreads(end: EndState, at: int, meter: SpreadMeter) -> Iterator[Fault]:
    workload = end.index.workloads[at]
    for position, spread in enumerate(workload.spec.spread):
        if not spread.soft:
            for phrase, amount in meter.excess(at, spread).items():
                message = f"over {spread.over}, {workload.name} {phrase} (excess {amount})"
                yield Fault("spread", message, workload.name, (position, phrase), amount)


def _check_daemons(end: EndState) -> Iterator[Fault]:
    for machine in () if end.sound_daemons.issuperset(end.index.daemons) else end.on:
        for daemon in end.index.daemons_on(machine):
            if (count := end.placed[daemon].get(machine, 0)) != 1:
                name = end.index.workloads[daemon].name
                yield Fault("replicas", f"the daemon {name} runs {count} times on {machine.name}, and should run once")


def _room_at_the_end(machine: ResolvedMachine, usable: Mapping[str, Fraction]) -> Mapping[str, int] | None:
    if machine.allocatable is None or not usable:
        return machine.allocatable
    room = dict(machine.allocatable)
    for resource, share in usable.items():
        room[resource] = room.get(resource, 0) * share.numerator // share.denominator
    return room


def _check_machines(end: EndState, occupancy: Occupancy) -> Iterator[Fault]:
    usable = {resource_of(key): 1 - Fraction(share) for key, share in end.index.policy.headroom.items()}
    needs = end.index.relations.needs
    for machine in end.on:
        tenants = occupancy.tenants[machine]
        if not tenants and not end.index.daemons_on(machine):
            continue
        resources = {**occupancy.load[machine], **machine.resolved.committed}
        yield from occupancy.check_capacity(machine, resources, _room_at_the_end(machine.resolved, usable))
        yield from occupancy.check_devices(machine, range(machine.resolved.gpu_count))
        for version in tenants:
            yield from occupancy.check_company(version, machine)
            if version in needs:
                yield from occupancy.check_partners(version, machine)


def _left_behind(end: EndState, resource: str) -> Counter[IndexedMachine]:
    """Return how much of a resource the replicas that leave each machine had there. Outdated ones keep nothing."""
    held: Counter[IndexedMachine] = Counter()
    for at, workload in enumerate(end.index.workloads):
        if amount := workload.requests.get(resource):
            outdated = Counter(old.machine for old in workload.spec.outdated)
            for machine, count in end.index.running[at].items():
                held[machine] += amount * max(0, count - outdated[machine.name] - end.placed[at].get(machine, 0))
    return held


def _check_transient(end: EndState, occupancy: Occupancy) -> Iterator[Fault]:
    for resource in dict.fromkeys(map(resource_of, end.index.policy.transient)):
        for machine, held in _left_behind(end, resource).items():
            size = machine.resolved.allocatable
            if not held or size is None or machine in end.released:
                continue
            if (used := occupancy.used(machine, resource) + held) > (most := size.get(resource, 0)):
                message = f"{machine.name} holds {show_amount(resource, used)} with what leaves it"
                message += f", and has room for {show_amount(resource, most)}"
                yield Fault("transient", message, None, (machine, resource), used)


def _check_pools(end: EndState) -> Iterator[Fault]:
    members: dict[str | None, list[ResolvedMachine]] = defaultdict(list)
    for machine in end.on:
        members[machine.resolved.pool].append(machine.resolved)
    for pool in end.index.fleet.spec.pools:
        yield from _check_pool(pool, members[pool.name])


def _check_pool(pool: Pool, machines: list[ResolvedMachine]) -> Iterator[Fault]:
    size, said = len(machines), f"the pool {pool.name} has {len(machines)} machines"
    if size < pool.min:
        yield Fault("pools", f"{said}, below its min of {pool.min}", None, (pool.name, "min"), pool.min - size)
    if pool.max is not None and size > pool.max:
        yield Fault("pools", f"{said}, above its max of {pool.max}", None, (pool.name, "max"), size)
    for resource, most in amounts(pool.limits, math.floor).items():
        sizes = (one.gpu_count * WHOLE_GPU if resource == "gpu" else one.nominal.get(resource, 0) for one in machines)
        if (total := sum(sizes)) > most:
            message = f"the pool {pool.name} has {show_amount(resource, total)}, above {show_amount(resource, most)}"
            yield Fault("pools", message, None, (pool.name, "limits", resource), total)


def _check_purchases(end: EndState, cost: Fraction) -> Iterator[Fault]:
    bought = Counter(machine.resolved.instance_type for machine in end.bought)
    for kind in end.index.fleet.spec.instance_types if bought else ():
        if kind.max_count is not None and bought[kind.name] > kind.max_count:
            yield Fault("max_count", f"{bought[kind.name]} {kind.name} are bought, above {kind.max_count}")
    budget = end.index.policy.budget
    spans = (deal.span for deal in end.index.fleet.spend_commitments)
    # A chosen spend may have no exact decimal.
    rounding = MONEY_TOLERANCE * sum(end.spend) if any(low < high for low, high in spans) else 0
    if budget is not None and cost > Fraction(budget) + rounding:
        message = f"the cost is {float(cost):.12g} an hour, above the budget of {budget}"
        yield Fault("budget", message, None, "cost", cost)


def check_max_moves(most: int | None, goals: Mapping[Goal, Fraction]) -> Iterator[Fault]:
    """Hold the `moves` goal to its ceiling, if there is one."""
    if most is not None and goals["moves"] > most:
        yield Fault("max_moves", f"the plan makes {goals['moves']} moves, above {most}")
