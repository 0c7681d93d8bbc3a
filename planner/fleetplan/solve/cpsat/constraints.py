"""Every rule but `survive` and the ceilings, as constraints on a region's variables."""

from collections import Counter, defaultdict

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import Amount, known
from fleetplan.problem.primitives import UNLIMITED, Transient
from fleetplan.problem.running import holders
from fleetplan.problem.spread_excess import domains_among
from fleetplan.problem.tallies import OUTSIDE, SpreadRow
from fleetplan.problem.transient import arrivals
from fleetplan.solve.cpsat.amounts import ONE, ZERO, total
from fleetplan.solve.cpsat.counting import (
    crowded_in_domains,
    require_affinity,
    require_gang,
    require_limit,
    require_share_limit,
    spread_excess,
)
from fleetplan.solve.cpsat.packing import fit_devices, fit_within
from fleetplan.solve.cpsat.supply import require_supply
from fleetplan.solve.cpsat.variables import Variables
from fleetplan_models.quantities import WHOLE_GPU

# The room of a machine that must not be on.
_OVERFULL = -1


def add_constraints(variables: Variables) -> None:
    """Bind the variables by their problem's rules, and give them the excess of each soft one."""
    _require_resources(variables)
    _require_transients(variables)
    _require_devices(variables)
    _require_pins(variables)
    _require_counts(variables)
    _require_spreads(variables)
    _count_crowding(variables)
    require_supply(variables)


def _require_resources(variables: Variables) -> None:
    problem, region = variables.problem, variables.region
    demand = {workload: problem.demand[workload].tolist() for workload in region.workloads.tolist()}
    for machine, room in zip(region.machines.tolist(), region.room.tolist(), strict=True):
        # The room is net of daemons.
        guests = [(workload, replicas) for workload, replicas in variables.guests(machine) if workload in demand]
        has_daemons = len(guests) < len(variables.guests(machine))
        for resource, free in enumerate(room):
            in_use = variables.on[machine] if has_daemons and free < 0 else variables.used[machine]
            demands = [(demand[workload][resource], replicas) for workload, replicas in guests]
            fit_within(variables.model, demands, free, in_use)


def _require_transients(variables: Variables) -> None:
    problem, fixed = variables.problem, variables.fixed
    if not (rules := problem.all(Transient)):
        return
    new = arrivals(problem, fixed)
    taken = [sum_by(fixed.machine[new], rule.demand[fixed.workload[new]], len(fixed.candidates)) for rule in rules]
    inside = ~new & np.isin(fixed.machine, variables.machines)
    claimed = Counter(zip(fixed.workload[inside].tolist(), fixed.machine[inside].tolist(), strict=True))
    for machine in variables.machines.tolist():
        spare = [int(rule.spare[fixed.candidates[machine]]) for rule in rules]
        holding = holders(problem.fleet).get(machine, {})
        arriving = [
            (workload, variables.excess(replicas, holding.get(workload, 0) - claimed[workload, machine]))
            for workload, replicas in (variables.guests(machine) if min(spare) < UNLIMITED else ())
        ]
        for rule, room, by_fixed in zip(rules, spare, taken, strict=True):
            demands = [(int(rule.demand[workload]), replicas) for workload, replicas in arriving]
            variables.fit_within(demands, room - int(by_fixed[machine]), variables.on[machine])


def _require_devices(variables: Variables) -> None:
    for machine, loads in variables.region.device_loads.items():
        guests, on = variables.gpu_guests(machine), variables.on[machine]
        if any((workload, machine) in variables.device_uses for workload, _, _ in guests):
            uses = [(need, variables.device_uses[workload, machine]) for workload, need, _ in guests]
            fit_devices(variables.model, uses, loads, on)
        else:
            room = WHOLE_GPU * loads.count(0) if max(loads, default=0) <= WHOLE_GPU else _OVERFULL
            fit_within(variables.model, [(need, replicas) for _, need, replicas in guests], room, on)


def _require_pins(variables: Variables) -> None:
    problem = variables.problem
    stays = defaultdict(list)
    for (workload, _, _), stay in variables.stays.items():
        stays[workload].append(stay)
    wanted = problem.keepable - variables.fixed_stays
    for workload in np.flatnonzero(problem.pinned & (wanted > 0)).tolist():
        variables.require(total(stays[workload]).term >= int(wanted[workload]))


def _may_break(variables: Variables, *tallies: int | None) -> bool:
    """Return False for a rule that held where the region was cut from, on tallies that the region cannot change."""
    return not variables.region.from_valid_layout or any(map(variables.tallies.can_change, tallies))


def _require_counts(variables: Variables) -> None:
    rows = variables.problem.tallies
    for limit in rows.limits:
        if _may_break(variables, limit.tally, limit.guard):
            require_limit(variables.tallies, limit)
    for affinity in rows.affinities:
        if _may_break(variables, affinity.own, affinity.partners):
            require_affinity(variables.tallies, affinity)
    for gang in rows.gangs:
        if _may_break(variables, gang.tally):
            require_gang(variables.tallies, gang)
    for share_limit in rows.share_limits:
        require_share_limit(variables.tallies, share_limit, variables.replicas_of(share_limit.rule.workload))


def _require_spreads(variables: Variables) -> None:
    settled = Measurement(variables.problem, variables.fixed)
    for number, row in enumerate(variables.problem.tallies.spreads):
        rule = row.rule
        if not (_may_break(variables, row.tally) or rule.workload in variables.totals or rule.over == "machine"):
            if rule.weight is not None:
                variables.soft_excess.append((rule.weight, known(int(settled.spread_excess[number]))))
            continue
        uneven = spread_excess(variables.tallies, row, _spread_domains(variables, row))
        if rule.weight is None:
            variables.require(uneven.term <= 0)
        else:
            excess = total([uneven, _replicas_in_no_domain(variables, rule.workload, rule.over)])
            variables.soft_excess.append((rule.weight, excess))


def _count_crowding(variables: Variables) -> None:
    tallies = variables.problem.tallies
    for row in tallies.soft_separations:
        own = tallies.all[row.own]
        keyless = [_replicas_in_no_domain(variables, workload, row.rule.over) for workload in own.members]
        parts = [(1, crowded_in_domains(variables.tallies, row)), *zip(own.weights, keyless, strict=True)]
        variables.soft_excess.append((row.rule.weight, variables.weighted(parts)))


def _spread_domains(variables: Variables, row: SpreadRow) -> dict[int, Amount]:
    """Return whether each bucket is a domain. A machine is one only while it is on."""
    buckets = domains_among(variables.problem, row, variables.region.candidates).tolist()
    if row.rule.over == "machine":
        return {machine: variables.is_on(machine) for machine in buckets}
    return dict.fromkeys(buckets, ONE)


def _replicas_in_no_domain(variables: Variables, workload: int, over: str) -> Amount:
    fixed = variables.fixed
    lacks_key = variables.problem.tallies.scope(over).of_candidate[fixed.candidates] == OUTSIDE
    if not lacks_key.any():
        return ZERO
    varying = [variables.placed.get((workload, machine), ZERO) for machine in np.flatnonzero(lacks_key).tolist()]
    return total([known(int(lacks_key[fixed.machine[fixed.workload == workload]].sum())), *varying])
