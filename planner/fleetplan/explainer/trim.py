"""Make a layout valid by taking replicas out, for problems that ask for few or none."""

import numpy as np

from fleetplan.problem.audit import audit, uneven_spreads
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.layout import Layout, with_only
from fleetplan.problem.primitives import Bools
from fleetplan.problem.problem import Problem

_MOST_ROUNDS = 30


def _crowding(problem: Problem, layout: Layout) -> Bools:
    """Pick one replica from the fullest domain of each spread that is uneven."""
    measured = Measurement(problem, layout)
    picked = np.zeros(len(layout.workload), dtype=np.bool_)
    for spread in uneven_spreads(measured):
        if counts := measured.counts.of(spread.tally):
            scope = problem.tallies.all[spread.tally].scope
            in_fullest = measured.counts.buckets[scope.index][layout.machine] == max(counts, key=counts.__getitem__)
            members = np.flatnonzero(in_fullest & np.isin(layout.workload, spread.rule.members))
            picked[members[-1]] = True
    return picked


def trimmed(problem: Problem, layout: Layout) -> Layout:
    """Even out spreads, and take out whole any workload that breaks another rule. The result may still be invalid."""
    for _ in range(_MOST_ROUNDS):
        broken = audit(problem, layout).broken
        if broken is None or broken.workload is None:
            break
        gone = _crowding(problem, layout)
        if not gone.any():
            gone = layout.workload == problem.fleet.workload_index[broken.workload]
        layout = with_only(problem, layout, ~gone)
    return layout
