"""Each unit of `risk` in words."""

from collections.abc import Iterator

import numpy as np

from fleetplan.problem.goals.exposure import breadths, unsized_arrivals
from fleetplan.problem.layout import Layout, name_machines
from fleetplan.problem.problem import Problem
from fleetplan_models.plan import Risk
from fleetplan_models.words import counted


def _narrowings(problem: Problem, layout: Layout) -> Iterator[Risk]:
    for breadth in breadths(problem):
        shortfall = breadth.shortfall(problem, layout)
        place = "on" if breadth.over == "machine" else "in"
        for workload in np.flatnonzero(shortfall).tolist():
            name, wanted = problem.workloads[workload].name, int(breadth.wanted[workload])
            left = wanted - int(shortfall[workload])
            for lost in range(left + 1, wanted + 1):
                ends = f"{name} ends {place} {counted(left, breadth.over)}"
                yield Risk(workload=name, message=f"{ends}, though it runs {place} at least {lost}")


def _unsized_starts(problem: Problem, layout: Layout) -> Iterator[Risk]:
    replicas = unsized_arrivals(problem, layout)
    names = name_machines(problem, layout.candidates.tolist())[0] if len(replicas) else []
    for workload, machine in zip(layout.workload[replicas].tolist(), layout.machine[replicas].tolist(), strict=True):
        name = problem.workloads[workload].name
        message = f"a replica of {name} starts on {names[machine]}, which has no size, so it may not fit"
        yield Risk(workload=name, message=message)


def describe_risks(problem: Problem, layout: Layout) -> tuple[Risk, ...]:
    """Return one entry for each unit of a layout's `risk`.

    Args:
        problem: The problem, whether or not it ranks `risk`.
        layout: A valid layout.
    """
    return (*_narrowings(problem, layout), *_unsized_starts(problem, layout))
