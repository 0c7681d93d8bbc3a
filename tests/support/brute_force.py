"""Every end state of a tiny fleet, judged by the verifier. Only spares and pools' minimums are bought empty."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, combinations_with_replacement, pairwise, product

from fleetplan.verifier import measure_goals, verify
from fleetplan.verifier.devices import device_count
from fleetplan.verifier.index import IndexedMachine, index_fleet
from fleetplan.verifier.occupancy import Occupancy
from fleetplan_models.plan import Plan, Purchase


def valid_end_states(fleet):
    """Yield each valid end state as a plan without waves. Like machines that are bought come in one order only."""
    for candidate in _candidates(index_fleet(fleet)):
        if plan := _accepted(fleet, candidate):
            yield plan


def rank_values(fleet, goals):
    """Return the weighted sum of each of a fleet's ranks, in which lower is better."""
    signed = goals | {"replicas": -goals["replicas"]}
    return tuple(sum(Fraction(weight) * signed[goal] for goal, weight in rank.items()) for rank in fleet.policy.ranks)


def best_goals(fleet):
    """Return the ranked goals of the best valid end state, in rank order, or None if there is none."""
    ranked, best, best_key = fleet.policy.ranked_goals, None, None
    for candidate in _candidates(index_fleet(fleet)):
        values = measure_goals(fleet, candidate)
        key = rank_values(fleet, values)
        if (best is None or key < best_key) and _accepted(fleet, candidate):
            best, best_key = {goal: values[goal] for goal in ranked}, key
    return best


def _candidates(index):
    commits = list(product(*(range(deal.span[0], deal.span[1] + 1) for deal in index.fleet.reservations)))
    for bought in _purchases(index):
        machines = [*index.machines.values(), *bought]
        buy = tuple(
            Purchase(name=one.name, instance_type=one.instance_type, zone=one.zone, market=one.market, pool=one.pool)
            for one in (machine.resolved for machine in bought)
        )
        to_fill = set() if index.policy.survive or _pool_minimum(index) else set(bought)
        for placed in _placements(index, machines, to_fill):
            used = {machine for replicas in placed.values() for machine, _ in replicas}
            is_wasteful = not index.policy.survive and set(bought) - used and len(bought) > _pool_minimum(index)
            if is_wasteful or not _in_order(bought, placed):
                continue
            idle = [
                machine for machine in index.machines.values() if machine not in used and machine.resolved.releasable
            ]
            for released in (subset for size in range(len(idle) + 1) for subset in combinations(idle, size)):
                for daemons in _daemons(index, [machine for machine in machines if machine not in released]):
                    named = {index.workloads[at].name: replicas for at, replicas in (placed | daemons).items()}
                    for commit in commits:
                        yield _plan(named, buy, released, commit)


def _plan(named, buy, released, commit):
    return Plan(
        placement={name: [machine.name for machine, _ in replicas] for name, replicas in named.items()},
        gpu_devices={name: [devices for _, devices in found] for name, found in named.items() if found and found[0][1]},
        buy=buy,
        release=[machine.name for machine in released],
        commit=commit,
    )


def _pool_minimum(index):
    return sum(pool.min for pool in index.fleet.spec.pools)


def _purchases(index):
    # To survive, each replica may need a spare machine as well as its own.
    most = sum(workload.high for workload in index.workloads) * (2 if index.policy.survive else 1)
    most = max(most, _pool_minimum(index))
    by_type = []
    for kind in index.fleet.spec.instance_types:
        offers = [offer for offer in index.fleet.offers if offer.instance_type == kind.name]
        sizes = range(1 + (most if kind.max_count is None else min(most, kind.max_count)))
        by_type.append([basket for size in sizes for basket in combinations_with_replacement(offers, size)])
    for baskets in product(*by_type):
        offers = [offer for basket in baskets for offer in basket]
        if len(offers) <= most:
            machines = [replace(offer, name=f"new-{number}") for number, offer in enumerate(offers, start=1)]
            yield [IndexedMachine(machine.name, machine, index.filters.classify(machine)) for machine in machines]


def _in_order(bought, placed):
    def contents(machine):
        return [(at, devices) for at, replicas in placed.items() for home, devices in replicas if home is machine]

    def offer(machine):
        return machine.resolved.instance_type, machine.resolved.zone, machine.resolved.market, machine.resolved.pool

    return all(offer(one) != offer(other) or contents(one) >= contents(other) for one, other in pairwise(bought))


