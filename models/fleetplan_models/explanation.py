"""The answers of `explain` and `room`."""

from typing import Literal

from pydantic import Field

from fleetplan_models.base import Model
from fleetplan_models.conflict import Cause
from fleetplan_models.display import Displayed
from fleetplan_models.verdicts import Verdict


class Explanation(Displayed, Model):
    """Every rule that blocks one more replica, on each machine as things stand. None does where it fits."""

    workload: str
    # What the workload asks of a machine, in one line.
    summary: str = ""
    machines: dict[str, tuple[Verdict, ...]] = Field(default_factory=dict)
    # The same for a machine newly bought from each offer.
    offers: dict[str, tuple[Verdict, ...]] = Field(default_factory=dict)


class Departure(Model):
    """Why a plan takes a replica off a machine."""

    workload: str
    machine: str
    # Where it goes; None if it only stops.
    to: str | None = None
    cause: Literal[
        "rule", "makes-way", "released", "down", "replicas", "outdated", "devices", "goal", "not-needed", "unknown"
    ]
    reason: str
    verdicts: tuple[Verdict, ...] = ()


class Retention(Model):
    """Why a plan leaves a machine on."""

    machine: str
    cause: Literal["no-price", "keep", "committed", "voter", "rule", "goal", "not-needed", "unknown"]
    reason: str
    # The replicas that hold it, and what bars them elsewhere.
    causes: tuple[Cause, ...] = ()


class PlanExplanation(Displayed, Model):
    """Why a plan takes replicas off their machines, and why it leaves machines on."""

    workload: str | None = None
    moved: tuple[Departure, ...] = ()
    kept: tuple[Retention, ...] = ()


class Room(Displayed, Model):
    """How many more replicas of a workload fit on the declared machines, beyond those that are running."""

    workload: str
    running: int
    # With nothing moved, and what stops the next one. None if no rule limits it.
    now: int | None
    binds_now: tuple[Cause, ...] = ()
    # How many of those go to each pool.
    by_pool: dict[str, int] = Field(default_factory=dict)
    # False if counting stopped early, so that at least `now` fit.
    counted_all: bool = True
    # With other replicas moved; the most that could be, where that is proved; and what stops the next one.
    repacked: int | None
    at_most: int | None = None
    binds_repacked: tuple[Cause, ...] = ()
    # How many replicas the repacking that was found moves.
    moves: int = 0
