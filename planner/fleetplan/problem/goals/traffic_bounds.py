"""Lower bounds on `traffic`, each from a limit on how much of a flow can be local."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.flows import Flows, Shares, flows_by_key
from fleetplan.problem.goals.goal import safely_below
from fleetplan.problem.goals.presence import Presence
from fleetplan.problem.placement.caps import domain_caps, machine_caps
from fleetplan.problem.placement.net_room import net_sizes
from fleetplan.problem.primitives import Bools, Floats, Ints, Limit
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.staying import Staying, anchors
from fleetplan.problem.tallies import OUTSIDE


def _smaller(one: Shares, other: Shares) -> Shares:
    """Take the smaller share of each flow. Both are true limits, so a rounding error in the choice does no harm."""
    return Shares(*np.where(one.approximate <= other.approximate, one, other))


def _never_meet(problem: Problem, flows: Flows) -> Bools:
    """Return the flows whose ends have no domain in common, or are kept apart by a rule."""
    scope, reach = problem.tallies.scope(flows.over), problem.access != BARRED
    if not scope.per_machine:
        inside = scope.of_candidate != OUTSIDE
        reach = np.array([np.bincount(scope.of_candidate[row & inside], minlength=len(scope.names)) for row in reach])
    rows = np.packbits(reach > 0, axis=1)
    profiles = np.column_stack([problem.profile[flows.first], problem.profile[flows.second]])
    pairs, pair_of_flow = np.unique(profiles, axis=0, return_inverse=True)
    share_a_domain = np.array([(rows[one] & rows[other]).any() for one, other in pairs])[pair_of_flow.ravel()]

    ends = {*flows.first.tolist(), *flows.second.tolist()}
    avoided: dict[int, set[int]] = {workload: set() for workload in ends}
    for limit in problem.all(Limit):
        if limit.guard in avoided and limit.ceiling == 0 and flows.over in (limit.over, "machine"):
            avoided[limit.guard].update(member for member, weight in limit.weighted_members() if weight)
    named = zip(flows.first.tolist(), flows.second.tolist(), strict=True)
    apart = np.array([one in avoided[other] or other in avoided[one] for one, other in named])
    return np.asarray(apart | ~share_a_domain)


def _largest_room(problem: Problem) -> Ints:
    return np.asarray(net_sizes(problem).room.max(axis=0, initial=0))


def _most_beside(problem: Problem, over: str, workloads: Ints, partners: Ints) -> Ints:
    """Return the most replicas of each workload that a domain can hold, if it has one of the partner."""
    if over != "machine":
        caps = domain_caps(problem, over)
        return np.array([caps[each].replicas if each in caps else problem.high[each] for each in workloads.tolist()])
    demand = net_sizes(problem).demand
    left = _largest_room(problem) - demand[partners]
    most = machine_caps(problem)[workloads]
    fitting = np.where(demand[workloads] > 0, left // np.maximum(1, demand[workloads]), most[:, None])
    return np.asarray(np.column_stack([most, fitting]).min(axis=1).clip(0))


def _of_ordinary_pairs(problem: Problem, flows: Flows) -> Bools:
    """Return the flows between two different workloads, neither of them a daemon."""
    return np.asarray(
        (flows.first != flows.second) & ~problem.is_daemon[flows.first] & ~problem.is_daemon[flows.second]
    )


def _most_local(problem: Problem, flows: Flows) -> Shares:
    """One end is in no more domains than it has replicas, and each of those holds only so many of the other."""
    ones = np.ones_like(flows.first)
    most, ordinary = Shares(ones, ones), _of_ordinary_pairs(problem, flows)
    for own, partner in ((flows.first, flows.second), (flows.second, flows.first)):
        beside = problem.high[partner] * _most_beside(problem, flows.over, own, partner)
        most = _smaller(most, Shares(*np.where(ordinary, [beside, np.maximum(1, problem.low[own])], 1)))
    is_absent = (problem.high == 0) & ~problem.is_daemon
    never = _never_meet(problem, flows) | is_absent[flows.first] | is_absent[flows.second]
    return Shares(np.where(never, 0, most.numerator), most.denominator)


def _knapsack_losses(problem: Problem, flows: Flows, chosen: Bools, most_local: Floats) -> Iterator[Floats]:
    """Yield, for each resource, the amount that each hub must lose beyond `most_local`.

    A flow's hub is its end with fewer replicas. What is local of its partners lies on the hub's machines, which are no
    more than its replicas. They are filled as a fractional knapsack, with the flows that gain most for their size.
    """
    first, second = flows.first[chosen], flows.second[chosen]
    ends = np.where(problem.high[first] <= problem.high[second], [first, second], [second, first])
    # Flows between the same two workloads are local together.
    (hub, partner), example, pair = np.unique(ends, axis=1, return_index=True, return_inverse=True)
    amount, share = np.bincount(pair.ravel(), flows.amount[chosen]), most_local[chosen][example]
    for demand, room in zip(net_sizes(problem).demand.T.astype(np.float64), _largest_room(problem), strict=True):
        size = demand[partner] * problem.low[partner]
        order = np.lexsort((size / amount, hub))
        own, wanted = hub[order], (size * share)[order]
        taken = np.concatenate([np.cumsum(each) for each in np.split(wanted, np.flatnonzero(np.diff(own)) + 1)])
        unmet = (taken - problem.high[own] * (room - demand[own]).clip(0)).clip(0, wanted)
        lost = amount[order] * unmet / np.maximum(1, size[order])
        yield np.bincount(own, lost, len(problem.workloads)).astype(np.float64)


def _bound_by_room(problem: Problem, flows: Flows, most_local: Shares) -> Fraction:
    chosen = _of_ordinary_pairs(problem, flows)
    if flows.over != "machine" or not chosen.any():
        return Fraction(0)
    lost = np.zeros(len(problem.workloads))
    for by_hub in _knapsack_losses(problem, flows, chosen, most_local.approximate):
        lost = np.maximum(lost, by_hub)
    total = flows.amount.sum()
    return flows.remote(most_local) + safely_below(total, total - lost.sum())


@per_object
def _limits_of_rules(problem: Problem) -> list[tuple[Shares, Fraction]]:
    """Return, for the flows over each key, the most of each that can be local and a bound on them all."""
    shares = [(flows, _most_local(problem, flows)) for flows in flows_by_key(problem)]
    return [(most_local, _bound_by_room(problem, flows, most_local)) for flows, most_local in shares]


def _local_around(problem: Problem, flows: Flows, staying: Bools, least: Ints) -> Shares:
    """Return what the staying replicas keep local, plus the whole share of every other replica."""
    workload = problem.running_workload[staying]
    presence = Presence(problem, flows.over, np.arange(problem.declared), workload, problem.running_machine[staying])
    least = np.maximum(1, least)
    local, whole = flows.local_shares(presence, least)
    free = np.where(problem.is_daemon, 1, problem.high - problem.totals(workload))
    by_others = free[flows.first] * least[flows.second] + free[flows.second] * least[flows.first]
    return Shares(np.minimum(local + by_others, whole), whole)


def _bound_by_spare_moves(problem: Problem, spare_moves: int) -> Fraction:
    """Count what the running replicas leave remote, less the most that so many of them could gain by moving."""
    anchored = anchors(problem).anchored
    remote, at_stake = 0.0, np.zeros(len(problem.workloads))
    for flows in flows_by_key(problem):
        remote += float(flows.amount @ (1 - _local_around(problem, flows, anchored, problem.low).approximate))
        for end in (flows.first, flows.second):
            np.add.at(at_stake, end, flows.amount)
    gains = (at_stake / np.maximum(1, problem.low))[problem.running_workload[anchored]]
    return safely_below(remote, np.sort(gains)[::-1][:spare_moves].sum())


def least_traffic(problem: Problem, staying: Staying) -> Fraction:
    """Return a lower bound on the traffic of the layouts in which these replicas stay."""
    least = np.maximum(problem.low, problem.totals(problem.running_workload[staying.replicas]))
    bound = Fraction(0)
    for flows, (most_local, by_room) in zip(flows_by_key(problem), _limits_of_rules(problem), strict=True):
        around = _local_around(problem, flows, staying.replicas, least)
        bound += max(by_room, flows.remote(_smaller(most_local, around)))
    if flows_by_key(problem) and staying.spare_moves:
        bound = max(bound, _bound_by_spare_moves(problem, staying.spare_moves))
    return bound
