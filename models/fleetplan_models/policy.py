"""Fleet-wide settings: goals, caps, services, commitments and shared disruption budgets."""

from typing import Annotated, Any, Literal

from pydantic import Field, WrapValidator

from fleetplan_models.base import Count, Model, Name, Number, Share
from fleetplan_models.constraints import Layer
from fleetplan_models.workload import Range, count_or

Goal = Literal["moves", "preferences", "cost", "replicas", "machines", "balance"]
DEFAULT_GOALS: tuple[Goal, ...] = ("moves", "preferences", "cost", "replicas", "machines")
# `repels-new` bars starts and lets running replicas stay, as a cordon does.
TaintEffect = Literal["repels", "repels-new", "attracts"]
BUILT_IN_TAINTS: dict[str, TaintEffect] = {
    "no-server": "repels",
    "no-appliance": "repels",
    "no-job": "repels",
    "public-ip": "attracts",
}


class Cap(Model):
    """At most `max` replicas of one category of workloads."""

    category: Name
    max: Count


class Policy(Model):
    """The goals, and the rules that bind the whole fleet."""

    goals: tuple[Goal, ...] = ()
    max_moves: Count | None = None
    budget: Number | None = None
    headroom: dict[Name, Share] = Field(default_factory=dict)
    survive: Name | None = None
    caps: tuple[Cap, ...] = ()
    max_restarts_per_hour: Count | None = None

    @property
    def ranked_goals(self) -> tuple[Goal, ...]:
        """The listed goals, then the rest in their default order."""
        return tuple(dict.fromkeys((*self.goals, *DEFAULT_GOALS)))


class Service(Layer):
    """What a group of workloads shares: a layer of constraints, and a limit on restarts."""

    max_restarts_per_hour: Count | None = None


class Reservation(Model):
    """Machines of one type that are paid for at `price` an hour each, be they on or not."""

    instance_type: Name
    count: Annotated[int | Range, count_or(None, ranged=True)]
    price: Number
    zone: Name | None = None

    @property
    def span(self) -> tuple[int, int]:
        """The least and the most machines that may be reserved."""
        return (self.count.min, self.count.max) if isinstance(self.count, Range) else (self.count, self.count)


class SpendCommitment(Model):
    """A promise to spend so much an hour with one provider, in return for a discount."""

    provider: Name
    spend: Number
    discount: Annotated[Number, Field(lt=1)]


def _commitment(value: Any, _: object) -> Any:
    spends = isinstance(value, SpendCommitment) or (isinstance(value, dict) and {"spend", "discount"} & value.keys())
    return (SpendCommitment if spends else Reservation).model_validate(value)


Commitment = Annotated[Reservation | SpendCommitment, WrapValidator(_commitment)]


class DisruptionBudget(Model):
    """Several workloads that together may have at most `max_unavailable` replicas down during a rollout."""

    name: Name | None = None
    workloads: Annotated[tuple[Name, ...], Field(min_length=1)]
    max_unavailable: Count
