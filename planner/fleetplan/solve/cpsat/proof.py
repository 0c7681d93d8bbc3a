"""Solve a whole problem exactly, one ranked goal after another."""

from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.model import RegionModel
from fleetplan.solve.cpsat.region import whole
from fleetplan.solve.cpsat.sat import Values, solve
from fleetplan.solve.incumbent import Incumbent, ObjectiveVector
from fleetplan.solve.presolve.anchors import prove_simple_bounds


def _model(incumbent: Incumbent, rank: int, losses: ObjectiveVector, most_pairs: int) -> RegionModel | None:
    region = whole(incumbent.problem, losses[:rank], losses, most_pairs)
    if region is None:
        return None
    model = RegionModel(region, trusted=False)
    for goal, loss in zip(incumbent.problem.goals, losses[:rank], strict=False):
        model.objectives.hold(goal, loss)
    for layout in incumbent.excluded:
        model.exclude(layout)
    return model


def prove_rank(incumbent: Incumbent, rank: int, clock: Clock, most_pairs: int, seed: int, workers: int) -> bool:
    """Improve and bound one goal, holding those before it. Return False if the model would be too large."""
    problem, found = incumbent.problem, incumbent.solution
    losses = found.objectives if found else ()
    model = _model(incumbent, rank, losses, most_pairs)
    if model is None:
        return False
    goal = problem.goals[rank] if problem.goals else None
    objective = model.objectives[goal] if goal else None
    if objective:
        model.model.minimize(objective.term)
    if found:
        model.hint(found.layout)

    def on_solution(value: Values) -> bool:
        incumbent.offer(model.layout(value))
        return goal is None or incumbent.proved(rank)

    while True:
        answer = solve(
            model.model, clock, seed=seed, workers=workers, presolve=model.safe_to_presolve, on_solution=on_solution
        )
        if answer.status == "infeasible" and not incumbent.solution:
            incumbent.prove_infeasible()
        elif objective and answer.bound is not None:
            incumbent.prove(rank, answer.bound * objective.unit + objective.offset, losses)
        # Shares are minimised in steps, so the exact least is proved by showing that nothing is lower.
        if goal != "balance" or answer.status != "optimal" or not incumbent.solution or incumbent.proved(rank):
            break
        lowest = incumbent.solution.objectives[rank]
        model.objectives.hold(goal, lowest, strictly=True)
        if (
            solve(model.model, clock, seed=seed, workers=workers, presolve=model.safe_to_presolve).status
            == "infeasible"
        ):
            incumbent.prove(rank, lowest, losses)
            break
    if incumbent.solution:
        prove_simple_bounds(incumbent, incumbent.solution.objectives)
    return True


def prove_whole(incumbent: Incumbent, clock: Clock, most_pairs: int, seed: int, workers: int) -> None:
    """Prove the goals in rank order, until one is too large or too hard for the time."""
    while not incumbent.finished and clock.left:
        rank = incumbent.open_rank or 0
        if not prove_rank(incumbent, rank, clock, most_pairs, seed, workers) or not (
            incumbent.finished or incumbent.proved(rank)
        ):
            return
