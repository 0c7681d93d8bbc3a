"""Drive the compiled search with no level around it."""

import numpy as np

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.solve.local_search.model import search_model
from fleetplan.solve.local_search.scalarisation import Scalarisation
from fleetplan.solve.presolve.sizes import sizes


def flat_prices(problem, price=0.0):
    """One price for every objective, and no ceiling but the problem's own."""
    objectives, most = search_model(problem).objectives, Ceilings(problem).most
    return Scalarisation(
        prices=np.array([price / objective.typical_cost(problem) for objective in objectives]),
        ceilings=np.array([float(most.get(objective, np.inf)) for objective in objectives]),
        staying=np.zeros(len(problem.running_machine), dtype=bool),
        room=sizes(problem).room,
    )
