"""Local search over a fixed set of machines: relocations and swaps under growing penalties.

Rules may be broken on the way, at a price. A fault that persists grows dearer until some move passes it on or mends it,
so overload drifts to where there is room. Only states with no fault are saved.
"""

import math

from fleetplan.problem.primitives import Ints
from fleetplan.solve.kernels import board as at
from fleetplan.solve.kernels.board import NONE, Board
from fleetplan.solve.kernels.edits import count_lane, review, shift
from fleetplan.solve.kernels.energy import (
    TINY,
    chance,
    draw,
    may_candidate,
    overload,
    soft_cost,
)
from fleetplan.solve.kernels.jit import helper, kernel, section
from fleetplan.solve.kernels.reference import by_reference

_MOST_PARTNERS = 96


@section
def _exchange(b: Board, item: int, partner: int, target: int, threshold: float) -> bool:
    """Move an item to a machine, and its partner there the other way, if the energy rises by less than `threshold`."""
    source = b.items[item, at.BIN]
    gpus = b.kinds[b.items[item, at.WORKLOAD], at.GPU] > 0
    gpus |= partner != NONE and b.kinds[b.items[partner, at.WORKLOAD], at.GPU] > 0
    before = (b.goals[0, at.TOTAL], b.goals[1, at.TOTAL], b.goals[2, at.TOTAL])
    count_lane(b, source, 0, 1)
    count_lane(b, target, 1, 1)
    accepted = True
    for here, there, lane in ((source, target, 0), (target, source, 1)):
        change = shift(b, item, here, lane, -1) + shift(b, item, there, 1 - lane, 1)
        if partner != NONE:
            change += shift(b, partner, there, 1 - lane, -1) + shift(b, partner, here, lane, 1)
        change += review(b, here, gpus) + review(b, there, gpus)
        for goal in range(3):
            accepted &= b.goals[goal, at.TOTAL] <= max(before[goal], b.goals[goal, at.MOST]) + TINY
        accepted &= change < threshold
        if accepted:
            break
    count_lane(b, source, 0, -1)
    count_lane(b, target, 1, -1)
    for moved in (item, partner):
        if accepted and moved != NONE and not b.items[moved, at.UNSAVED]:
            b.items[moved, at.UNSAVED], b.unsaved[b.status[at.UNSAVED_COUNT]] = 1, moved
            b.status[at.UNSAVED_COUNT] += 1
    return accepted


@helper
def _save(b: Board) -> None:
    """Remember the state if it is sound, within the goals' limits, and the best yet."""
    score = 0.0
    for goal in range(3):
        score += b.goals[goal, at.TOTAL] * b.goals[goal, at.PRICE]
        if b.goals[goal, at.TOTAL] > b.goals[goal, at.MOST] + 1e-6:
            return
    if score < b.tuning[at.BEST_SCORE] - 1e-7:
        for position in range(b.status[at.UNSAVED_COUNT]):
            item = b.unsaved[position]
            b.items[item, at.SAVED], b.items[item, at.UNSAVED] = b.items[item, at.BIN], 0
        b.tuning[at.BEST_SCORE], b.status[at.UNSAVED_COUNT] = score, 0
        b.status[at.SAVES] += 1
        for goal in range(3):
            b.goals[goal, at.SAVED_TOTAL] = b.goals[goal, at.TOTAL]


@helper
def _cheap_change(b: Board, item: int, partner: int, source: int, target: int) -> float:
    """Return an exchange's change in energy, tallies and GPU devices aside."""
    workload, change = b.items[item, at.WORKLOAD], 0.0
    other = len(b.demand) - 1 if partner == NONE else b.items[partner, at.WORKLOAD]
    for resource in range(b.free.shape[1]):
        net = b.demand[workload, resource] - b.demand[other, resource]
        change += overload(b, source, resource, b.free[source, resource] + net)
        change += overload(b, target, resource, b.free[target, resource] - net)
    return change


@helper
def _nth_item(b: Board, machine: int, steps: int) -> int:
    item: int = b.machines[machine, at.HEAD]
    for _ in range(steps):
        item = b.items[item, at.NEXT]
    return item


@helper
def _culprit(b: Board, fault: int) -> int:
    """Make a fault dearer, and return a random item that has a part in it."""
    growth = b.tuning[at.GROWTH]
    if fault < len(b.machines):
        for resource in range(b.free.shape[1]):
            b.penalty[fault, resource] *= 1 + growth * (b.free[fault, resource] < 0)
        b.penalty[fault, b.free.shape[1]] *= 1 + growth * (b.machines[fault, at.CLASHES] > 0)
        return _nth_item(b, fault, draw(b, b.machines[fault, at.SIZE]))
    rule = fault - len(b.machines)
    b.rule_numbers[rule, at.PENALTY] *= 1 + growth
    workload = b.lists[b.rules[rule, at.FIRST_MEMBER] + draw(b, b.rules[rule, at.MEMBERS])]
    first, last = b.kinds[workload, at.FIRST_ITEM], b.kinds[workload + 1, at.FIRST_ITEM]
    return NONE if first == last else int(first + draw(b, last - first))


