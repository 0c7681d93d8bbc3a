"""The flows of `traffic` as arrays, and the share of each that some replicas keep local."""

import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import expand, sum_by
from fleetplan.problem.goals.presence import Presence
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan_models.relations import Flow


class Shares(NamedTuple):
    """A fraction for each flow."""

    numerator: Ints
    denominator: Ints

    @property
    def approximate(self) -> Floats:
        return self.numerator / self.denominator


class Flows(NamedTuple):
    """The flows over one key.

    Attributes:
        over: The key.
        first: By flow: one of its workloads.
        second: The other.
        unit: An amount of which each flow's is a whole multiple.
        units: By flow: that multiple, which may pass 64 bits.
        amount: By flow: its amount, approximately.
    """

    over: str
    first: Ints
    second: Ints
    unit: Fraction
    units: list[int]
    amount: Floats

    def local_shares(self, presence: Presence, totals: Ints) -> Shares:
        """Return the share of each flow that stays within a domain.

        Args:
            presence: Where the replicas are.
            totals: By workload: the count that its shares are taken of.
        """
        is_narrower = presence.breadth[self.first] <= presence.breadth[self.second]
        narrow, wide = np.where(is_narrower, [self.first, self.second], [self.second, self.first])
        flow, entry = expand(presence.starts, narrow)
        beside = presence.at(wide[flow], presence.domain[entry])
        local = np.minimum(presence.count[entry] * totals[wide[flow]], beside * totals[narrow[flow]])
        return Shares(sum_by(flow, local, len(narrow)), np.maximum(1, totals[narrow] * totals[wide]))

    def remote(self, local: Shares) -> Fraction:
        """Return the amount that is left when these shares are local."""
        # Sums of fractions are slow, so flows with one denominator are added up first.
        by_denominator: dict[int, int] = defaultdict(int)
        numerators = (local.denominator - local.numerator).tolist()
        for units, numerator, denominator in zip(self.units, numerators, local.denominator.tolist(), strict=True):
            by_denominator[denominator] += units * numerator
        return self.unit * sum(Fraction(numerator, denominator) for denominator, numerator in by_denominator.items())


def _flows(problem: Problem, over: str, written: list[Flow]) -> Flows:
    index = problem.fleet.workload_index
    first, second = np.array([[index[name] for name in flow.between] for flow in written], dtype=np.int64).T
    ratios = [flow.amount.as_integer_ratio() for flow in written]
    scale = math.lcm(*{denominator for _, denominator in ratios})
    units = [numerator * (scale // denominator) for numerator, denominator in ratios]
    return Flows(over, first, second, Fraction(1, scale), units, np.array([float(flow.amount) for flow in written]))


@per_object
def flows_by_key(problem: Problem) -> tuple[Flows, ...]:
    """Return a problem's flows, leaving out those of no amount."""
    by_key = defaultdict(list)
    for flow in problem.fleet.spec.traffic:
        if flow.amount:
            by_key[flow.over].append(flow)
    return tuple(_flows(problem, over, written) for over, written in by_key.items())
