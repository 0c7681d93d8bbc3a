"""Choose the machines for a level that cares where replicas are, within what the earlier ranks allow."""

import math

import numpy as np

from fleetplan._core import LEFT_OUT
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.assignment import Assignment, assignment_of
from fleetplan.solve.local_search.exchanges import Exchanges
from fleetplan.solve.local_search.lp_restart import restart_counts
from fleetplan.solve.local_search.machine_counts import attachment, excess_of_machines, open_counts, with_counts
from fleetplan.solve.local_search.model import terms_of
from fleetplan.solve.local_search.opening import with_more_machines
from fleetplan.solve.presolve.sizes import sizes


def _is_affordable(level: Level, assignment: Assignment) -> bool:
    return not excess_of_machines(level, assignment.open_candidates)


def widest(level: Level, layout: Layout) -> Assignment:
    """Return a layout as an assignment, with every further machine open that costs a level's earlier ranks nothing."""
    problem = level.problem
    assignment = assignment_of(problem, layout)
    usable = sizes(problem).usable[assignment.candidates]
    on_anyway = usable & ~problem.releasable[assignment.candidates]
    for more in (usable, on_anyway):
        wider = assignment.with_machines(assignment.open | more)
        if _is_affordable(level, wider):
            return wider
    return assignment


def _on_lp_machines(level: Level, start: Assignment, random: np.random.Generator) -> Assignment | None:
    slack = 10 ** random.uniform(*level.params.local_search.annealing.slack_exponents)
    counts = restart_counts(level, open_counts(level.residual, start), slack, Exchanges(level, random), random)
    return None if counts is None else with_counts(level.residual, start, counts, attachment(start, random))


def _needy_replicas(level: Level, start: Assignment) -> Ints:
    """Return the replicas that another machine might serve better."""
    terms = terms_of(level.problem, level.objective)
    if terms.left_out is not None:
        return np.flatnonzero(start.machine == LEFT_OUT)
    if terms.assignment and len(paying := start.paying(terms.assignment)):
        return paying
    return np.flatnonzero(start.placed)[:: level.params.local_search.annealing.sample_stride]


def _on_more_machines(level: Level, start: Assignment, random: np.random.Generator) -> Assignment | None:
    params = level.params.local_search.annealing
    needy = _needy_replicas(level, start)
    if level.ceilings.limit_machines:
        share = random.random() ** params.thrift
        needy = random.permutation(needy)[: math.ceil(share * len(needy))]
    demand = sizes(level.problem).demand[start.workload[needy]].sum(axis=0, dtype=np.float64)
    return with_more_machines(level, start, needy, params.room_margin * demand, random)


def on_other_machines(level: Level, start: Assignment, random: np.random.Generator) -> Assignment:
    """Return an assignment on machines that promise more, or as it is if there are none.

    Args:
        level: Gives the objective, and the ceilings that the machines must keep to.
        start: The assignment.
        random: Varies the choice.
    """
    if level.ceilings.limit_machines and level.objective.in_relaxation:
        other = _on_lp_machines(level, start, random)
    elif level.ceilings.limit_machines or level.problem.fleet.offers:
        other = _on_more_machines(level, start, random)
    else:
        return start
    return other if other and _is_affordable(level, other) else start
