"""What a state of the board costs: overloads, broken rules and priced goals."""

from fleetplan.problem.problem import OPEN, STAY_ONLY
from fleetplan.solve.kernels import board as at
from fleetplan.solve.kernels.board import NONE, Board
from fleetplan.solve.kernels.jit import helper

# Any overload costs at least this share of a typical replica's, so that a tiny one is not ignored.
LEAST_OVERLOAD = 0.1
TINY = 1e-9


@helper
def draw(b: Board, below: int) -> int:
    b.status[at.RANDOM] = b.status[at.RANDOM] * 6364136223846793005 + 1442695040888963407
    drawn: int = ((b.status[at.RANDOM] >> 33 & 0x7FFFFFFF) * below) >> 31
    return drawn


@helper
def chance(b: Board) -> float:
    return (draw(b, 1 << 30) + 0.5) / (1 << 30)


@helper
def count_slot(b: Board, tally: int, machine: int, lane: int) -> int:
    scope = b.tallies[tally, at.SCOPE]
    bucket = lane if scope == NONE else b.buckets[scope, machine]
    slot: int = NONE if bucket == NONE else b.tallies[tally, at.OFFSET] + bucket
    return slot


@helper
def unevenness(b: Board, rule: int) -> int:
    offset, first = b.tallies[b.rules[rule, at.TALLY], at.OFFSET], b.rules[rule, at.FIRST_DOMAIN]
    domains = range(first, first + b.rules[rule, at.DOMAINS])
    excess, occupied, emptiest, fullest = 0, 0, 1 << 40, 0
    for domain in domains:
        count = b.counts[offset + b.lists[domain]]
        excess += max(0, count - b.rules[rule, at.CEILING])
        occupied += count > 0
        emptiest, fullest = min(emptiest, count), max(fullest, count)
    level = emptiest + b.rules[rule, at.SKEW]
    if fullest > level:
        # A hard rule counts every domain above the level, which gives the search a slope to follow.
        for domain in domains:
            excess += max(0, b.counts[offset + b.lists[domain]] - level) * (b.rule_numbers[rule, at.SOFT] == 0)
        excess += (fullest - level) * (b.rule_numbers[rule, at.SOFT] > 0)
    total: int = excess + max(0, b.rules[rule, at.MIN_DOMAINS] - occupied)
    return total


@helper
def rule_excess(b: Board, rule: int, machine: int, lane: int) -> int:
    """Return how far a rule is broken, in the bucket of this machine if it has buckets."""
    form, tally, other = b.rules[rule, at.FORM], b.rules[rule, at.TALLY], b.rules[rule, at.OTHER]
    if form == at.BALANCE:
        return unevenness(b, rule)
    if form == at.PORTION:
        allowed = int(b.rule_numbers[rule, at.SHARE] * b.kinds[other, at.PLACED] + TINY)
        return int(max(0, b.counts[b.tallies[tally, at.OFFSET]] - allowed))
    slot = count_slot(b, tally, machine, lane)
    if slot == NONE or b.counts[slot] <= b.rules[rule, at.CEILING]:
        return 0
    if other != NONE and (b.counts[count_slot(b, other, machine, lane)] > 0) == (form == at.NEED):
        return 0
    return int(b.counts[slot] - b.rules[rule, at.CEILING])


@helper
def overload(b: Board, machine: int, resource: int, free: int) -> float:
    return 0.0 if free >= 0 else float(b.penalty[machine, resource] * (LEAST_OVERLOAD - free * b.scale[resource]))


@helper
def soft_cost(b: Board, item: int, machine: int) -> float:
    """Return what an item on this machine adds to the priced goals, soft rules aside."""
    workload = b.items[item, at.WORKLOAD]
    cost: float = b.goals[at.MOVES, at.PRICE] * (b.items[item, at.HOME] != NONE and b.items[item, at.HOME] != machine)
    if machine == len(b.machines) - 1:
        cost += b.goals[at.FORGONE, at.PRICE] * b.worth[workload]
    elif b.kinds[workload, at.WISH] != NONE:
        cost += b.goals[at.PREFERENCES, at.PRICE] * b.misses[b.kinds[workload, at.WISH], b.machines[machine, at.HOST]]
    return cost


@helper
def may_candidate(b: Board, item: int, machine: int) -> bool:
    workload = b.items[item, at.WORKLOAD]
    if machine == len(b.machines) - 1:
        return bool(b.kinds[workload, at.PLACED] > b.kinds[workload, at.LOW])
    access = b.access[b.kinds[workload, at.PROFILE], b.machines[machine, at.HOST]]
    return bool(access == OPEN or (access == STAY_ONLY and b.items[item, at.HOME] == machine))
