"""How good a plan is proved to be, in words that name what was held."""

from itertools import takewhile

from fleetplan.views.tables.plans import RankRow, rank_rows
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Plan
from fleetplan_models.text import number

# Even at 0, this one holds back the goals after it.
_ALWAYS_NAMED = ("moves",)
# A fleet with no soft limit or no flow has nothing to read in these.
_OFTEN_UNUSED: tuple[Goal, ...] = ("overload", "traffic")


def is_unused(plan: Plan, name: str) -> bool:
    """Tell whether the goal of this `name` has nothing to show in a `plan`."""
    return any(goal == name and not (plan.goals.get(goal) or plan.goals_before.get(goal)) for goal in _OFTEN_UNUSED)


def proved_ranks(plan: Plan) -> list[str]:
    """Return the first ranks that are all proved."""
    proved = takewhile(lambda row: row.gap == 0, rank_rows(plan))
    return [row.rank for row in proved if not is_unused(plan, row.rank)]


def first_open_rank(plan: Plan) -> RankRow | None:
    """Return the first rank that is not proved, if there is one."""
    return next((row for row in rank_rows(plan) if row.gap != 0), None)


def _held_before(plan: Plan, rank: str) -> list[str]:
    """Return the ranks before `rank` that a reader would not take for granted, each as `moves at 0`."""
    earlier = takewhile(lambda row: row.rank != rank, rank_rows(plan))
    return [f"{row.rank} at {number(abs(row.value))}" for row in earlier if row.value or row.rank in _ALWAYS_NAMED]


def holding(plan: Plan, rank: str) -> str:
    """Return a clause such as `, with moves at 0`, for what a proof or a bound on `rank` takes as given."""
    held = _held_before(plan, rank) if any(row.rank == rank for row in rank_rows(plan)) else []
    return f", with {' and '.join(held)}" if held else ""


def survives(plan: Plan, fleet: Fleet | None) -> str | None:
    """Return the sentence for a plan that has a fallback for each loss, or None."""
    if plan.fallbacks is None or fleet is None or not fleet.policy.survive_keys:
        return None
    but = ", but for what stands" if any(cause.rule == "survive" for cause in plan.standing) else ""
    return f"Survives the loss of any one {' or '.join(fleet.policy.survive_keys)}{but}."
