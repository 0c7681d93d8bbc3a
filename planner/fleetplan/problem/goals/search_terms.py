"""The kinds of cost that the local search can follow. A goal describes itself as a sum of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, TypeVar

import numpy as np

from fleetplan.problem.primitives import Floats, Ints

# The row of a workload that has no cost on any candidate.
NO_ROW = -1
Cost = TypeVar("Cost", Floats, "AssignmentCost")


@dataclass(frozen=True, eq=False)
class AssignmentCost:
    """A replica of workload `w` on candidate `c` costs `cost[row[w], c]`, or nothing if its row is NO_ROW."""

    row: Ints
    cost: Floats

    def __mul__(self, weight: float) -> "AssignmentCost":
        return AssignmentCost(self.row, self.cost * weight)

    def __add__(self, other: "AssignmentCost") -> "AssignmentCost":
        pairs, row = np.unique(np.column_stack([self.row, other.row]), axis=0, return_inverse=True)
        row = np.where((self.row == NO_ROW) & (other.row == NO_ROW), NO_ROW, row.ravel())
        return AssignmentCost(row, self._rows(pairs[:, 0]) + other._rows(pairs[:, 1]))

    def _rows(self, rows: Ints) -> Floats:
        with_free_last_row = np.vstack([self.cost, np.zeros(self.cost.shape[1])])
        return with_free_last_row[rows]


class DomainShortfall(NamedTuple):
    """Each domain of `over` that a workload ends short of its `wanted` distinct ones costs `cost`."""

    over: str
    wanted: Ints
    cost: float


class Overuse(NamedTuple):
    """On each machine, each unit of summed `demand` (by workload) above `threshold` (by candidate) costs `cost`.

    The threshold is net of daemons and of committed use, never negative, and infinite where there is no limit.
    """

    resource: str
    demand: Ints
    threshold: Floats
    cost: float


class Locality(NamedTuple):
    """Two workloads cost `cost` times (1 - their local share).

    That share is the sum, over the domains of `over`, of the smaller of their shares of their own replicas there.
    """

    first: int
    second: int
    over: str
    cost: float


class RoomCap(NamedTuple):
    """A cost that is a maximum over machines. The search lowers it by giving every machine less room."""

    room_within: Callable[[Fraction, bool], dict[str, Ints]]
    weight: Fraction = Fraction(1)

    def room(self, most: Fraction, *, strictly: bool = False) -> dict[str, Ints]:
        """Return, by resource, each candidate's room net of daemons. UNLIMITED stands for no cap.

        Args:
            most: The most that this term may cost.
            strictly: Whether it must cost less than that.
        """
        return self.room_within(most / self.weight, strictly)


def _sum(first: Cost | None, second: Cost | None) -> Cost | None:
    if first is None:
        return second
    return first if second is None else first + second


def _product(cost: Cost | None, weight: float) -> Cost | None:
    return None if cost is None else cost * weight


@dataclass(frozen=True, eq=False)
class SearchTerms:
    """An objective as the sum of these costs and `offset`. None, or an empty tuple, costs nothing.

    Attributes:
        away: By workload: the cost of a replica that has a home and is elsewhere, or is left out.
        assignment: The cost of each placed replica, by workload and candidate.
        arrival: Like `assignment`, but a replica at home pays nothing.
        left_out: By workload: the cost of an optional replica that is not placed.
        spread_excess: By row of `Tallies.spreads`: the cost of each unit of excess. It is 0 for a hard rule.
        crowding: By row of `Tallies.soft_separations`: the cost of each replica in a crowded domain, or in none.
        domain_shortfalls: Costs of having too few distinct domains.
        overuses: Costs of use above a threshold.
        localities: Costs of partners that lie apart.
        machine: By candidate: the cost of a machine that hosts anything but daemons. It leaves out commitments, so
            `Objective.value_of_machines` has the last word.
        room_cap: A cost that is lowered by taking room away.
        constant: What every layout costs besides.
    """

    away: Floats | None = None
    assignment: AssignmentCost | None = None
    arrival: AssignmentCost | None = None
    left_out: Floats | None = None
    spread_excess: Floats | None = None
    crowding: Floats | None = None
    domain_shortfalls: tuple[DomainShortfall, ...] = ()
    overuses: tuple[Overuse, ...] = ()
    localities: tuple[Locality, ...] = ()
    machine: Floats | None = None
    room_cap: RoomCap | None = None
    constant: float = 0.0

    @property
    def prices_replicas(self) -> bool:
        """Whether any term but `machine` and `room_cap` is present, so that shifting one replica has a price."""
        costs = (self.away, self.assignment, self.arrival, self.left_out, self.spread_excess, self.crowding)
        return any(cost is not None for cost in costs) or any((self.domain_shortfalls, self.overuses, self.localities))

    def offset(self, replicas: Ints) -> float:
        """Return the objective less the sum of the terms.

        Args:
            replicas: How many replicas of each workload the search holds, whether placed or left out.
        """
        return self.constant if self.left_out is None else self.constant - float(self.left_out @ replicas)

    def __mul__(self, weight: Fraction) -> "SearchTerms":
        factor = float(weight)
        return replace(
            self,
            away=_product(self.away, factor),
            assignment=_product(self.assignment, factor),
            arrival=_product(self.arrival, factor),
            left_out=_product(self.left_out, factor),
            spread_excess=_product(self.spread_excess, factor),
            crowding=_product(self.crowding, factor),
            domain_shortfalls=tuple(term._replace(cost=term.cost * factor) for term in self.domain_shortfalls),
            overuses=tuple(term._replace(cost=term.cost * factor) for term in self.overuses),
            localities=tuple(term._replace(cost=term.cost * factor) for term in self.localities),
            machine=_product(self.machine, factor),
            room_cap=self.room_cap and self.room_cap._replace(weight=self.room_cap.weight * weight),
            constant=self.constant * factor,
        )

    def __add__(self, other: "SearchTerms") -> "SearchTerms":
        if self.room_cap and other.room_cap:
            raise ValueError("the local search can follow only one cap on room in a rank")
        return SearchTerms(
            away=_sum(self.away, other.away),
            assignment=_sum(self.assignment, other.assignment),
            arrival=_sum(self.arrival, other.arrival),
            left_out=_sum(self.left_out, other.left_out),
            spread_excess=_sum(self.spread_excess, other.spread_excess),
            crowding=_sum(self.crowding, other.crowding),
            domain_shortfalls=self.domain_shortfalls + other.domain_shortfalls,
            overuses=self.overuses + other.overuses,
            localities=self.localities + other.localities,
            machine=_sum(self.machine, other.machine),
            room_cap=self.room_cap or other.room_cap,
            constant=self.constant + other.constant,
        )
