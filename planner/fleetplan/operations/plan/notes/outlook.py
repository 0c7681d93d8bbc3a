"""How low the bill could be in a variant of a problem, at a glance."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.goals.rank import Rank
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.solve.bounds.simple import prove_simple_bounds
from fleetplan.solve.incumbent import Incumbent


class Outlook(NamedTuple):
    """What is known of a variant's hourly bill.

    Attributes:
        found: The bill of the best layout in hand, if there is one.
        bound: No layout as good in the earlier ranks costs less. None if `cost` shares its rank.
        settled: Whether the layout in hand is proved the best.
    """

    found: Fraction | None
    bound: Fraction | None
    settled: bool


def ranks_through_cost(problem: Problem) -> tuple[Rank, ...]:
    """Return the ranks of `problem` up to the one that has `cost`, or none if no rank has it."""
    last = next((position for position, rank in enumerate(problem.ranks) if "cost" in rank.goals), -1)
    return problem.ranks[: last + 1]


def _outlook(incumbent: Incumbent) -> Outlook:
    found = incumbent.solution.goals["cost"] if incumbent.solution else None
    return Outlook(found, incumbent.bounds().get("cost"), incumbent.finished)


def has_time_to_bound(problem: Problem, run: PlanRun) -> bool:
    """Tell whether `run` has the time to compile and bound a variant of `problem`."""
    return run.clock.left > run.params.notes.bound_seconds_per_replica * int(problem.low.sum())


def bounded(variant: Problem, start: Layout, run: PlanRun) -> Outlook:
    """Bound a variant without searching it.

    Args:
        variant: A problem whose last rank has `cost`.
        start: A layout that keeps its rules, `survive` aside. The earlier ranks are held at its values.
        run: The time for it.
    """
    incumbent = Incumbent(variant, run.clock)
    held = incumbent.offer(replace(start, fallbacks={}))
    prove_simple_bounds(incumbent, held.objectives if held else ())
    last = len(variant.ranks) - 1
    if held and not incumbent.proved(last) and run.clock.left:
        from fleetplan.solve.column_generation.engines import prove_by_cuts
        from fleetplan.solve.level import Level

        level = Level(incumbent, last, run.clock, run.options.seed, run.params)
        prove_by_cuts(level, level.objective)
    return _outlook(incumbent)


def searched(variant: Problem, start: Layout, run: PlanRun) -> Outlook | None:
    """Search a variant briefly, or return None if it is too large for that. The arguments are those of `bounded`."""
    params = run.params.notes
    if len(start.workload) > params.searched_replicas or not run.clock.left:
        return None
    seconds = min(params.search_seconds, params.spare_share * run.clock.left)
    return _outlook(run.within(seconds).search_again(variant, [start]))
