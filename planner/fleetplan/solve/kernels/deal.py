"""Fill a board: the items that have a bin, and then the others, each where it does least harm."""

import math

from fleetplan.problem.primitives import Ints
from fleetplan.solve.kernels import board as at
from fleetplan.solve.kernels.board import NONE, Board
from fleetplan.solve.kernels.edits import count_lane, flag, review, shift
from fleetplan.solve.kernels.energy import (
    LEAST_OVERLOAD,
    TINY,
    draw,
    may_host,
    overload,
    soft_cost,
    unevenness,
)
from fleetplan.solve.kernels.jit import helper, kernel, section
from fleetplan.solve.kernels.reference import by_reference


@section
def _put(b: Board, item: int, place: int, keep: bool) -> float:
    """Put down an item that is on no bin, and return the change in energy. Unless `keep`, pick it up again."""
    gpus = b.kinds[b.items[item, at.WORKLOAD], at.GPU] > 0
    count_lane(b, place, 0, 1)
    change = shift(b, item, place, 0, 1) + review(b, place, gpus)
    if not keep:
        shift(b, item, place, 0, -1)
        review(b, place, gpus)
    count_lane(b, place, 0, -1)
    b.items[item, at.SAVED] = place
    return change


@kernel
def seat(board: Board) -> None:
    """Fill an empty board from the items' BIN, where that is set."""
    b = by_reference(board)
    for rule in range(len(b.rules)):
        if b.rules[rule, at.FORM] == at.BALANCE:
            b.rules[rule, at.EXCESS] = unevenness(b, rule) * (b.rule_numbers[rule, at.SOFT] == 0)
            b.goals[at.PREFERENCES, at.TOTAL] += unevenness(b, rule) * b.rule_numbers[rule, at.SOFT]
            flag(b, len(b.bins) + rule, b.rules[rule, at.EXCESS] > 0)
    # The items come sorted by bin in `unsaved`, so that each lane is counted once.
    for position in range(len(b.items)):
        item = b.unsaved[position]
        place = b.items[item, at.BIN]
        if place != NONE:
            shift(b, item, place, 0, 1)
            b.items[item, at.SAVED] = place
            if position + 1 == len(b.items) or b.items[b.unsaved[position + 1], at.BIN] != place:
                review(b, place, b.bins[place, at.GPUS] > 0)
                count_lane(b, place, 0, -1)


@helper
def _relief(b: Board, workload: int) -> float:
    """Return about the most that one more replica can lower the energy of the rules that span machines."""
    relief = 0.0
    for entry in range(b.kinds[workload, at.FIRST_RULE], b.kinds[workload + 1, at.FIRST_RULE]):
        relief += b.rules[b.lists[entry], at.EXCESS] * b.rule_numbers[b.lists[entry], at.PENALTY]
    return relief


@kernel
def deal(board: Board, order: Ints, spans: Ints, choices: Ints, tries: int, consume: bool) -> None:
    """Put each item of `order`, rows of item and span, on the best of a few bins from its span of `choices`.

    The best adds least energy, and then has the most room left. With `consume`, each choice serves one item.
    """
    b = by_reference(board)
    for row in range(len(order)):
        item, span = order[row, 0], order[row, 1]
        workload, first, size = b.items[item, at.WORKLOAD], spans[span, 0], spans[span, 1]
        least, chosen, start, relief = math.inf, NONE, draw(b, size), _relief(b, workload)
        for attempt in range(min(size, 8 * tries)):
            if attempt >= tries and least < LEAST_OVERLOAD:
                break
            position = first + ((start + attempt) % size if size <= 8 * tries else draw(b, size))
            place = choices[position]
            energy, asked, left = soft_cost(b, item, place), TINY, 0.0
            for resource in range(b.free.shape[1]):
                free, demand = b.free[place, resource], b.demand[workload, resource]
                energy += overload(b, place, resource, free - demand) - overload(b, place, resource, free)
                asked += demand * b.scale[resource]
                left += demand * b.scale[resource] * min(1e6, (free - demand) * b.scale[resource])
            roominess = 0.01 / (2 + max(-1.0, left / asked))
            b.status[at.WORK] += 3
            if energy + roominess - relief < least and may_host(b, item, place):
                energy = _put(b, item, place, False) + roominess
                if energy < least:
                    least, chosen = energy, position
        b.items[item, at.BIN] = NONE
        if chosen != NONE:
            _put(b, item, choices[chosen], True)
            if consume:
                choices[chosen], spans[span, 1] = choices[first + size - 1], size - 1
