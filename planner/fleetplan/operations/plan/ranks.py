"""Put some goals ahead of a fleet's own, for the commands that rank them for a purpose."""

from collections.abc import Sequence
from decimal import Decimal

from fleetplan_models.goals import FIRST_UNLESS_LISTED, Goal, Weights
from fleetplan_models.policy import Policy


def led_by(policy: Policy, leading: Sequence[Goal]) -> tuple[Weights, ...]:
    """Return every rank of a policy, with some goals taken out of their places and put first.

    Args:
        policy: Has the ranks. Where `risk` leads them, it still does.
        leading: The goals that come next, in order.
    """
    first, *later = policy.ranks
    ahead, behind = ([first], later) if first.keys() <= set(FIRST_UNLESS_LISTED) else ([], [first, *later])
    others = ({goal: weight for goal, weight in rank.items() if goal not in leading} for rank in behind)
    return (*ahead, *({goal: Decimal(1)} for goal in leading), *filter(None, others))
