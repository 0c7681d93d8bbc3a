"""Solve a whole problem exactly, one ranked goal after another."""

from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.model import RegionModel
from fleetplan.solve.cpsat.region import whole
from fleetplan.solve.cpsat.sat import Values, solve
from fleetplan.solve.incumbent import Best, Losses
from fleetplan.solve.presolve.anchors import prove_plain_floors


def _model(best: Best, rank: int, losses: Losses, most_pairs: int) -> RegionModel | None:
    region = whole(best.problem, losses[:rank], losses, most_pairs)
    if region is None:
        return None
    model = RegionModel(region, trusted=False)
    for goal, loss in zip(best.problem.goals, losses[:rank], strict=False):
        model.objectives.hold(goal, loss)
    for layout in best.excluded:
        model.exclude(layout)
    return model


def prove_rank(best: Best, rank: int, clock: Clock, most_pairs: int, seed: int, workers: int) -> bool:
    """Improve and bound one goal, holding those before it. Return False if the model would be too large."""
    problem, found = best.problem, best.found
    losses = found.losses if found else ()
    model = _model(best, rank, losses, most_pairs)
    if model is None:
        return False
    goal = problem.goals[rank] if problem.goals else None
    objective = model.objectives[goal] if goal else None
    if objective:
        model.model.minimize(objective.term)
    if found:
        model.hint(found.layout)

    def on_solution(value: Values) -> bool:
        best.offer(model.layout(value))
        return goal is None or best.proved(rank)

    while True:
        answer = solve(
            model.model, clock, seed=seed, workers=workers, presolve=model.safe_to_presolve, on_solution=on_solution
        )
        if answer.status == "infeasible" and not best.found:
            best.prove_infeasible()
        elif objective and answer.bound is not None:
            best.prove(rank, answer.bound * objective.unit + objective.offset, losses)
        # Shares are minimised in steps, so the exact least is proved by showing that nothing is lower.
        if goal != "balance" or answer.status != "optimal" or not best.found or best.proved(rank):
            break
        lowest = best.found.losses[rank]
        model.objectives.hold(goal, lowest, strictly=True)
        if (
            solve(model.model, clock, seed=seed, workers=workers, presolve=model.safe_to_presolve).status
            == "infeasible"
        ):
            best.prove(rank, lowest, losses)
            break
    if best.found:
        prove_plain_floors(best, best.found.losses)
    return True


def prove_whole(best: Best, clock: Clock, most_pairs: int, seed: int, workers: int) -> None:
    """Prove the goals in rank order, until one is too large or too hard for the time."""
    while not best.finished and clock.left:
        rank = best.open_rank or 0
        if not prove_rank(best, rank, clock, most_pairs, seed, workers) or not (best.finished or best.proved(rank)):
            return
