"""One layout, with the figures that the audit and several goals all need."""

from functools import cached_property

from fleetplan.problem.counts import Counts
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.spread_excess import spread_excess
from fleetplan.problem.staying import moves_by_workload


class Measurement:
    """Works out each figure of a layout when it is first asked for."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self.problem = problem
        self.layout = layout

    @cached_property
    def totals(self) -> Ints:
        """By workload: its replicas."""
        return self.problem.totals(self.layout.workload)

    @cached_property
    def displaced(self) -> Ints:
        """By workload: the running replicas that do not stay."""
        return moves_by_workload(self.problem, self.layout)

    @cached_property
    def counts(self) -> Counts:
        """Every tally in every bucket."""
        return Counts(self.problem, self.layout.candidates, self.layout.workload, self.layout.machine)

    @cached_property
    def spread_excess(self) -> Ints:
        """By topology spread: how far it is from even."""
        return spread_excess(self.problem, self.layout, self.counts)
