"""What a partial plan leaves out: the replicas that could run nowhere, and why each of the rest has no place."""

from collections.abc import Iterator

import numpy as np

from fleetplan.explainer.binding import binding_causes
from fleetplan.explainer.lowering import all_or_nothing, settled_for
from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity
from fleetplan.solve.bounds.infeasibility.slots import slot_shortages
from fleetplan_models.plan import Note
from fleetplan_models.words import counted

# A stuck workload strands those that need it, and so on. A longer chain is left to the search.
_MOST_ROUNDS = 4
_MOST_EXPLAINED = 20
# Each workload that is explained is put to every machine, after the search has used the time.
_MOST_PAIRS_ASKED = 20_000


def left_out(problem: Problem, layout: Layout) -> dict[str, int]:
    """Return how many replicas of each workload's minimum a layout lacks."""
    lacking = problem.low - problem.totals(layout.workload)
    return {problem.workloads[each].name: int(lacking[each]) for each in np.flatnonzero(lacking > 0).tolist()}


def _minimums_within_slots(problem: Problem) -> Ints:
    low = problem.low.copy()
    for shortage in slot_shortages(problem, FleetCapacity(problem)):
        low[list(shortage.workloads)] -= shortage.missing
    return low


def without_stuck(problem: Problem) -> Problem | None:
    """Return the problem without the replicas for which even an empty fleet has no place, if there are any.

    No layout has more of any workload, so one that is valid for the result leaves out the least there is.
    """
    lower = problem
    for _ in range(_MOST_ROUNDS):
        low = _minimums_within_slots(lower)
        if (low == lower.low).all():
            break
        lower = settled_for(problem, low, {workload for workload in all_or_nothing(problem) if not low[workload]})
    return None if lower is problem else lower


def reasons_left_out(problem: Problem, layout: Layout) -> Iterator[Note]:
    """Say what blocks the next replica of each workload that a layout leaves short. A conflict names only one.

    Args:
        problem: The problem that asks for them all.
        layout: The partial plan's end state.
    """
    most = max(1, _MOST_PAIRS_ASKED // max(1, len(layout.candidates)))
    lacking = list(left_out(problem, layout).items())[: min(most, _MOST_EXPLAINED)]
    ledger = Ledger(problem, layout)
    for name, count in lacking:
        if causes := binding_causes(ledger, problem.fleet.workload_index[name]):
            yield Note(kind="left_out", message=f"{name} lacks {counted(count, 'replica')}: {causes[0].message}")
