"""Problems without `survive` whose best layouts are cheap to make survive."""

from fleetplan.problem.goals.objective import objectives_of
from fleetplan.problem.primitives import Bools, Filter, Primitive, PurchaseLimit, Survival
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.closures import Elsewhere
from fleetplan.problem.rules.survival import SOURCE


def without_survival(problem: Problem) -> Problem:
    """Return the plain relaxation. What is proved of it holds under `survive` too."""
    return problem.derive(drop=lambda rule: isinstance(rule, Survival))


def packed_tight(relaxed: Problem) -> Problem:
    """Return a problem with only the ranks that gain from fewer machines. It leaves the most for spares."""
    ranks = zip(relaxed.ranks, objectives_of(relaxed), strict=False)
    return relaxed.derive(goals=[rank for rank, objective in ranks if objective.follows_machines])


def without_machines(relaxed: Problem, unwanted: Bools) -> Problem | None:
    """Return a problem that uses none of these candidates that it could do without, or None if there are none.

    It is no relaxation, so nothing that is proved of it carries over.
    """
    numbers = (unwanted & relaxed.releasable).nonzero()[0].tolist()
    rules: list[Primitive] = []
    if offers := tuple(number for number in numbers if number >= relaxed.declared):
        rules.append(PurchaseLimit(SOURCE, offers, 0))
    if names := frozenset(relaxed.candidates[number].name for number in numbers if number < relaxed.declared):
        test = Elsewhere(names, "its loss would need too large a spare")
        rules += (Filter(SOURCE, workload, test) for workload in (~relaxed.is_daemon).nonzero()[0].tolist())
    return relaxed.derive(add=rules) if rules else None
