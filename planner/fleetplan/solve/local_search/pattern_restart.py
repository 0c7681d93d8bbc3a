"""Restart from a rounded pattern solution: open its machines, and set aside a slot for each replica of its columns."""

from dataclasses import replace

import numpy as np

from fleetplan._core import LEFT_OUT, UNASSIGNED
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.staying import anchors, rank_within
from fleetplan.solve.level import PatternSolution
from fleetplan.solve.local_search.assignment import Assignment
from fleetplan.solve.local_search.machine_counts import with_counts
from fleetplan.solve.local_search.search import Slots
from fleetplan.solve.presolve.residual import NO_CLASS, Residual, group_rows

# Matching columns to machines takes the square of their number, so a larger class takes them in order.
_MOST_MATCHED = 3000
_NO_CLAIM = -1


def pattern_counts(residual: Residual, solution: PatternSolution) -> Ints:
    """Count by class the machines of a pattern solution, with those that must be used anyway."""
    classes = residual.classes
    return np.maximum(classes.least, np.bincount(solution.classes, minlength=classes.count))


def _match_greedily(overlap: Floats) -> Ints:
    """Give each row a column of its own, the rows with the most at stake choosing first."""
    chosen = np.zeros(len(overlap), dtype=np.int64)
    for row in np.argsort(-overlap.max(axis=1), kind="stable").tolist():
        chosen[row] = np.argmax(overlap[row])
        overlap[:, chosen[row]] = -1
    return chosen


def _rank_by(keys: Ints, priority: Ints | Bools) -> Ints:
    """Number the entries that share a key 0, 1, 2 and so on, the lowest priority first."""
    order = np.lexsort((priority, keys))
    numbers = np.empty_like(keys)
    numbers[order] = rank_within(keys[order])
    return numbers


class _PatternRestart:
    """Shapes that differ only in how they spread are one *group* and share slots, which leaves insertion a choice."""

    def __init__(self, residual: Residual, start: Assignment, solution: PatternSolution) -> None:
        self._residual = residual
        self._start = start
        self._solution = solution
        shapes = residual.shapes
        traits = np.column_stack([shapes.demand, shapes.reach, residual.problem.gpu_need[shapes.example]])
        examples, self._group_of_shape = group_rows(traits)
        self._groups = len(examples)
        self._home = start.home_machine
        self._staying = start.among(residual.staying)
        self._shape = np.where(self._staying, NO_CLASS, shapes.of_workload[start.workload])
        self._group = np.append(self._group_of_shape, NO_CLASS)[self._shape]
        self._slot_shape = np.concatenate(solution.columns)

    def _matched(self, columns: Ints, machines: Ints) -> Ints:
        """Return one of some like machines for each column, so that it goes where like replicas are at home."""
        guests = np.flatnonzero(np.isin(self._home, machines) & (self._group != NO_CLASS))
        if not len(guests) or len(machines) > _MOST_MATCHED:
            return machines[: len(columns)]
        present = np.zeros((len(machines), self._groups))
        np.add.at(present, (np.searchsorted(machines, self._home[guests]), self._group[guests]), 1)
        groups = (self._group_of_shape[self._solution.columns[column]] for column in columns)
        wanted = np.array([np.bincount(each, minlength=self._groups) for each in groups])
        return machines[_match_greedily(np.sqrt(wanted) @ np.sqrt(present).T)]

    def _slot_machines(self) -> Ints:
        solution, start = self._solution, self._start
        class_of_machine = self._residual.classes.of_candidate[start.candidates]
        machine_of_column = np.zeros(len(solution.classes), dtype=np.int64)
        for machine_class in np.unique(solution.classes).tolist():
            columns = np.flatnonzero(solution.classes == machine_class)
            machines = np.flatnonzero(start.open & (class_of_machine == machine_class))
            machine_of_column[columns] = self._matched(columns, machines)
        return np.repeat(machine_of_column, [len(column) for column in solution.columns])

    def _wanted(self) -> Bools:
        """Return the mandatory replicas, and as many optional ones as have slots."""
        workload = self._start.workload
        beyond_minimum = _rank_by(workload, ~self._staying) - self._residual.problem.low[workload]
        slots = np.bincount(self._slot_shape, minlength=self._residual.shapes.count)
        has_slot = _rank_by(self._shape, beyond_minimum) < np.append(slots, 0)[self._shape]
        wanted: Bools = (beyond_minimum < 0) | has_slot
        return wanted

    def result(self) -> tuple[Assignment, Slots]:
        """A replica whose home has a slot for it takes that slot. The others are left to insertion."""
        start, wanted = self._start, self._wanted()
        # A group and a machine as one number, for sorting and searching.
        machines = len(start.candidates)
        slots = np.sort(self._group_of_shape[self._slot_shape] * machines + self._slot_machines())
        could_stay = wanted & ~self._staying & start.among(anchors(start.problem).viable)
        claims = np.where(could_stay, self._group * machines + self._home, _NO_CLAIM)
        claimed = np.searchsorted(slots, claims) + rank_within(claims)
        granted = claimed < np.searchsorted(slots, claims, side="right")

        machine = np.where(granted | self._staying, self._home, np.where(wanted, UNASSIGNED, LEFT_OUT))
        slot_group, slot_machine = np.divmod(np.delete(slots, claimed[granted]), machines)
        return replace(start, machine=machine), Slots(self._group, slot_group, slot_machine)


def pattern_restart(
    residual: Residual, assignment: Assignment, solution: PatternSolution, ranking: Floats
) -> tuple[Assignment, Slots]:
    """Return an assignment on a pattern solution's machines, and slots for its unassigned replicas.

    Args:
        residual: What the solution solves.
        assignment: Gives the machines that are in use so far.
        solution: The solution.
        ranking: By machine. In each class, the highest are opened first.
    """
    start = with_counts(residual, assignment, pattern_counts(residual, solution), ranking)
    return _PatternRestart(residual, start, solution).result()
