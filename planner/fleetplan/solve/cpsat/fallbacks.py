"""`survive` in the exact model: one more placement for each domain that could be lost."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import OPEN
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.cpsat.counting import require_limit
from fleetplan.solve.cpsat.occupancy import NOTHING, Amount, Occupancy, any_of, known, new_amount, total
from fleetplan.solve.cpsat.packing import fit_devices, fit_within, split_over_devices
from fleetplan.solve.cpsat.placement import Placement


class Fallback(NamedTuple):
    lost: list[int]
    # By workload and machine: the replacements, and how many of them use each device.
    arrivals: dict[tuple[int, int], Amount]
    device_uses: dict[tuple[int, int], list[Amount]]


def _add_arrivals(placement: Placement, rule: Survival, lost: set[int]) -> dict[tuple[int, int], Amount]:
    problem, region, model = placement.problem, placement.region, placement.model
    # What is not essential still comes back when something essential needs it near.
    partners = {each for need in problem.tallies.affinities for each in need.rule.partners}
    most = region.most(problem.capacity[region.candidates], problem.high[region.workloads])
    arrivals: dict[tuple[int, int], Amount] = {}
    for workload, row in zip(region.workloads.tolist(), most.tolist(), strict=True):
        gone = total(placement.placed.get((workload, machine), NOTHING) for machine in lost)
        count = placement.totals[workload]
        if workload in rule.quorums:
            model.add(2 * gone.term < count.term)
        optional = workload in partners and problem.workloads[workload].spec.on_failure == "replace"
        if gone.most and (workload in rule.replaced or optional):
            is_open = problem.access[problem.profile[workload], region.candidates] == OPEN
            new = {
                machine: new_amount(model, min(gone.most, row[machine]))
                for machine in np.flatnonzero(is_open).tolist()
                if machine not in lost
            }
            for machine, amount in new.items():
                model.add(amount.term <= amount.most * placement.on[machine].term)
            back = total(new.values()).term
            model.add(back <= gone.term)
            if workload in rule.replaced:
                model.add(count.term - gone.term + back >= int(problem.low[workload]))
            arrivals |= {(workload, machine): amount for machine, amount in new.items() if amount.most}
    return arrivals


def _add_fallback(placement: Placement, rule: Survival, lost: set[int]) -> Fallback:
    problem, region, model = placement.problem, placement.region, placement.model
    arrivals = _add_arrivals(placement, rule, lost)
    after = {key: amount for key, amount in placement.placed.items() if key[1] not in lost}
    after |= {key: total([after.get(key, NOTHING), amount]) for key, amount in arrivals.items()}
    state = Occupancy(model, problem, placement.state.fixed, after)
    device_uses = {}
    for machine in {machine for _, machine in arrivals}:
        guests = state.by_machine[machine]
        for column, room in enumerate(problem.capacity[region.candidates[machine]].tolist()):
            fit_within(model, [(int(problem.demand[each, column]), amount) for each, amount in guests], room, known(1))
        if problem.devices:
            loads, uses = placement.device_loads[machine], []
            for each, need in ((each, int(problem.gpu_need[each])) for each, _ in guests if problem.gpu_need[each]):
                if (each, machine) in arrivals:
                    device_uses[each, machine] = split_over_devices(model, need, arrivals[each, machine], loads)
                uses += [
                    (need, found[each, machine])
                    for found in (placement.device_uses, device_uses)
                    if (each, machine) in found
                ]
            fit_devices(model, uses, loads, known(1))
    for limit in problem.tallies.limits:
        require_limit(state, limit)
    for row in problem.tallies.affinities:
        buckets = state.fixed.buckets[problem.tallies.all[row.own].scope.index]
        for (workload, machine), amount in arrivals.items():
            if workload == row.rule.workload and buckets[machine] != OUTSIDE:
                model.add(any_of(model, amount).term <= state.count(row.partners, int(buckets[machine])).term)
    return Fallback(sorted(lost), arrivals, device_uses)


def add_fallbacks(placement: Placement, rule: Survival) -> list[Fallback]:
    """Require a fallback for each loss. The region must be a whole problem with nothing fixed."""
    domains = defaultdict(set)
    for machine, candidate in enumerate(placement.region.candidates.tolist()):
        domains[machine if rule.over == "machine" else placement.problem.candidates[candidate].domain(rule.over)].add(
            machine
        )
    return [_add_fallback(placement, rule, lost) for lost in domains.values()]
