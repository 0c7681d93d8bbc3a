"""Which machines hold anything."""

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools
from fleetplan.problem.problem import Problem


def busy_machines(problem: Problem, layout: Layout) -> Bools:
    """Return the machines of a layout that host anything but daemons."""
    hosts = layout.machine[~problem.is_daemon[layout.workload]]
    return np.bincount(hosts, minlength=len(layout.candidates)) > 0
