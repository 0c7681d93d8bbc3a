"""A commitment can make a spare machine free, and then no goal minds whether it is bought."""

import numpy as np

from fleetplan.problem.layout import settle
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.survive.fallbacks import with_fallbacks


def prune_spares(incumbent: Incumbent, found: Solution, clock: Clock) -> Solution:
    """Leave out each free spare that every failure can do without.

    Args:
        incumbent: Audits each smaller layout.
        found: The solution to prune.
        clock: The time for finding new fallbacks.
    """
    problem, first = incumbent.problem, found.layout
    if problem.survival is None:
        return found
    busy = first.machine[~problem.is_daemon[first.workload]]
    # From the last, so that those still to try keep their numbers.
    for machine in np.setdiff1d(np.arange(problem.declared, len(first.candidates)), busy)[::-1].tolist():
        layout = found.layout
        on = layout.on & (np.arange(len(layout.on)) != machine)
        if not clock.left or problem.pricing.cost(layout.candidates[on]) < found.goals["cost"]:
            continue
        fewer = settle(problem, layout.candidates, layout.workload, layout.machine, layout.devices, keep_on=on)
        safe = with_fallbacks(problem, fewer, lambda: clock.left > 0)
        if safe and (pruned := incumbent.judge(safe)) and pruned.objectives <= found.objectives:
            found = pruned
    return found
