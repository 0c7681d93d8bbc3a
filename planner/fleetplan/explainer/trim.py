"""Make a layout valid by taking replicas out, for problems that ask for few or none."""

import numpy as np

from fleetplan.problem.audit import audit
from fleetplan.problem.counts import Counts
from fleetplan.problem.layout import Layout, settle
from fleetplan.problem.primitives import Bools
from fleetplan.problem.problem import Problem
from fleetplan.problem.spread_excess import spread_excess, spread_table

_MOST_ROUNDS = 30


def _crowding(problem: Problem, layout: Layout) -> Bools:
    """Pick one replica from the fullest domain of each spread that is uneven."""
    counts, table = Counts(problem, layout.candidates, layout.workload, layout.machine), spread_table(problem)
    picked = np.zeros(len(layout.workload), dtype=np.bool_)
    for row in np.flatnonzero((spread_excess(problem, layout, counts) > 0) & ~table.soft).tolist():
        rule, tally, _, _ = problem.tallies.spreads[row]
        if found := counts.of(tally):
            buckets = counts.buckets[problem.tallies.all[tally].scope.index][layout.machine]
            fullest = np.isin(layout.workload, rule.members) & (buckets == max(found, key=found.__getitem__))
            picked[np.flatnonzero(fullest)[-1:]] = True
    return picked


def trimmed(problem: Problem, layout: Layout) -> Layout:
    """Even out spreads, and take out whole any workload that breaks another rule. The result may still be invalid."""
    for _ in range(_MOST_ROUNDS):
        if (broken := audit(problem, layout).broken) is None or broken.workload is None:
            break
        gone = _crowding(problem, layout)
        if not gone.any():
            gone = layout.workload == problem.fleet.workload_index[broken.workload]
        layout = settle(
            problem, layout.candidates, layout.workload[~gone], layout.machine[~gone], layout.devices[~gone]
        )
    return layout