def _slots(index, workload, machine):
    return [
        (machine, devices)
        for devices in combinations(range(machine.resolved.gpu_count), device_count(index.gpu[workload]))
    ]


def _placements(index, machines, to_fill):
    """Yield each workload's machines and devices, skipping only what breaks a rule that more replicas cannot mend."""
    occupancy = Occupancy(index)
    ordinary = [at for at, workload in enumerate(index.workloads) if not workload.daemon]
    allowed = {
        at: [machine for machine in machines if not index.filters.verdict(at, machine.kind).barred] for at in ordinary
    }
    slots = {at: [slot for machine in allowed[at] for slot in _slots(index, at, machine)] for at in ordinary}

    def extend(placed, position, first_slot, replicas, empty):
        if position == len(ordinary):
            if not empty:
                yield placed
            return
        at = ordinary[position]
        if len(empty) + len(replicas) > sum(index.workloads[later].high for later in ordinary[position:]):
            return
        if len(replicas) >= index.workloads[at].low:
            yield from extend(placed | {at: replicas}, position + 1, 0, (), empty)
        for number in range(first_slot, len(slots[at]) if len(replicas) < index.workloads[at].high else 0):
            machine, devices = slots[at][number]
            occupancy.add(at, machine, 1)
            occupancy.take_devices(at, machine, devices, 1)
            faults = [*occupancy.check_start(at, machine), *occupancy.check_devices(machine, devices)]
            # A closed machine bars a start, but the replica may be one that stays.
            if all(fault.rule in index.filters.verdict(at, machine.kind).closed for fault in faults):
                yield from extend(placed, position, number, (*replicas, (machine, devices)), empty - {machine})
            occupancy.add(at, machine, -1)
            occupancy.take_devices(at, machine, devices, -1)

    return extend({}, 0, 0, (), to_fill)


def _daemons(index, on):
    choices = [
        product(*(_slots(index, daemon, machine) for machine in on if daemon in index.daemons_on(machine)))
        for daemon in index.daemons
    ]
    return (dict(zip(index.daemons, choice, strict=True)) for choice in product(*choices))


def _accepted(fleet, plan):
    """Return the plan, with fallbacks if it needs them, or None if it is not valid."""
    violations = verify(fleet, plan)
    if any(violation.rule != "survive" for violation in violations):
        return None
    key = fleet.policy.survive
    if key is None:
        return plan
    index = index_fleet(fleet)
    machines = {name: machine.resolved for name, machine in index.machines.items() if name not in plan.release}
    machines |= {new.name: index.offers[new.instance_type, new.zone, new.market, new.pool] for new in plan.buy}
    domains = {name: name if key == "machine" else machine.domain(key) for name, machine in machines.items()}
    # Losses are judged apart, so one call of the verifier tries one fallback for each of them.
    untried = {domain: _fallbacks(index, plan, domains, domain) for domain in domains.values()}
    fallbacks = {domain: {} for domain in untried}
    while violations:
        for domain in untried:
            if any(one.message.startswith(f"after losing {key} {domain}: ") for one in violations):
                fallbacks[domain] = next(untried[domain], None)
        if None in fallbacks.values():
            return None
        violations = verify(fleet, plan.model_copy(update={"fallbacks": fallbacks}))
    return plan.replace(fallbacks=fallbacks)


def _fallbacks(index, plan, domains, lost):
    survivors = [name for name, domain in domains.items() if domain != lost]
    partners = {at for _, group in index.relations.needed_by for at in index.relations.members[group]}
    choices = {}
    for at, workload in enumerate(index.workloads):
        if workload.daemon or workload.spec.on_failure == "drop":
            continue
        left = Counter(domains[name] != lost for name in plan.placement[workload.name])[True]
        least = max(0, workload.low - left) if workload.spec.essential else 0
        # More than the minimum helps only where another replacement needs a partner.
        sizes = range(least, (workload.high - left if at in partners else least) + 1)
        choices[workload.name] = [homes for size in sizes for homes in combinations_with_replacement(survivors, size)]
    for choice in product(*choices.values()):
        yield {name: homes for name, homes in zip(choices, choice, strict=True) if homes}
