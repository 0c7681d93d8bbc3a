"""Put items on machines and take them off, keeping counts, devices and the list of faults up to date."""

from fleetplan.problem.devices import pack_sorted
from fleetplan.solve.kernels import board as at
from fleetplan.solve.kernels.board import NONE, Board
from fleetplan.solve.kernels.energy import (
    count_slot,
    overload,
    rule_excess,
    soft_cost,
)
from fleetplan.solve.kernels.jit import helper, routine
from fleetplan_models.quantities import WHOLE_GPU

_pack_sorted = routine(pack_sorted)


@helper
def flag(b: Board, entry: int, wrong: bool) -> None:
    """Keep a machine, or a rule numbered after the machines, in or out of the list of faults."""
    machines = len(b.machines)
    spot = b.machines[entry, at.SPOT] if entry < machines else b.rules[entry - machines, at.RULE_SPOT]
    if wrong == (spot != NONE):
        return
    b.status[at.FAULTS] += 1 if wrong else -1
    moved = entry if wrong else b.faulty[b.status[at.FAULTS]]
    spot = b.status[at.FAULTS] - 1 if wrong else spot
    b.faulty[spot] = moved
    for each, position in ((moved, spot), (entry, spot if wrong else NONE)):
        if each < machines:
            b.machines[each, at.SPOT] = position
        else:
            b.rules[each - machines, at.RULE_SPOT] = position


@routine
def _seat_gpus(b: Board, machine: int) -> bool:
    """Give devices to a machine's items. One at home keeps the devices that it is known to have."""
    needs, masks, users, loads = b.gpu_needs, b.gpu_masks, b.gpu_users, b.gpu_loads
    devices, count, fit = b.machines[machine, at.GPUS], 0, True
    for device in range(devices):
        loads[device] = min(WHOLE_GPU, max(0, b.machines[machine, at.GPU_HELD] - WHOLE_GPU * (devices - 1 - device)))
    item = b.machines[machine, at.HEAD]
    while item != NONE:
        need = b.kinds[b.items[item, at.WORKLOAD], at.GPU]
        if need and b.items[item, at.HOME] == machine and b.items[item, at.HOME_DEVICES] > 0:
            b.items[item, at.DEVICES] = b.items[item, at.HOME_DEVICES]
            for device in range(devices):
                loads[device] += min(need, WHOLE_GPU) * (b.items[item, at.DEVICES] >> device & 1)
                fit &= loads[device] <= WHOLE_GPU
        elif need:
            position = count
            while position and needs[position - 1] < need:
                needs[position], users[position] = needs[position - 1], users[position - 1]
                position -= 1
            needs[position], users[position] = need, item
            count += 1
        item = b.items[item, at.NEXT]
    b.status[at.WORK] += 8 * count
    fit = fit and _pack_sorted(loads, devices, needs, count, masks)
    for position in range(count):
        b.items[users[position], at.DEVICES] = masks[position]
    return fit


@routine
def count_lane(b: Board, machine: int, lane: int, sign: int) -> None:
    """Count a machine's items into a lane, or out of it again."""
    item = b.machines[machine, at.HEAD] if machine < len(b.machines) - 1 else NONE
    while item != NONE:
        workload = b.items[item, at.WORKLOAD]
        for entry in range(b.kinds[workload, at.FIRST_TALLY], b.kinds[workload + 1, at.FIRST_TALLY], 2):
            if b.tallies[b.lists[entry], at.SCOPE] == NONE:
                b.counts[b.tallies[b.lists[entry], at.OFFSET] + lane] += sign * b.lists[entry + 1]
        item = b.items[item, at.NEXT]
    b.status[at.WORK] += b.machines[machine, at.SIZE] * (machine < len(b.machines) - 1)


@routine
def shift(b: Board, item: int, machine: int, lane: int, sign: int) -> float:
    """Put an item on a machine whose lane is counted, or take it off. Return the change in energy, GPUs aside."""
    workload, outside = b.items[item, at.WORKLOAD], machine == len(b.machines) - 1
    if sign > 0:
        following = b.machines[machine, at.HEAD]
        b.items[item, at.BIN], b.items[item, at.NEXT], b.items[item, at.PREVIOUS] = machine, following, NONE
        b.machines[machine, at.HEAD], before = item, item
    else:
        before, following = b.items[item, at.PREVIOUS], b.items[item, at.NEXT]
        if before == NONE:
            b.machines[machine, at.HEAD] = following
        else:
            b.items[before, at.NEXT] = following
    if following != NONE:
        b.items[following, at.PREVIOUS] = before
    b.machines[machine, at.SIZE] += sign
    change = sign * soft_cost(b, item, machine)
    b.goals[at.MOVES, at.TOTAL] += sign * (b.items[item, at.HOME] != NONE and b.items[item, at.HOME] != machine)
    if outside:
        b.goals[at.FORGONE, at.TOTAL] += sign * b.worth[workload]
        return change
    if b.kinds[workload, at.WISH] != NONE:
        b.goals[at.PREFERENCES, at.TOTAL] += sign * b.misses[b.kinds[workload, at.WISH], b.machines[machine, at.HOST]]
    for resource in range(b.free.shape[1]):
        change -= overload(b, machine, resource, b.free[machine, resource])
        b.free[machine, resource] -= sign * b.demand[workload, resource]
        change += overload(b, machine, resource, b.free[machine, resource])
    for when in range(-1, 2, 2):
        for entry in range(b.kinds[workload, at.FIRST_RULE], b.kinds[workload + 1, at.FIRST_RULE]):
            rule = b.lists[entry]
            excess = when * rule_excess(b, rule, machine, lane)
            if b.rule_numbers[rule, at.SOFT] > 0:
                b.goals[at.PREFERENCES, at.TOTAL] += excess * b.rule_numbers[rule, at.SOFT]
                change += excess * b.rule_numbers[rule, at.SOFT] * b.goals[at.PREFERENCES, at.PRICE]
            elif b.rules[rule, at.LOCAL]:
                b.machines[machine, at.CLASHES] += excess
                change += excess * b.penalty[machine, b.free.shape[1]]
            else:
                b.rules[rule, at.EXCESS] += excess
                change += excess * b.rule_numbers[rule, at.PENALTY]
                if when > 0:
                    flag(b, len(b.machines) + rule, b.rules[rule, at.EXCESS] > 0)
        if when < 0:
            b.kinds[workload, at.PLACED] += sign
            for entry in range(b.kinds[workload, at.FIRST_TALLY], b.kinds[workload + 1, at.FIRST_TALLY], 2):
                slot = count_slot(b, b.lists[entry], machine, lane)
                if slot != NONE:
                    b.counts[slot] += sign * b.lists[entry + 1]
    b.status[at.WORK] += 6 + 2 * (b.kinds[workload + 1, at.FIRST_RULE] - b.kinds[workload, at.FIRST_RULE])
    return change


@routine
def review(b: Board, machine: int, gpus: bool) -> float:
    """Bring a machine's faults up to date. Return the change in energy from its GPUs."""
    if machine == len(b.machines) - 1:
        return 0.0
    change = 0
    if gpus:
        change = (not _seat_gpus(b, machine)) - b.machines[machine, at.GPU_CLASH]
        b.machines[machine, at.GPU_CLASH] += change
        b.machines[machine, at.CLASHES] += change
    wrong = b.machines[machine, at.CLASHES] > 0
    for resource in range(b.free.shape[1]):
        wrong |= b.free[machine, resource] < 0
    flag(b, machine, wrong and b.machines[machine, at.SIZE] > 0)
    return float(change * b.penalty[machine, b.free.shape[1]])