@helper
def _restless(b: Board) -> int:
    """Return a random item, more often one that costs something where it is."""
    item = NONE
    for _ in range(4):
        item = draw(b, len(b.items))
        if soft_cost(b, item, b.items[item, at.BIN]) > 0:
            break
    return item


@helper
def _ease(b: Board) -> None:
    """Let penalties sink back towards 1."""
    keep = 1 - b.tuning[at.DECAY]
    for machine in range(len(b.machines) - 1):
        for column in range(b.penalty.shape[1]):
            b.penalty[machine, column] = 1 + (min(b.penalty[machine, column], 1e9) - 1) * keep
    for rule in range(len(b.rules)):
        b.rule_numbers[rule, at.PENALTY] = 1 + (min(b.rule_numbers[rule, at.PENALTY], 1e9) - 1) * keep


@section
def _step(b: Board, item: int, target: int, threshold: float, hope: float) -> None:
    """Try an item's most promising exchange with a machine. `hope` is what the tallies might give back."""
    source, outside = b.items[item, at.BIN], len(b.machines) - 1
    workload = b.items[item, at.WORKLOAD]
    base = soft_cost(b, item, target) - soft_cost(b, item, source)
    for resource in range(b.free.shape[1]):
        base -= overload(b, source, resource, b.free[source, resource])
        base -= overload(b, target, resource, b.free[target, resource])
    least, chosen = base + _cheap_change(b, item, NONE, source, target), NONE
    partner = NONE if target == outside else b.machines[target, at.HEAD]
    for _ in range(_MOST_PARTNERS):
        if partner == NONE:
            break
        change = base + _cheap_change(b, item, partner, source, target)
        if change - b.tuning[at.SOFTEST] < least and not b.items[partner, at.FROZEN]:
            change += soft_cost(b, partner, source) - soft_cost(b, partner, target)
            useful = change < least + TINY and (change < -TINY or b.items[partner, at.WORKLOAD] != workload)
            if useful and may_candidate(b, partner, source) and (change < least - TINY or draw(b, 3) == 0):
                least, chosen = change, partner
        partner = b.items[partner, at.NEXT]
        b.status[at.WORK] += 1
    if least - hope < threshold:
        _exchange(b, item, chosen, target, threshold)


@kernel
def walk(board: Board, spans: Ints, choices: Ints, work: int, until_sound: bool) -> None:
    """Search for some work's worth. Each profile's span of `choices` lists the machines open to it."""
    b = by_reference(board)
    outside, end = len(b.machines) - 1, b.status[at.WORK] + work
    while b.status[at.WORK] < end and len(b.items):
        if not b.status[at.FAULTS]:
            _save(b)
            if until_sound and b.status[at.SAVES]:
                return
        b.status[at.WORK] += 6
        b.status[at.UNTIL_EASED] -= 1
        if b.status[at.UNTIL_EASED] < 0:
            b.status[at.UNTIL_EASED] = int(b.tuning[at.PATIENCE])
            _ease(b)
        threshold, hope = -b.tuning[at.HEAT] * math.log(chance(b)), 0.0
        if b.status[at.FAULTS] and chance(b) < b.tuning[at.FOCUS]:
            fault = b.faulty[draw(b, b.status[at.FAULTS])]
            item, threshold = _culprit(b, fault), threshold - 2 * TINY
            hope = 0.0 if fault <= outside else b.rule_numbers[fault - len(b.machines), at.PENALTY]
        else:
            item, threshold = _restless(b), threshold + 2 * TINY
        if item == NONE or b.items[item, at.FROZEN]:
            continue
        workload, source, target = b.items[item, at.WORKLOAD], b.items[item, at.BIN], b.items[item, at.HOME]
        profile, dice = b.kinds[workload, at.PROFILE], draw(b, 16)
        if dice == 0 and b.kinds[workload, at.PLACED] > b.kinds[workload, at.LOW]:
            target = outside
        elif dice > 4 or target in (NONE, source) or b.machines[target, at.CLOSED]:
            if not spans[profile, 1]:
                continue
            target = choices[spans[profile, 0] + draw(b, spans[profile, 1])]
        if target != source and may_candidate(b, item, target):
            hope += b.penalty[source, b.free.shape[1]] * min(2, b.machines[source, at.CLASHES])
            hope += b.goals[at.PREFERENCES, at.PRICE] * b.tuning[at.SOFT_RULE] * b.kinds[workload, at.HAS_SOFT]
            _step(b, item, target, threshold, hope)
    if not b.status[at.FAULTS]:
        _save(b)
