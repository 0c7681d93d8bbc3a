"""The names of the goals, their default order, and ranks as users write them."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, cast, get_args

from pydantic import TypeAdapter, WrapValidator

from fleetplan_models.base import Positive
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean

Goal = Literal["risk", "moves", "preferences", "overload", "traffic", "cost", "replicas", "machines", "balance"]
DEFAULT_GOALS: tuple[Goal, ...] = (
    "risk",
    "moves",
    "preferences",
    "overload",
    "traffic",
    "cost",
    "replicas",
    "machines",
)
# These stay ahead of the goals that a user lists, unless they are listed too.
FIRST_UNLESS_LISTED: tuple[Goal, ...] = ("risk",)

Weights = dict[Goal, Decimal]
# Ranks as a caller may give them, before they are checked.
Ranks = Sequence[str | Mapping[Any, int | float | Decimal]]
_GOAL: TypeAdapter[Goal] = TypeAdapter(Goal)
_WEIGHTS: TypeAdapter[Weights] = TypeAdapter(dict[Goal, Positive])
_WEIGHT = r"\d{1,10}(?:\.\d{0,24})?|\.\d{1,24}"
_TERM = re.compile(rf"(?:(?P<before>{_WEIGHT})\*)?(?P<goal>[a-z_]+)(?:\*(?P<after>{_WEIGHT}))?")


def _rank(value: Any, _: object) -> Goal | Weights:
    if not isinstance(value, dict):
        return _GOAL.validate_python(value)
    if not value:
        raise ValueError("names no goal; a weighted rank is written as in { cost = 730, moves = 5 }")
    return _WEIGHTS.validate_python(value)


WrittenRank = Annotated[Goal | dict[Goal, Positive], WrapValidator(_rank)]


def weights_of(rank: Goal | Weights) -> Weights:
    """Return a rank as weights by goal. A goal alone has the weight 1."""
    return {rank: Decimal(1)} if isinstance(rank, str) else rank


def complete_ranks(listed: Sequence[Goal | Weights]) -> tuple[Weights, ...]:
    """Return the listed ranks, with every goal of the default order that they leave out in its place."""
    ranks = [weights_of(rank) for rank in listed]
    named = {goal for rank in ranks for goal in rank}
    ahead = [goal for goal in FIRST_UNLESS_LISTED if goal not in named]
    behind = [goal for goal in DEFAULT_GOALS if goal not in named and goal not in ahead]
    return (*map(weights_of, ahead), *ranks, *map(weights_of, behind))


def show_rank(rank: Goal | Weights) -> str:
    """Write a rank as `parse_ranks` reads it: `730*cost+moves`."""
    terms = weights_of(rank).items()
    return "+".join(goal if weight == 1 else f"{weight.normalize():f}*{goal}" for goal, weight in terms)


def _parse_term(text: str) -> tuple[Goal, Decimal]:
    known = get_args(Goal)
    term = _TERM.fullmatch(text)
    if term is None or (term["before"] and term["after"]):
        raise ValueError(f"{text!r} should be a goal, or a weight and a goal as in 730*cost")
    if (goal := term["goal"]) not in known:
        raise ValueError(f"{goal!r} is not a goal ({', '.join(known)}){did_you_mean(goal, known)}")
    weight = Decimal(term["before"] or term["after"] or 1)
    if not weight:
        raise ValueError(f"the weight of {goal} should be above 0")
    return cast("Goal", goal), weight


def _parse_rank(text: str) -> Goal | Weights:
    terms = [_parse_term(term) for term in text.split("+")]
    weights = dict(terms)
    if len(weights) < len(terms):
        raise ValueError(f"{text!r} names a goal twice")
    first_goal, first_weight = terms[0]
    return first_goal if len(terms) == 1 and first_weight == 1 else weights


def parse_ranks(text: str, field: str = "goals") -> tuple[Goal | Weights, ...]:
    """Read ranks that are written as `730*cost+5*moves,preferences`.

    Args:
        text: The ranks, with commas between them.
        field: What errors call the text.

    Raises:
        InputError: With every rank that cannot be read.
    """
    ranks, errors = [], []
    for written in filter(None, "".join(text.lower().split()).split(",")):
        try:
            ranks.append(_parse_rank(written))
        except ValueError as error:
            errors.append(Diagnostic(field=field, message=str(error)))
    if errors:
        raise InputError(*errors)
    return tuple(ranks)
