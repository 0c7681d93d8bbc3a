"""A commitment can make a spare machine free, and then no goal minds whether it is bought."""

import numpy as np

from fleetplan.problem.layout import settle
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Best, Found
from fleetplan.solve.survive.fallbacks import with_fallbacks


def without_idle_purchases(best: Best, found: Found, clock: Clock) -> Found:
    """Leave out each free spare that every loss can do without."""
    problem, first = best.problem, found.layout
    if problem.survival is None:
        return found
    busy = first.bin[~problem.is_daemon[first.workload]]
    # From the last, so that those still to try keep their numbers.
    for place in np.setdiff1d(np.arange(problem.declared, len(first.hosts)), busy)[::-1].tolist():
        layout = found.layout
        on = layout.on & (np.arange(len(layout.on)) != place)
        if not clock.left or problem.pricing.cost(layout.hosts[on]) < found.goals["cost"]:
            continue
        fewer = settle(problem, layout.hosts, layout.workload, layout.bin, layout.devices, keep_on=on)
        safe = with_fallbacks(problem, fewer, lambda: clock.left > 0)
        if safe and (leaner := best.judge(safe)) and leaner.losses <= found.losses:
            found = leaner
    return found
