"""Fleet-wide settings: goals, caps, services and shared disruption budgets."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, TypeAdapter, WrapValidator, model_validator

from fleetplan_models.base import Count, Model, Name, Number, Share, instead_of
from fleetplan_models.constraints import Layer
from fleetplan_models.goals import Goal, Weights, WrittenRank, complete_ranks
from fleetplan_models.quantities import Demand
from fleetplan_models.selectors import WorkloadSelector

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


class Quota(Model):
    """The most that the replicas of some workloads may request together."""

    name: Name | None = None
    selector: WorkloadSelector = WorkloadSelector()
    requests: Annotated[Demand, Field(min_length=1)]


_KEY: TypeAdapter[str] = TypeAdapter(Name)
_KEYS: TypeAdapter[tuple[str, ...]] = TypeAdapter(tuple[Name, ...])


def _key_or_keys(value: Any, _: object) -> str | tuple[str, ...]:
    return _KEYS.validate_python(value) if isinstance(value, list | tuple) else _KEY.validate_python(value)


class Policy(Model):
    """The goals, and the rules that bind the whole fleet."""

    goals: tuple[WrittenRank, ...] = ()
    # Later ranks may cost this share of the best value found for a goal.
    tolerance: dict[Goal, Number] = Field(default_factory=dict)
    max_moves: Count | None = None
    budget: Number | None = None
    headroom: dict[Name, Share] = Field(default_factory=dict)
    # Use above this share of allocatable counts under the `overload` goal.
    soft_limit: dict[Name, Share] = Field(default_factory=dict)
    # A replica that leaves a machine holds these resources there until the plan ends.
    transient: tuple[Name, ...] = ()
    survive: Annotated[Name | tuple[Name, ...], WrapValidator(_key_or_keys)] | None = None
    caps: tuple[Cap, ...] = ()
    quotas: tuple[Quota, ...] = ()
    multi_arch: StrictBool = False
    max_restarts_per_hour: Count | None = None

    @property
    def ranks(self) -> tuple[Weights, ...]:
        """Every rank in order, as weights by goal."""
        return complete_ranks(self.goals)

    @property
    def ranked_goals(self) -> tuple[Goal, ...]:
        """Every goal that is in some rank, in order."""
        return tuple(dict.fromkeys(goal for rank in self.ranks for goal in rank))

    @property
    def survive_keys(self) -> tuple[str, ...]:
        """The keys of the domains whose loss must be survived."""
        return (self.survive,) if isinstance(self.survive, str) else tuple(dict.fromkeys(self.survive or ()))

    def loss_name(self, key: str, domain: str) -> str:
        """Return what `fallbacks` calls the loss of a domain: its name, or `KEY=DOMAIN` under several keys.

        Args:
            key: One of `survive_keys`.
            domain: A value of that key.
        """
        return f"{key}={domain}" if len(self.survive_keys) > 1 else domain


class Service(Layer):
    """What a group of workloads shares: a layer of constraints, and a limit on restarts."""

    max_restarts_per_hour: Count | None = None


class DisruptionBudget(Model):
    """How many replicas of some workloads may be down together during a rollout, or how many must be up."""

    name: Name | None = None
    workloads: Annotated[tuple[Name, ...], Field(min_length=1)]
    max_unavailable: Count | None = None
    min_available: Annotated[Count | None, instead_of("max_unavailable")] = None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.max_unavailable is None and self.min_available is None:
            raise ValueError("asks nothing; give max_unavailable or min_available")
        return self

    @property
    def title(self) -> str:
        """What messages call it."""
        return self.name or ", ".join(self.workloads)
