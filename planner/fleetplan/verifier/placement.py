"""The rules that an end state must meet."""

from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction

from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.filters import CORDON
from fleetplan.verifier.goals import moves_of
from fleetplan.verifier.index import Fault
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.spread import SpreadMeter
from fleetplan_models.plan import Plan
from fleetplan_models.policy import Goal
from fleetplan_models.quantities import resource_of


def check_workloads(end: EndState) -> Iterator[Fault]:
    meter = SpreadMeter(end)
    for at, workload in enumerate(end.index.workloads):
        yield from _check_filters(end, at)
        if workload.daemon:
            yield from _check_daemon(end, at)
            continue
        name, count = workload.name, end.count(at)
        if not workload.low <= count <= workload.high:
            wanted = workload.low if workload.low == workload.high else f"{workload.low} to {workload.high}"
            yield "replicas", f"{name} has {count} replicas, and should have {wanted}"
        yield from _check_spot_share(end, at)
        if not workload.movable and (moves := moves_of(end, at)):
            yield "movable", f"{name} is not movable, and {moves} of its replicas do not stay"
        for spread in workload.spec.spread:
            for phrase, amount in ({} if spread.soft else meter.excess(at, spread)).items():
                yield "spread", f"over {spread.over}, {name} {phrase} (excess {amount})"


def _check_spot_share(end: EndState, at: int) -> Iterator[Fault]:
    spec = end.index.workloads[at].spec
    if not spec.spot:
        return
    on_spot = sum(here for machine, here in end.placed[at].items() if machine.resolved.market == "spot")
    if on_spot > Fraction(spec.spot) * end.count(at):
        yield "spot", f"{spec.name} has {on_spot} of {end.count(at)} replicas on spot, above its share of {spec.spot}"


def _check_filters(end: EndState, workload: int) -> Iterator[Fault]:
    index, name = end.index, end.index.workloads[workload].name
    for machine, count in end.placed[workload].items():
        for rule in index.filters.failed(workload, machine.kind):
            if rule != CORDON:
                yield rule, f"{name} is on {machine.name}, which {rule} rules out"
            elif count > index.running[workload][machine]:
                yield "taints", f"{name} gains a replica on {machine.name}, whose taint repels new ones"


def _check_daemon(end: EndState, daemon: int) -> Iterator[Fault]:
    for machine in end.on:
        if (count := end.placed[daemon].get(machine, 0)) != 1 and not end.index.filters.failed(daemon, machine.kind):
            name = end.index.workloads[daemon].name
            yield "replicas", f"the daemon {name} runs {count} times on {machine.name}, and should run once"


def check_machines(end: EndState, occupancy: Occupancy) -> Iterator[Fault]:
    usable: dict[str, Fraction] = {}
    for key, share in end.index.policy.headroom.items():
        usable[resource_of(key)] = min(1 - Fraction(share), usable.get(resource_of(key), Fraction(1)))
    for machine in end.on:
        if not (tenants := occupancy.tenants[machine]):
            continue
        room = machine.resolved.allocatable
        if room is not None and usable:
            room = {**room} | {
                resource: room.get(resource, 0) * share.numerator // share.denominator
                for resource, share in usable.items()
            }
        yield from occupancy.check_capacity(machine, {**occupancy.load[machine], **machine.resolved.committed}, room)
        yield from occupancy.check_devices(machine, range(machine.resolved.gpu_count))
        for workload in tenants:
            yield from occupancy.check_company(workload, machine)
            if workload in end.index.relations.needs:
                yield from occupancy.check_partners(workload, machine)


def check_ceilings(end: EndState, plan: Plan, goals: Mapping[Goal, Fraction]) -> Iterator[Fault]:
    policy = end.index.policy
    bought = Counter(machine.resolved.instance_type for machine in end.bought)
    for kind in end.index.fleet.spec.instance_types if bought else ():
        if kind.max_count is not None and bought[kind.name] > kind.max_count:
            yield "max_count", f"{bought[kind.name]} {kind.name} are bought, above {kind.max_count}"
    if policy.budget is not None and goals["cost"] > Fraction(policy.budget):
        yield "budget", f"the cost is {float(goals['cost']):.12g} an hour, above the budget of {policy.budget}"
    max_moves = policy.max_moves if plan.max_moves is None else plan.max_moves
    if max_moves is not None and goals["moves"] > max_moves:
        yield "max_moves", f"the plan makes {goals['moves']} moves, above {max_moves}"
