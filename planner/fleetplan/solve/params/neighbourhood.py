"""Tuning of the large neighbourhood search."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NeighbourhoodParams:
    """What goes into a region. Its size is the number of machines whose replicas may leave.

    Attributes:
        seconds: The most that CP-SAT gets for one region.
        first_size: The size of the first region.
        least_size: The smallest.
        most_size: The largest.
        growth: What the size is multiplied by when CP-SAT finishes a region.
        shrinkage: What it is multiplied by when time runs out.
        base_fill: Added to each machine's fill when machines are drawn, so that the empty ones are shuffled too.
        most_lifted: The most replicas that may change.
        empty_machines: How many empty machines a region has.
        offers: How many offers it may buy a machine of.
        growing_workloads: How many workloads below their most replicas may gain some there.
    """

    seconds: float = 0.25
    first_size: float = 4.0
    least_size: float = 2.0
    most_size: float = 30.0
    growth: float = 1.1
    shrinkage: float = 0.85
    base_fill: float = 0.1
    most_lifted: int = 120
    empty_machines: int = 2
    offers: int = 4
    growing_workloads: int = 12
