"""A plan: the end state, the way there, and how good it is proved to be."""

from itertools import pairwise
from typing import Literal

from pydantic import Field

from fleetplan_models.about import AboutFleet
from fleetplan_models.base import Model
from fleetplan_models.conflict import Cause, Remedy
from fleetplan_models.cost import CostReport
from fleetplan_models.errors import Diagnostic
from fleetplan_models.fleet import Format
from fleetplan_models.goals import Goal
from fleetplan_models.limits import FORMAT
from fleetplan_models.machine import Market
from fleetplan_models.pool import PoolSize
from fleetplan_models.rollout import Action, Detour, Downtime, Job, Migration

Status = Literal["optimal", "feasible", "infeasible", "blocked", "unknown", "partial"]


class Purchase(Model):
    """A machine to buy, under the name that the plan gives it."""

    name: str
    instance_type: str
    zone: str | None = None
    market: Market = "on-demand"
    pool: str | None = None


class Risk(Model):
    """One unit of the `risk` goal."""

    workload: str
    message: str


class Note(Model):
    """Something about a plan that its figures do not show, such as a saving that a default holds back."""

    kind: str
    message: str


class RankValue(Model):
    """One rank of the goals: its weights, its value in the plan, and the bound that is proved on it."""

    weights: dict[Goal, int | float]
    value: int | float
    bound: int | float | None = None


class NewCommitment(Model):
    """A commitment that carrying the plan out makes."""

    # Its index among the fleet's commitments, and the machines or the hourly spend that are added.
    commitment: int
    amount: int | float
    message: str


class Progress(Model):
    """The search at one moment: the first goal not yet proved, its best value and its bound."""

    seconds: float
    goal: Goal
    value: float | None = None
    bound: float | None = None


class Plan(AboutFleet):
    """An end state and the waves that reach it, or the reason why there is none."""

    format: Format = FORMAT
    status: Status = "feasible"
    placement: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    gpu_devices: dict[str, tuple[tuple[int, ...], ...]] = Field(default_factory=dict)
    buy: tuple[Purchase, ...] = ()
    release: tuple[str, ...] = ()
    commit: tuple[int, ...] | None = None
    # Likewise what each spend commitment pays an hour, if any of them gives a range.
    commit_spend: tuple[int | float, ...] | None = None
    new_commitments: tuple[NewCommitment, ...] = ()
    pools: dict[str, PoolSize] = Field(default_factory=dict)
    # Each in rank order. A gap is the distance from value to bound, as a share of the larger.
    goals: dict[Goal, int | float] = Field(default_factory=dict)
    goals_before: dict[Goal, int | float] = Field(default_factory=dict)
    bounds: dict[Goal, int | float] = Field(default_factory=dict)
    gaps: dict[Goal, float] = Field(default_factory=dict)
    ranks: tuple[RankValue, ...] = ()
    risks: tuple[Risk, ...] = ()
    # What `validate` says of the fleet.
    warnings: tuple[Diagnostic, ...] = ()
    notes: tuple[Note, ...] = ()
    # For a job: what was broken or missing before it, and still is.
    job: Job | None = None
    standing: tuple[Cause, ...] = ()
    currency: str | None = None
    # The caps that the plan was made under, so that `verify` holds it to them.
    max_moves: int | None = None
    max_parallel: int | None = None
    waves: tuple[tuple[Action, ...], ...] | None = None
    detours: tuple[Detour, ...] = ()
    downtime: tuple[Downtime, ...] = ()
    migration: Migration | None = None
    fallbacks: dict[str, dict[str, tuple[str, ...]]] | None = None
    # The devices of the replacements in `fallbacks`, parallel to it.
    fallback_devices: dict[str, dict[str, tuple[tuple[int, ...], ...]]] | None = None
    cost: CostReport | None = None
    conflict: tuple[Cause, ...] = ()
    conflict_minimal: bool | None = None
    remedies: tuple[Remedy, ...] = ()
    # In a partial plan: how many replicas of each workload's minimum have no place.
    left_out: dict[str, int] = Field(default_factory=dict)
    # Whether it is proved that no less could be left out.
    left_out_minimal: bool | None = None
    progress: tuple[Progress, ...] = ()
    # A digest of the fleet and state that the plan was made from.
    basis: str | None = None

    @property
    def succeeded(self) -> bool:
        """Whether it places the whole fleet, and keeps every rule."""
        return self.status in ("optimal", "feasible")

    @property
    def has_changes(self) -> bool:
        """Whether there is anything to carry out."""
        return bool(self.waves or self.new_commitments)

    def rounds(self) -> dict[int, tuple[tuple[Action, ...], ...]]:
        """Return the waves in rounds, by the number of each round's first wave. Only a maintenance has several.

        A round of it begins with its purchases, or ends with the machines that it maintains.
        """
        waves = self.waves or ()
        firsts = {1}
        for number, wave in enumerate(waves, start=1) if self.job and self.job.kind == "maintain" else ():
            kinds = {action.action for action in wave}
            if "buy" in kinds:
                firsts.add(number)
            if "maintain" in kinds:
                firsts.add(number + 1)
        return {first: waves[first - 1 : end - 1] for first, end in pairwise([*sorted(firsts), len(waves) + 1])}

    def to_json(self) -> str:
        """Return it as the JSON that `--json` prints."""
        return self.model_dump_json(exclude_none=True)
