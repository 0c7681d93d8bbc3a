"""Drive the compiled search with no level around it."""

import numpy as np

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.solve.local_search.model import search_model
from fleetplan.solve.local_search.scalarisation import Scalarisation
from fleetplan.solve.presolve.sizes import sizes


def flat_prices(problem):
    """One weight for every objective, and no ceiling but the problem's own."""
    objectives, most = search_model(problem).objectives, Ceilings(problem).most
    return Scalarisation(
        held=np.zeros(len(objectives)),
        lowered=np.array([1 / objective.typical_cost(problem) for objective in objectives]),
        ceilings=np.array([float(most.get(objective, np.inf)) for objective in objectives]),
        staying=np.zeros(len(problem.running_machine), dtype=bool),
        room=sizes(problem).room,
    )
