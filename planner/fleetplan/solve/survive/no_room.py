"""Why a replacement has no place among the machines that are left."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fleetplan.problem.ledger import Ledger, source_of
from fleetplan.problem.problem import OPEN
from fleetplan.problem.start_skew import start_spreads, within_start_skew
from fleetplan_models.words import counted


class Reason(NamedTuple):
    """Why a replica is not back: the rule to blame, and a sentence."""

    rule: str
    cause: str


class _Obstacle(NamedTuple):
    """A rule that blocks a machine, with the resource that is short, if that is why."""

    rule: str
    resource: str | None = None

    def __str__(self) -> str:
        return self.rule if self.resource is None else f"{self.rule} ({self.resource})"


def _filtered_out(ledger: Ledger, workload: int) -> Counter[_Obstacle]:
    """Count the machines that are closed to a workload, each for the first filter that it fails."""
    problem = ledger.problem
    counts: Counter[_Obstacle] = Counter()
    left = ledger.candidates[ledger.on]
    for rule in problem.filters[workload]:
        passes = problem.masks.passing(rule.test)[left]
        counts[_Obstacle(rule.source.rule)] += int(np.count_nonzero(~passes))
        left = left[passes]
    return +counts


def _full(ledger: Ledger, workload: int, lost: Collection[int]) -> Counter[_Obstacle]:
    """Count the machines that are open to a workload, each for the first thing that it lacks."""
    problem = ledger.problem
    counts: Counter[_Obstacle] = Counter()
    left = ledger.on & (problem.access[problem.profile[workload], ledger.candidates] == OPEN)
    for column, resource in enumerate(problem.resources):
        short = left & (ledger.free[:, column] < problem.demand[workload, column])
        counts[_Obstacle(resource.source.rule, resource.name)] += int(np.count_nonzero(short))
        left &= ~short
    for machine in np.flatnonzero(left).tolist():
        if (blocker := next(ledger.blockers(workload, machine), None)) is not None:
            counts[_Obstacle(source_of(blocker).rule)] += 1
            left[machine] = False
    machines = np.flatnonzero(left)
    for spread in start_spreads(problem).get(workload, ()):
        within = within_start_skew(ledger, spread, lost, machines, more=1)
        counts[_Obstacle(spread.source.rule)] += int(np.count_nonzero(~within))
        machines = machines[within]
    return +counts


def why_no_room(ledger: Ledger, workload: int, lost: Collection[int]) -> Reason:
    """Return the rule that blocks most of the machines open to a workload, and a sentence that counts them all."""
    machines = int(np.count_nonzero(ledger.on))
    if not machines:
        return Reason("replicas", "no machine is left")
    obstacles = [*_full(ledger, workload, lost).most_common(), *_filtered_out(ledger, workload).most_common()]
    if not obstacles:
        return Reason("replicas", "no room was found for it together with the other replacements")
    commonest, _ = obstacles[0]
    counts = ", ".join(f"{obstacle} on {count:,}" for obstacle, count in obstacles)
    return Reason(commonest.rule, f"of {counted(machines, 'machine')} left, it is blocked by {counts}")
