"""The arrays that the local search works on, and the meaning of their columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.problem.primitives import Floats, Ints

NONE = -1

# `items`: one row for each replica that could run. BIN is NONE until it is dealt, and the last machine means "not placed".
WORKLOAD, BIN, NEXT, PREVIOUS, HOME, HOME_DEVICES, FROZEN, DEVICES, SAVED, UNSAVED = range(10)
# `kinds`: one row for each workload, and one more to end the ranges.
PROFILE, WISH, GPU, LOW, PLACED, FIRST_ITEM, FIRST_TALLY, FIRST_RULE, HAS_SOFT = range(9)
# `machines`. CLASHES is the excess of rules that one machine can break, and of its GPUs; SPOT is its place in `faulty`.
HOST, HEAD, SIZE, CLASHES, GPU_CLASH, GPUS, GPU_HELD, SPOT, CLOSED = range(9)
# `rules`. A rule is LOCAL if it concerns one machine at a time; others keep their own EXCESS and place in `faulty`.
(
    FORM,
    TALLY,
    OTHER,
    CEILING,
    SKEW,
    MIN_DOMAINS,
    FIRST_DOMAIN,
    DOMAINS,
    LOCAL,
    EXCESS,
    RULE_SPOT,
    FIRST_MEMBER,
    MEMBERS,
) = range(13)
LIMIT, NEED, PORTION, BALANCE = range(4)
# `rule_numbers`: the penalty of a hard rule, the cost of a soft one (else 0), and a portion's share.
PENALTY, SOFT, SHARE = range(3)
# `tallies`. One with no SCOPE is counted only for the two machines in play, in lanes 0 and 1.
OFFSET, SCOPE = range(2)
# `goals`: a row for each goal that moving one replica can change.
MOVES, PREFERENCES, FORGONE = range(3)
TOTAL, PRICE, MOST, SAVED_TOTAL = range(4)
# `status`.
RANDOM, FAULTS, UNSAVED_COUNT, SAVES, WORK, UNTIL_EASED = range(6)
# `tuning`. FOCUS is the share of steps spent on faults, each making its fault dearer by GROWTH. Every PATIENCE steps,
# penalties sink by DECAY. SOFTEST is the most that one item can cost in priced goals, SOFT_RULE the dearest soft rule.
HEAT, FOCUS, GROWTH, DECAY, PATIENCE, SOFTEST, SOFT_RULE, BEST_SCORE = range(8)


class Board(NamedTuple):
    items: Ints
    kinds: Ints
    machines: Ints
    rules: Ints
    rule_numbers: Floats
    tallies: Ints
    # Flat lists that the tables above point into: tallies with weights, rules, members and domains.
    lists: Ints
    # By scope and machine.
    buckets: Ints
    counts: Ints
    demand: Ints
    free: Ints
    # By machine: the penalty for each resource's overload, then for clashes.
    penalty: Floats
    # One over each resource's typical demand.
    scale: Floats
    access: NDArray[np.uint8]
    # By WISH and candidate: what a replica there costs. The worth of each workload's replica is in `worth`.
    misses: Floats
    worth: Floats
    goals: Floats
    # The machines, and after them the rules, that are at fault.
    faulty: Ints
    unsaved: Ints
    # Room for one machine's GPU needs, their devices, their items and the devices' loads.
    gpu_needs: Ints
    gpu_masks: Ints
    gpu_users: Ints
    gpu_loads: Ints
    status: Ints
    tuning: Floats
