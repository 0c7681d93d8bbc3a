"""Fill a board: the items that have a machine, and then the others, each where it does least harm."""

import math

from fleetplan.problem.primitives import Ints
from fleetplan.solve.kernels import board as at
from fleetplan.solve.kernels.board import NONE, Board
from fleetplan.solve.kernels.edits import count_lane, flag, review, shift
from fleetplan.solve.kernels.energy import (
    LEAST_OVERLOAD,
    TINY,
    draw,
    may_candidate,
    overload,
    soft_cost,
    unevenness,
)
from fleetplan.solve.kernels.jit import helper, kernel, section
from fleetplan.solve.kernels.reference import by_reference


@section
def _put(b: Board, item: int, machine: int, keep: bool) -> float:
    """Put down an item that is on no machine, and return the change in energy. Unless `keep`, pick it up again."""
    gpus = b.kinds[b.items[item, at.WORKLOAD], at.GPU] > 0
    count_lane(b, machine, 0, 1)
    change = shift(b, item, machine, 0, 1) + review(b, machine, gpus)
    if not keep:
        shift(b, item, machine, 0, -1)
        review(b, machine, gpus)
    count_lane(b, machine, 0, -1)
    b.items[item, at.SAVED] = machine
    return change


@kernel
def seat(board: Board) -> None:
    """Fill an empty board from the items' BIN, where that is set."""
    b = by_reference(board)
    for rule in range(len(b.rules)):
        if b.rules[rule, at.FORM] == at.BALANCE:
            b.rules[rule, at.EXCESS] = unevenness(b, rule) * (b.rule_numbers[rule, at.SOFT] == 0)
            b.goals[at.PREFERENCES, at.TOTAL] += unevenness(b, rule) * b.rule_numbers[rule, at.SOFT]
            flag(b, len(b.machines) + rule, b.rules[rule, at.EXCESS] > 0)
    # The items come sorted by machine in `unsaved`, so that each lane is counted once.
    for position in range(len(b.items)):
        item = b.unsaved[position]
        machine = b.items[item, at.BIN]
        if machine != NONE:
            shift(b, item, machine, 0, 1)
            b.items[item, at.SAVED] = machine
            if position + 1 == len(b.items) or b.items[b.unsaved[position + 1], at.BIN] != machine:
                review(b, machine, b.machines[machine, at.GPUS] > 0)
                count_lane(b, machine, 0, -1)


@helper
def _relief(b: Board, workload: int) -> float:
    """Return about the most that one more replica can lower the energy of the rules that span machines."""
    relief = 0.0
    for entry in range(b.kinds[workload, at.FIRST_RULE], b.kinds[workload + 1, at.FIRST_RULE]):
        relief += b.rules[b.lists[entry], at.EXCESS] * b.rule_numbers[b.lists[entry], at.PENALTY]
    return relief


@kernel
def deal(board: Board, order: Ints, spans: Ints, choices: Ints, tries: int, consume: bool) -> None:
    """Put each item of `order`, rows of item and span, on the best of a few machines from its span of `choices`.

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
            machine = choices[position]
            energy, asked, left = soft_cost(b, item, machine), TINY, 0.0
            for resource in range(b.free.shape[1]):
                free, demand = b.free[machine, resource], b.demand[workload, resource]
                energy += overload(b, machine, resource, free - demand) - overload(b, machine, resource, free)
                asked += demand * b.scale[resource]
                left += demand * b.scale[resource] * min(1e6, (free - demand) * b.scale[resource])
            roominess = 0.01 / (2 + max(-1.0, left / asked))
            b.status[at.WORK] += 3
            if energy + roominess - relief < least and may_candidate(b, item, machine):
                energy = _put(b, item, machine, False) + roominess
                if energy < least:
                    least, chosen = energy, position
        b.items[item, at.BIN] = NONE
        if chosen != NONE:
            _put(b, item, choices[chosen], True)
            if consume:
                choices[chosen], spans[span, 1] = choices[first + size - 1], size - 1
