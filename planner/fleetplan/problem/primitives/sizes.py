"""Primitives about what fits on one machine."""

from typing import NamedTuple

from fleetplan.problem.primitives.arrays import Ints
from fleetplan.problem.primitives.source import Source


class Resource(NamedTuple):
    """On a machine that hosts anything, the replicas' demands add up to at most its capacity."""

    source: Source
    name: str
    demand: Ints
    capacity: Ints
    # For a job: added to each candidate's room at the end, to allow for what runs there. It may be negative.
    leeway: Ints | None = None


class Reserve(NamedTuple):
    """At the end, this much of each candidate's capacity stays free."""

    source: Source
    resource: str
    amount: Ints


class Transient(NamedTuple):
    """On a machine that is on at the end, the demand of the replicas that are new to it is at most `spare`.

    That is what was free before the plan, since a replica that leaves holds its part until the plan ends.
    """

    source: Source
    resource: str
    demand: Ints
    spare: Ints


class Devices(NamedTuple):
    """Needs, in thousandths, fit device by device. `held` is taken beforehand, from the last device down."""

    source: Source
    need: Ints
    devices: Ints
    held: Ints
