"""`traffic`: the amount of each flow that leaves its domain."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.problem.goals.flows import Flows, Shares, flows_by_key
from fleetplan.problem.goals.goal import Goal, mean_cost
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import Amount, IntegerModel, IntegerTerms
from fleetplan.problem.goals.presence import Presence
from fleetplan.problem.goals.search_terms import Locality, SearchTerms
from fleetplan.problem.goals.traffic_bounds import least_traffic
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying

# The integer model counts a share in steps. It is exact if no more than this many suit every count of both ends.
_MOST_STEPS = 720_720


def _local_shares(problem: Problem, flows: Flows, layout: Layout) -> Shares:
    presence = Presence(problem, flows.over, layout.candidates, layout.workload, layout.machine)
    return flows.local_shares(presence, problem.totals(layout.workload))


def _ends(flows: Flows) -> Iterator[tuple[int, int]]:
    return zip(flows.first.tolist(), flows.second.tolist(), strict=True)


def _steps(totals: Sequence[Amount]) -> int:
    steps = 1
    for total in totals:
        for count in range(max(1, total.least), total.most + 1):
            if (steps := math.lcm(steps, count)) > _MOST_STEPS:
                return _MOST_STEPS
    return steps


def _require_within_share(model: IntegerModel, local: Amount, steps: int, here: Amount, total: Amount) -> None:
    """Keep `local` steps at or below the share that `here` is of `total`, rounded up."""
    if total.least == total.most and total.most and steps % total.most == 0:
        model.require(local.term <= steps // total.most * here.term)
        return
    model.require(local.term <= steps * here.term)
    model.require(model.product(local, total).term <= steps * here.term + total.term - model.any_of(total).term)


class _Remote(NamedTuple):
    """A flow's remote share in an integer model is `amount` out of `steps`."""

    amount: Amount
    steps: int
    largest_row: int


def _remote_share(model: IntegerModel, over: str, ends: tuple[int, int]) -> _Remote:
    totals = [model.replicas_of(end) for end in ends]
    counts = [model.by_domain(end, over) for end in ends]
    steps, shares = _steps(totals), []
    for domain in sorted(counts[0].keys() & counts[1].keys()):
        local = Amount(model.variable(0, steps), 0, steps)
        for by_domain, total in zip(counts, totals, strict=True):
            _require_within_share(model, local, steps, by_domain[domain], total)
        shares.append((1, local))
    remote = Amount(model.variable(0, steps), 0, steps)
    model.require(remote.term + model.weighted(shares).term >= steps)
    return _Remote(remote, steps, steps * (len(model.machines) + 1))


class Traffic(Goal):
    """A flow is local in each domain by the smaller of its two ends' shares there."""

    name = "traffic"

    def value(self, measured: Measurement) -> Fraction:
        problem = measured.problem
        parts = (flows.remote(_local_shares(problem, flows, measured.layout)) for flows in flows_by_key(problem))
        return sum(parts, Fraction(0))

    def can_vary(self, problem: Problem) -> bool:
        return bool(flows_by_key(problem))

    def typical_cost(self, problem: Problem) -> float:
        amounts, talks = 0.0, np.zeros(len(problem.workloads), dtype=np.bool_)
        for flows in flows_by_key(problem):
            amounts += flows.amount.sum()
            talks[flows.first] = talks[flows.second] = True
        return mean_cost([amounts / max(1, int(problem.high[talks].sum()))])

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        return least_traffic(problem, staying)

    def candidate_traits(self, problem: Problem) -> Sequence[Ints]:
        return [problem.tallies.scope(flows.over).of_candidate for flows in flows_by_key(problem)]

    def gains_from_idle_machines(self, problem: Problem) -> bool:
        """An idle machine changes the shares of its daemons."""
        return any(problem.is_daemon[[flows.first, flows.second]].any() for flows in flows_by_key(problem))

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        problem = model.problem
        changes = np.zeros(len(problem.workloads), dtype=np.bool_)
        changes[[workload for workload, _ in model.placed]] = True
        parts, offset, largest_row = [], Fraction(0), 0
        for flows in flows_by_key(problem):
            modelled = changes[flows.first] | changes[flows.second]
            fixed = _local_shares(problem, flows, model.fixed)
            offset += flows.remote(Shares(np.where(modelled, fixed.denominator, fixed.numerator), fixed.denominator))
            for flow in np.flatnonzero(modelled).tolist():
                remote = _remote_share(model, flows.over, (int(flows.first[flow]), int(flows.second[flow])))
                parts.append((flows.unit * flows.units[flow] / remote.steps, remote.amount))
                largest_row = max(largest_row, remote.largest_row)
        return IntegerTerms(parts, offset, largest_row)

    def search_terms(self, problem: Problem) -> SearchTerms:
        localities = (
            Locality(first, second, flows.over, amount)
            for flows in flows_by_key(problem)
            for (first, second), amount in zip(_ends(flows), flows.amount.tolist(), strict=True)
        )
        return SearchTerms(localities=tuple(localities))
