"""Soft limits as arrays. A share of a machine's size need not be a whole number, and is kept exact."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.resource_use import ResourceUse
from fleetplan.problem.primitives import UNLIMITED, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan_models.quantities import MIB_PER_GIB, WHOLE_CPU

# `overload` counts in vCPUs and GiB, and any other resource in its own units.
_PER_UNIT = {"cpu": WHOLE_CPU, "memory": MIB_PER_GIB, "disk": MIB_PER_GIB}


class SoftLimit(NamedTuple):
    """One resource's limit. On candidate `c` it is `whole[c] + fractions[fraction_of[c]]`.

    Attributes:
        use: What takes up the resource.
        price: What each millicore, MiB or unit above the limit adds to `overload`.
        whole: By candidate: the limit rounded down, or UNLIMITED.
        fractions: The distinct remainders, in ascending order.
        fraction_of: By candidate: which of them it has.
    """

    use: ResourceUse
    price: Fraction
    whole: Ints
    fractions: list[Fraction]
    fraction_of: Ints

    @property
    def net(self) -> Ints:
        """By candidate: what an idle machine has left of `whole`. That may be negative."""
        return self.whole - self.use.when_idle

    @property
    def threshold(self) -> Floats:
        """By candidate: what replicas may take before they add to the overload, or infinity."""
        left = self.net + np.array(self.fractions, dtype=np.float64)[self.fraction_of]
        return np.where(self.whole < UNLIMITED, left.clip(0), np.inf)

    def total(self, wholes: Ints, candidates: Ints) -> Fraction:
        """Add up whole amounts, each with the remainder of the candidate that is paired with it."""
        counts = np.bincount(self.fraction_of[candidates], minlength=len(self.fractions)).tolist()
        remainders = (fraction * count for fraction, count in zip(self.fractions, counts, strict=True))
        return sum(remainders, Fraction(sum(wholes.tolist())))

    def overload(self, used: Ints, candidates: Ints) -> Fraction:
        """Return the overload of some machines, given what each has in use and its candidate."""
        left = self.whole[candidates] - used
        hot = left < 0
        return -self.price * self.total(left[hot], candidates[hot])


def _soft_limit(problem: Problem, name: str) -> SoftLimit:
    limits = [candidate.soft_limit.get(name, UNLIMITED) for candidate in problem.candidates]
    # Arithmetic on fractions is slow, and many machines share a limit.
    ratios = [(limit.numerator, limit.denominator) for limit in limits]
    remainders = {ratio: Fraction(*ratio) % 1 for ratio in set(ratios)}
    fractions = sorted(set(remainders.values()))
    position = {fraction: number for number, fraction in enumerate(fractions)}
    position_of_ratio = {ratio: position[remainder] for ratio, remainder in remainders.items()}
    return SoftLimit(
        use=ResourceUse.of(problem, name),
        price=Fraction(1, _PER_UNIT.get(name, 1)),
        whole=np.array([math.floor(limit) for limit in limits], dtype=np.int64),
        fractions=fractions,
        fraction_of=np.array([position_of_ratio[ratio] for ratio in ratios], dtype=np.int64),
    )


@per_object
def soft_limits(problem: Problem) -> tuple[SoftLimit, ...]:
    """Return the limit of each resource that has one somewhere, and that anything takes up."""
    names = sorted({name for candidate in problem.candidates for name in candidate.soft_limit})
    limits = (_soft_limit(problem, name) for name in names)
    return tuple(limit for limit in limits if limit.use.demand.any() or limit.use.committed.any())
