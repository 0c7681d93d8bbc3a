"""Lower bounds that need no solver."""

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import ObjectiveVector
from fleetplan.solve.incumbent import Incumbent


def prove_simple_bounds(incumbent: Incumbent, held: ObjectiveVector) -> None:
    """Give each rank the weighted sum of its goals' own bounds.

    Args:
        incumbent: Takes the bounds.
        held: A layout's objectives. Each rank is bounded with those before it held there; with none, only the first is.
    """
    problem = incumbent.problem
    for rank, objective in enumerate(incumbent.objectives[: len(held) + 1]):
        # Under a tolerance, the earlier ranks are held at more than that layout's values.
        for premise in {held[:rank], incumbent.held(rank) or held[:rank]}:
            incumbent.prove(rank, objective.simple_bound(problem, Ceilings(problem, premise).staying), premise)
