"""A maintenance schedule, in numbers."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from fleetplan.operations.maintain.causes import Hindrance
from fleetplan.operations.maintain.position import Position
from fleetplan.rollout.state import Wave
from fleetplan_models.rollout import Downtime


@dataclass
class Leg:
    """The waves from one position to the next, with the moves and the downtime in them. Its waves count from 1."""

    end: Position
    waves: list[Wave]
    moves: int
    downtime: list[Downtime]


@dataclass
class ScheduledRound:
    """Machines that are down or replaced together.

    Attributes:
        machines: Those machines, in the order in which their successors are bought.
        leg: What clears them.
        down: By workload, the replicas that go down with them.
        dark: The workloads that then have no replica up.
    """

    machines: list[int]
    leg: Leg
    down: Counter[int] = field(default_factory=Counter)
    dark: list[int] = field(default_factory=list)


class Objective(NamedTuple):
    """What schedules are compared by, in rank order. Lower is better."""

    skipped: int
    rounds: int
    moves: int


@dataclass
class Schedule:
    """Rounds from a first position, and the machines that could not join one."""

    first: Position
    rounds: list[ScheduledRound] = field(default_factory=list)
    skipped: dict[int, Hindrance] = field(default_factory=dict)

    @property
    def end(self) -> Position:
        """Where the last round leaves the fleet."""
        return self.rounds[-1].leg.end if self.rounds else self.first

    @property
    def objective(self) -> Objective:
        """How good it is."""
        return Objective(len(self.skipped), len(self.rounds), sum(each.leg.moves for each in self.rounds))

    @property
    def machines(self) -> set[int]:
        """The machines that have a round."""
        return {machine for each in self.rounds for machine in each.machines}
