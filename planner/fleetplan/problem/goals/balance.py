"""`balance`: the highest share of any machine's CPU or memory that is in use."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import Amount, IntegerModel, IntegerTerms
from fleetplan.problem.goals.resource_use import ResourceUse
from fleetplan.problem.goals.search_terms import RoomCap, SearchTerms
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import UNLIMITED, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying

# The integer model counts a share in steps. It is exact if some number of steps up to the larger one suits all sizes.
_COARSE_STEPS, _MOST_EXACT_STEPS = 10_000, 100_000
# Shares that floats cannot tell from the highest are compared as fractions.
_FLOAT_ERROR = 1e-9


class BalancedResource(NamedTuple):
    """A resource that counts in the balance, with each candidate's size, or 0 if that is not known."""

    use: ResourceUse
    allocatable: Ints


def _balanced_resource(problem: Problem, name: str) -> BalancedResource:
    sizes = [(candidate.allocatable or {}).get(name, 0) for candidate in problem.candidates]
    return BalancedResource(ResourceUse.of(problem, name), np.array(sizes, dtype=np.int64))


@per_object
def balanced_resources(problem: Problem) -> tuple[BalancedResource, ...]:
    """Return CPU and memory."""
    return _balanced_resource(problem, "cpu"), _balanced_resource(problem, "memory")


def _highest_share(resource: BalancedResource, layout: Layout) -> Fraction:
    size = resource.allocatable[layout.candidates]
    counted = layout.on & (size > 0)
    used, size = resource.use.in_use(layout)[counted], size[counted]
    share = used / size
    highest = share >= share.max(initial=0) - _FLOAT_ERROR
    pairs = set(zip(used[highest].tolist(), size[highest].tolist(), strict=True))
    return max((Fraction(*pair) for pair in pairs), default=Fraction(0))


def _room_within(resources: Sequence[BalancedResource], share: Fraction, strictly: bool) -> dict[str, Ints]:
    rooms = {}
    for resource in resources:
        # Python's integers, since a share's numerator times a size in bytes may pass 64 bits.
        scaled = resource.allocatable.astype(object) * share.numerator
        most = ((scaled - 1 if strictly else scaled) // share.denominator).astype(np.int64)
        room = most - resource.use.when_idle
        rooms[resource.use.name] = np.where(resource.allocatable > 0, room, UNLIMITED)
    return rooms


class _Use(NamedTuple):
    """One resource of one machine in an integer model: the demands that may change, and what is taken anyway."""

    demands: list[tuple[int, Amount]]
    taken: int
    size: int
    on: Amount

    @property
    def steps(self) -> int:
        """The fewest steps in which every share that it can reach is a whole number of them."""
        return self.size // math.gcd(self.size, self.taken, *(demand for demand, _ in self.demands))


def _uses(model: IntegerModel) -> Iterator[_Use]:
    for resource in balanced_resources(model.problem):
        taken = resource.use.in_use(model.fixed)
        size = resource.allocatable[model.fixed.candidates]
        for machine in model.machines[size[model.machines] > 0].tolist():
            demands = resource.use.demands_on(model, machine)
            yield _Use(demands, int(taken[machine]), int(size[machine]), model.on[machine])


class Balance(Goal):
    """A maximum over machines, so engines lower it by capping every machine's room."""

    name = "balance"

    def value(self, measured: Measurement) -> Fraction:
        return max(_highest_share(resource, measured.layout) for resource in balanced_resources(measured.problem))

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        """The fullest machine holds at least the largest replica, and at least the mean."""
        shares = [Fraction(0)]
        for resource in balanced_resources(problem):
            demand, allocatable = resource.use.demand, resource.allocatable
            if not len(allocatable) or not allocatable.all():
                continue
            shares.append(Fraction(int(demand[problem.low > 0].max(initial=0)), int(allocatable.max())))
            if not problem.fleet.offers:
                shares.append(Fraction(int(demand @ problem.low), int(allocatable.sum())))
        return max(shares)

    def candidate_merits(self, problem: Problem) -> Sequence[Ints]:
        cpu, memory = balanced_resources(problem)
        return cpu.allocatable, -cpu.use.committed, memory.allocatable, -memory.use.committed

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        """Return the highest share, rounded down to a step."""
        uses = list(_uses(model))
        steps = math.lcm(*(use.steps for use in uses))
        if steps > _MOST_EXACT_STEPS:
            steps = _COARSE_STEPS
        amounts = [(model.weighted([*use.demands, (use.taken, use.on)]), use.size) for use in uses]
        most = max((used.most * steps // size for used, size in amounts), default=0)
        highest = Amount(model.variable(0, most), 0, most)
        for used, size in amounts:
            model.require(steps * used.term <= size * highest.term + size - 1)
        largest_row = steps * max((used.most for used, _ in amounts), default=0)
        return IntegerTerms([(Fraction(1, steps), highest)], largest_row=largest_row)

    def hold_exactly(self, model: IntegerModel, most: Fraction, *, strictly: bool) -> bool:
        for use in _uses(model):
            room = math.ceil(most * use.size) - 1 if strictly else math.floor(most * use.size)
            model.fit_within(use.demands, room - use.taken, use.on)
        return True

    def room_caps(self, problem: Problem, most: Fraction) -> Mapping[str, Ints]:
        return _room_within(balanced_resources(problem), most, strictly=False)

    def search_terms(self, problem: Problem) -> SearchTerms:
        return SearchTerms(room_cap=RoomCap(partial(_room_within, balanced_resources(problem))))
